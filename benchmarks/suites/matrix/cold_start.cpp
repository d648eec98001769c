// The eight phases of Kato et al., timed in a new process from CUDA's start to its shutdown.
#include <array>
#include <numeric>

#include "benchmarks/base/errors.hpp"
#include "benchmarks/memory/mapped.hpp"
#include "benchmarks/suites/matrix/matrix.hpp"

namespace gpupath::matrix {
namespace {

enum ColdPhase : std::uint8_t { init = phase_count, mem_alloc, close, provider_init, cold_phase_count };

// Why no cold start is possible, or an empty string.
std::string one_cold_start(Case& c, const Spec& spec, Fault fault, std::vector<double>& seconds) try {
    const auto provider = spec.scheme->input.cpu->provider;
    seconds = c.in_fresh_process({std::to_string(c.gpu_index()), provider != nullptr ? provider() : "none",
                                  std::to_string(c.next_seed() + c.rank()), std::to_string(static_cast<int>(fault))});
    return {};
} catch (const Skip& skip) {
    return skip.what();
}

}  // namespace

std::vector<double> cold_start(const Params& params, const std::vector<std::string>& arguments) {
    const Spec spec(params);
    const int device = std::stoi(arguments.at(0));
    const Problem problem = spec.problem(std::stoull(arguments.at(2)));
    const auto fault = static_cast<Fault>(std::stoi(arguments.at(3)));

    Laps laps(cold_phase_count);
    try {
        gpu::runtime().select(device);
    } catch (const std::runtime_error& error) {
        throw Skip(SkipCode::unsupported,
                   std::string("a second process cannot use the GPU (") + error.what() +
                       "), as in exclusive compute mode, so there are no cold phases",
                   "pass --cold-starts 0");
    }
    laps.end(init);
    open_mapping(arguments.at(1));
    laps.end(provider_init);
    {
        Tools tools(spec);
        laps.end(init);
        Workspace workspace(spec, tools);
        laps.end(mem_alloc);
        // Poisoning would take the first touch of the pages out of the cycle. New memory cannot hold this
        // seed's result.
        if (fault == Fault::error) {
            throw std::runtime_error("an error was injected");
        }
        if (fault != Fault::stale) {
            workspace.cycle(problem, &laps);
        }
        if (fault == Fault::corrupt) {
            workspace.corrupt();
        }
        if (const std::string wrong = workspace.check(problem); !wrong.empty()) {
            throw wrong_data(wrong);
        }
        laps.restart();
    }
    close_mapping();
    gpu::runtime().destroy_context();
    laps.end(close);
    return laps.seconds();
}

void measure_cold_starts(Case& c, const Spec& spec) {
    const int starts = c.options().integer("cold-starts");
    if (starts == 0) {
        return;
    }
    const Fault fault = c.next_fault();
    std::array<Series, cold_phase_count> phases;
    Series total;
    for (int start = 0; start < starts; ++start) {
        c.team().barrier();
        std::vector<double> seconds;
        if (const std::string problem = c.team().first_of(one_cold_start(c, spec, fault, seconds)); !problem.empty()) {
            c.warn(Warning::no_cold_start, problem);
            return;
        }
        total.add_batch(std::array{std::accumulate(seconds.begin(), seconds.end(), 0.0)});
        seconds.at(init) += seconds.at(provider_init);
        for (std::size_t phase = 0; phase < cold_phase_count; ++phase) {
            phases.at(phase).add_batch(std::array{seconds.at(phase)});
        }
    }
    c.report("init", phases[init], microseconds());
    c.report("mem_alloc", phases[mem_alloc], microseconds());
    for (std::size_t phase = 0; phase < phase_count; ++phase) {
        c.report(std::string("cold_") + phase_names.at(phase), phases.at(phase), microseconds());
    }
    c.report("close", phases[close], microseconds());
    c.report("cold_total", total, microseconds());
    if (spec.scheme->input.cpu->provider != nullptr) {
        c.report("provider_init", phases[provider_init], microseconds());
    }
}

}  // namespace gpupath::matrix

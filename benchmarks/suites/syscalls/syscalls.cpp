// Which CUDA calls enter the operating system's kernel, after Koyama. See docs/syscalls.md.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "benchmarks/base/wording.hpp"
#include "benchmarks/harness/case.hpp"
#include "benchmarks/realtime/loop_syscalls.hpp"
#include "benchmarks/suites/syscalls/calls.hpp"

namespace gpupath {
namespace syscalls {
namespace {

constexpr int no_gpu = -1;
// CUDA's launch queue holds about half as many.
constexpr std::uint64_t sufficient_repeats = 2000;

bool is_host_call(const std::string& call) { return call.starts_with("host-"); }
bool is_loop(const std::string& call) { return call.starts_with("loop-"); }
bool needs_gpu(const std::string& call) { return !is_host_call(call) && call != "loop-cpu"; }

const char* subject_of(const std::string& call) {
    if (is_loop(call)) {
        return "control loop";
    }
    return is_host_call(call) ? "host call" : "CUDA call";
}

// Copy, launch, copy, which uses the most of CUDA. A persistent kernel has no copies.
realtime::LoopSpec loop_of(const std::string& call) {
    const std::string driver = call.substr(call.find('-') + 1);
    if (driver == "cpu") {
        return {};
    }
    return driver == "persistent" ? realtime::LoopSpec{"hpin", driver, "poll"}
                                  : realtime::LoopSpec{"hd-pinned", driver, "spin"};
}

Findings observe(const std::string& call, int gpu, const TrialSettings& settings) {
    Findings findings;
    if (is_loop(call)) {
        findings.steady = realtime::syscalls_of_loop(loop_of(call), gpu, settings.repeats, 0, settings.fault);
        findings.repeats = settings.repeats;
        return findings;
    }
    count_syscalls([&](SyscallCounter& counter) {
        if (gpu != no_gpu) {
            gpu::runtime().select(gpu);
        }
        Trial trial(counter, settings);
        (is_host_call(call) ? try_host_call : try_cuda_call)(call, trial);
        findings = trial.findings();
    });
    return findings;
}

std::vector<double> observe_in_fresh_process(const Params& params, const std::vector<std::string>& arguments) {
    const int gpu = std::stoi(arguments.at(0));
    const TrialSettings settings{params.size("repeats"), std::stod(arguments.at(1)),
                                 static_cast<Fault>(std::stoi(arguments.at(2)))};
    try {
        // Here, where the thousands of system calls that make a context are not slowed by counting.
        if (gpu != no_gpu) {
            gpu::runtime().select(gpu);
        }
    } catch (const std::runtime_error& error) {
        throw Skip(SkipCode::unsupported,
                   fmt::format("a second process cannot use the GPU ({}), as in exclusive compute mode", error.what()),
                   "pass --process shared");
    }
    return observe(params.word("call"), gpu, settings).as_numbers();
}

// The most frequent first.
std::string listed(const ByName& calls) {
    std::vector<std::pair<std::string, std::uint64_t>> sorted(calls.begin(), calls.end());
    std::ranges::sort(
        sorted, [](const auto& a, const auto& b) { return std::tie(b.second, a.first) < std::tie(a.second, b.first); });
    std::string text;
    for (const auto& [name, count] : sorted) {
        text += fmt::format("{}{} {}", text.empty() ? "" : ", ", name, count);
    }
    return text;
}

void report(Case& c, const Findings& findings, bool fresh) {
    const std::string& call = c.params().word("call");
    const bool safe = findings.steady.empty();
    const auto repeats = static_cast<double>(findings.repeats);
    c.report_figure("syscalls", "per call", false, static_cast<double>(total(findings.steady)) / repeats, "mean");
    for (const auto& [name, count] : findings.steady) {
        c.evidence("steady." + name, static_cast<std::int64_t>(count));
    }
    std::vector<std::string> details;
    if (!safe) {
        details.push_back(fmt::format("{} in {}", listed(findings.steady), counted(findings.repeats, "repeat")));
    }
    if (fresh && !is_loop(call)) {
        c.report_figure("first_use", "count", false, static_cast<double>(total(findings.first)), "count");
        for (const auto& [name, count] : findings.first) {
            c.evidence("first." + name, static_cast<std::int64_t>(count));
        }
        if (!findings.first.empty()) {
            details.push_back("first use: " + listed(findings.first));
        }
    }
    if (safe && findings.repeats < sufficient_repeats) {
        c.warn(Warning::few_repeats,
               fmt::format(
                   "a call may enter the kernel only when a pool or a queue runs out; raise --repeats to {} or more",
                   sufficient_repeats));
    }
    c.evidence("repeats", static_cast<std::int64_t>(findings.repeats));
    c.evidence("subject", subject_of(call));
    c.evidence("verdict", safe ? "safe" : "enters the kernel");
    c.evidence("detail", fmt::format("{}", fmt::join(details, "; ")));
}

void run(Case& c) {
    const Fault fault = c.next_fault();
    // Only rank 0 runs. Other ranks on its GPU would only lengthen the waits.
    if (c.rank() > 0) {
        return;
    }
    skip_if(syscall_counting_problem());
    const std::string& call = c.params().word("call");
    const int gpu = needs_gpu(call) ? c.gpu_index() : no_gpu;
    const double budget = c.settings().budget;
    if (c.params().word("process") == "fresh") {
        const std::vector<std::string> arguments{std::to_string(gpu), std::to_string(budget),
                                                 std::to_string(static_cast<int>(fault))};
        report(c, Findings::from_numbers(c.in_fresh_process(arguments)), true);
    } else {
        const auto beat = [&] { c.team().watchdog().beat(); };
        report(c, observe(call, gpu, {c.params().size("repeats"), budget, fault, beat}), false);
    }
}

}  // namespace
}  // namespace syscalls

Benchmark syscalls_benchmark() {
    std::vector<std::string> calls = syscalls::host_calls();
    calls.insert(calls.end(), syscalls::cuda_calls().begin(), syscalls::cuda_calls().end());
    calls.insert(calls.end(), {"loop-cpu", "loop-launch", "loop-graph", "loop-persistent"});
    return {.name = "syscalls",
            .summary = "Count the system calls behind each CUDA call and control loop, to find those safe in real time",
            .axes = {{"call", "What to count", joined(calls), calls},
                     {"process",
                      "A new one for each call, which shows its first use, or this one, which is quicker",
                      "fresh",
                      {"fresh", "shared"}},
                     {.name = "repeats",
                      .help = "Calls or cycles in the steady state",
                      .defaults = "10000",
                      .min = 1,
                      .max = 1'000'000'000}},
            .main_metrics = {"syscalls", "first_use"},
            .normalise = [](Params&, int) { return std::string(); },
            .footprint = [](const Params& params, int,
                            int) { return Footprint{.needs_gpu = syscalls::needs_gpu(params.word("call"))}; },
            .cost = [](const Params&) { return 0.0; },
            .run = syscalls::run,
            .fresh_process = syscalls::observe_in_fresh_process};
}

}  // namespace gpupath

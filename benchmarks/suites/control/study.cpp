// One case of `control`: the loop and its idle copy in turns, then its phases, its system calls and its shortest
// period.
#include "benchmarks/suites/control/study.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <optional>

#include "benchmarks/base/errors.hpp"
#include "benchmarks/memory/buffer.hpp"
#include "benchmarks/platform/host_info.hpp"
#include "benchmarks/realtime/loop_syscalls.hpp"
#include "benchmarks/suites/control/latencies.hpp"
#include "benchmarks/suites/control/load.hpp"
#include "benchmarks/suites/control/period_search.hpp"

namespace gpupath::control {
namespace {

using realtime::Cycle;
using realtime::Loop;
using realtime::Nanoseconds;
using realtime::now;
using realtime::Turn;

constexpr Nanoseconds longest_turn = 100'000'000;
constexpr std::size_t trial_cycles = 32;
constexpr Nanoseconds shortest_trial = 50'000'000;
constexpr double phases_share = 0.1;
constexpr double most_phases_seconds = 0.2;

Nanoseconds median_latency(std::span<const Cycle> cycles) {
    std::vector<double> latencies(cycles.size());
    std::ranges::transform(cycles, latencies.begin(), &Cycle::latency);
    return static_cast<Nanoseconds>(median(std::move(latencies)));
}

class Study {
  public:
    Study(Case& c, const std::vector<int>& cpus)
        : c_(c),
          spec_(spec_of(c.params())),
          period_(1000 * c.params().number("period")),
          budget_(static_cast<Nanoseconds>(1e9 * std::min(c.settings().budget, 1e9))),
          law_(spec_.rings),
          loop_(spec_, law_, make_driver(spec_, law_), c.next_seed(), cpus),
          idle_({.rings = spec_.rings}, law_, make_idle_driver(spec_.rings, hold_), c.next_seed(), cpus) {
        // This loads the kernel, which may have to wait for the whole GPU, before any other work starts.
        loop_.run_checked({.cycles = 1});
    }

    void run() {
        const realtime::LockedMemory locked;
        const Fault fault = c_.next_fault();
        try_out();
        deadline_ = now() + budget_;
        const std::vector<Metric> searched = search_period();
        const std::vector<Metric> measured = take_turns(fault);
        for (const std::vector<Metric>* metrics : {&measured, &searched}) {
            for (const Metric& metric : *metrics) {
                c_.report_metric(metric);
            }
        }
        measure_phases();
        record_privileges(locked.refusal());
    }

    void count_syscalls() {
        if (syscall_counting_problem()) {
            return;
        }
        const std::size_t cycles = std::clamp<std::size_t>(budget_ / 100 / std::max(period_, cost_), 8, 1000);
        const auto counts = realtime::syscalls_of_loop(spec_, spec_.on_gpu() ? c_.gpu_index() : 0, cycles, period_);
        std::vector<std::string> names;
        double total = 0;
        for (const auto& [name, count] : counts) {
            names.push_back(name);
            total += static_cast<double>(count);
        }
        c_.report_figure("syscalls", "calls/cycle", false, total / static_cast<double>(cycles), "mean");
        c_.evidence("syscalls", names.empty() ? "none" : fmt::format("{}", fmt::join(names, ", ")));
    }

  private:
    // Linux stops a SCHED_FIFO thread that takes over 95% of a second, so each turn is followed by a rest.
    std::span<const Cycle> take_turn(Loop& loop, const Turn& turn) {
        const Nanoseconds start = now();
        const std::span<const Cycle> cycles = &loop == &idle_ ? loop.run(turn) : loop.run_checked(turn);
        if (loop.refusals().priority == 0) {
            const Nanoseconds rested = now() - cycles.back().finished;
            std::this_thread::sleep_for(std::chrono::nanoseconds((cycles.back().finished - start) / 8 - rested));
        }
        c_.team().watchdog().beat();
        return cycles;
    }

    // A few cycles back to back, to learn how many make a turn.
    void try_out() {
        const std::span<const Cycle> cycles = loop_.run({.cycles = trial_cycles});
        const Nanoseconds checking = now();
        if (const std::string wrong = loop_.check(); !wrong.empty()) {
            throw wrong_data(wrong);
        }
        typical_ = median_latency(cycles);
        cost_ = 1 + typical_ + (now() - checking) / static_cast<Nanoseconds>(trial_cycles);
        idle_latency_ = median_latency(idle_.run({.cycles = trial_cycles}));
    }

    [[nodiscard]] Nanoseconds turn_length() const { return std::min(budget_ / 30, longest_turn); }

    // In up to half the budget. What it leaves goes to the turns.
    std::vector<Metric> search_period() {
        const std::int64_t rate = c_.params().number("miss-ppm");
        if (rate == 0) {
            return {};
        }
        const Nanoseconds time = budget_ / 2;
        const auto [failed, held, cycles] =
            shortest_period({.too_short = typical_ - typical_ / 4,
                             .miss_rate = static_cast<double>(rate) / 1e6,
                             .least_trial = std::max(time / 8, shortest_trial),
                             .turn_length = longest_turn,
                             .capacity = loop_.capacity(),
                             .run = [&](const Turn& turn) { return take_turn(loop_, turn); },
                             .has_time = [until = now() + time] { return now() < until; }});
        if (held == 0) {
            c_.warn(Warning::no_period, "the budget ended before a period had held; raise --budget or --miss-ppm");
            return {};
        }
        if (held > failed + failed / 10) {
            c_.warn(Warning::rough_period,
                    "the budget ended during the search, so a period down to half of shortest_period may "
                    "hold too; raise --budget or --miss-ppm");
        }
        return {{.name = "shortest_period",
                 .scale = microseconds(),
                 .summary = {.value = static_cast<double>(held) / 1e3},
                 .statistic = "search",
                 .figures = {{"cycles", cycles}, {"too_short", static_cast<double>(failed) / 1e3}}}};
    }

    std::vector<Metric> take_turns(Fault fault) {
        const std::size_t asked = c_.options().size("cycles");
        const std::size_t by_time = (asked == 0 ? turn_length() : longest_turn) / std::max(period_, cost_);
        const std::size_t in_turn =
            std::clamp<std::size_t>(asked == 0 ? by_time : std::min(by_time, asked / 8), 1, loop_.capacity() / 2);
        const auto stop_at = deadline_ - static_cast<Nanoseconds>(1e9 * phases_seconds());
        Latencies latencies(period_);
        Latencies noise(period_);
        PhaseCheck phase(period_);
        do {
            const std::size_t left = asked == 0 ? loop_.capacity() : asked - latencies.all().count();
            const std::span<const Cycle> cycles =
                take_turn(loop_, {.period = period_,
                                  .cycles = std::min(in_turn, left),
                                  .most_cycles = std::min(left, period_ > typical_ ? loop_.capacity() : in_turn),
                                  .fault = fault});
            latencies.add_turn(cycles);
            phase.add_turn(loop_, cycles);
            // With no period, the idle loop is padded to take as long as the real one, so that it is exposed to as many
            // disturbances.
            hold_ = period_ == 0 ? std::max<Nanoseconds>(median_latency(cycles) - idle_latency_, 0) : 0;
            if (const std::size_t owed = latencies.all().count(); owed > noise.all().count()) {
                const std::size_t most = asked == 0 ? idle_.capacity() : asked - noise.all().count();
                noise.add_turn(
                    take_turn(idle_, {.period = period_, .cycles = owed - noise.all().count(), .most_cycles = most}),
                    hold_);
            }
        } while (asked == 0 ? now() < stop_at : latencies.all().count() < asked);

        std::vector<Metric> metrics = latencies.metrics("");
        warn_of(metrics.front().summary);
        std::ranges::move(noise.metrics("host_"), std::back_inserter(metrics));
        std::ranges::move(phase.metrics(), std::back_inserter(metrics));
        return metrics;
    }

    void warn_of(const Summary& latency) {
        if (period_ > 0 && 1e3 * latency.value > static_cast<double>(period_)) {
            c_.warn(Warning::overrun,
                    "most cycles missed their deadline, so the latency is a backlog that grows until the end of a "
                    "turn and says only that this period does not hold; see shortest_period under --period 0");
        }
        const double uncertainty =
            std::max(latency.value - latency.ci95.low, latency.ci95.high - latency.value) / latency.value;
        if (latency.batches < batches_for_interval) {
            c_.warn(
                Warning::noisy,
                "there were too few turns for a 95% interval, so the range of the cycles stands in its place; raise "
                "--budget or --cycles");
        } else if (c_.is_noisy(uncertainty)) {
            c_.warn(Warning::noisy,
                    fmt::format("the median latency was still uncertain by {:.0f}% when the turns ended; "
                                "raise --budget or --cycles, or stop other work on the node",
                                100 * uncertainty));
        }
    }

    [[nodiscard]] double phases_seconds() const {
        return std::min(phases_share * c_.settings().budget, most_phases_seconds);
    }

    void measure_phases() {
        Series on_gpu;
        Nanoseconds sum = 0;
        Measurement work;
        work.prepare = [&](const Batch&) {
            loop_.begin_phases();
            sum = 0;
        };
        work.timed = [&](const Iteration& iteration) { sum += loop_.cycle_in_phases(iteration.laps); };
        work.check = [&](const Batch& batch) {
            // A mean, since the clock of some GPUs ticks once a microsecond.
            const double mean = static_cast<double>(sum) / 1e9 / static_cast<double>(batch.iterations);
            on_gpu.add_batch({&mean, 1});
            return loop_.end_phases(batch.iterations);
        };
        work.corrupt = [&] { loop_.corrupt(); };
        work.phases = realtime::phase_count;
        work.share_of_budget = phases_seconds() / c_.settings().budget;
        work.most_iterations = std::clamp<std::size_t>(1e9 * phases_seconds() / 20 / cost_, 1, loop_.capacity());
        const Timing timing = c_.measure(work);
        c_.report("input", timing.phases[realtime::input_phase], microseconds());
        c_.report("execution", timing.phases[realtime::execution_phase], microseconds());
        c_.report("output", timing.phases[realtime::output_phase], microseconds());
        if (spec_.on_gpu()) {
            c_.report("kernel", on_gpu, microseconds());
        }
    }

    void record_privileges(int locking) {
        std::vector<std::string> lacks;
        const auto note = [&](const char* key, int refusal, const char* cure) {
            c_.evidence(key, refusal == 0 ? "yes" : fmt::format("no ({})", std::strerror(refusal)));
            if (refusal != 0) {
                lacks.emplace_back(cure);
            }
        };
        note("pinned", loop_.refusals().pinning, "a CPU of its own");
        note("memory_locked", locking, "locked memory (set ulimit -l unlimited)");
        note("sched_fifo", loop_.refusals().priority, "SCHED_FIFO (set ulimit -r 99, or give it CAP_SYS_NICE)");
        if (!lacks.empty()) {
            c_.warn(Warning::not_real_time,
                    fmt::format("the loop was refused {}, so its tail includes more of Linux's own "
                                "work; the host_ figures show how much",
                                fmt::join(lacks, " and ")));
        }
    }

    Case& c_;
    realtime::LoopSpec spec_;
    Nanoseconds period_;
    Nanoseconds budget_;
    Nanoseconds deadline_ = 0;
    Nanoseconds typical_ = 0;  // latency, back to back
    Nanoseconds cost_ = 1;     // of a cycle and its check
    Nanoseconds idle_latency_ = 0;
    Nanoseconds hold_ = 0;
    realtime::Law law_;
    Loop loop_;
    Loop idle_;
};

}  // namespace

realtime::LoopSpec spec_of(const Params& params) {
    return {.scheme = params.word("scheme"),
            .driver = params.word("driver"),
            .wait = params.word("wait"),
            .rings = {params.integer("inputs"), params.integer("outputs"), params.integer("modes")}};
}

void run_study(Case& c) {
    const int threads = c.params().integer("threads");
    const std::string& load_name = c.params().word("load");
    c.need_threads(threads + (load_name == "none" ? 0 : 1));
    const Scheme routes = spec_of(c.params()).routes();
    need_memory(c, {routes.input.cpu, routes.output.cpu});

    // The last CPUs, since the first take most interrupts.
    std::vector<int> others = allowed_cpus();
    const std::vector<int> own(others.end() - threads, others.end());
    others.resize(others.size() - threads);
    c.evidence("cpus", format_cpus(own));

    Study study(c, own);
    if (load_name == "none") {
        study.run();
    } else {
        const LoadKind& kind = named(load_kinds(), load_name);
        c.evidence("load_cpus", format_cpus(others));
        Load load(c, kind, others);
        study.run();
        c.report_figure("load", kind.unit, true, load.finish(), "mean");
    }
    study.count_syscalls();
}

}  // namespace gpupath::control

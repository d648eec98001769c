#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "benchmarks/harness/plan.hpp"

namespace gpupath {

// Deliberate faults, to show that the checks catch them.
enum class Fault : std::uint8_t { none, corrupt, stale, error, early };

struct Settings {
    double budget = 2;        // seconds per case
    double precision = 0.02;  // half-width of the 95% interval, over the median
    double timeout = 300;     // seconds without progress
    Fault fault = Fault::none;
    int fault_at = 0;  // which of a case's measurements
    Params options;    // the benchmark's own
    std::vector<CaseFilter> always_measured;

    // Whether the budget may skip this case, or some of its metrics.
    [[nodiscard]] bool may_leave_out(const Params& params) const;
};

struct Request {
    enum class Action : std::uint8_t { run, print, fresh_process };

    Action action = Action::run;
    std::string text;  // to print
    const Benchmark* benchmark = nullptr;
    GivenAxes axes;
    Settings settings;
    std::string output;
    bool overwrite = false;
    std::string suite;
    std::vector<std::string> command;
    std::vector<std::string> fresh_arguments;
};

// Throws a Refusal.
Request parse_command_line(const std::vector<Benchmark>& benchmarks, int argc, const char* const* argv);

}  // namespace gpupath

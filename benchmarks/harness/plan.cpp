#include "benchmarks/harness/plan.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <set>
#include <sstream>

#include "benchmarks/harness/errors.hpp"

namespace gpupath {
namespace {

constexpr std::size_t most_combinations = 500'000;

std::vector<Params> combinations(const Benchmark& benchmark, const GivenAxes& given) {
    std::vector<Params> all(1);
    for (const Axis& axis : benchmark.axes) {
        const auto text = given.find(axis.name);
        const std::vector<Value> values = axis.parse(text == given.end() ? axis.defaults : text->second);
        if (all.size() * values.size() > most_combinations) {
            throw Refusal(fmt::format("the axes make more than {} combinations; split the run", most_combinations));
        }
        std::vector<Params> longer;
        for (const Params& params : all) {
            for (const Value& value : values) {
                longer.emplace_back(params).set(axis.name, value);
            }
        }
        all = std::move(longer);
    }
    return all;
}

}  // namespace

std::vector<Params> plan_cases(const Benchmark& benchmark, const GivenAxes& given, int ranks) {
    const std::vector<Params> all = combinations(benchmark, given);
    if (ranks < benchmark.min_ranks) {
        throw Refusal(
            fmt::format("{0} needs at least {1} ranks and has {2}; start it with mpirun -np {1} or srun -n {1}",
                        benchmark.name, benchmark.min_ranks, ranks));
    }

    using Choice = Params::Entries::value_type;
    std::vector<Params> cases;
    std::set<Params> seen;
    std::set<Choice> served;
    std::map<Choice, std::string> obstacles;
    for (const Params& asked : all) {
        Params params = asked;
        const std::string obstacle = benchmark.normalise(params, ranks);
        for (const Choice& choice : asked.entries()) {
            if (obstacle.empty()) {
                served.insert(choice);
            } else if (given.contains(choice.first)) {
                obstacles.emplace(choice, obstacle);
            }
        }
        if (obstacle.empty() && seen.insert(params).second) {
            cases.push_back(std::move(params));
        }
    }
    if (cases.empty()) {
        Params first = all.front();
        throw Refusal("there is no case to run: " + benchmark.normalise(first, ranks));
    }
    for (const Axis& axis : benchmark.axes) {
        for (const auto& [choice, obstacle] : obstacles) {
            if (choice.first == axis.name && !served.contains(choice)) {
                throw Refusal(
                    fmt::format("--{} {} makes no case: {}", axis.name, axis.format(choice.second), obstacle));
            }
        }
    }
    return cases;
}

CaseFilter::CaseFilter(const Benchmark& benchmark, const std::string& text) {
    if (text == "all") {
        return;
    }
    std::istringstream words(text);
    for (std::string word; words >> word;) {
        const std::size_t equals = word.find('=');
        const auto found = std::ranges::find(benchmark.axes, word.substr(0, equals), &Axis::name);
        if (equals == std::string::npos || found == benchmark.axes.end()) {
            throw Refusal(fmt::format("'{}' is not AXIS=VALUES with an axis of {}", word, benchmark.name));
        }
        // An axis that plays no part in a case may hold a value that cannot be asked for.
        Axis axis = *found;
        axis.min = 0;
        axis.max = std::numeric_limits<std::int64_t>::max() / 2;
        values_[axis.name] = axis.parse(word.substr(equals + 1));
    }
    if (values_.empty()) {
        throw Refusal("give AXIS=VALUES, or all");
    }
}

bool CaseFilter::matches(const Params& params) const {
    return std::ranges::all_of(values_, [&](const auto& axis) {
        return std::ranges::find(axis.second, params.at(axis.first)) != axis.second.end();
    });
}

std::vector<std::string> flags_of(const Benchmark& benchmark, const Params& params) {
    std::vector<std::string> flags;
    for (const Axis& axis : benchmark.axes) {
        flags.push_back("--" + axis.name);
        flags.push_back(axis.format(params.at(axis.name)));
    }
    return flags;
}

std::string describe(const Benchmark& benchmark, const Params& params) {
    return fmt::format("{} {}", benchmark.name, fmt::join(flags_of(benchmark, params), " "));
}

}  // namespace gpupath

#include "benchmarks/harness/selection.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <sstream>

#include "benchmarks/base/errors.hpp"

namespace gpupath {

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

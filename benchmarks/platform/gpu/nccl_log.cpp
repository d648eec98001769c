#include <fmt/format.h>

#include <sstream>

#include "benchmarks/platform/gpu/nccl.hpp"

namespace gpupath::gpu {

// Lines end as in "Channel 00/1 : 0[0] -> 1[1] via P2P/CUMEM", some with "[send]" before the "via".
std::set<std::string> transports_in_log(const std::string& log, int from, int to) {
    std::set<std::string> transports;
    std::istringstream lines(log);
    for (std::string line; std::getline(lines, line);) {
        const std::size_t via = line.find(" via ");
        if (via != std::string::npos && line.find(fmt::format(": {}[", from)) < via &&
            line.find(fmt::format("-> {}[", to)) < via) {
            const std::string rest = line.substr(via + 5);
            transports.insert(rest.substr(0, rest.find(' ')));
        }
    }
    return transports;
}

}  // namespace gpupath::gpu

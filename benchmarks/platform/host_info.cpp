#include "benchmarks/platform/host_info.hpp"

#include <fmt/format.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <limits>
#include <set>

namespace gpupath {
namespace {

namespace fs = std::filesystem;

// What follows `key` and the next colon, on the first line that contains `key`.
std::string field(const fs::path& file, std::string_view key) {
    std::ifstream lines(file);
    for (std::string line; std::getline(lines, line);) {
        if (const std::size_t at = line.find(key); at != std::string::npos) {
            const std::size_t value = line.find_first_not_of(": \t", line.find(':', at));
            return value == std::string::npos ? "" : line.substr(value);
        }
    }
    return {};
}

template <class Number>
Number number_in(const fs::path& file, Number otherwise) {
    Number number{};
    return std::ifstream(file) >> number ? number : otherwise;
}

// The lowest limit on the way from a control group up to the root.
double lowest_limit(const fs::path& root, fs::path group, const char* file) {
    double limit = std::numeric_limits<double>::infinity();
    for (;; group = group.parent_path()) {
        limit = std::min(limit, number_in(root / group.relative_path() / file, limit));
        if (!group.has_relative_path()) {
            return limit;
        }
    }
}

}  // namespace

std::string host_name() {
    std::array<char, 256> name{};
    gethostname(name.data(), name.size() - 1);
    return name.data();
}

std::string cpu_model() { return field("/proc/cpuinfo", "model name"); }

std::vector<int> allowed_cpus() {
    std::array<cpu_set_t, 8> mask{};
    sched_getaffinity(0, sizeof mask, mask.data());
    std::vector<int> cpus;
    for (int cpu = 0; cpu < static_cast<int>(8 * sizeof mask); ++cpu) {
        if (CPU_ISSET_S(cpu, sizeof mask, mask.data())) {
            cpus.push_back(cpu);
        }
    }
    return cpus;
}

std::string format_cpus(const std::vector<int>& sorted) {
    std::string text;
    for (std::size_t first = 0, last = 0; first < sorted.size(); first = ++last) {
        while (last + 1 < sorted.size() && sorted[last + 1] == sorted[last] + 1) {
            ++last;
        }
        text += fmt::format("{}{}", text.empty() ? "" : ",", sorted[first]);
        text += last > first ? fmt::format("-{}", sorted[last]) : "";
    }
    return text;
}

std::vector<int> numa_nodes_of(const std::vector<int>& cpus) {
    std::set<int> nodes;
    for (const int cpu : cpus) {
        std::error_code ignored;
        for (const auto& entry : fs::directory_iterator(fmt::format("/sys/devices/system/cpu/cpu{}", cpu), ignored)) {
            if (const std::string name = entry.path().filename(); name.starts_with("node")) {
                nodes.insert(std::stoi(name.substr(4)));
            }
        }
    }
    return {nodes.begin(), nodes.end()};
}

int numa_node_of_pci_device(const std::string& bus) {
    return number_in(fs::path("/sys/bus/pci/devices") / bus / "numa_node", -1);
}

double available_host_bytes() {
    const std::string kibibytes = field("/proc/meminfo", "MemAvailable");
    return std::min(
        {kibibytes.empty() ? std::numeric_limits<double>::max() : 1024 * std::stod(kibibytes),
         lowest_limit("/sys/fs/cgroup", field("/proc/self/cgroup", "0::"), "memory.max"),
         lowest_limit("/sys/fs/cgroup/memory", field("/proc/self/cgroup", "memory:"), "memory.limit_in_bytes")});
}

double seconds_without_cpu() {
    double running = 0;
    double waiting = 0;
    std::ifstream("/proc/thread-self/schedstat") >> running >> waiting;
    return waiting * 1e-9;
}

double lockable_bytes() {
    rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    return limit.rlim_cur == RLIM_INFINITY ? std::numeric_limits<double>::infinity()
                                           : static_cast<double>(limit.rlim_cur);
}

bool has_rdma_device() {
    std::error_code missing;
    return !fs::is_empty("/sys/class/infiniband", missing) && !missing;
}

std::string process_name(int pid) {
    std::string name;
    std::ifstream file(fmt::format("/proc/{}/comm", pid));
    std::getline(file, name);
    return name;
}

}  // namespace gpupath

#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <memory>
#include <system_error>

#include "benchmarks/suites/syscalls/calls.hpp"

namespace gpupath::syscalls {
namespace {

// Always enters the kernel, once.
void ask_for_parent(Trial& trial) {
    while (trial.next()) {
        pid_t parent = -1;
        trial.count([&] { parent = getppid(); });
        trial.expect(parent, getppid(), "the parent's process id");
    }
}

// Never enters the kernel.
void copy_a_word(Trial& trial) {
    for (std::uint32_t to = 0; trial.next();) {
        const std::uint32_t from = trial.token();
        trial.count([&] { std::memcpy(&to, &from, sizeof to); });
        trial.expect(to, from, "the copy");
    }
}

// Enters the kernel only if the vDSO cannot read the clock source. Every timed loop then does too.
void read_the_clock(Trial& trial) {
    const auto nanoseconds = [](const timespec& time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; };
    while (trial.next()) {
        timespec before{};
        timespec now{};
        clock_gettime(CLOCK_MONOTONIC, &before);
        trial.count([&] { clock_gettime(CLOCK_MONOTONIC, &now); });
        trial.expect(nanoseconds(now) >= nanoseconds(before) ? 1 : 0, 1, "the clock's keeping order");
    }
}

// Enters the kernel once in 1,024 calls, when the buffer is full.
void write_to_a_buffer(Trial& trial) {
    std::array<char, 1024 * sizeof(std::uint32_t)> buffer{};
    // NOLINTNEXTLINE(clang-analyzer-unix.Stream): the pointer closes it
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen("/dev/null", "we"), std::fclose);
    if (!file || std::setvbuf(file.get(), buffer.data(), _IOFBF, buffer.size()) != 0) {
        throw std::system_error(errno, std::generic_category(), "/dev/null");
    }
    while (trial.next()) {
        const std::uint32_t word = trial.token();
        std::size_t written = 0;
        trial.count([&] { written = std::fwrite(&word, 1, sizeof word, file.get()); });
        trial.expect(written, sizeof word, "the number of bytes taken");
    }
}

const std::map<std::string, void (*)(Trial&)>& table() {
    static const std::map<std::string, void (*)(Trial&)> calls{{"host-clock_gettime", read_the_clock},
                                                               {"host-fwrite", write_to_a_buffer},
                                                               {"host-getppid", ask_for_parent},
                                                               {"host-memcpy", copy_a_word}};
    return calls;
}

}  // namespace

std::vector<std::string> host_calls() {
    std::vector<std::string> names;
    for (const auto& [name, call] : table()) {
        names.push_back(name);
    }
    return names;
}

void try_host_call(const std::string& name, Trial& trial) { table().at(name)(trial); }

}  // namespace gpupath::syscalls

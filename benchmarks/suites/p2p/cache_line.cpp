#include "benchmarks/suites/p2p/cache_line.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <random>

#include "benchmarks/harness/sampler.hpp"

namespace gpupath::p2p {
namespace {

// The time depends on which slice of the cache holds the line, so several lines are used in turn.
constexpr std::uint64_t lines = 32;
constexpr std::uint64_t trips_per_line = 4;
constexpr std::uint64_t round_trips = lines * trips_per_line;
constexpr double timeout_seconds = 500e-6;

void* map_shared(const std::string& name, int flags, std::size_t bytes) {
    const int file = shm_open(name.c_str(), O_RDWR | flags, 0600);
    if (file < 0) {
        return MAP_FAILED;
    }
    // Reserved now, since a store to a full /dev/shm would end the process.
    void* memory = posix_fallocate(file, 0, static_cast<off_t>(bytes)) == 0
                       ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                       : MAP_FAILED;
    close(file);
    return memory;
}

bool await(const std::atomic<std::uint64_t>& line, std::uint64_t value, Clock::time_point start) {
    for (unsigned spins = 1; line.load(std::memory_order_acquire) != value; ++spins) {
        if (spins % 4096 == 0 && seconds_since(start) > timeout_seconds) {
            return false;
        }
    }
    return true;
}

}  // namespace

struct CacheLine::Page {
    // Some CPUs fetch lines in pairs.
    struct alignas(128) Line {
        std::atomic<std::uint64_t> turn;
    };
    std::array<Line, lines> all;
};

CacheLine::CacheLine(Team& team, int peer) : initiates_(team.rank() == 0) {
    const std::string name = team.first_of(fmt::format("/gpupath-{}-{:x}", getpid(), std::random_device()()));
    const auto open = [&](int flags) {
        if (void* memory = map_shared(name, flags, sizeof(Page)); memory != MAP_FAILED) {
            page_ = {static_cast<Page*>(memory), [](Page* page) { munmap(page, sizeof(Page)); }};
        }
    };
    std::shared_ptr<void> unlinker;
    if (initiates_) {
        open(O_CREAT | O_EXCL);
        unlinker = {nullptr, [&](void*) { shm_unlink(name.c_str()); }};
    }
    team.barrier();
    if (team.rank() == peer) {
        open(0);
    }
    team.barrier();
}

void CacheLine::sample() {
    if (!page_) {
        return;
    }
    const Clock::time_point start = Clock::now();
    Clock::time_point met = start;
    // The counter is odd on the way there and even on the way back. No value repeats, so an abandoned sample cannot
    // affect the next.
    std::uint64_t turn = 2 * round_trips * samples_++ + 1;
    for (std::uint64_t trip = 0; trip < round_trips; ++trip, turn += 2) {
        std::atomic<std::uint64_t>& line = page_->all[trip / trips_per_line].turn;
        if (initiates_) {
            line.store(turn, std::memory_order_release);
        }
        if (!await(line, initiates_ ? turn + 1 : turn, start)) {
            return;
        }
        if (!initiates_) {
            line.store(turn + 1, std::memory_order_release);
        }
        met = trip == 0 ? Clock::now() : met;
    }
    seconds_.push_back(seconds_since(met) / (2 * (round_trips - 1)));
}

std::vector<double> CacheLine::seconds() const {
    std::vector<double> sorted = initiates_ && 2 * seconds_.size() > samples_ ? seconds_ : std::vector<double>{};
    std::ranges::sort(sorted);
    return sorted;
}

}  // namespace gpupath::p2p

#include "benchmarks/realtime/syscall_counter.hpp"

#include <doctest/doctest.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <ctime>
#include <fstream>
#include <random>
#include <thread>

using namespace gpupath;
using Calls = std::map<std::string, std::uint64_t>;

namespace {

pid_t tracer_of_this_thread() {
    std::ifstream status("/proc/thread-self/status");
    pid_t tracer = -1;
    for (std::string word; status >> word && word != "TracerPid:";) {
    }
    status >> tracer;
    return tracer;
}

}  // namespace

TEST_CASE("known numbers of system calls are counted exactly, failed ones too") {
    REQUIRE(syscall_counting_problem().value_or(SkipReason{}).text() == "");
    count_syscalls([](SyscallCounter& counter) {
        CHECK(counter.take().empty());
        std::mt19937 random(5);  // NOLINT(bugprone-random-generator-seed)
        for (int round = 0; round < 20; ++round) {
            Calls expected;
            std::vector<long> numbers(random() % 30);
            for (long& number : numbers) {
                number = std::array<long, 4>{SYS_getppid, SYS_getuid, SYS_close, 1000}.at(random() % 4);
                ++expected[syscall_name(number)];
            }
            counter.take();
            for (const long number : numbers) {
                syscall(number, -1);
            }
            const Calls found = counter.take();
            const Calls its_own = counter.take();
            CHECK(found == expected);
            CHECK(its_own.empty());
        }
    });
}

TEST_CASE("the vDSO and page faults are no system calls") {
    count_syscalls([](SyscallCounter& counter) {
        timespec now{};
        auto* page = static_cast<volatile char*>(mmap(nullptr, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
        counter.take();
        *page = 1;
        // The coarse clock is in the vDSO whatever the clock source.
        for (int i = 0; i < 1000; ++i) {
            clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
        }
        syscall(SYS_clock_gettime, CLOCK_MONOTONIC_COARSE, &now);
        CHECK(counter.take() == Calls{{syscall_name(SYS_clock_gettime), 1}});
        munmap(const_cast<char*>(page), 1);
    });
}

TEST_CASE("a thread that the work starts is not counted, and outlives it") {
    std::atomic<int> made = 0;
    std::atomic<bool> stop = false;
    std::thread helper;
    count_syscalls([&](SyscallCounter& counter) {
        helper = std::thread([&] {
            CHECK(tracer_of_this_thread() == 0);
            while (!stop) {
                made += syscall(SYS_getpid) > 0 ? 1 : 0;
            }
        });
        counter.take();
        for (const int before = made; made < before + 100;) {
        }
        CHECK(counter.take().empty());
    });
    for (const int before = made; made < before + 100;) {
        std::this_thread::yield();
    }
    stop = true;
    helper.join();
}

TEST_CASE("signals reach the counted thread") {
    static std::atomic<int> handled = 0;
    const auto before = std::signal(SIGUSR1, [](int) { ++handled; });
    count_syscalls([](SyscallCounter&) { std::raise(SIGUSR1); });
    std::signal(SIGUSR1, before);
    CHECK(handled == 1);
}

TEST_CASE("the work's exception is thrown, and so is the loss of the tracer") {
    CHECK_THROWS_AS(count_syscalls([](SyscallCounter&) { throw std::out_of_range("work"); }), std::out_of_range);
    const auto kill_tracer = [](SyscallCounter&) {
        const pid_t tracer = tracer_of_this_thread();
        REQUIRE(tracer > 0);
        kill(tracer, SIGKILL);
    };
    CHECK_THROWS_WITH(count_syscalls(kill_tracer), doctest::Contains("was killed"));
}

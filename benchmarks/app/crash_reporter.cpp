#include "benchmarks/app/crash_reporter.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "benchmarks/base/errors.hpp"

namespace gpupath {
namespace {

struct Handled {
    int signal;
    std::string message = {};
    struct sigaction before = {};
};

// A handler may not allocate, so the messages are ready beforehand.
std::array<Handled, 4> handled{
    {{SIGSEGV}, {SIGBUS}, {SIGABRT}, {SIGTERM}}};  // NOLINT(bugprone-throwing-static-initialization)

void report_signal(int signal, siginfo_t* info, void* /*context*/) {
    for (const Handled& each : handled) {
        if (each.signal == signal) {
            [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, each.message.data(), each.message.size());
            sigaction(signal, &each.before, nullptr);
        }
    }
    // An invalid access faults again after this returns, which gives UCX's backtrace the address. Other signals are
    // raised again.
    if (info->si_code <= 0) {
        static_cast<void>(raise(signal));
    }
}

}  // namespace

CrashReporter::CrashReporter(int rank, const std::string& activity, bool on_gpu) {
    constexpr const char* outcome = "so the run is incomplete, and the cases before it are kept";
    constexpr const char* gpu_cure =
        "the usual cause is a device pointer in an MPI that is not CUDA-aware; gpupath doctor finds the cure, and the "
        "staged paths need none";
    for (Handled& each : handled) {
        if (each.signal != SIGTERM) {
            each.message =
                last_lines({FailureCode::crashed, fmt::format("rank {} crashed in {}, {}", rank, activity, outcome),
                            on_gpu ? gpu_cure : ""});
        } else if (rank < 2) {  // whichever rank was lost, one of these is left
            each.message = last_lines(
                {FailureCode::stopped,
                 fmt::format(
                     "rank {} was told to end in {}, as happens when another rank dies or the job's time is up, {}",
                     rank, activity, outcome)});
        }
        struct sigaction action = {};
        action.sa_sigaction = report_signal;
        action.sa_flags = SA_SIGINFO | SA_ONSTACK;
        sigaction(each.signal, &action, &each.before);
    }
}

CrashReporter::~CrashReporter() {
    for (const Handled& each : handled) {
        sigaction(each.signal, &each.before, nullptr);
    }
}

}  // namespace gpupath

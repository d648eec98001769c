#include "benchmarks/app/crash_reporter.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <csignal>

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
    // A bad access comes again by itself, with its address for UCX's backtrace.
    if (info->si_code <= 0) {
        static_cast<void>(raise(signal));
    }
}

}  // namespace

CrashReporter::CrashReporter(int rank, const std::string& activity, bool on_gpu) {
    constexpr const char* outcome = "The run is incomplete, and the cases before it are kept.";
    for (Handled& each : handled) {
        if (each.signal != SIGTERM) {
            each.message = fmt::format(
                "gpupath-bench: rank {} crashed in {}. {}{}\n", rank, activity, outcome,
                on_gpu ? " The usual cause is a device pointer in an MPI that is not CUDA-aware; gpupath doctor finds "
                         "the cure, and the staged paths need none."
                       : "");
        } else if (rank < 2) {  // whichever rank was lost, one of these is left
            each.message = fmt::format(
                "gpupath-bench: rank {} was told to end in {}, as happens when another rank dies or the job's time "
                "is up. {}\n",
                rank, activity, outcome);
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

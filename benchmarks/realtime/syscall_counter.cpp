// A helper process that shares our memory traces the one thread. A seccomp filter could count too, but it can never
// be removed, and CUDA's own threads would inherit it and be slow for the rest of the run.
#include "benchmarks/realtime/syscall_counter.hpp"

#include <linux/ptrace.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstddef>
#include <thread>
#include <vector>

#include "benchmarks/base/errors.hpp"

namespace gpupath {
namespace {

// PTRACE_GET_SYSCALL_INFO and the start of its answer. A build machine's headers may be older than the kernel.
constexpr long get_syscall_info = 0x420e;
struct SyscallInfo {
    static constexpr std::uint8_t entry = 1;

    std::uint8_t op;
    std::uint32_t architecture;
    std::uint64_t instruction;
    std::uint64_t stack;
    std::uint64_t number;
};

enum class Stage : std::uint8_t { attaching, counting, given_up };
// The tracer's exit status.
enum class Ending : std::uint8_t { thread_ended, refused, old_kernel, lost };

struct Trace {
    std::atomic<pid_t> thread = 0;
    std::atomic<Stage> stage = Stage::attaching;
    SyscallCounter::Counts counts{};
};

// The tracer has no thread-local storage of its own, so it makes bare system calls and nothing else.
long trace_request(long request, pid_t thread, std::uintptr_t address, std::uintptr_t data) {
    return syscall(SYS_ptrace, request, thread, address, data);
}

bool ask_about_call(pid_t thread, SyscallInfo& info) {
    return trace_request(get_syscall_info, thread, sizeof info, reinterpret_cast<std::uintptr_t>(&info)) > 0;
}

void resume(pid_t thread, int status, Trace& trace) {
    const int signal = WSTOPSIG(status);
    if (signal == (SIGTRAP | 0x80)) {
        if (SyscallInfo info{}; ask_about_call(thread, info) && info.op == SyscallInfo::entry) {
            ++trace.counts[std::min<std::uint64_t>(info.number, trace.counts.size() - 1)];
        }
        trace_request(PTRACE_SYSCALL, thread, 0, 0);
    } else if (status >> 16 == PTRACE_EVENT_STOP) {
        // A process that was suspended stays so.
        trace_request(signal == SIGTRAP ? PTRACE_SYSCALL : PTRACE_LISTEN, thread, 0, 0);
    } else {
        trace_request(PTRACE_SYSCALL, thread, 0, signal);
    }
}

Ending follow(Trace& trace) {
    const pid_t thread = trace.thread;
    if (trace_request(PTRACE_SEIZE, thread, 0, PTRACE_O_TRACESYSGOOD) != 0 ||
        trace_request(PTRACE_INTERRUPT, thread, 0, 0) != 0) {
        return Ending::refused;
    }
    for (int status = 0; syscall(SYS_wait4, thread, &status, __WALL, nullptr) == thread;) {
        if (!WIFSTOPPED(status)) {
            return Ending::thread_ended;
        }
        if (trace.stage == Stage::attaching) {
            if (SyscallInfo info{}; !ask_about_call(thread, info)) {
                return Ending::old_kernel;
            }
            trace.stage = Stage::counting;
        }
        resume(thread, status, trace);
    }
    return Ending::lost;
}

// Returns when the tracer has ended. It is no fork, which would copy pinned pages and upset RDMA.
Ending run_tracer(Trace& trace) {
    std::vector<std::max_align_t> stack(4096);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);  // or Ctrl-C would run our handlers in the tracer
    const pid_t tracer = clone([](void* shared) { return static_cast<int>(follow(*static_cast<Trace*>(shared))); },
                               stack.data() + stack.size(), CLONE_VM | CLONE_FILES, &trace);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    int status = 0;
    if (tracer < 0 || TEMP_FAILURE_RETRY(waitpid(tracer, &status, __WALL)) != tracer || !WIFEXITED(status)) {
        return Ending::lost;
    }
    return static_cast<Ending>(WEXITSTATUS(status));
}

template <class Condition>
void wait_until(Condition holds) {
    while (!holds()) {
        std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
}

}  // namespace

std::string syscall_name(std::size_t number) {
    static const std::map<std::size_t, const char*> names{
#include "syscall_names.inc"
    };
    const auto found = names.find(number);
    return found != names.end() ? found->second : "syscall_" + std::to_string(number);
}

std::map<std::string, std::uint64_t> SyscallCounter::take() {
    // The tracer counts only while this thread is stopped, so there is no race.
    std::array<std::uint64_t, std::tuple_size_v<Counts>> seen{};
    std::ranges::copy(counts_, seen.begin());
    std::map<std::string, std::uint64_t> calls;
    for (std::size_t number = 0; number < seen.size(); ++number) {
        if (seen[number] > 0) {
            calls[syscall_name(number)] = seen[number];
        }
    }
    for (auto& count : counts_) {
        count.store(0, std::memory_order_relaxed);
    }
    return calls;
}

void count_syscalls(const std::function<void(SyscallCounter&)>& work) {
    Trace trace;
    std::exception_ptr failure;
    std::thread counted([&] {
        trace.thread = static_cast<pid_t>(syscall(SYS_gettid));
        wait_until([&] { return trace.stage != Stage::attaching; });
        try {
            if (SyscallCounter counter(trace.counts); trace.stage == Stage::counting) {
                // So that `take` allocates, and the work is not blamed for a new thread's first use of the heap.
                syscall(SYS_getppid);
                counter.take();
                work(counter);
            }
        } catch (...) {
            failure = std::current_exception();
        }
    });
    wait_until([&] { return trace.thread != 0; });
    Ending ending = run_tracer(trace);
    // Yama requires a process to name its tracer. This is done only after a refusal, since it replaces the wider
    // permission that MPI may have set for its single-copy transfers.
    if (ending == Ending::refused && prctl(PR_SET_PTRACER, getpid()) == 0) {
        ending = run_tracer(trace);
    }
    trace.stage = Stage::given_up;
    counted.join();

    if (failure) {
        std::rethrow_exception(failure);
    }
    if (ending == Ending::refused) {
        throw Skip(SkipCode::unsupported,
                   "system calls cannot be counted, because this process may not trace its own thread",
                   "run it outside any debugger or strace, where kernel.yama.ptrace_scope is 0 or 1 and no container "
                   "forbids ptrace");
    }
    if (ending == Ending::old_kernel) {
        throw Skip(SkipCode::unsupported, "system calls cannot be counted, because the kernel does not name them",
                   "use Linux 5.3 or later");
    }
    if (ending == Ending::lost) {
        throw std::runtime_error("the process that counts system calls could not start, or was killed");
    }
}

MaybeSkip syscall_counting_problem() try {
    bool right = false;
    count_syscalls([&](SyscallCounter& counter) {
        syscall(SYS_getppid);
        const auto calls = counter.take();
        right = calls == decltype(calls){{syscall_name(SYS_getppid), 1}};
    });
    return right ? MaybeSkip()
                 : SkipReason{SkipCode::unsupported, "a known system call was miscounted, as under an emulator",
                              "run on a plain Linux kernel"};
} catch (const Skip& skip) {
    return skip.reason();
} catch (const std::runtime_error& error) {
    return SkipReason{SkipCode::unsupported, error.what()};
}

}  // namespace gpupath

#include "benchmarks/realtime/privileges.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>

#include "benchmarks/platform/host_info.hpp"

namespace gpupath::realtime {
namespace {

int refusal_of(int status) { return status == 0 ? 0 : errno; }

}  // namespace

int pin_to(const std::vector<int>& cpus) {
    std::vector<cpu_set_t> set(std::ranges::max(cpus) / CPU_SETSIZE + 1);
    const std::size_t bytes = set.size() * sizeof(cpu_set_t);
    for (const int cpu : cpus) {
        CPU_SET_S(cpu, bytes, set.data());
    }
    return refusal_of(sched_setaffinity(0, bytes, set.data()));
}

RealTimeThread::RealTimeThread(int cpu) : cpus_before_(allowed_cpus()), policy_before_(sched_getscheduler(0)) {
    sched_getparam(0, &priority_before_);
    refusals_.pinning = pin_to({cpu});
    // A user who started it under chrt has chosen a priority.
    const sched_param wanted{priority_before_.sched_priority > 0 ? priority_before_.sched_priority : priority};
    refusals_.priority = refusal_of(sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &wanted));
}

RealTimeThread::~RealTimeThread() {
    if (refusals_.priority == 0) {
        // Without privileges, the flag cannot be cleared again.
        sched_setscheduler(0, policy_before_ | SCHED_RESET_ON_FORK, &priority_before_);
    }
    if (refusals_.pinning == 0) {
        pin_to(cpus_before_);
    }
}

// CUDA reserves far more address space than it uses, so nothing is faulted in.
LockedMemory::LockedMemory() : refusal_(refusal_of(mlockall(MCL_CURRENT | MCL_ONFAULT))) {}

LockedMemory::~LockedMemory() {
    if (refusal_ == 0) {
        munlockall();
    }
}

}  // namespace gpupath::realtime

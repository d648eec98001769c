#include "benchmarks/base/thread_pool.hpp"

#include <utility>

namespace gpupath {
namespace {

template <class Condition>
void spin_until(Condition condition) {
    for (unsigned spins = 1; !condition(); ++spins) {
        // In case the scheduler has put two threads on one CPU.
        if (spins % 4096 == 0) {
            std::this_thread::yield();
        }
    }
}

}  // namespace

ThreadPool::ThreadPool(int threads) : errors_(threads) {
    for (int thread = 1; thread < threads; ++thread) {
        workers_.emplace_back([this, thread](const std::stop_token& stop) { work(stop, thread); });
    }
}

void ThreadPool::attempt(int thread) {
    try {
        (*job_)(thread);
    } catch (...) {
        errors_[thread] = std::current_exception();
    }
}

void ThreadPool::work(const std::stop_token& stop, int thread) {
    for (std::uint64_t done = 0;; ++done) {
        spin_until([&] { return jobs_started_.load(std::memory_order_acquire) > done || stop.stop_requested(); });
        if (stop.stop_requested()) {
            return;
        }
        attempt(thread);
        working_.fetch_sub(1, std::memory_order_release);
    }
}

void ThreadPool::run(const std::function<void(int)>& job) {
    job_ = &job;
    working_.store(workers_.size(), std::memory_order_relaxed);
    jobs_started_.fetch_add(1, std::memory_order_release);
    attempt(0);
    spin_until([&] { return working_.load(std::memory_order_acquire) == 0; });
    std::exception_ptr failure;
    for (std::exception_ptr& error : errors_) {
        if (error) {
            failure = std::exchange(error, nullptr);
        }
    }
    if (failure) {
        std::rethrow_exception(failure);
    }
}

}  // namespace gpupath

#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <thread>
#include <vector>

namespace gpupath {

// Threads that spin between jobs, because waking a sleeping one takes longer than a small job.
// The caller is thread 0, so a pool of one starts no thread.
class ThreadPool {
  public:
    explicit ThreadPool(int threads);

    // Calls `job(thread)` on each thread and waits for all. An exception on any is thrown here.
    void run(const std::function<void(int)>& job);

    // Calls `job(begin, end)` on each thread's part of a range, cut at multiples of `grain`.
    template <class Job>
    void split(std::size_t begin, std::size_t end, std::size_t grain, Job job) {
        if (workers_.empty()) {
            job(begin, end);
            return;
        }
        const auto cut = [&](std::size_t thread) {
            const std::size_t even = begin + (end - begin) * thread / errors_.size();
            return thread == errors_.size() ? end : std::max(begin, even / grain * grain);
        };
        run([&](int thread) { job(cut(thread), cut(thread + 1)); });
    }

  private:
    void work(const std::stop_token& stop, int thread);
    void attempt(int thread);

    const std::function<void(int)>* job_ = nullptr;
    std::vector<std::exception_ptr> errors_;
    alignas(64) std::atomic<std::uint64_t> jobs_started_ = 0;
    alignas(64) std::atomic<std::size_t> working_ = 0;
    std::vector<std::jthread> workers_;
};

}  // namespace gpupath

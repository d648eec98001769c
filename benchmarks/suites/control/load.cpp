#include "benchmarks/suites/control/load.hpp"

#include "benchmarks/realtime/privileges.hpp"

namespace gpupath::control {

Load::Load(Case& c, const LoadKind& kind, const std::vector<int>& cpus) {
    const std::function<Step()> make = kind.prepare(c);
    for (std::size_t thread = 0; thread < (kind.on_every_cpu ? cpus.size() : 1); ++thread) {
        threads_.emplace_back([this, make, own = kind.on_every_cpu ? std::vector{cpus[thread]} : cpus](
                                  const std::stop_token& stop) { work(stop, make, own); });
    }
    while (started_ < threads_.size()) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    if (const std::scoped_lock lock(mutex_); failure_) {
        std::rethrow_exception(failure_);
    }
}

void Load::work(const std::stop_token& stop, const std::function<Step()>& make, const std::vector<int>& cpus) {
    bool started = false;
    try {
        realtime::pin_to(cpus);
        const Step step = make();
        step();
        started = true;
        ++started_;
        const Clock::time_point start = Clock::now();
        double amount = 0;
        do {
            amount += step();
        } while (!stop.stop_requested());
        const double rate = amount / seconds_since(start);
        const std::scoped_lock lock(mutex_);
        rate_ += rate;
    } catch (...) {
        const std::scoped_lock lock(mutex_);
        failure_ = std::current_exception();
        started_ += started ? 0 : 1;
    }
}

double Load::finish() {
    for (std::jthread& thread : threads_) {
        thread.request_stop();
    }
    threads_.clear();
    if (failure_) {
        std::rethrow_exception(failure_);
    }
    return rate_;
}

}  // namespace gpupath::control

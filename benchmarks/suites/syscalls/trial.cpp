#include "benchmarks/suites/syscalls/trial.hpp"

#include <fmt/format.h>

#include "benchmarks/base/errors.hpp"

namespace gpupath::syscalls {

std::uint64_t total(const ByName& calls) {
    std::uint64_t sum = 0;
    for (const auto& [name, count] : calls) {
        sum += count;
    }
    return sum;
}

// The repeats, then for each system call by number its first and its steady count.
std::vector<double> Findings::as_numbers() const {
    std::vector<double> numbers{static_cast<double>(repeats)};
    for (std::size_t number = 0; number < std::tuple_size_v<SyscallCounter::Counts>; ++number) {
        for (const ByName* calls : {&first, &steady}) {
            const auto found = calls->find(syscall_name(number));
            numbers.push_back(found == calls->end() ? 0 : static_cast<double>(found->second));
        }
    }
    return numbers;
}

Findings Findings::from_numbers(const std::vector<double>& numbers) {
    Findings findings;
    std::size_t at = 0;
    const auto read = [&] { return static_cast<std::uint64_t>(numbers.at(at++)); };
    findings.repeats = read();
    for (std::size_t number = 0; at < numbers.size(); ++number) {
        for (ByName* calls : {&findings.first, &findings.steady}) {
            if (const std::uint64_t count = read(); count > 0) {
                calls->emplace(syscall_name(number), count);
            }
        }
    }
    return findings;
}

bool Trial::next() {
    if (last_) {
        return false;
    }
    settings_.on_progress();
    if (++started_ <= warm_up) {
        steady_since_ = Clock::now();
    }
    last_ = started_ == warm_up + settings_.repeats ||
            (!findings_.steady.empty() && seconds_since(steady_since_) > settings_.budget);
    return true;
}

void Trial::count(const std::function<void()>& call) {
    if (settings_.fault == Fault::error) {
        throw std::runtime_error("an error was injected");
    }
    if (settings_.fault == Fault::stale && started_ > 1) {
        return;
    }
    counter_.take();
    call();
    const ByName calls = counter_.take();

    if (started_ == 1) {
        findings_.first = calls;
    } else if (started_ > warm_up) {
        ++findings_.repeats;
        for (const auto& [name, count] : calls) {
            findings_.steady[name] += count;
        }
    }
}

void Trial::expect(std::uint64_t found, std::uint64_t wanted, const char* what) const {
    found ^= settings_.fault == Fault::corrupt ? 1 : 0;
    if (found != wanted) {
        throw wrong_data(fmt::format("after call {}, {} is {} and should be {}", started_, what, found, wanted));
    }
}

}  // namespace gpupath::syscalls

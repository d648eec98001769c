#include "benchmarks/realtime/loop.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <optional>

#include "benchmarks/base/errors.hpp"
#include "benchmarks/base/thread_pool.hpp"

namespace gpupath::realtime {
namespace {

using kernels::Tag;

// Checked but not counted: they wait for a persistent kernel to start, and warm the caches after the last check.
constexpr std::size_t lead_in = 16;
constexpr std::size_t most_log_bytes = std::size_t{16} << 20;
constexpr std::size_t most_logged = 32768;
// Sums in another order can round the other way.
constexpr int tolerance = 1;

}  // namespace

Loop::Loop(const LoopSpec& spec, const Law& law, std::unique_ptr<Driver> driver, std::uint64_t seed,
           std::vector<int> cpus)
    : spec_(spec),
      law_(law),
      field_(spec.rings.inputs, seed),
      driver_(std::move(driver)),
      cpus_(std::move(cpus)),
      refusals_(cpus_.size()),
      samples_(pageable_memory.allocate(port_bytes(spec.rings.inputs))),
      received_(pageable_memory.allocate(port_bytes(spec.rings.outputs))),
      cycles_(std::min(most_logged, most_log_bytes / received_.bytes)),
      outputs_(pageable_memory.allocate(cycles_.size() * received_.bytes)) {
    // Touches every page now, so that no cycle has a page fault.
    for (const Buffer& buffer : {samples_, received_, outputs_}) {
        std::memset(buffer.host, 0, buffer.bytes);
    }
}

Loop::~Loop() {
    try {
        end();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the error that ended the turn says more
    }
}

double Loop::log_bytes() { return most_log_bytes + most_logged * sizeof(Cycle); }

std::size_t Loop::capacity() const { return cycles_.size() - lead_in; }

Refusals Loop::refusals() const {
    Refusals any;
    for (const auto [pinning, priority] : refusals_) {
        any = {std::max(any.pinning, pinning), std::max(any.priority, priority)};
    }
    return any;
}

std::uint32_t* Loop::outputs_of(std::size_t index) const {
    return reinterpret_cast<std::uint32_t*>(outputs_.host + index * received_.bytes);
}

void Loop::begin(bool in_phases) {
    logged_ = 0;
    actuated_ = 0;
    over_ = false;
    running_ = true;
    driver_->begin(kernels::tag_after(tag_), in_phases);
}

void Loop::end() {
    if (std::exchange(running_, false)) {
        driver_->end();
    }
}

Cycle& Loop::sample(Nanoseconds time, bool stale) {
    tag_ = kernels::tag_after(tag_);
    auto* words = samples_.as<std::uint32_t>();
    if (stale) {
        std::transform(words, words + spec_.rings.inputs, words,
                       [&](std::uint32_t word) { return kernels::word_of(kernels::sample_of(word), tag_); });
    } else {
        field_.sample(time, tag_, words);
    }
    Cycle& cycle = cycles_[logged_++];
    cycle.sampled = time;
    cycle.tag = tag_;
    return cycle;
}

// Returns false if the turn ended first.
bool Loop::actuate(std::size_t index, Tag tag) {
    const kernels::HostIo& io = kernels::host_io();
    const std::byte* port = driver_->output().cpu_side().host;
    const std::span words(received_.as<std::uint32_t>(), spec_.rings.outputs);
    std::uint32_t stale = 0;
    const bool in_time = spin_until(spec_.timeout, [&] {
        io.copy(received_.host, port, received_.bytes, kernels::Stores::ordinary);
        stale = 0;
        for (const std::uint32_t word : words) {
            stale |= kernels::tag_of(word) ^ tag;
        }
        return stale == 0 || over_.load(std::memory_order_relaxed);
    });
    const Nanoseconds finished = now();
    if (!in_time) {
        throw std::runtime_error(
            fmt::format("the outputs of a cycle did not arrive within {:g} s; a persistent kernel gives up if the host "
                        "stands still",
                        static_cast<double>(spec_.timeout) / 1e9));
    }
    if (stale == 0) {
        cycles_[index].finished = finished;
        std::ranges::copy(words, outputs_of(index));
    }
    return stale == 0;
}

void Loop::keep_actuating(Tag first) {
    for (Tag tag = first; actuate(actuated_, tag); tag = kernels::tag_after(tag)) {
        ++actuated_;
    }
}

// A release of 0 is as soon as the inputs are ready.
const Cycle& Loop::cycle(Nanoseconds release, bool stale) {
    Cycle& cycle = sample(release == 0 ? now() : release, stale);
    cycle.released = release == 0 ? now() : release;
    while (release != 0 && now() < release) {
    }
    driver_->write(samples_.host);
    driver_->respond(tag_);
    if (cpus_.size() < 2) {
        actuate(logged_ - 1, tag_);
    } else {
        while (actuated_ < logged_ && !over_) {
        }
    }
    return cycle;
}

void Loop::sense(const Turn& turn) {
    while (logged_ < lead_in && !over_) {
        cycle(0, false);
    }
    const std::size_t most = std::min(std::max(turn.cycles, turn.most_cycles), capacity());
    turn.mark();
    Nanoseconds release = turn.period == 0 ? 0 : now();
    std::size_t misses = 0;
    bool late = false;
    for (std::size_t done = 0; done < most && (done < turn.cycles || late) && misses <= turn.most_misses && !over_;
         ++done) {
        const bool last = done + 1 == turn.cycles;
        if (last && turn.fault == Fault::error) {
            throw std::runtime_error("an error was injected");
        }
        release += turn.period;
        late = cycle(release, last && turn.fault == Fault::stale).misses(turn.period);
        misses += late ? 1 : 0;
    }
    turn.mark();
}

std::span<const Cycle> Loop::run(const Turn& turn) {
    begin(false);
    const Tag first = kernels::tag_after(tag_);
    std::atomic<bool> placed = false;
    ThreadPool(std::max<int>(1, cpus_.size())).run([&](int thread) {
        std::optional<RealTimeThread> real_time;
        // However one thread leaves, the other must not wait for it.
        const std::shared_ptr<void> leaving(nullptr, [this](void*) { over_ = true; });
        // On isolated CPUs the actuator's thread starts on the sensor's CPU. It must move to its own before the sensor
        // takes real-time priority there.
        while (thread == 0 && cpus_.size() > 1 && !placed && !over_) {
            std::this_thread::yield();
        }
        if (!cpus_.empty()) {
            refusals_[thread] = real_time.emplace(cpus_[thread]).refusals();
        }
        placed = true;
        thread == 0 ? sense(turn) : keep_actuating(first);
    });
    end();
    if (turn.fault == Fault::corrupt) {
        corrupt();
    }
    return std::span(cycles_).first(logged_).subspan(lead_in);
}

std::string Loop::check() const {
    std::vector<std::uint32_t> inputs(spec_.rings.inputs);
    std::vector<std::uint32_t> expected(spec_.rings.outputs);
    for (std::size_t index = 0; index < logged_; ++index) {
        field_.sample(cycles_[index].sampled, cycles_[index].tag, inputs.data());
        kernels::control_on_cpu(law_.on_host(), inputs.data(), expected.data());
        const auto [wanted, got] =
            std::mismatch(expected.begin(), expected.end(), outputs_of(index), [](std::uint32_t a, std::uint32_t b) {
                return std::abs(kernels::sample_of(a) - kernels::sample_of(b)) <= tolerance;
            });
        if (wanted != expected.end()) {
            return fmt::format("output {} in cycle {} of a turn is {}, and the CPU twin gives {}",
                               wanted - expected.begin(), index, kernels::sample_of(*got), kernels::sample_of(*wanted));
        }
    }
    return {};
}

std::span<const Cycle> Loop::run_checked(const Turn& turn) {
    const std::span<const Cycle> cycles = run(turn);
    if (const std::string wrong = check(); !wrong.empty()) {
        throw wrong_data(wrong);
    }
    return cycles;
}

double Loop::delay_by_phase(const Cycle& cycle) const {
    return field_.delay_of(law_.angle_of(outputs_of(&cycle - cycles_.data())) - Law::first_phase, cycle.finished);
}

void Loop::begin_phases() {
    begin(true);
    for (Laps ignored(phase_count); logged_ < lead_in;) {
        cycle_in_phases(ignored);
    }
}

Nanoseconds Loop::cycle_in_phases(Laps& laps) {
    sample(now(), false);
    laps.restart();
    driver_->write(samples_.host);
    const Nanoseconds on_gpu = driver_->respond_in_phases(tag_, laps);
    actuate(logged_ - 1, tag_);
    laps.end(output_phase);
    return on_gpu;
}

std::string Loop::end_phases(std::size_t cycles) {
    end();
    return logged_ == lead_in + cycles ? check() : "the outputs of the last cycle never arrived";
}

void Loop::corrupt() { outputs_of(logged_ / 2)[spec_.rings.outputs - 1] ^= 0x10U << 16; }

}  // namespace gpupath::realtime

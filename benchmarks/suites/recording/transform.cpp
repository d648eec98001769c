#include "benchmarks/suites/recording/transform.hpp"

#include <cstring>

namespace gpupath::recording {

using kernels::Complex;
using kernels::Direction;
using kernels::Findings;

Transform::Transform(const Ring& ring, Direction direction, bool staged)
    : ring_(ring),
      wire_{staged ? pinned_memory.allocate(ring.memory.bytes) : ring.memory, ring.block},
      direction_(direction),
      on_gpu_(ring.memory.kind->needs_gpu),
      queues_(on_gpu_ ? cuda_streams : 1),
      events_(on_gpu_ ? ring.depth() : 0) {
    const MemoryKind& own = on_gpu_ ? device_memory : pageable_memory;
    findings_ = own.allocate(sizeof(Findings));
    for (Queue& queue : queues_) {
        queue.signal = own.allocate(ring.block);
        if (on_gpu_) {
            queue.fft = std::make_unique<gpu::Fft>(queue.stream, ring.block / kernels::row_bytes);
        }
    }
}

Transform::~Transform() {
    if (on_gpu_) {
        gpu::runtime().drain();
    }
}

void Transform::begin(std::uint64_t seed, bool compare) {
    seed_ = seed;
    compare_ = compare;
    started_ = done_ = 0;
    const Findings nothing;
    if (on_gpu_) {
        queues_[0].stream.copy(findings_.device, &nothing, sizeof nothing);
        queues_[0].stream.wait();
    } else {
        std::memcpy(findings_.host, &nothing, sizeof nothing);
    }
}

void Transform::start(std::uint64_t number) {
    Queue& queue = queues_[number % queues_.size()];
    std::byte* const spectra = ring_.slot(number).data();
    std::byte* const staging = wire_.slot(number).data();
    if (staging != spectra && direction_ == Direction::inverse) {
        queue.stream.copy(spectra, staging, ring_.block);
    }
    // The CPU takes one row through all steps while that is in its cache.
    const std::size_t rows = ring_.block / kernels::row_bytes;
    const std::size_t at_once = on_gpu_ ? rows : 1;
    for (std::size_t row = 0; row < rows; row += at_once) {
        work_on(queue, reinterpret_cast<Complex*>(spectra + row * kernels::row_bytes),
                {seed_, number * rows + row, at_once});
    }
    if (staging != spectra && direction_ == Direction::forward) {
        queue.stream.copy(staging, spectra, ring_.block);
    }
    if (on_gpu_) {
        events_[number % events_.size()].record(queue.stream);
    }
    started_ = number + 1;
}

void Transform::work_on(Queue& queue, Complex* spectra, kernels::Rows rows) {
    const kernels::ChirpKernels& chirp = on_gpu_ ? kernels::cuda_chirp() : kernels::cpu_chirp();
    const kernels::StreamHandle stream = on_gpu_ ? queue.stream.handle() : nullptr;
    auto* const signal = queue.signal.as<Complex>();
    auto* const findings = findings_.as<Findings>();
    const auto transform = [&](const Complex* from, Complex* to) {
        on_gpu_ ? queue.fft->enqueue(from, to, direction_) : kernels::cpu_fft(from, to, rows.count, direction_);
    };
    if (direction_ == Direction::forward) {
        chirp.generate(signal, rows, stream);
        transform(signal, spectra);
        chirp.add_words(spectra, rows.count, findings, stream);
    } else {
        chirp.add_words(spectra, rows.count, findings, stream);
        transform(spectra, signal);
        if (compare_) {
            chirp.compare_signal(signal, rows, findings, stream);
        }
    }
}

std::uint64_t Transform::done() {
    while (done_ < started_ && (!on_gpu_ || events_[done_ % events_.size()].done())) {
        ++done_;
    }
    return done_;
}

Findings Transform::findings() const { return *findings_.on_host().as<Findings>(); }

}  // namespace gpupath::recording

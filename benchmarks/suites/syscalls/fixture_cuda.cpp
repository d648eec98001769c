#include <fmt/format.h>

#include <algorithm>

#include "benchmarks/base/errors.hpp"
#include "benchmarks/suites/syscalls/calls.hpp"
#include "benchmarks/suites/syscalls/fixture.hpp"

namespace gpupath::syscalls {
namespace {

constexpr std::size_t many = 256;

}  // namespace

void check(cudaError_t status) {
    if (status == cudaSuccess) {
        return;
    }
    cudaGetLastError();  // or a later case would be blamed for it
    if (status == cudaErrorNotSupported || status == cudaErrorJitCompilerNotFound) {
        throw Skip(SkipCode::unsupported,
                   fmt::format("this GPU or its driver lacks the call ({})", cudaGetErrorString(status)),
                   "leave it out");
    }
    throw std::runtime_error(fmt::format("CUDA error {}: {}", static_cast<int>(status), cudaGetErrorString(status)));
}

// The runtime numbers its errors as the driver does.
void check(CUresult status) { check(static_cast<cudaError_t>(status)); }

cudaMemoryType type_of(const void* address) {
    cudaPointerAttributes attributes{};
    check(cudaPointerGetAttributes(&attributes, address));
    return attributes.type;
}

const Buffer& Fixture::buffer(const MemoryKind& kind, int which) {
    Buffer& buffer = buffers_[{&kind, which}];
    if (buffer.kind == nullptr) {
        buffer = kind.allocate(bytes);
    }
    return buffer;
}

cudaStream_t Fixture::stream(int which) {
    gpu::OwnedStream& stream = streams_[which];
    if (!stream) {
        stream = gpu::runtime().create_stream();
    }
    return stream.get();
}

cudaEvent_t Fixture::event(unsigned flags, int which) {
    gpu::OwnedEvent& event = events_[{flags, which}];
    if (cudaEvent_t made = nullptr; !event) {
        check(cudaEventCreateWithFlags(&made, flags));
        event.reset(made, cudaEventDestroy);
    }
    return event.get();
}

cudaGraph_t Fixture::graph() {
    if (cudaGraph_t made = nullptr; !graph_) {
        auto* in = buffer(pinned_memory).as<std::uint32_t>();
        auto* out = buffer(pinned_memory, 1).as<std::uint32_t>();
        auto* before = buffer(device_memory).as<std::uint32_t>();
        auto* after = buffer(device_memory, 1).as<std::uint32_t>();
        check(cudaStreamBeginCapture(stream(), cudaStreamCaptureModeThreadLocal));
        gpu::runtime().copy(before, in, bytes, stream());
        launch({after, before, 0, 0}, stream());
        gpu::runtime().copy(out, after, bytes, stream());
        check(cudaStreamEndCapture(stream(), &made));
        graph_.reset(made, cudaGraphDestroy);
    }
    return graph_.get();
}

cudaGraphExec_t Fixture::ready_graph() {
    if (cudaGraphExec_t made = nullptr; !ready_graph_) {
        check(cudaGraphInstantiate(&made, graph(), 0));
        ready_graph_.reset(made, cudaGraphExecDestroy);
    }
    return ready_graph_.get();
}

kernels::Mark Fixture::mark(const Buffer& to, std::uint32_t ticks) const {
    return {reinterpret_cast<std::uint32_t*>(to.device), nullptr, trial.token(), ticks};
}

void Fixture::launch(kernels::Mark mark, cudaStream_t stream) {
    void* argument = &mark;
    check(cudaLaunchKernel(kernels::mark_kernel(), 1, words, &argument, 0, stream));
}

void Fixture::fill(const Buffer& buffer) {
    if (buffer.kind->on_device) {
        // Fills it with a kernel, since a copy here would take the first use away from the copy that is counted.
        launch(mark(buffer), stream());
        check(cudaDeviceSynchronize());
    } else {
        std::fill_n(buffer.as<std::uint32_t>(), words, trial.token());
    }
}

void Fixture::expect_token(const Buffer& buffer) const {
    std::array<std::uint32_t, words> found{};
    if (buffer.kind->on_device) {
        check(cudaMemcpy(found.data(), buffer.device, bytes, cudaMemcpyDeviceToHost));
    } else {
        std::copy_n(buffer.as<std::uint32_t>(), words, found.begin());
    }
    trial.expect(std::ranges::count(found, trial.token()), words, "the number of right words");
}

void Fixture::copies(const MemoryKind& from, const MemoryKind& to,
                     const std::function<void(void*, const void*)>& call) {
    fill(buffer(from));
    call(buffer(to, 1).data(), buffer(from).data());
    check(cudaDeviceSynchronize());
    expect_token(buffer(to, 1));
}

void Fixture::stores(const std::function<void(const Buffer&)>& call) {
    call(buffer(device_memory));
    check(cudaDeviceSynchronize());
    expect_token(buffer(device_memory));
}

void Fixture::launches(const std::function<void(void**)>& call) {
    stores([&](const Buffer& to) {
        kernels::Mark own = mark(to);
        void* argument = &own;
        call(&argument);
    });
}

void Fixture::runs_graph(const Action& call) {
    fill(buffer(pinned_memory));
    call();
    check(cudaDeviceSynchronize());
    expect_token(buffer(pinned_memory, 1));
}

void Fixture::waits(const Action& call) {
    launch(mark(buffer(pinned_memory), delay), stream());
    call();
    expect_token(buffer(pinned_memory));
}

void Fixture::keep(Owner object) {
    if (many_.size() == many) {
        many_.clear();
    }
    many_.push_back(std::move(object));
}

void* Fixture::one_of_many(const std::function<void*()>& make, const std::function<void(void*)>& free) {
    if (unfreed_.empty()) {
        while (unfreed_.size() < many) {
            unfreed_.emplace_back(make(), free);
        }
    }
    void* one = unfreed_.back().release();
    unfreed_.pop_back();
    return one;
}

void try_cuda_call(const std::string& name, Trial& trial) {
    const auto repeat = (name.starts_with("cuda") ? runtime_calls() : driver_calls()).at(name);
    for (Fixture fixture(trial); trial.next();) {
        repeat(fixture);
    }
}

}  // namespace gpupath::syscalls

// One repeat of each call of the CUDA runtime: what it needs, the call, and the check of its effect.
#include "benchmarks/suites/syscalls/fixture.hpp"

namespace gpupath::syscalls {
namespace {

int current_device() {
    int device = -1;
    check(cudaGetDevice(&device));
    return device;
}

void get_device(Fixture& f) {
    int device = -1;
    f.count(cudaGetDevice, &device);
    f.trial.expect(device, current_device(), "the device");
}

void get_attribute(Fixture& f) {
    int warp = 0;
    f.count(cudaDeviceGetAttribute, &warp, cudaDevAttrWarpSize, current_device());
    f.trial.expect(warp, 32, "the warp size");
}

void get_properties(Fixture& f) {
    cudaDeviceProp properties{};
    f.count(cudaGetDeviceProperties, &properties, current_device());
    f.trial.expect(properties.warpSize, 32, "the warp size");
}

void get_last_error(Fixture& f) {
    cudaSetDevice(-1);
    f.trial.count(cudaGetLastError);
    f.trial.expect(cudaGetLastError(), cudaSuccess, "the error that is left");
}

void get_memory_info(Fixture& f) {
    std::size_t free = 0;
    std::size_t all = 0;
    f.count(cudaMemGetInfo, &free, &all);
    f.trial.expect(all > free ? 1 : 0, 1, "the total's exceeding the free memory");
}

void get_pointer_attributes(Fixture& f) {
    cudaPointerAttributes attributes{};
    f.count(cudaPointerGetAttributes, &attributes, f.buffer(device_memory).device);
    f.trial.expect(attributes.type, cudaMemoryTypeDevice, "the memory's type");
}

void get_device_pointer(Fixture& f) {
    void* pointer = nullptr;
    f.count(cudaHostGetDevicePointer, &pointer, f.buffer(pinned_memory).host, 0);
    f.trial.expect(type_of(pointer), cudaMemoryTypeHost, "the memory's type");
}

template <auto allocate, auto free, cudaMemoryType type>
void allocates(Fixture& f) {
    void* memory = nullptr;
    f.count(allocate, &memory, Fixture::allocation_bytes);
    f.keep({memory, free});
    f.trial.expect(type_of(memory), type, "the memory's type");
}

template <auto allocate, auto free>
void frees(Fixture& f) {
    const auto make = [] {
        void* memory = nullptr;
        check(allocate(&memory, Fixture::allocation_bytes));
        return memory;
    };
    void* memory = f.one_of_many(make, free);
    f.count(free, memory);
    f.trial.expect(type_of(memory), cudaMemoryTypeUnregistered, "the memory's type");
}

std::uint64_t bytes_taken_from_pool() {
    cudaMemPool_t pool = nullptr;
    std::uint64_t used = 0;
    check(cudaDeviceGetDefaultMemPool(&pool, current_device()));
    check(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used));
    return used;
}

// A loop waits in each cycle, and by default the pool then gives its memory back.
void allocate_async(Fixture& f) {
    void* memory = nullptr;
    f.count(cudaMallocAsync, &memory, Fixture::allocation_bytes, f.stream());
    const std::uint64_t taken = bytes_taken_from_pool();
    check(cudaFreeAsync(memory, f.stream()));
    check(cudaStreamSynchronize(f.stream()));
    f.trial.expect(taken, Fixture::allocation_bytes, "the pool's use");
}

void free_async(Fixture& f) {
    void* memory = nullptr;
    check(cudaMallocAsync(&memory, Fixture::allocation_bytes, f.stream()));
    const std::uint64_t before = bytes_taken_from_pool();
    f.count(cudaFreeAsync, memory, f.stream());
    f.trial.expect(before - bytes_taken_from_pool(), Fixture::allocation_bytes, "what the pool got back");
}

// Leaves the buffer unregistered whatever happens.
Fixture::Owner unregistering(void* memory) {
    return {memory, [](void* registered) {
                if (cudaPointerAttributes found{};
                    cudaPointerGetAttributes(&found, registered) == cudaSuccess && found.type == cudaMemoryTypeHost) {
                    cudaHostUnregister(registered);
                }
            }};
}

void register_memory(Fixture& f) {
    const Fixture::Owner memory = unregistering(f.buffer(pageable_memory).host);
    f.count(cudaHostRegister, memory.get(), Fixture::bytes, cudaHostRegisterDefault);
    f.trial.expect(type_of(memory.get()), cudaMemoryTypeHost, "the memory's type");
}

void unregister_memory(Fixture& f) {
    const Fixture::Owner memory = unregistering(f.buffer(pageable_memory).host);
    check(cudaHostRegister(memory.get(), Fixture::bytes, cudaHostRegisterDefault));
    f.count(cudaHostUnregister, memory.get());
    f.trial.expect(type_of(memory.get()), cudaMemoryTypeUnregistered, "the memory's type");
}

template <const MemoryKind& source, const MemoryKind& target>
void copy(Fixture& f) {
    f.copies(source, target,
             [&](void* to, const void* from) { f.count(cudaMemcpy, to, from, Fixture::bytes, cudaMemcpyDefault); });
}

template <const MemoryKind& source, const MemoryKind& target>
void copy_async(Fixture& f) {
    f.copies(source, target, [&](void* to, const void* from) {
        f.count(cudaMemcpyAsync, to, from, Fixture::bytes, cudaMemcpyDefault, f.stream());
    });
}

void set(Fixture& f) {
    f.stores([&](const Buffer& to) { f.count(cudaMemset, to.device, f.trial.token() & 0xFF, Fixture::bytes); });
}

void set_async(Fixture& f) {
    f.stores([&](const Buffer& to) {
        f.count(cudaMemsetAsync, to.device, f.trial.token() & 0xFF, Fixture::bytes, f.stream());
    });
}

void count_launch(Fixture& f, void** arguments) {
    f.count(cudaLaunchKernel, kernels::mark_kernel(), dim3(1), dim3(Fixture::words), arguments, 0, f.stream());
}

void launch(Fixture& f) {
    f.launches([&](void** arguments) { count_launch(f, arguments); });
}

// Faster than the GPU runs them, so that the queue fills.
void launch_without_waiting(Fixture& f) {
    kernels::Mark mark = f.mark(f.buffer(device_memory), Fixture::delay);
    void* argument = &mark;
    count_launch(f, &argument);
    if (f.trial.last()) {
        check(cudaDeviceSynchronize());
        f.expect_token(f.buffer(device_memory));
    }
}

void launch_host_function(Fixture& f) {
    const cudaHostFn_t fill = [](void* fixture) {
        Fixture& own = *static_cast<Fixture*>(fixture);
        own.fill(own.buffer(pageable_memory));
    };
    const Buffer& buffer = f.buffer(pageable_memory);
    f.count(cudaLaunchHostFunc, f.stream(), fill, &f);
    check(cudaStreamSynchronize(f.stream()));
    f.expect_token(buffer);
}

void instantiate_graph(Fixture& f) {
    f.runs_graph([&] {
        cudaGraphExec_t ready = nullptr;
        f.count(cudaGraphInstantiate, &ready, f.graph(), 0);
        if (ready != nullptr) {
            f.keep({ready, cudaGraphExecDestroy});
            check(cudaGraphLaunch(ready, f.stream()));
        }
    });
}

void launch_graph(Fixture& f) {
    f.runs_graph([&] { f.count(cudaGraphLaunch, f.ready_graph(), f.stream()); });
}

void create_stream(Fixture& f) {
    cudaStream_t stream = nullptr;
    unsigned flags = 0;
    f.count(cudaStreamCreateWithFlags, &stream, cudaStreamNonBlocking);
    if (stream != nullptr) {
        f.keep({stream, cudaStreamDestroy});
        check(cudaStreamGetFlags(stream, &flags));
    }
    f.trial.expect(flags, cudaStreamNonBlocking, "the stream's flags");
}

void query_stream(Fixture& f) {
    f.waits([&] { f.count_polling(cudaStreamQuery, f.stream(), cudaErrorNotReady); });
}

void wait_for_stream(Fixture& f) {
    f.waits([&] { f.count(cudaStreamSynchronize, f.stream()); });
}

void wait_for_device(Fixture& f) {
    f.waits([&] { f.count(cudaDeviceSynchronize); });
}

void follow_event(Fixture& f) {
    f.waits([&] {
        check(cudaEventRecord(f.event(), f.stream()));
        f.count(cudaStreamWaitEvent, f.stream(1), f.event(), 0);
        check(cudaStreamSynchronize(f.stream(1)));
    });
}

void create_event(Fixture& f) {
    cudaEvent_t event = nullptr;
    f.count(cudaEventCreate, &event);
    f.waits([&] {
        if (event != nullptr) {
            f.keep({event, cudaEventDestroy});
            check(cudaEventRecord(event, f.stream()));
            check(cudaEventSynchronize(event));
        }
    });
}

void record_event(Fixture& f) {
    f.waits([&] {
        f.count(cudaEventRecord, f.event(), f.stream());
        check(cudaEventSynchronize(f.event()));
    });
}

void query_event(Fixture& f) {
    f.waits([&] {
        check(cudaEventRecord(f.event(), f.stream()));
        f.count_polling(cudaEventQuery, f.event(), cudaErrorNotReady);
    });
}

template <unsigned flags>
void wait_for_event(Fixture& f) {
    cudaEvent_t event = f.event(cudaEventDisableTiming | flags);
    f.waits([&] {
        check(cudaEventRecord(event, f.stream()));
        f.count(cudaEventSynchronize, event);
    });
}

void time_between_events(Fixture& f) {
    cudaEvent_t begin = f.event(cudaEventDefault);
    cudaEvent_t end = f.event(cudaEventDefault, 1);
    check(cudaEventRecord(begin, f.stream()));
    Fixture::launch(f.mark(f.buffer(device_memory), Fixture::delay), f.stream());
    check(cudaEventRecord(end, f.stream()));
    check(cudaEventSynchronize(end));
    float milliseconds = 0;
    f.count(cudaEventElapsedTime, &milliseconds, begin, end);
    f.trial.expect(milliseconds > 0 ? 1 : 0, 1, "the time's being above zero");
}

}  // namespace

const CudaCalls& runtime_calls() {
    static const CudaCalls calls{
        {"cudaGetDevice", get_device},
        {"cudaDeviceGetAttribute", get_attribute},
        {"cudaGetDeviceProperties", get_properties},
        {"cudaGetLastError", get_last_error},
        {"cudaMemGetInfo", get_memory_info},
        {"cudaPointerGetAttributes", get_pointer_attributes},
        {"cudaHostGetDevicePointer", get_device_pointer},
        {"cudaMalloc", allocates<cudaMalloc, cudaFree, cudaMemoryTypeDevice>},
        {"cudaFree", frees<cudaMalloc, cudaFree>},
        {"cudaMallocHost", allocates<cudaMallocHost, cudaFreeHost, cudaMemoryTypeHost>},
        {"cudaFreeHost", frees<cudaMallocHost, cudaFreeHost>},
        {"cudaMallocAsync", allocate_async},
        {"cudaFreeAsync", free_async},
        {"cudaHostRegister", register_memory},
        {"cudaHostUnregister", unregister_memory},
        {"cudaMemcpy-h2d", copy<pinned_memory, device_memory>},
        {"cudaMemcpy-d2h", copy<device_memory, pinned_memory>},
        {"cudaMemcpy-h2d-pageable", copy<pageable_memory, device_memory>},
        {"cudaMemcpy-d2h-pageable", copy<device_memory, pageable_memory>},
        {"cudaMemcpyAsync-h2d", copy_async<pinned_memory, device_memory>},
        {"cudaMemcpyAsync-d2h", copy_async<device_memory, pinned_memory>},
        {"cudaMemcpyAsync-d2d", copy_async<device_memory, device_memory>},
        {"cudaMemset", set},
        {"cudaMemsetAsync", set_async},
        {"cudaLaunchKernel", launch},
        {"cudaLaunchKernel-queued", launch_without_waiting},
        {"cudaLaunchHostFunc", launch_host_function},
        {"cudaGraphInstantiate", instantiate_graph},
        {"cudaGraphLaunch", launch_graph},
        {"cudaStreamCreateWithFlags", create_stream},
        {"cudaStreamQuery", query_stream},
        {"cudaStreamSynchronize", wait_for_stream},
        {"cudaStreamWaitEvent", follow_event},
        {"cudaDeviceSynchronize", wait_for_device},
        {"cudaEventCreate", create_event},
        {"cudaEventRecord", record_event},
        {"cudaEventQuery", query_event},
        {"cudaEventSynchronize", wait_for_event<0>},
        {"cudaEventSynchronize-blocking", wait_for_event<cudaEventBlockingSync>},
        {"cudaEventElapsedTime", time_between_events},
    };
    return calls;
}

}  // namespace gpupath::syscalls

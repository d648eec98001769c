// One repeat of each call of the CUDA runtime: what it needs, the call, and the check of its effect.
#include "benchmarks/syscalls/rig.hpp"

namespace gpupath::syscalls {
namespace {

int current_device() {
    int device = -1;
    check(cudaGetDevice(&device));
    return device;
}

void get_device(Rig& r) {
    int device = -1;
    r.count(cudaGetDevice, &device);
    r.trial.expect(device, current_device(), "the device");
}

void get_attribute(Rig& r) {
    int warp = 0;
    r.count(cudaDeviceGetAttribute, &warp, cudaDevAttrWarpSize, current_device());
    r.trial.expect(warp, 32, "the warp size");
}

void get_properties(Rig& r) {
    cudaDeviceProp properties{};
    r.count(cudaGetDeviceProperties, &properties, current_device());
    r.trial.expect(properties.warpSize, 32, "the warp size");
}

void get_last_error(Rig& r) {
    cudaSetDevice(-1);
    r.trial.count(cudaGetLastError);
    r.trial.expect(cudaGetLastError(), cudaSuccess, "the error that is left");
}

void get_memory_info(Rig& r) {
    std::size_t free = 0;
    std::size_t all = 0;
    r.count(cudaMemGetInfo, &free, &all);
    r.trial.expect(all > free ? 1 : 0, 1, "the total's exceeding the free memory");
}

void get_pointer_attributes(Rig& r) {
    cudaPointerAttributes attributes{};
    r.count(cudaPointerGetAttributes, &attributes, r.buffer(device_memory).device);
    r.trial.expect(attributes.type, cudaMemoryTypeDevice, "the memory's type");
}

void get_device_pointer(Rig& r) {
    void* pointer = nullptr;
    r.count(cudaHostGetDevicePointer, &pointer, r.buffer(pinned_memory).host, 0);
    r.trial.expect(type_of(pointer), cudaMemoryTypeHost, "the memory's type");
}

template <auto allocate, auto free, cudaMemoryType type>
void allocates(Rig& r) {
    void* memory = nullptr;
    r.count(allocate, &memory, Rig::allocation_bytes);
    r.keep({memory, free});
    r.trial.expect(type_of(memory), type, "the memory's type");
}

template <auto allocate, auto free>
void frees(Rig& r) {
    const auto make = [] {
        void* memory = nullptr;
        check(allocate(&memory, Rig::allocation_bytes));
        return memory;
    };
    void* memory = r.one_of_many(make, free);
    r.count(free, memory);
    r.trial.expect(type_of(memory), cudaMemoryTypeUnregistered, "the memory's type");
}

std::uint64_t bytes_taken_from_pool() {
    cudaMemPool_t pool = nullptr;
    std::uint64_t used = 0;
    check(cudaDeviceGetDefaultMemPool(&pool, current_device()));
    check(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used));
    return used;
}

// A loop waits in each cycle, and by default the pool then gives its memory back.
void allocate_async(Rig& r) {
    void* memory = nullptr;
    r.count(cudaMallocAsync, &memory, Rig::allocation_bytes, r.stream());
    const std::uint64_t taken = bytes_taken_from_pool();
    check(cudaFreeAsync(memory, r.stream()));
    check(cudaStreamSynchronize(r.stream()));
    r.trial.expect(taken, Rig::allocation_bytes, "the pool's use");
}

void free_async(Rig& r) {
    void* memory = nullptr;
    check(cudaMallocAsync(&memory, Rig::allocation_bytes, r.stream()));
    const std::uint64_t before = bytes_taken_from_pool();
    r.count(cudaFreeAsync, memory, r.stream());
    r.trial.expect(before - bytes_taken_from_pool(), Rig::allocation_bytes, "what the pool got back");
}

// Leaves the buffer unregistered whatever happens.
Rig::Owner unregistering(void* memory) {
    return {memory, [](void* registered) {
                if (cudaPointerAttributes found{};
                    cudaPointerGetAttributes(&found, registered) == cudaSuccess && found.type == cudaMemoryTypeHost) {
                    cudaHostUnregister(registered);
                }
            }};
}

void register_memory(Rig& r) {
    const Rig::Owner memory = unregistering(r.buffer(pageable_memory).host);
    r.count(cudaHostRegister, memory.get(), Rig::bytes, cudaHostRegisterDefault);
    r.trial.expect(type_of(memory.get()), cudaMemoryTypeHost, "the memory's type");
}

void unregister_memory(Rig& r) {
    const Rig::Owner memory = unregistering(r.buffer(pageable_memory).host);
    check(cudaHostRegister(memory.get(), Rig::bytes, cudaHostRegisterDefault));
    r.count(cudaHostUnregister, memory.get());
    r.trial.expect(type_of(memory.get()), cudaMemoryTypeUnregistered, "the memory's type");
}

template <const MemoryKind& source, const MemoryKind& target>
void copy(Rig& r) {
    r.copies(source, target,
             [&](void* to, const void* from) { r.count(cudaMemcpy, to, from, Rig::bytes, cudaMemcpyDefault); });
}

template <const MemoryKind& source, const MemoryKind& target>
void copy_async(Rig& r) {
    r.copies(source, target, [&](void* to, const void* from) {
        r.count(cudaMemcpyAsync, to, from, Rig::bytes, cudaMemcpyDefault, r.stream());
    });
}

void set(Rig& r) {
    r.stores([&](const Buffer& to) { r.count(cudaMemset, to.device, r.trial.token() & 0xFF, Rig::bytes); });
}

void set_async(Rig& r) {
    r.stores(
        [&](const Buffer& to) { r.count(cudaMemsetAsync, to.device, r.trial.token() & 0xFF, Rig::bytes, r.stream()); });
}

void count_launch(Rig& r, void** arguments) {
    r.count(cudaLaunchKernel, kernels::mark_kernel(), dim3(1), dim3(Rig::words), arguments, 0, r.stream());
}

void launch(Rig& r) {
    r.launches([&](void** arguments) { count_launch(r, arguments); });
}

// Faster than the GPU runs them, so that the queue fills.
void launch_without_waiting(Rig& r) {
    kernels::Mark mark = r.mark(r.buffer(device_memory), Rig::delay);
    void* argument = &mark;
    count_launch(r, &argument);
    if (r.trial.last()) {
        check(cudaDeviceSynchronize());
        r.expect_token(r.buffer(device_memory));
    }
}

void launch_host_function(Rig& r) {
    const cudaHostFn_t fill = [](void* rig) {
        Rig& own = *static_cast<Rig*>(rig);
        own.fill(own.buffer(pageable_memory));
    };
    const Buffer& buffer = r.buffer(pageable_memory);
    r.count(cudaLaunchHostFunc, r.stream(), fill, &r);
    check(cudaStreamSynchronize(r.stream()));
    r.expect_token(buffer);
}

void instantiate_graph(Rig& r) {
    r.runs_graph([&] {
        cudaGraphExec_t ready = nullptr;
        r.count(cudaGraphInstantiate, &ready, r.graph(), 0);
        if (ready != nullptr) {
            r.keep({ready, cudaGraphExecDestroy});
            check(cudaGraphLaunch(ready, r.stream()));
        }
    });
}

void launch_graph(Rig& r) {
    r.runs_graph([&] { r.count(cudaGraphLaunch, r.ready_graph(), r.stream()); });
}

void create_stream(Rig& r) {
    cudaStream_t stream = nullptr;
    unsigned flags = 0;
    r.count(cudaStreamCreateWithFlags, &stream, cudaStreamNonBlocking);
    if (stream != nullptr) {
        r.keep({stream, cudaStreamDestroy});
        check(cudaStreamGetFlags(stream, &flags));
    }
    r.trial.expect(flags, cudaStreamNonBlocking, "the stream's flags");
}

void query_stream(Rig& r) {
    r.waits([&] { r.count_polling(cudaStreamQuery, r.stream(), cudaErrorNotReady); });
}

void wait_for_stream(Rig& r) {
    r.waits([&] { r.count(cudaStreamSynchronize, r.stream()); });
}

void wait_for_device(Rig& r) {
    r.waits([&] { r.count(cudaDeviceSynchronize); });
}

void follow_event(Rig& r) {
    r.waits([&] {
        check(cudaEventRecord(r.event(), r.stream()));
        r.count(cudaStreamWaitEvent, r.stream(1), r.event(), 0);
        check(cudaStreamSynchronize(r.stream(1)));
    });
}

void create_event(Rig& r) {
    cudaEvent_t event = nullptr;
    r.count(cudaEventCreate, &event);
    r.waits([&] {
        if (event != nullptr) {
            r.keep({event, cudaEventDestroy});
            check(cudaEventRecord(event, r.stream()));
            check(cudaEventSynchronize(event));
        }
    });
}

void record_event(Rig& r) {
    r.waits([&] {
        r.count(cudaEventRecord, r.event(), r.stream());
        check(cudaEventSynchronize(r.event()));
    });
}

void query_event(Rig& r) {
    r.waits([&] {
        check(cudaEventRecord(r.event(), r.stream()));
        r.count_polling(cudaEventQuery, r.event(), cudaErrorNotReady);
    });
}

template <unsigned flags>
void wait_for_event(Rig& r) {
    cudaEvent_t event = r.event(cudaEventDisableTiming | flags);
    r.waits([&] {
        check(cudaEventRecord(event, r.stream()));
        r.count(cudaEventSynchronize, event);
    });
}

void time_between_events(Rig& r) {
    cudaEvent_t begin = r.event(cudaEventDefault);
    cudaEvent_t end = r.event(cudaEventDefault, 1);
    check(cudaEventRecord(begin, r.stream()));
    Rig::launch(r.mark(r.buffer(device_memory), Rig::delay), r.stream());
    check(cudaEventRecord(end, r.stream()));
    check(cudaEventSynchronize(end));
    float milliseconds = 0;
    r.count(cudaEventElapsedTime, &milliseconds, begin, end);
    r.trial.expect(milliseconds > 0 ? 1 : 0, 1, "the time's being above zero");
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

// One repeat of each call of the CUDA driver: what it needs, the call, and the check of its effect.
#include "benchmarks/gpu/library.hpp"
#include "benchmarks/syscalls/rig.hpp"

// cuda.h turns a name into that of its current version, such as cuMemAlloc_v2, before it is quoted.
#define QUOTED(name) #name
#define DRIVER(name) driver().function<decltype(name)>(QUOTED(name))

namespace gpupath::syscalls {
namespace {

const gpu::Library& driver() {
    static const gpu::Library library("libcuda.so.1");
    return library;
}

CUdeviceptr address(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }
void* pointer(CUdeviceptr address) { return reinterpret_cast<void*>(address); }  // NOLINT(performance-no-int-to-ptr)

CUcontext current_context() {
    CUcontext context = nullptr;
    check(DRIVER(cuCtxGetCurrent)(&context));
    return context;
}

void get_attribute(Rig& r) {
    CUdevice device = 0;
    int warp = 0;
    check(DRIVER(cuCtxGetDevice)(&device));
    r.count(DRIVER(cuDeviceGetAttribute), &warp, CU_DEVICE_ATTRIBUTE_WARP_SIZE, device);
    r.trial.expect(warp, 32, "the warp size");
}

void set_context(Rig& r) {
    CUcontext context = current_context();
    check(DRIVER(cuCtxSetCurrent)(nullptr));
    r.count(DRIVER(cuCtxSetCurrent), context);
    CUcontext found = current_context();
    check(DRIVER(cuCtxSetCurrent)(context));
    r.trial.expect(address(found), address(context), "the current context");
}

void wait_for_context(Rig& r) {
    r.waits([&] { r.count(DRIVER(cuCtxSynchronize)); });
}

void get_memory_info(Rig& r) {
    std::size_t free = 0;
    std::size_t all = 0;
    r.count(DRIVER(cuMemGetInfo), &free, &all);
    r.trial.expect(all > free ? 1 : 0, 1, "the total's exceeding the free memory");
}

void free_on_device(void* memory) { DRIVER(cuMemFree)(address(memory)); }

void allocate(Rig& r) {
    CUdeviceptr memory = 0;
    r.count(DRIVER(cuMemAlloc), &memory, Rig::allocation_bytes);
    r.keep({pointer(memory), free_on_device});
    r.trial.expect(type_of(pointer(memory)), cudaMemoryTypeDevice, "the memory's type");
}

void free_memory(Rig& r) {
    const auto make = [] {
        CUdeviceptr memory = 0;
        check(DRIVER(cuMemAlloc)(&memory, Rig::allocation_bytes));
        return pointer(memory);
    };
    void* memory = r.one_of_many(make, free_on_device);
    r.count(DRIVER(cuMemFree), address(memory));
    r.trial.expect(type_of(memory), cudaMemoryTypeUnregistered, "the memory's type");
}

void allocate_pinned(Rig& r) {
    void* memory = nullptr;
    r.count(DRIVER(cuMemHostAlloc), &memory, Rig::allocation_bytes, 0);
    r.keep({memory, DRIVER(cuMemFreeHost)});
    r.trial.expect(type_of(memory), cudaMemoryTypeHost, "the memory's type");
}

void copy_in(Rig& r) {
    r.copies(pinned_memory, device_memory,
             [&](void* to, const void* from) { r.count(DRIVER(cuMemcpyHtoD), address(to), from, Rig::bytes); });
}

void copy_out(Rig& r) {
    r.copies(device_memory, pinned_memory,
             [&](void* to, const void* from) { r.count(DRIVER(cuMemcpyDtoH), to, address(from), Rig::bytes); });
}

void copy_in_async(Rig& r) {
    r.copies(pinned_memory, device_memory, [&](void* to, const void* from) {
        r.count(DRIVER(cuMemcpyHtoDAsync), address(to), from, Rig::bytes, r.stream());
    });
}

void copy_out_async(Rig& r) {
    r.copies(device_memory, pinned_memory, [&](void* to, const void* from) {
        r.count(DRIVER(cuMemcpyDtoHAsync), to, address(from), Rig::bytes, r.stream());
    });
}

void set_async(Rig& r) {
    r.stores([&](const Buffer& to) {
        r.count(DRIVER(cuMemsetD32Async), address(to.device), r.trial.token(), Rig::words, r.stream());
    });
}

void write_value(Rig& r) {
    const Buffer& to = r.buffer(pinned_memory);
    r.count(DRIVER(cuStreamWriteValue32), r.stream(), address(to.device), r.trial.token(), 0);
    check(cudaStreamSynchronize(r.stream()));
    r.trial.expect(*to.as<std::uint32_t>(), r.trial.token(), "the word");
}

constexpr const char* empty_module = ".version 7.0\n.target sm_52\n.address_size 64\n.visible .entry idle() { ret; }\n";

Rig::Owner owning(CUmodule module) { return {module, DRIVER(cuModuleUnload)}; }

void load_module(Rig& r) {
    CUmodule module = nullptr;
    CUfunction function = nullptr;
    r.count(DRIVER(cuModuleLoadData), &module, empty_module);
    const Rig::Owner owner = owning(module);
    r.trial.expect(DRIVER(cuModuleGetFunction)(&function, module, "idle"), CUDA_SUCCESS, "the kernel's look-up");
}

void get_function(Rig& r) {
    if (CUmodule module = nullptr; !r.kept) {
        check(DRIVER(cuModuleLoadData)(&module, empty_module));
        r.kept = owning(module);
    }
    CUfunction function = nullptr;
    int shared_bytes = -1;
    r.count(DRIVER(cuModuleGetFunction), &function, static_cast<CUmodule>(r.kept.get()), "idle");
    DRIVER(cuFuncGetAttribute)(&shared_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function);
    r.trial.expect(shared_bytes, 0, "the kernel's shared memory");
}

void launch(Rig& r) {
    CUfunction function = nullptr;
    check(cudaGetFuncBySymbol(&function, kernels::mark_kernel()));
    r.launches([&](void** arguments) {
        r.count(DRIVER(cuLaunchKernel), function, 1, 1, 1, Rig::words, 1, 1, 0, r.stream(), arguments, nullptr);
    });
}

void launch_graph(Rig& r) {
    r.runs_graph([&] { r.count(DRIVER(cuGraphLaunch), r.ready_graph(), r.stream()); });
}

void query_stream(Rig& r) {
    r.waits([&] { r.count_polling(DRIVER(cuStreamQuery), r.stream(), CUDA_ERROR_NOT_READY); });
}

void wait_for_stream(Rig& r) {
    r.waits([&] { r.count(DRIVER(cuStreamSynchronize), r.stream()); });
}

void record_event(Rig& r) {
    r.waits([&] {
        r.count(DRIVER(cuEventRecord), r.event(), r.stream());
        check(cudaEventSynchronize(r.event()));
    });
}

}  // namespace

const CudaCalls& driver_calls() {
    static const CudaCalls calls{
        {"cuDeviceGetAttribute", get_attribute},
        {"cuCtxSetCurrent", set_context},
        {"cuCtxSynchronize", wait_for_context},
        {"cuMemGetInfo", get_memory_info},
        {"cuMemAlloc", allocate},
        {"cuMemFree", free_memory},
        {"cuMemHostAlloc", allocate_pinned},
        {"cuMemcpyHtoD", copy_in},
        {"cuMemcpyDtoH", copy_out},
        {"cuMemcpyHtoDAsync", copy_in_async},
        {"cuMemcpyDtoHAsync", copy_out_async},
        {"cuMemsetD32Async", set_async},
        {"cuStreamWriteValue32", write_value},
        {"cuModuleLoadData", load_module},
        {"cuModuleGetFunction", get_function},
        {"cuLaunchKernel", launch},
        {"cuGraphLaunch", launch_graph},
        {"cuStreamQuery", query_stream},
        {"cuStreamSynchronize", wait_for_stream},
        {"cuEventRecord", record_event},
    };
    return calls;
}

}  // namespace gpupath::syscalls

// One repeat of each call of the CUDA driver: what it needs, the call, and the check of its effect.
#include "benchmarks/platform/library.hpp"
#include "benchmarks/suites/syscalls/fixture.hpp"

#define DRIVER(name) GPUPATH_FUNCTION(driver(), name)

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

void get_attribute(Fixture& f) {
    CUdevice device = 0;
    int warp = 0;
    check(DRIVER(cuCtxGetDevice)(&device));
    f.count(DRIVER(cuDeviceGetAttribute), &warp, CU_DEVICE_ATTRIBUTE_WARP_SIZE, device);
    f.trial.expect(warp, 32, "the warp size");
}

void set_context(Fixture& f) {
    CUcontext context = current_context();
    check(DRIVER(cuCtxSetCurrent)(nullptr));
    f.count(DRIVER(cuCtxSetCurrent), context);
    CUcontext found = current_context();
    check(DRIVER(cuCtxSetCurrent)(context));
    f.trial.expect(address(found), address(context), "the current context");
}

void wait_for_context(Fixture& f) {
    f.waits([&] { f.count(DRIVER(cuCtxSynchronize)); });
}

void get_memory_info(Fixture& f) {
    std::size_t free = 0;
    std::size_t all = 0;
    f.count(DRIVER(cuMemGetInfo), &free, &all);
    f.trial.expect(all > free ? 1 : 0, 1, "the total's exceeding the free memory");
}

void free_on_device(void* memory) { DRIVER(cuMemFree)(address(memory)); }

void allocate(Fixture& f) {
    CUdeviceptr memory = 0;
    f.count(DRIVER(cuMemAlloc), &memory, Fixture::allocation_bytes);
    f.keep({pointer(memory), free_on_device});
    f.trial.expect(type_of(pointer(memory)), cudaMemoryTypeDevice, "the memory's type");
}

void free_memory(Fixture& f) {
    const auto make = [] {
        CUdeviceptr memory = 0;
        check(DRIVER(cuMemAlloc)(&memory, Fixture::allocation_bytes));
        return pointer(memory);
    };
    void* memory = f.one_of_many(make, free_on_device);
    f.count(DRIVER(cuMemFree), address(memory));
    f.trial.expect(type_of(memory), cudaMemoryTypeUnregistered, "the memory's type");
}

void allocate_pinned(Fixture& f) {
    void* memory = nullptr;
    f.count(DRIVER(cuMemHostAlloc), &memory, Fixture::allocation_bytes, 0);
    f.keep({memory, DRIVER(cuMemFreeHost)});
    f.trial.expect(type_of(memory), cudaMemoryTypeHost, "the memory's type");
}

void copy_in(Fixture& f) {
    f.copies(pinned_memory, device_memory,
             [&](void* to, const void* from) { f.count(DRIVER(cuMemcpyHtoD), address(to), from, Fixture::bytes); });
}

void copy_out(Fixture& f) {
    f.copies(device_memory, pinned_memory,
             [&](void* to, const void* from) { f.count(DRIVER(cuMemcpyDtoH), to, address(from), Fixture::bytes); });
}

void copy_in_async(Fixture& f) {
    f.copies(pinned_memory, device_memory, [&](void* to, const void* from) {
        f.count(DRIVER(cuMemcpyHtoDAsync), address(to), from, Fixture::bytes, f.stream());
    });
}

void copy_out_async(Fixture& f) {
    f.copies(device_memory, pinned_memory, [&](void* to, const void* from) {
        f.count(DRIVER(cuMemcpyDtoHAsync), to, address(from), Fixture::bytes, f.stream());
    });
}

void set_async(Fixture& f) {
    f.stores([&](const Buffer& to) {
        f.count(DRIVER(cuMemsetD32Async), address(to.device), f.trial.token(), Fixture::words, f.stream());
    });
}

void write_value(Fixture& f) {
    const Buffer& to = f.buffer(pinned_memory);
    f.count(DRIVER(cuStreamWriteValue32), f.stream(), address(to.device), f.trial.token(), 0);
    check(cudaStreamSynchronize(f.stream()));
    f.trial.expect(*to.as<std::uint32_t>(), f.trial.token(), "the word");
}

constexpr const char* empty_module = ".version 7.0\n.target sm_52\n.address_size 64\n.visible .entry idle() { ret; }\n";

Fixture::Owner owning(CUmodule module) { return {module, DRIVER(cuModuleUnload)}; }

void load_module(Fixture& f) {
    CUmodule module = nullptr;
    CUfunction function = nullptr;
    f.count(DRIVER(cuModuleLoadData), &module, empty_module);
    const Fixture::Owner owner = owning(module);
    f.trial.expect(DRIVER(cuModuleGetFunction)(&function, module, "idle"), CUDA_SUCCESS, "the kernel's look-up");
}

void get_function(Fixture& f) {
    if (CUmodule module = nullptr; !f.kept) {
        check(DRIVER(cuModuleLoadData)(&module, empty_module));
        f.kept = owning(module);
    }
    CUfunction function = nullptr;
    int shared_bytes = -1;
    f.count(DRIVER(cuModuleGetFunction), &function, static_cast<CUmodule>(f.kept.get()), "idle");
    DRIVER(cuFuncGetAttribute)(&shared_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function);
    f.trial.expect(shared_bytes, 0, "the kernel's shared memory");
}

void launch(Fixture& f) {
    CUfunction function = nullptr;
    check(cudaGetFuncBySymbol(&function, kernels::mark_kernel()));
    f.launches([&](void** arguments) {
        f.count(DRIVER(cuLaunchKernel), function, 1, 1, 1, Fixture::words, 1, 1, 0, f.stream(), arguments, nullptr);
    });
}

void launch_graph(Fixture& f) {
    f.runs_graph([&] { f.count(DRIVER(cuGraphLaunch), f.ready_graph(), f.stream()); });
}

void query_stream(Fixture& f) {
    f.waits([&] { f.count_polling(DRIVER(cuStreamQuery), f.stream(), CUDA_ERROR_NOT_READY); });
}

void wait_for_stream(Fixture& f) {
    f.waits([&] { f.count(DRIVER(cuStreamSynchronize), f.stream()); });
}

void record_event(Fixture& f) {
    f.waits([&] {
        f.count(DRIVER(cuEventRecord), f.event(), f.stream());
        check(cudaEventSynchronize(f.event()));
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

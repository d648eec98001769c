#include "benchmarks/platform/gpu/fft.hpp"

#include "benchmarks/platform/library.hpp"
#include "build_info.hpp"

namespace gpupath::gpu {
namespace {

// CUDA 12 has cuFFT 11, and CUDA 13 has cuFFT 12.
std::string library_name() { return "libcufft.so." + std::to_string(std::stoi(toolkit_version()) - 1); }

const Library& cufft() {
    static const Library library(library_name(), build::cuda_library_directory);
    return library;
}

void check(int status, const char* call) {
    if (status != 0) {
        throw std::runtime_error(std::string(call) + " gave cufftResult " + std::to_string(status));
    }
}

}  // namespace

MaybeSkip Fft::problem() { return cufft().problem(); }

Fft::Fft(Stream& stream, std::size_t rows) : stream_(stream), destroy_(cufft().function<int(int)>("cufftDestroy")) {
    constexpr int complex_to_complex = 0x29;
    CUstream_st* const handle = stream.handle();
    const auto set_stream = cufft().function<int(int, CUstream_st*)>("cufftSetStream");
    check(cufft().function<int(int*, int, int, int)>("cufftPlan1d")(&plan_, kernels::row_points, complex_to_complex,
                                                                    static_cast<int>(rows)),
          "cufftPlan1d");
    if (const int status = set_stream(plan_, handle); status != 0) {
        destroy_(plan_);
        check(status, "cufftSetStream");
    }
}

Fft::~Fft() { destroy_(plan_); }

void Fft::enqueue(const kernels::Complex* from, kernels::Complex* to, kernels::Direction direction) {
    static const auto execute = cufft().function<int(int, const void*, void*, int)>("cufftExecC2C");
    stream_.handle();  // marks the stream busy
    check(execute(plan_, from, to, static_cast<int>(direction)), "cufftExecC2C");
}

}  // namespace gpupath::gpu

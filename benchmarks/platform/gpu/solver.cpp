#include "benchmarks/platform/gpu/solver.hpp"

#include <fmt/format.h>

#include "benchmarks/platform/library.hpp"
#include "build_info.hpp"

namespace gpupath::gpu {
namespace {

using std::int64_t;
using std::size_t;

// cudaDataType
constexpr int real_32 = 0;
constexpr int real_64 = 1;

// Its version is one behind the toolkit's.
std::string library_name() { return fmt::format("libcusolver.so.{}", std::stoi(toolkit_version()) - 1); }

const Library& cusolver() {
    static const Library library(library_name(), build::cuda_library_directory);
    return library;
}

void check(int status, const char* call) {
    if (status != 0) {
        throw std::runtime_error(fmt::format("{}: cuSOLVER's status {}", call, status));
    }
}

std::shared_ptr<void> create(const char* maker, const char* destroyer) {
    void* object = nullptr;
    check(cusolver().function<int(void**)>(maker)(&object), maker);
    return {object, cusolver().function<int(void*)>(destroyer)};
}

}  // namespace

MaybeSkip Solver::problem() { return cusolver().problem(); }

Solver::Solver(Stream& stream, int64_t n, bool doubles, std::byte* a)
    : stream_(stream),
      n_(n),
      type_(doubles ? real_64 : real_32),
      a_(a),
      handle_(create("cusolverDnCreate", "cusolverDnDestroy")),
      options_(create("cusolverDnCreateParams", "cusolverDnDestroyParams")),
      pivots_(runtime().allocate_device(n * sizeof(int64_t))),
      info_(runtime().allocate_device(sizeof(int))) {
    check(cusolver().function<int(void*, CUstream_st*)>("cusolverDnSetStream")(handle_.get(), stream.handle()),
          "cusolverDnSetStream");
    using Sizes = int(void*, void*, int64_t, int64_t, int, const void*, int64_t, int, size_t*, size_t*);
    size_t host_bytes = 0;
    check(cusolver().function<Sizes>("cusolverDnXgetrf_bufferSize")(handle_.get(), options_.get(), n, n, type_, a, n,
                                                                    type_, &device_work_bytes_, &host_bytes),
          "cusolverDnXgetrf_bufferSize");
    device_work_ = runtime().allocate_device(device_work_bytes_ + 1);
    host_work_.resize(host_bytes);
}

void Solver::solve(std::byte* b) {
    using Getrf =
        int(void*, void*, int64_t, int64_t, int, void*, int64_t, void*, int, void*, size_t, void*, size_t, void*);
    using Getrs =
        int(void*, void*, int, int64_t, int64_t, int, const void*, int64_t, const void*, int, void*, int64_t, void*);
    static Getrf* const getrf = cusolver().function<Getrf>("cusolverDnXgetrf");
    static Getrs* const getrs = cusolver().function<Getrs>("cusolverDnXgetrs");
    constexpr int as_stored = 0;
    stream_.handle();  // marks the stream busy
    check(getrf(handle_.get(), options_.get(), n_, n_, type_, a_, n_, pivots_.get(), type_, device_work_.get(),
                device_work_bytes_, host_work_.data(), host_work_.size(), info_.get()),
          "cusolverDnXgetrf");
    check(getrs(handle_.get(), options_.get(), as_stored, n_, n_, type_, a_, n_, pivots_.get(), type_, b, n_,
                info_.get()),
          "cusolverDnXgetrs");
}

}  // namespace gpupath::gpu

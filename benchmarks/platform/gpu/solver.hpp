#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "benchmarks/base/errors.hpp"
#include "benchmarks/platform/gpu/stream.hpp"

namespace gpupath::gpu {

// cuSOLVER's dense LU, for n x n matrices of float or of double in device memory.
class Solver {
  public:
    // Why cuSOLVER cannot be used, if it cannot.
    static MaybeSkip problem();

    // `a` is where the matrices will be.
    Solver(Stream& stream, std::int64_t n, bool doubles, std::byte* a);
    // Enqueues it: `a` becomes its factors, and `b` the solution of A X = B.
    void solve(std::byte* b);

  private:
    Stream& stream_;
    std::int64_t n_;
    int type_;
    std::byte* a_;
    std::shared_ptr<void> handle_;
    std::shared_ptr<void> options_;
    Memory pivots_;
    Memory info_;
    Memory device_work_;
    std::size_t device_work_bytes_ = 0;
    std::vector<std::byte> host_work_;
};

}  // namespace gpupath::gpu

#pragma once

#include <array>
#include <memory>
#include <string>

#include "benchmarks/halo/decomposition.hpp"
#include "benchmarks/paths/exchange.hpp"

namespace gpupath::halo {

// The most steps between two checks, and so the margin that the reference needs.
inline constexpr int most_steps = 16;

// Two copies of a block's cells, and the processor that works on them: the GPU in device memory, else the CPU.
class Fields {
  public:
    Fields(const MemoryKind& kind, const kernels::Block& block);

    // The current copy gets the seed's values. The other gets only those around the cube, and poison.
    void initialise(std::uint64_t seed);
    void swap() { std::swap(copies_[0], copies_[1]); }

    [[nodiscard]] const Buffer& buffer() const { return copies_[0]; }
    [[nodiscard]] double* current() const { return copies_[0].as<double>(); }
    [[nodiscard]] double* next() const { return copies_[1].as<double>(); }
    [[nodiscard]] const kernels::Block& block() const { return block_; }
    [[nodiscard]] const kernels::StencilKernels& kernels() const { return kernels_; }
    gpu::Stream& stream() { return stream_; }
    kernels::StreamHandle handle() { return buffer().kind->on_device ? stream_.handle() : nullptr; }

  private:
    kernels::Block block_;
    std::array<Buffer, 2> copies_;
    const kernels::StencilKernels& kernels_;
    gpu::Stream stream_;
};

// One rank's share of the Jacobi iteration. Its work may still be on the stream when a call returns.
class Solver {
  public:
    Solver(Team& team, const Path& path, const MemoryKind& kind, const Part& part);

    Fields& fields() { return fields_; }
    // Packs the faces of `field`, swaps them with the neighbours, and unpacks theirs into its ghost cells.
    void exchange(double* field);
    void relax();

  private:
    Fields fields_;
    kernels::Faces sent_;
    kernels::Faces received_;
    std::unique_ptr<Exchange> exchange_;
};

// What one rank would get for the whole cube, with the plain kernel and no exchange. Only the cells that can
// influence this rank's block are computed, which gives the same bits at a cost that does not grow with the job.
class Reference {
  public:
    Reference(const MemoryKind& kind, const kernels::Block& block);

    // What is wrong with `result` as the outcome of `steps` steps from the seed's values, or nothing.
    std::string check(Fields& result, std::uint64_t seed, std::size_t steps);

  private:
    Fields fields_;
};

}  // namespace gpupath::halo

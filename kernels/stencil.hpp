// A seven-point Jacobi stencil on one block of a cubic grid of doubles, with fixed values around the cube.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/portable.hpp"

namespace gpupath::kernels {

struct Point {
    int x;
    int y;
    int z;
};

struct Box {
    Point origin;
    Point size;

    [[nodiscard]] GPUPATH_HOST_DEVICE std::size_t cells() const {
        return static_cast<std::size_t>(size.x) * size.y * size.z;
    }

    // Cells are numbered with x running fastest.
    [[nodiscard]] GPUPATH_HOST_DEVICE Point cell(std::size_t number) const {
        const std::size_t row = number / size.x;
        return {origin.x + static_cast<int>(number % size.x), origin.y + static_cast<int>(row % size.y),
                origin.z + static_cast<int>(row / size.y)};
    }

    [[nodiscard]] GPUPATH_HOST_DEVICE bool contains(Point p) const {
        return p.x >= origin.x && p.x < origin.x + size.x && p.y >= origin.y && p.y < origin.y + size.y &&
               p.z >= origin.z && p.z < origin.z + size.z;
    }
};

// How a block and one layer of ghost cells lie in memory. All coordinates are the whole cube's.
struct Block {
    // Each row's first owned cell begins a 128-byte line.
    static constexpr int line = 16;

    Box owned;
    int edge;  // of the whole cube

    [[nodiscard]] GPUPATH_HOST_DEVICE Box with_ghosts() const {
        return {{owned.origin.x - 1, owned.origin.y - 1, owned.origin.z - 1},
                {owned.size.x + 2, owned.size.y + 2, owned.size.z + 2}};
    }
    [[nodiscard]] GPUPATH_HOST_DEVICE std::ptrdiff_t pitch() const {
        return static_cast<std::ptrdiff_t>(owned.size.x + 1 + line) / line * line;
    }
    [[nodiscard]] GPUPATH_HOST_DEVICE std::ptrdiff_t plane() const { return pitch() * (owned.size.y + 2); }
    [[nodiscard]] std::size_t bytes() const { return sizeof(double) * (plane() * (owned.size.z + 2) + line); }

    [[nodiscard]] GPUPATH_HOST_DEVICE std::ptrdiff_t index(Point p) const {
        return line + (p.x - owned.origin.x) + (p.y - owned.origin.y + 1) * pitch() +
               (p.z - owned.origin.z + 1) * plane();
    }

    // Cells around the cube always get their fixed value, and other blocks' cells always get NaN.
    [[nodiscard]] GPUPATH_HOST_DEVICE double initial(Point p, std::uint64_t seed, bool poison_owned) const {
        if (Box{{0, 0, 0}, {edge, edge, edge}}.contains(p) && (poison_owned || !owned.contains(p))) {
            return __builtin_nan("");
        }
        const std::uint64_t side = edge + 2;
        const std::uint64_t number = ((p.z + 1) * side + (p.y + 1)) * side + (p.x + 1);
        return static_cast<double>(static_cast<std::int64_t>(mix(seed + number) >> 11)) * 0x1p-53;
    }
};

// One order of operations, with nothing to fuse, so that every form of the stencil gives the same bits.
GPUPATH_HOST_DEVICE constexpr double jacobi(double west, double east, double south, double north, double below,
                                            double above) {
    return (((west + east) + (south + north)) + (below + above)) * (1.0 / 6.0);
}

GPUPATH_HOST_DEVICE inline double jacobi_at(const double* cell, std::ptrdiff_t pitch, std::ptrdiff_t plane) {
    return jacobi(cell[-1], cell[1], cell[-pitch], cell[pitch], cell[-plane], cell[plane]);
}

// Boxes of a field, each with the contiguous buffer that it is packed into or unpacked from.
struct Faces {
    int count = 0;
    Box box[6] = {};         // NOLINT(modernize-avoid-c-arrays): a kernel argument
    double* packed[6] = {};  // NOLINT(modernize-avoid-c-arrays)
};

struct StencilKernels {
    void (*initialise)(double* field, Block, std::uint64_t seed, bool poison_owned, StreamHandle);
    void (*step)(double* next, const double* field, Block, StreamHandle);
    // The plainest form of `step`, to check it against.
    void (*reference_step)(double* next, const double* field, Block, StreamHandle);
    void (*pack)(double* field, Block, const Faces&, StreamHandle);
    void (*unpack)(double* field, Block, const Faces&, StreamHandle);
    // Compares the cells that `block` owns with a block that contains them. NaN equals nothing.
    Mismatch (*compare)(const double* field, Block block, const double* expected, Block larger, StreamHandle);
};

const StencilKernels& cpu_stencil();
const StencilKernels& cuda_stencil();

}  // namespace gpupath::kernels

// One rank's block of a 2D or 3D grid, and how it lies in memory. All coordinates are the whole grid's.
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

// The whole grid's size.
struct Extent : Point {
    GPUPATH_HOST_DEVICE Extent(Point size) : Point(size) {}
    GPUPATH_HOST_DEVICE Extent(int cube_edge) : Point{cube_edge, cube_edge, cube_edge} {}
};

struct Box {
    Point origin;
    Point size;

    [[nodiscard]] GPUPATH_HOST_DEVICE std::size_t cells() const {
        return static_cast<std::size_t>(size.x) * size.y * size.z;
    }

    // Cells are numbered with x running fastest.
    template <class Number>
    [[nodiscard]] GPUPATH_HOST_DEVICE Point cell(Number number) const {
        const Number row = number / size.x;
        return {origin.x + static_cast<int>(number % size.x), origin.y + static_cast<int>(row % size.y),
                origin.z + static_cast<int>(row / size.y)};
    }

    [[nodiscard]] GPUPATH_HOST_DEVICE bool contains(Point p) const {
        return p.x >= origin.x && p.x < origin.x + size.x && p.y >= origin.y && p.y < origin.y + size.y &&
               p.z >= origin.z && p.z < origin.z + size.z;
    }
};

// A step replaces each cell by a mean of the cells up to `width` away. A 2D grid is one plane.
struct Stencil {
    int dimensions = 3;
    bool box = false;  // all cells in reach, and not only those along the axes
    int width = 1;
    int fields = 1;
    int cell_bytes = sizeof(double);
    bool periodic = false;  // else there are fixed values around the grid

    [[nodiscard]] GPUPATH_HOST_DEVICE Point reach() const { return {width, width, dimensions == 3 ? width : 0}; }
};

// The fields lie one after another, each with its ghost cells.
struct Block {
    Box owned;
    Extent edge;
    Stencil stencil = {};

    [[nodiscard]] GPUPATH_HOST_DEVICE Box with_ghosts() const {
        const Point r = stencil.reach();
        return {{owned.origin.x - r.x, owned.origin.y - r.y, owned.origin.z - r.z},
                {owned.size.x + 2 * r.x, owned.size.y + 2 * r.y, owned.size.z + 2 * r.z}};
    }

    // These count cells. Each row's first owned cell begins a 32-byte sector, the smallest unit that a GPU moves. More
    // padding would separate a row's end from the next row's start, and make the faces along x cost 50% more.
    [[nodiscard]] GPUPATH_HOST_DEVICE int sector() const { return stencil.cell_bytes == sizeof(double) ? 4 : 8; }
    [[nodiscard]] GPUPATH_HOST_DEVICE std::ptrdiff_t pitch() const {
        return (with_ghosts().size.x + sector() - 1) & -sector();
    }
    [[nodiscard]] GPUPATH_HOST_DEVICE std::ptrdiff_t plane() const { return pitch() * with_ghosts().size.y; }
    [[nodiscard]] GPUPATH_HOST_DEVICE std::ptrdiff_t volume() const { return plane() * with_ghosts().size.z; }
    [[nodiscard]] GPUPATH_HOST_DEVICE std::ptrdiff_t index(Point p, int field = 0) const {
        const Point corner = with_ghosts().origin;
        return sector() + (p.x - owned.origin.x) + (p.y - corner.y) * pitch() + (p.z - corner.z) * plane() +
               field * volume();
    }
    [[nodiscard]] std::size_t bytes() const { return stencil.cell_bytes * (volume() * stencil.fields + sector()); }

    // Cells around the grid always get their fixed value, and other blocks' cells always get NaN.
    template <class T = double>
    [[nodiscard]] GPUPATH_HOST_DEVICE T initial(Point p, std::uint64_t seed, bool poison_owned, int field = 0) const {
        if ((stencil.periodic || Box{{0, 0, 0}, edge}.contains(p)) && (poison_owned || !owned.contains(p))) {
            constexpr auto poison = static_cast<T>(__builtin_nan(""));
            return poison;
        }
        const std::uint64_t number = append(append(append(field, p.z, edge.z), p.y, edge.y), p.x, edge.x);
        return static_cast<T>(static_cast<double>(static_cast<std::int64_t>(mix(seed + number) >> 11)) * 0x1p-53);
    }

  private:
    [[nodiscard]] GPUPATH_HOST_DEVICE std::uint64_t append(std::uint64_t number, int position, int length) const {
        const int wrapped = stencil.periodic ? (position % length + length) % length : position;
        return number * (length + 2 * stencil.width) + (wrapped + stencil.width);
    }
};

}  // namespace gpupath::kernels

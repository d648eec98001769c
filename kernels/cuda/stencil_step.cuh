// One thread's part in a step. The grid has a block for each tile, and a row of those for each field.
#pragma once

#include "kernels/cuda/launch.cuh"
#include "kernels/stencil_tiles.hpp"

namespace gpupath::kernels {

// A thread's first cell, and how many there are from it to the box's far sides.
struct Start {
    std::ptrdiff_t index;
    Point left;
};

template <class F>
__device__ Start start_of(const StepPlan& plan, const Tiling& box, unsigned tile) {
    const Point p = first_cell(box, thread_cells<F>(), tile, threadIdx.x);
    return {box.start + p.x + p.y * plan.pitch + p.z * plan.plane + blockIdx.y * plan.volume,
            {box.size.x - p.x, box.size.y - p.y, box.size.z - p.z}};
}

// In a loop without branches the compiler loads for several cells at once. Other boxes have too many loads for that.
template <class F>
inline constexpr bool loads_ahead = !F::box || (F::dimensions == 2 && F::width == 1);
// It needs the registers that are left with this many blocks on a multiprocessor. 0 lets it choose.
template <class F>
inline constexpr int blocks_for_loading_ahead = loads_ahead<F> ? 4 : 0;

template <class F, class T = typename F::T>
__device__ __forceinline__ void step_any(T* __restrict__ next, const T* __restrict__ field, const StepPlan& plan,
                                         Start start) {
    constexpr bool flat = F::dimensions == 2;
    const Point left = start.left;
    const int cells = left.x > 0 && left.y > 0 ? min(tile_depth, flat ? left.y : left.z) : 0;
    std::ptrdiff_t i = start.index;
    const auto step_cell = [&] {
        next[i] = jacobi_at(field + i, plan.pitch, plan.plane, F::dimensions, F::box, F::width);
        i += flat ? plan.pitch : plan.plane;
    };
    if (loads_ahead<F> && cells == tile_depth) {
#pragma unroll
        for (int k = 0; k < tile_depth; ++k) {
            step_cell();
        }
        return;
    }
    // Unrolled, neighbouring cells share their loads. A wide box would not fit in the registers.
    constexpr int unrolled = !loads_ahead<F> && F::width == 1 ? tile_depth : 1;
#pragma unroll unrolled
    for (int k = 0; k < tile_depth && k < cells; ++k) {
        step_cell();
    }
}

template <class T>
struct alignas(16) Cells {
    static constexpr int count = 16 / sizeof(T);
    T at[count];  // NOLINT(modernize-avoid-c-arrays): registers
};

// A column that has no part in an exchange.
struct NoSides {
    // It may replace the cells just before and after the thread's part of a row, and returns whether it did the second.
    template <class T>
    __device__ bool load(int /*plane*/, T& /*west*/, T& /*east*/) const {
        return false;
    }
    template <class T>
    __device__ void store(int /*plane*/, const Cells<T>& /*result*/, int /*in_row*/) const {}
};

// The seven-point stencil. Each thread takes 16 bytes of a row up through the planes, with the cells below and above
// in registers. The neighbours in a plane come from the cache.
template <class T, class Sides>
class Column {
  public:
    __device__ Column(T* next, const T* field, const StepPlan& plan, Start start, Sides sides)
        : next_(next), field_(field), plan_(plan), i_(start.index), left_(start.left), sides_(sides) {}

    [[nodiscard]] __device__ bool is_whole() const { return left_.x >= count && left_.y > 0 && left_.z >= tile_depth; }

    // For a column of any size, in few registers. It loads each plane a turn before it is needed.
    __device__ __forceinline__ void step() {
        if (left_.x <= 0 || left_.y <= 0) {
            return;
        }
        Cells<T> below = load(-plan_.plane);
        Cells<T> centre = load(0);
        Cells<T> above = load(plan_.plane);
        const int planes = min(tile_depth, left_.z);
#pragma unroll 1
        for (int k = 0; k < planes; ++k) {
            const Cells<T> ahead = k + 1 < planes ? load(2 * plan_.plane) : above;
            step_plane(k, below, centre, above, left_.x);
            below = centre;
            centre = above;
            above = ahead;
        }
    }

    // For a kernel that has too many registers for `step` to keep the memory busy. See `loads_ahead`.
    __device__ __forceinline__ void step_whole() {
        Cells<T> below = load(-plan_.plane);
        Cells<T> centre = load(0);
#pragma unroll
        for (int k = 0; k < tile_depth; ++k) {
            const Cells<T> above = load(plan_.plane);
            step_plane(k, below, centre, above, count);
            below = centre;
            centre = above;
        }
    }

  private:
    static constexpr int count = Cells<T>::count;

    [[nodiscard]] __device__ Cells<T> load(std::ptrdiff_t offset) const {
        return *reinterpret_cast<const Cells<T>*>(field_ + i_ + offset);
    }

    __device__ __forceinline__ void step_plane(int k, const Cells<T>& below, const Cells<T>& centre,
                                               const Cells<T>& above, int in_row) {
        const Cells<T> south = load(-plan_.pitch);
        const Cells<T> north = load(plan_.pitch);
        T west = field_[i_ - 1];
        T east = in_row >= count ? field_[i_ + count] : 0;
        const bool has_east = sides_.load(k, west, east);
        Cells<T> result;
#pragma unroll
        for (int x = 0; x < count; ++x) {
            const bool last = x + 1 == count || (has_east && x + 1 == in_row);
            result.at[x] = jacobi(x == 0 ? west : centre.at[x - 1], last ? east : centre.at[x + 1], south.at[x],
                                  north.at[x], below.at[x], above.at[x]);
        }
        if (in_row >= count) {
            *reinterpret_cast<Cells<T>*>(next_ + i_) = result;
        } else {
#pragma unroll
            for (int x = 0; x + 1 < count && x < in_row; ++x) {
                next_[i_ + x] = result.at[x];
            }
        }
        sides_.store(k, result, in_row);
        i_ += plan_.plane;
    }

    T* next_;
    const T* field_;
    const StepPlan& plan_;
    std::ptrdiff_t i_;
    Point left_;
    Sides sides_;
};

}  // namespace gpupath::kernels

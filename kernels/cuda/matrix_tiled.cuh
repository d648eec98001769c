// A matrix product in tiles, for any size.
//
// A block of 16 x 16 threads makes one square tile of C. Each thread keeps Groups x Groups patches of
// 4 x 4 elements in registers, 64 apart so that its reads of shared memory are 16 bytes wide and free of
// conflicts. While one slice of A and B is multiplied, the next is on its way from global memory.
#pragma once

#include "kernels/cuda/launch.cuh"

namespace gpupath::kernels {

template <class T>
struct alignas(16) Quad {
    T at[4];
};

// Four elements of a row, with zeros beyond the matrix. `Aligned` promises that rows begin on 16 bytes.
template <bool Aligned, class T>
__device__ Quad<T> load_quad(const T* __restrict__ matrix, int row, int column, int rows, int n) {
    Quad<T> quad{};
    if (row < rows && column < n) {
        const T* first = matrix + (row * n + column);
        if constexpr (Aligned) {
            quad = *reinterpret_cast<const Quad<T>*>(first);
        } else {
#pragma unroll
            for (int i = 0; i < 4; ++i) {
                quad.at[i] = column + i < n ? first[i] : T{};
            }
        }
    }
    return quad;
}

template <bool Aligned, class T>
__device__ void store_quad(T* matrix, int row, int column, int rows, int n, const Quad<T>& quad) {
    if (row < rows && column < n) {
        T* first = matrix + (row * n + column);
        if constexpr (Aligned) {
            *reinterpret_cast<Quad<T>*>(first) = quad;
        } else {
#pragma unroll
            for (int i = 0; i < 4; ++i) {
                if (column + i < n) {
                    first[i] = quad.at[i];
                }
            }
        }
    }
}

template <class T, int Groups, int Depth>
struct Slice {
    static constexpr int tile = 64 * Groups;
    static constexpr int quads_per_thread = tile * Depth / 4 / static_cast<int>(block_threads);

    Quad<T> a[Depth][tile / 4 + 1];  // transposed; the spare quad spreads its stores over the banks
    Quad<T> b[Depth][tile / 4];
};

template <class T, int Groups, int Depth>
__device__ void accumulate(const Slice<T, Groups, Depth>& slice, int x, int y, Quad<T> (&sums)[4 * Groups][Groups]) {
#pragma unroll
    for (int k = 0; k < Depth; ++k) {
        Quad<T> a[Groups];
        Quad<T> b[Groups];
#pragma unroll
        for (int g = 0; g < Groups; ++g) {
            a[g] = slice.a[k][16 * g + y];
            b[g] = slice.b[k][16 * g + x];
        }
#pragma unroll
        for (int i = 0; i < 4 * Groups; ++i) {
#pragma unroll
            for (int j = 0; j < 4 * Groups; ++j) {
                sums[i][j / 4].at[j % 4] += a[i / 4].at[i % 4] * b[j / 4].at[j % 4];
            }
        }
    }
}

template <class T, int Groups, int Depth, bool Aligned>
__global__ void __launch_bounds__(block_threads, 2)
    multiply_tiled_kernel(const T* __restrict__ a, const T* __restrict__ b, T* __restrict__ c, int rows, int n) {
    using Shared = Slice<T, Groups, Depth>;
    constexpr int tile = Shared::tile;
    constexpr int loads = Shared::quads_per_thread;
    __shared__ Shared slices[2];

    const int thread = static_cast<int>(threadIdx.x);
    const int top = static_cast<int>(blockIdx.y) * tile;
    const int left = static_cast<int>(blockIdx.x) * tile;
    // A warp covers 8 x 4 threads, which makes the fewest distinct reads of shared memory.
    const int x = thread / 32 % 2 * 8 + thread % 8;
    const int y = thread / 64 * 4 + thread % 32 / 8;

    Quad<T> next_a[loads];
    Quad<T> next_b[loads];
    const auto fetch = [&](int k) {
#pragma unroll
        for (int i = 0; i < loads; ++i) {
            const int q = thread + i * static_cast<int>(block_threads);
            next_a[i] = load_quad<Aligned>(a, top + q / (Depth / 4), k + q % (Depth / 4) * 4, rows, n);
            next_b[i] = load_quad<Aligned>(b, k + q / (tile / 4), left + q % (tile / 4) * 4, n, n);
        }
    };
    const auto publish = [&](Shared& slice) {
#pragma unroll
        for (int i = 0; i < loads; ++i) {
            const int q = thread + i * static_cast<int>(block_threads);
            const int row = q / (Depth / 4);
#pragma unroll
            for (int j = 0; j < 4; ++j) {
                slice.a[q % (Depth / 4) * 4 + j][row / 4].at[row % 4] = next_a[i].at[j];
            }
            slice.b[q / (tile / 4)][q % (tile / 4)] = next_b[i];
        }
        __syncthreads();
    };

    Quad<T> sums[4 * Groups][Groups] = {};
    fetch(0);
    publish(slices[0]);
    for (int k = 0, current = 0; k < n; k += Depth, current ^= 1) {
        fetch(k + Depth);
        accumulate(slices[current], x, y, sums);
        publish(slices[current ^ 1]);
    }
#pragma unroll
    for (int i = 0; i < 4 * Groups; ++i) {
#pragma unroll
        for (int g = 0; g < Groups; ++g) {
            store_quad<Aligned>(c, top + i / 4 * 64 + 4 * y + i % 4, left + 64 * g + 4 * x, rows, n, sums[i][g]);
        }
    }
}

template <int Groups, int Depth, class T>
void launch_tiled(const T* a, const T* b, T* c, int rows, int n, StreamHandle stream) {
    constexpr int tile = Slice<T, Groups, Depth>::tile;
    const dim3 grid(ceil_div(n, tile), ceil_div(rows, tile));
    if (n % 4 == 0 && aligned16(a) && aligned16(b) && aligned16(c)) {
        multiply_tiled_kernel<T, Groups, Depth, true><<<grid, block_threads, 0, stream>>>(a, b, c, rows, n);
    } else {
        multiply_tiled_kernel<T, Groups, Depth, false><<<grid, block_threads, 0, stream>>>(a, b, c, rows, n);
    }
}

}  // namespace gpupath::kernels

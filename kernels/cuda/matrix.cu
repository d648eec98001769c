#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/matrix_tiled.cuh"
#include "kernels/matrix.hpp"

namespace gpupath::kernels {
namespace {

// The first `head` elements, and the few after the last whole quad, go one by one.
template <class T>
__global__ void add_kernel(const T* __restrict__ a, const T* __restrict__ b, T* __restrict__ c, std::size_t head,
                           std::size_t count) {
    const std::size_t i = thread_index();
    const std::size_t quads = (count - head) / 4;
    if (i < quads) {
        Quad<T> sum = reinterpret_cast<const Quad<T>*>(a + head)[i];
        const Quad<T> other = reinterpret_cast<const Quad<T>*>(b + head)[i];
#pragma unroll
        for (int j = 0; j < 4; ++j) {
            sum.at[j] += other.at[j];
        }
        reinterpret_cast<Quad<T>*>(c + head)[i] = sum;
    }
    if (i < head) {
        c[i] = a[i] + b[i];
    }
    if (const std::size_t tail = head + 4 * quads + i; tail < count) {
        c[tail] = a[tail] + b[tail];
    }
}

template <class T>
__global__ void multiply_naive_kernel(const T* a, const T* b, T* c, int rows, int n) {
    const int column = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
    const int row = static_cast<int>(blockIdx.y * blockDim.y + threadIdx.y);
    if (row < rows && column < n) {
        T sum{};
        for (int k = 0; k < n; ++k) {
            sum += a[row * n + k] * b[k * n + column];
        }
        c[row * n + column] = sum;
    }
}

void add(const MatrixOperands& m, StreamHandle stream) {
    const std::size_t count = static_cast<std::size_t>(m.rows) * m.n;
    with_elements(m, [&](const auto* a, const auto* b, auto* c) {
        std::size_t head = 0;
        while (head < count && !(aligned16(a + head) && aligned16(b + head) && aligned16(c + head))) {
            head = head < 3 ? head + 1 : count;
        }
        add_kernel<<<blocks_for(std::max(head, count / 4)), block_threads, 0, stream>>>(a, b, c, head, count);
    });
    check_launch("add");
}

void multiply_naive(const MatrixOperands& m, StreamHandle stream) {
    const dim3 block(32, 8);
    const dim3 grid(ceil_div(m.n, block.x), ceil_div(m.rows, block.y));
    with_elements(m, [&](const auto* a, const auto* b, auto* c) {
        multiply_naive_kernel<<<grid, block, 0, stream>>>(a, b, c, m.rows, m.n);
    });
    check_launch("multiply_naive");
}

void multiply_tiled(const MatrixOperands& m, StreamHandle stream) {
    // Large tiles are the more efficient, once there are enough of them to occupy a large GPU.
    const bool large = ceil_div(m.rows, 128) * ceil_div(m.n, 128) >= 200;
    with_elements(m, [&](const auto* a, const auto* b, auto* c) {
        if (large) {
            launch_tiled<2, 16>(a, b, c, m.rows, m.n, stream);
        } else {
            launch_tiled<1, 16>(a, b, c, m.rows, m.n, stream);
        }
    });
    check_launch("multiply_tiled");
}

}  // namespace

const MatrixKernels& cuda_matrix() {
    static constexpr MatrixKernels kernels{add, multiply_naive, multiply_tiled};
    return kernels;
}

}  // namespace gpupath::kernels

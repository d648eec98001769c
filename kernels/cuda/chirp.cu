#include "kernels/chirp.hpp"
#include "kernels/cuda/launch.cuh"

namespace gpupath::kernels {
namespace {

// Each kernel has a block of threads for each row.

__device__ Complex signal_at(Chirp chirp, unsigned point) {
    const unsigned n = point + chirp.delay;
    Complex c{};
    sincospif(static_cast<float>(n * n % (2 * row_points)) / row_points, &c.im, &c.re);
    return chirp.amplitude * c;
}

__device__ std::size_t row_start() { return static_cast<std::size_t>(blockIdx.x) * row_points; }

__global__ void generate_kernel(Complex* signal, Rows rows) {
    const Chirp chirp = chirp_of(rows.seed, rows.first + blockIdx.x);
    for (unsigned point = threadIdx.x; point < row_points; point += block_threads) {
        signal[row_start() + point] = signal_at(chirp, point);
    }
}

__global__ void add_kernel(const unsigned long long* words, Findings* findings) {
    unsigned long long sum = 0;
    for (unsigned point = threadIdx.x; point < row_points; point += block_threads) {
        sum += words[row_start() + point];
    }
    for (int distance = warpSize / 2; distance > 0; distance /= 2) {
        sum += __shfl_down_sync(~0U, sum, distance);
    }
    if (threadIdx.x % warpSize == 0) {
        atomicAdd(&findings->sum, sum);
    }
}

__global__ void compare_kernel(const Complex* values, Rows rows, Findings* findings) {
    const Chirp chirp = chirp_of(rows.seed, rows.first + blockIdx.x);
    for (unsigned point = threadIdx.x; point < row_points; point += block_threads) {
        if (!close_to(values[row_start() + point], 1.0F / row_points, signal_at(chirp, point))) {
            add_mismatch(findings->wrong, rows.first + blockIdx.x);
        }
    }
}

void generate(Complex* signal, Rows rows, StreamHandle stream) {
    generate_kernel<<<rows.count, block_threads, 0, stream>>>(signal, rows);
    check_launch("signal");
}

void add_words(const Complex* spectra, std::size_t rows, Findings* findings, StreamHandle stream) {
    add_kernel<<<rows, block_threads, 0, stream>>>(reinterpret_cast<const unsigned long long*>(spectra), findings);
    check_launch("sum");
}

void compare_signal(const Complex* values, Rows rows, Findings* findings, StreamHandle stream) {
    compare_kernel<<<rows.count, block_threads, 0, stream>>>(values, rows, findings);
    check_launch("compare signal");
}

}  // namespace

const ChirpKernels& cuda_chirp() {
    static constexpr ChirpKernels kernels{generate, add_words, compare_signal};
    return kernels;
}

}  // namespace gpupath::kernels

// A bare cudaMemcpyAsync loop over 256 MiB of pinned memory, which shares no code with the harness.
// Prints GB/s to the device and back. With an argument it then holds the GPU until its input ends.
#include <cuda_runtime_api.h>

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <iostream>

namespace {

constexpr std::size_t bytes = std::size_t{256} << 20;

void check(cudaError_t status) {
    if (status != cudaSuccess) {
        std::cerr << cudaGetErrorString(status) << '\n';
        std::exit(1);
    }
}

double rate(void* to, const void* from, int copies) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < copies; ++i) {
        check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault));
    }
    check(cudaDeviceSynchronize());
    return 1e-9 * bytes * copies / std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

int main(int argc, char** /*argv*/) {
    void* host = nullptr;
    void* device = nullptr;
    check(cudaMallocHost(&host, bytes));
    check(cudaMalloc(&device, bytes));
    std::memset(host, 1, bytes);
    rate(device, host, 5);
    std::cout << rate(device, host, 50) << ' ' << rate(host, device, 50) << '\n' << std::flush;
    if (argc > 1) {
        std::cin.get();
    }
    check(cudaFree(device));
    check(cudaFreeHost(host));
}

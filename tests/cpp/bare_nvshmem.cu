// Bare NVSHMEM loops between two ranks of one node, which share no code with the harness. Prints the microseconds of
// one 8-byte word's way in a kernel, and the GB/s of 64 puts of 4 MiB and of 4 puts of 256 MiB on a stream.
#include <mpi.h>
#include <nvshmem.h>
#include <nvshmemx.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <vector>

namespace {

constexpr std::uint64_t trips = 2000;
constexpr std::size_t most_window_bytes = std::size_t{1} << 30;
constexpr long long most_cycles = 10'000'000'000;

void require(bool met, const char* what) {
    if (!met) {
        std::cerr << what << " failed\n";
        std::_Exit(1);
    }
}

__global__ void ping_pong(std::uint64_t* word, std::uint64_t first, int rank) {
    const long long start = clock64();
    const auto receive = [&](std::uint64_t trip) {
        for (unsigned polls = 1; nvshmem_uint64_test(word, NVSHMEM_CMP_GE, trip) == 0; ++polls) {
            if (polls % 1024 == 0 && clock64() - start > most_cycles) {
                __trap();
            }
        }
    };
    for (std::uint64_t trip = first; trip < first + trips; ++trip) {
        if (rank == 1) {
            receive(trip);
        }
        nvshmem_uint64_p(word, trip, 1 - rank);
        if (rank == 0) {
            receive(trip);
        }
    }
    nvshmem_quiet();
}

template <class Work>
double median_seconds(cudaStream_t stream, Work work) {
    std::vector<double> seconds(51);
    for (double& each : seconds) {
        MPI_Barrier(MPI_COMM_WORLD);
        const auto start = std::chrono::steady_clock::now();
        work();
        require(cudaStreamSynchronize(stream) == cudaSuccess, "the stream");
        each = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    }
    std::ranges::sort(seconds);
    return seconds[seconds.size() / 2];
}

void start_nvshmem(int rank) {
    int gpus = 0;
    require(cudaGetDeviceCount(&gpus) == cudaSuccess && cudaSetDevice(rank % gpus) == cudaSuccess, "choosing a GPU");
    setenv("NVSHMEM_REMOTE_TRANSPORT", "none", 0);
    setenv("NVSHMEM_BOOTSTRAP_UID_SOCK_IFNAME", "lo", 0);
    nvshmemx_uniqueid_t id = NVSHMEMX_UNIQUEID_INITIALIZER;
    require(rank != 0 || nvshmemx_get_uniqueid(&id) == 0, "nvshmemx_get_uniqueid");
    MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
    nvshmemx_init_attr_t attributes = NVSHMEMX_INIT_ATTR_INITIALIZER;
    nvshmemx_set_attr_uniqueid_args(rank, 2, &id, &attributes);
    require(nvshmemx_init_attr(NVSHMEMX_INIT_WITH_UNIQUEID, &attributes) == 0, "nvshmemx_init_attr");
}

}  // namespace

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    start_nvshmem(rank);
    auto* const from = static_cast<std::byte*>(nvshmem_malloc(2 * most_window_bytes));
    auto* const word = static_cast<std::uint64_t*>(nvshmem_calloc(1, sizeof(std::uint64_t)));
    cudaStream_t stream = nullptr;
    require(from != nullptr && word != nullptr && cudaStreamCreate(&stream) == cudaSuccess, "allocating");
    std::byte* const to = from + most_window_bytes;

    std::uint64_t first = 1;
    const double all_trips = median_seconds(stream, [&] {
        ping_pong<<<1, 1, 0, stream>>>(word, first, rank);
        first += trips;
    });
    const auto rate = [&](std::size_t message_bytes) {
        const std::size_t window_bytes = std::min(64 * message_bytes, most_window_bytes);
        const double seconds = median_seconds(stream, [&] {
            if (rank == 0) {
                for (std::size_t at = 0; at < window_bytes; at += message_bytes) {
                    nvshmemx_putmem_nbi_on_stream(to + at, from + at, message_bytes, 1, stream);
                }
                nvshmemx_quiet_on_stream(stream);
            }
        });
        return 1e-9 * static_cast<double>(window_bytes) / seconds;
    };
    const double medium = rate(4 << 20);
    const double large = rate(256 << 20);
    if (rank == 0) {
        std::cout << 1e6 * all_trips / (2 * trips) << ' ' << medium << ' ' << large << '\n';
    }
    nvshmem_free(word);
    nvshmem_free(from);
    nvshmem_finalize();
    MPI_Finalize();
}

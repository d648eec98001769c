// Where each rank runs, and on which GPU.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "benchmarks/base/errors.hpp"
#include "benchmarks/platform/gpu/runtime.hpp"

namespace gpupath {

struct Placement {
    std::string host;
    int node = 0;  // the lowest rank on the same node
    int pid = 0;
    std::vector<int> cpus;
    std::vector<int> numa_nodes;
    double host_bytes = 0;  // available on the node

    std::optional<gpu::Device> gpu;
    MaybeSkip gpu_problem;                  // set if and only if `gpu` is not
    std::vector<std::string> visible_gpus;  // by UUID
    std::vector<std::string> nvlink_peers;
    int gpu_numa_node = -1;
    double gpu_bytes = 0;  // free on the card
    bool mps = false;
};

struct World {
    std::vector<Placement> ranks;
    gpu::Inventory inventory;  // as this rank sees it

    [[nodiscard]] int size() const { return static_cast<int>(ranks.size()); }
    [[nodiscard]] int nodes() const;
    [[nodiscard]] int gpus() const;
    // Why some rank has no GPU, if one has none.
    [[nodiscard]] MaybeSkip gpu_problem() const;
    // These lists include `rank` itself.
    [[nodiscard]] std::vector<int> on_node_of(int rank) const;
    [[nodiscard]] std::vector<int> on_gpu_of(int rank) const;
    // The rank's CPUs, where one that several ranks may use counts as a fraction.
    [[nodiscard]] double cpus_of(int rank) const;
    // same-gpu, nvlink, pcie, same-node or network. GPUs count only if the data is on them.
    [[nodiscard]] std::string locality(int a, int b, bool on_gpus) const;
    // For two ranks on one node: set if `a` cannot see the GPU of `b`.
    [[nodiscard]] MaybeSkip hidden_gpu(int a, int b) const;
    // Set if `a` sees the GPU of `b`, but has no peer access to it.
    [[nodiscard]] MaybeSkip unreachable_gpu(int a, int b) const;
};

}  // namespace gpupath

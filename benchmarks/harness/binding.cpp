#include "benchmarks/harness/binding.hpp"

#include <unistd.h>

#include "benchmarks/base/json.hpp"
#include "benchmarks/platform/gpu/nvml.hpp"
#include "benchmarks/platform/host_info.hpp"
#include "benchmarks/platform/mpi_info.hpp"

namespace gpupath {
namespace {

const gpu::Inventory& inventory() {
    static const gpu::Inventory found = gpu::discover();
    return found;
}

void bind_gpu(Placement& here, const gpu::Inventory& inventory, int local_rank) {
    here.gpu_problem = inventory.problem;
    if (inventory.devices.empty()) {
        return;
    }
    const gpu::Device& device = inventory.devices[local_rank % inventory.devices.size()];
    try {
        gpu::runtime().select(device.index);
        if (here.gpu_problem = gpu::runtime().kernel_problem(); here.gpu_problem) {
            return;
        }
        here.gpu_bytes = static_cast<double>(gpu::runtime().free_bytes());
        here.mps = gpu::runtime().under_mps();
        here.gpu_numa_node = numa_node_of_pci_device(device.bus);
        here.gpu = device;
    } catch (const std::runtime_error& error) {
        here.gpu_problem = SkipReason{
            SkipCode::no_gpu, std::string("no usable GPU: ") + error.what(),
            "check nvidia-smi for other users, or for an exclusive compute mode, which needs one rank per GPU or MPS"};
    }
}

std::string serialise(const Placement& p) {
    Json fields = {p.host,
                   p.node,
                   p.pid,
                   p.cpus,
                   p.numa_nodes,
                   p.host_bytes,
                   p.gpu_problem ? pack(*p.gpu_problem) : Json(),
                   p.gpu_numa_node,
                   p.gpu_bytes,
                   p.mps,
                   p.visible_gpus,
                   p.nvlink_peers};
    if (p.gpu) {
        fields.push_back({p.gpu->index, p.gpu->uuid, p.gpu->name, p.gpu->bus, p.gpu->memory_bytes,
                          p.gpu->multiprocessors, p.gpu->memory_pools, p.gpu->peers});
    }
    return to_text(fields);
}

Placement deserialise(const std::string& text) {
    const Json fields = Json::parse(text);
    const auto read = [](const Json& from, auto&... members) {
        std::size_t index = 0;
        (from.at(index++).get_to(members), ...);
    };
    Placement p;
    Json gpu_problem;
    read(fields, p.host, p.node, p.pid, p.cpus, p.numa_nodes, p.host_bytes, gpu_problem, p.gpu_numa_node, p.gpu_bytes,
         p.mps, p.visible_gpus, p.nvlink_peers);
    if (!gpu_problem.is_null()) {
        p.gpu_problem = unpack<SkipCode>(gpu_problem);
    } else {
        gpu::Device& device = p.gpu.emplace();
        read(fields.back(), device.index, device.uuid, device.name, device.bus, device.memory_bytes,
             device.multiprocessors, device.memory_pools, device.peers);
    }
    return p;
}

}  // namespace

void bind_before_mpi() {
    if (const int local_rank = launcher_local_rank(); local_rank >= 0) {
        Placement unused;  // bind_and_gather meets any problem again, and reports it
        bind_gpu(unused, inventory(), local_rank);
    }
}

World bind_and_gather(Team& team) {
    World world;
    world.inventory = inventory();

    const auto [node, local_rank] = team.node_and_local_rank();
    Placement here;
    here.host = host_name();
    here.node = node;
    here.pid = getpid();
    here.cpus = allowed_cpus();
    here.numa_nodes = numa_nodes_of(here.cpus);
    here.host_bytes = available_host_bytes();
    bind_gpu(here, world.inventory, local_rank);
    for (const gpu::Device& device : world.inventory.devices) {
        here.visible_gpus.push_back(device.uuid);
    }
    if (here.gpu) {
        here.nvlink_peers = gpu::nvlink_peers(here.gpu->uuid);
    }

    for (const std::string& text : team.gather(serialise(here))) {
        world.ranks.push_back(deserialise(text));
    }
    return world;
}

}  // namespace gpupath

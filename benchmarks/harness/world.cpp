#include "benchmarks/harness/world.hpp"

#include <algorithm>
#include <set>

namespace gpupath {
namespace {

bool same_gpu(const Placement& a, const Placement& b) {
    return a.gpu && b.gpu && a.node == b.node && a.gpu->uuid == b.gpu->uuid;
}

}  // namespace

int World::nodes() const {
    std::set<int> nodes;
    for (const Placement& rank : ranks) {
        nodes.insert(rank.node);
    }
    return static_cast<int>(nodes.size());
}

int World::gpus() const {
    std::set<std::string> uuids;
    for (const Placement& rank : ranks) {
        if (rank.gpu) {
            uuids.insert(rank.gpu->uuid);
        }
    }
    return static_cast<int>(uuids.size());
}

std::string World::gpu_problem() const {
    const auto without = std::ranges::find_if(ranks, [](const Placement& rank) { return !rank.gpu; });
    if (without == ranks.end()) {
        return {};
    }
    return gpus() == 0 ? without->gpu_problem
                       : "rank " + std::to_string(without - ranks.begin()) + " on " + without->host + " has " +
                             without->gpu_problem;
}

std::vector<int> World::on_node_of(int rank) const {
    std::vector<int> found;
    for (int other = 0; other < size(); ++other) {
        if (ranks[other].node == ranks[rank].node) {
            found.push_back(other);
        }
    }
    return found;
}

std::vector<int> World::on_gpu_of(int rank) const {
    std::vector<int> found = on_node_of(rank);
    std::erase_if(found, [&](int other) { return !same_gpu(ranks[rank], ranks[other]); });
    return found;
}

double World::cpus_of(int rank) const {
    const std::vector<int> neighbours = on_node_of(rank);
    double cpus = 1e-9;  // so that three thirds make a whole one
    for (const int cpu : ranks[rank].cpus) {
        cpus += 1.0 / static_cast<double>(std::ranges::count_if(
                          neighbours, [&](int other) { return std::ranges::binary_search(ranks[other].cpus, cpu); }));
    }
    return cpus;
}

std::string World::locality(int a, int b, bool on_gpus) const {
    if (on_gpus && same_gpu(ranks[a], ranks[b])) {
        return "same-gpu";
    }
    return ranks[a].node == ranks[b].node ? "same-node" : "network";
}

}  // namespace gpupath

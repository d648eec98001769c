// How long a cache line takes between the cores of two ranks on one node. It tells a shared cache from two chiplets or
// sockets, also in a virtual machine, whose CPUs move without its knowledge.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "benchmarks/harness/team.hpp"

namespace gpupath::p2p {

class CacheLine {
  public:
    // Between rank 0 and `peer`. Collective.
    CacheLine(Team& team, int peer);

    // All ranks call it at the same points, each after a barrier. The sample is dropped if the other rank is not
    // running just then.
    void sample();
    // On rank 0: the samples' times of one way, sorted. None if most were given up.
    [[nodiscard]] std::vector<double> seconds() const;

  private:
    struct Page;

    // Null on other ranks, and where no memory can be shared.
    std::shared_ptr<Page> page_;
    bool initiates_;
    std::uint64_t samples_ = 0;
    std::vector<double> seconds_;
};

}  // namespace gpupath::p2p

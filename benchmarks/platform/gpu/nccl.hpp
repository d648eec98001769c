// NCCL, loaded at run time.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <set>
#include <string>

#include "benchmarks/base/errors.hpp"

struct CUstream_st;
struct ncclComm;

namespace gpupath::gpu {

// A communicator. Each call throws on an error. Its end stops whatever is still under way, and waits for no other rank.
class Nccl {
  public:
    using Id = std::array<char, 128>;

    // Why NCCL cannot be used, if it cannot. The version is then empty.
    static MaybeSkip problem();
    static std::string version();
    static Id new_id();

    // Collective.
    Nccl(const Id& id, int ranks, int rank);

    static void begin_group();
    void send(const void* data, std::size_t bytes, int peer, CUstream_st* stream);
    void receive(void* data, std::size_t bytes, int peer, CUstream_st* stream);
    static void end_group();
    void throw_if_failed();

    // As NCCL logged them when it connected to `peer`, such as P2P/CUMEM or NET/IB/0/GDRDMA.
    [[nodiscard]] std::set<std::string> transports_to(int peer) const;

  private:
    std::shared_ptr<ncclComm> communicator_;
    int rank_;  // NOLINT(clang-diagnostic-unused-private-field): by nccl_none.cpp
};

std::set<std::string> transports_in_log(const std::string& log, int from, int to);

}  // namespace gpupath::gpu

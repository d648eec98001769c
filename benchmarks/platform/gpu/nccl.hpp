// NCCL, loaded at run time.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "benchmarks/base/errors.hpp"
#include "benchmarks/platform/collective_call.hpp"
#include "benchmarks/platform/gpu/runtime.hpp"

struct ncclComm;

namespace gpupath::gpu {

// What NCCL chose for a collective call, in its own words. What it did not say is empty.
struct NcclChoice {
    std::string algorithm;
    std::string protocol;
};

// A communicator. Each call throws on an error. Its end stops whatever is still under way, and waits for no other rank.
class Nccl : public std::enable_shared_from_this<Nccl> {
  public:
    using Id = std::array<char, 128>;

    struct Call {
        CollectiveCall what;  // never a barrier, which NCCL lacks
        const std::byte* input;
        std::byte* output;
    };

    struct Registered {
        Memory memory;
        const char* as;  // window, buffer, or no
    };

    // Why NCCL cannot be used, if it cannot. The version is then empty.
    static MaybeSkip problem();
    static std::string version();
    static bool can_share_gpu();
    static Id new_id();

    // Collective.
    Nccl(const Id& id, int ranks, int rank);
    ~Nccl();
    Nccl(const Nccl&) = delete;
    Nccl& operator=(const Nccl&) = delete;

    // Stops whatever is under way, after which every call throws. Any thread may call it.
    void abort() noexcept;
    [[nodiscard]] bool aborted() const { return communicator_ == nullptr; }
    void throw_if_failed();

    // Device memory, registered in the best way that the library has. Collective, with the same size on all ranks.
    Registered allocate(std::size_t bytes);

    static void begin_group();
    void send(const void* data, std::size_t bytes, int peer, CUstream_st* stream);
    void receive(void* data, std::size_t bytes, int peer, CUstream_st* stream);
    static void end_group();
    void enqueue(const Call& call, CUstream_st* stream);
    // The same, but slower. Only rank 0 learns the choice.
    NcclChoice enqueue_and_observe(const Call& call, CUstream_st* stream);

    // As NCCL logged them when it connected to `peer`, or to any, such as P2P/CUMEM or NET/IB/0/GDRDMA.
    [[nodiscard]] std::set<std::string> transports_to(std::optional<int> peer);

  private:
    [[nodiscard]] ncclComm* open() const;
    void send_and_receive(const Call& call, CUstream_st* stream);

    std::atomic<ncclComm*> communicator_ = nullptr;
    // NOLINTBEGIN(clang-diagnostic-unused-private-field): by nccl_none.cpp
    int ranks_;
    int rank_;
    // NOLINTEND(clang-diagnostic-unused-private-field)
    std::string connections_;  // the lines of the log that name them
};

// NCCL tells what it chose only in its log. A user's own log is left alone, and then nothing can be read.
class NcclLog {
  public:
    // Call it before the library is first used.
    static NcclLog& instance();

    [[nodiscard]] bool readable() const { return file_ >= 0; }
    // Returns the lines since the last call.
    std::string take();
    // Points NCCL's variables at a new, empty log. The library must then be told to read them again.
    void restart(const char* subsystems);

  private:
    NcclLog();

    int file_ = -1;
    std::size_t taken_ = 0;
};

std::string connections_in_log(const std::string& log);
std::set<std::string> transports_in_log(const std::string& log, int from, std::optional<int> to);
NcclChoice choice_in_log(const std::string& log);

}  // namespace gpupath::gpu

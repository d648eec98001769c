// What the CUDA calls work on, and the patterns of use that several of them share. Needs the CUDA headers.
//
// Each part is made when it is first asked for, so that a call's first use follows only what its arguments need.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <memory>
#include <vector>

#include "benchmarks/memory/buffer.hpp"
#include "benchmarks/platform/gpu/runtime.hpp"
#include "benchmarks/suites/syscalls/trial.hpp"
#include "kernels/mark.hpp"

namespace gpupath::syscalls {

// These skip for what the GPU or its driver does not offer.
void check(cudaError_t status);
void check(CUresult status);

// Of an address, as CUDA knows it.
cudaMemoryType type_of(const void* address);

class Fixture {
  public:
    static constexpr unsigned words = 256;
    static constexpr std::size_t bytes = words * sizeof(std::uint32_t);
    static constexpr std::size_t allocation_bytes = std::size_t{64} * 1024;
    // Some 20 us, so that a wait has something to wait for.
    static constexpr std::uint32_t delay = 40'000;

    using Owner = std::shared_ptr<void>;
    using Action = std::function<void()>;

    explicit Fixture(Trial& own) : trial(own) {}
    ~Fixture() { gpu::runtime().drain(); }
    Fixture(const Fixture&) = delete;
    Fixture& operator=(const Fixture&) = delete;

    // The arguments are worked out before the counting starts.
    template <class Function, class... Arguments>
    void count(Function function, Arguments... arguments) {
        decltype(function(arguments...)) status{};
        trial.count([&] { status = function(arguments...); });
        check(status);
    }
    // Likewise, asking until the work is done.
    template <class Status, class Handle>
    void count_polling(Status (*query)(Handle), Handle handle, Status not_ready) {
        Status status{};
        trial.count([&] {
            while ((status = query(handle)) == not_ready) {
            }
        });
        check(status);
    }

    const Buffer& buffer(const MemoryKind& kind, int which = 0);
    cudaStream_t stream(int which = 0);
    cudaEvent_t event(unsigned flags = cudaEventDisableTiming, int which = 0);
    // Copies pinned buffer 0 to the GPU, runs a kernel on it, and copies the result to pinned buffer 1.
    cudaGraph_t graph();
    cudaGraphExec_t ready_graph();

    // For a kernel that stores the token.
    kernels::Mark mark(const Buffer& to, std::uint32_t ticks = 0) const;
    static void launch(kernels::Mark mark, cudaStream_t stream);
    void fill(const Buffer& buffer);
    // Checks the buffer as it is now, without waiting for the GPU.
    void expect_token(const Buffer& buffer) const;

    // Each of these runs a counted `call` and checks its effect.
    void copies(const MemoryKind& from, const MemoryKind& to, const std::function<void(void*, const void*)>& call);
    void stores(const std::function<void(const Buffer&)>& call);
    void launches(const std::function<void(void** arguments)>& call);
    void runs_graph(const Action& call);
    // For a slow kernel on stream 0.
    void waits(const Action& call);

    // Objects live until there are many, so that a pool behind them has to grow and shrink.
    void keep(Owner object);
    // One of many that `make` made, which is now the caller's to free.
    void* one_of_many(const std::function<void*()>& make, const std::function<void(void*)>& free);

    Trial& trial;
    // For a call's own use, from one repeat to the next.
    Owner kept;

  private:
    std::map<std::pair<const MemoryKind*, int>, Buffer> buffers_;
    std::map<int, gpu::OwnedStream> streams_;
    std::map<std::pair<unsigned, int>, gpu::OwnedEvent> events_;
    std::shared_ptr<CUgraph_st> graph_;
    gpu::OwnedGraph ready_graph_;
    std::vector<Owner> many_;
    std::vector<std::unique_ptr<void, std::function<void(void*)>>> unfreed_;
};

using CudaCalls = std::map<std::string, void (*)(Fixture&)>;
// One repeat of each.
const CudaCalls& runtime_calls();
const CudaCalls& driver_calls();

}  // namespace gpupath::syscalls

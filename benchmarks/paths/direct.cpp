// The pointer goes to MPI, whatever memory it is in.
#include "benchmarks/harness/mpi_info.hpp"
#include "benchmarks/memory/mapped.hpp"
#include "benchmarks/paths/exchange.hpp"
#include "benchmarks/paths/requests.hpp"

namespace gpupath {
namespace {

class Direct final : public Exchange {
  public:
    Direct(Team& team, Messages messages) : messages_(std::move(messages)), requests_(team) {
        for (const auto* list : {&messages_.sends, &messages_.receives}) {
            for (const Message& message : *list) {
                requests_.keep(message.buffer);
            }
        }
    }

    void start(gpu::Stream& stream) override {
        // MPI knows nothing of streams.
        stream.wait();
        for (const Message& message : messages_.receives) {
            requests_.receive(message.buffer, message.peer);
        }
        for (const Message& message : messages_.sends) {
            requests_.send(message.buffer, message.peer);
        }
    }

    void wait(gpu::Stream& /*stream*/) override { requests_.await_all(); }

    void run(gpu::Stream& stream) override {
        const auto& [sends, receives] = messages_;
        if (sends.size() + receives.size() != 1) {
            Exchange::run(stream);
            return;
        }
        stream.wait();
        if (sends.empty()) {
            requests_.receive_now(receives[0].buffer, receives[0].peer);
        } else {
            requests_.send_now(sends[0].buffer, sends[0].peer);
        }
    }

  private:
    Messages messages_;
    Requests requests_;
};

std::string supports(const MemoryKind& from, const MemoryKind& to) {
    std::string problem = from.on_device || to.on_device ? cuda_awareness_problem() : "";
    const bool mapped = &from == &mapped_memory || &to == &mapped_memory;
    // UCX learns of device memory by watching CUDA's allocations, and does not see an import.
    if (problem.empty() && mapped && mapping_provider() == "vulkan" && ucx_caches_memory_types()) {
        problem = "UCX would take memory mapped through Vulkan for host memory and crash; set UCX_MEMTYPE_CACHE=n";
    }
    return problem;
}

std::unique_ptr<Exchange> make(Team& team, const Messages& messages) {
    return std::make_unique<Direct>(team, messages);
}

}  // namespace

const Path direct_path{.name = "direct", .host_copies = 0, .supports = supports, .make = make};

}  // namespace gpupath

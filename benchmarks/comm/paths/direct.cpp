// The pointer goes to MPI, whatever memory it is in.
#include <algorithm>

#include "benchmarks/comm/paths/direct_mpi.hpp"
#include "benchmarks/comm/requests.hpp"
#include "benchmarks/harness/case.hpp"
#include "benchmarks/memory/mapped.hpp"
#include "benchmarks/platform/mpi_info.hpp"
#include "benchmarks/platform/mpi_setup.hpp"

namespace gpupath {
namespace {

class Direct final : public Exchange {
  public:
    Direct(Team& team, Messages messages) : messages_(std::move(messages)), requests_(team, messages_.tuning.payload) {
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
        const auto& [sends, receives, tuning] = messages_;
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

std::string problem_with(const MemoryKind& kind) {
    if (!kind.on_device) {
        return {};
    }
    if (std::string problem = device_pointer_problem(MpiUse::send); !problem.empty()) {
        return problem;
    }
    // UCX learns of device memory by watching CUDA's allocations, and does not see an import.
    if (&kind == &mapped_memory && !trying_anyway() && known_fault("MAPPING").empty() &&
        mapping_provider() == "vulkan" && ucx_caches_memory_types()) {
        return "UCX would take memory mapped through Vulkan for host memory and crash; set UCX_MEMTYPE_CACHE=n";
    }
    return &kind == &async_memory ? known_fault("ASYNC") : "";
}

std::string supports(const MemoryKind& from, const MemoryKind& to) {
    const std::string problem = problem_with(from);
    return problem.empty() ? problem_with(to) : problem;
}

void prepare(Case& c, const PathRequest& request) {
    if ((request.from.on_device || request.to.on_device) && cuda_support_turned_off()) {
        c.warn("no-cuda-support",
               "opal_cuda_support is 0, so contiguous sends of device memory work, and derived "
               "datatypes and collectives crash; set OMPI_MCA_opal_cuda_support=1");
    }
    for (const int peer : request.peers) {
        if (const std::string hidden = c.world().hidden_gpu(c.rank(), peer);
            !hidden.empty() && request.from.on_device && request.to.on_device) {
            c.warn("hidden-peer", hidden);
        }
    }
}

std::unique_ptr<Exchange> make(Team& team, const Messages& messages) {
    const auto strided = [](const Message& message) { return message.layout.strided(); };
    if (messages.tuning.calls != Calls::nonblocking || std::ranges::any_of(messages.sends, strided) ||
        std::ranges::any_of(messages.receives, strided)) {
        return make_described_exchange(team, messages);
    }
    return std::make_unique<Direct>(team, messages);
}

}  // namespace

extern const Path direct_path{
    .name = "direct", .host_copies = 0, .supports = supports, .make = make, .prepare = prepare};

}  // namespace gpupath

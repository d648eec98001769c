// The pointer goes to MPI, whatever memory it is in.
#include <algorithm>

#include "benchmarks/comm/paths/direct_mpi.hpp"
#include "benchmarks/comm/requests.hpp"
#include "benchmarks/harness/case.hpp"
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

MaybeSkip problem_with(const MemoryKind& kind) {
    const MaybeSkip problem = kind.on_device ? device_pointer_problem(MpiUse::send) : MaybeSkip();
    return problem ? problem : kind.mpi_problem();
}

MaybeSkip supports(const MemoryKind& from, const MemoryKind& to) {
    const MaybeSkip problem = problem_with(from);
    return problem ? problem : problem_with(to);
}

void prepare(Case& c, const PathRequest& request) {
    if ((request.from.on_device || request.to.on_device) && cuda_support_turned_off()) {
        c.warn(Warning::no_cuda_support,
               "opal_cuda_support is 0, so contiguous sends of device memory work, and derived "
               "datatypes and collectives crash; set OMPI_MCA_opal_cuda_support=1");
    }
    for (const int peer : request.peers) {
        if (const MaybeSkip hidden = c.world().hidden_gpu(c.rank(), peer);
            hidden && request.from.on_device && request.to.on_device) {
            c.warn(Warning::hidden_peer, hidden->text());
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
    .name = "direct", .host_copies = 0, .supports = supports, .make = make, .prepare = prepare, .passes_to_mpi = true};

}  // namespace gpupath

// NCCL's collectives. The host only queues them.
#include <fmt/ranges.h>

#include <sstream>

#include "benchmarks/comm/collective/collective.hpp"
#include "benchmarks/comm/nccl_communicator.hpp"
#include "benchmarks/harness/case.hpp"

namespace gpupath {
namespace {

// Of the current case.
struct Observed {
    gpu::NcclChoice choice;
    std::string registered;
} observed;

// NCCL's allocator stands in for cudaMalloc. Memory of another kind stays what the case calls it.
Buffer allocate(const CollectiveRequest& request, std::size_t bytes) {
    if (!request.memory.ipc_shareable) {
        observed.registered = "no";
        return request.memory.allocate(bytes);
    }
    gpu::Nccl::Registered registered{};
    NcclTimeout(request.group.team()).guard([&] { registered = nccl_communicator()->allocate(bytes); });
    observed.registered = registered.as;
    return {.device = registered.memory.get(), .owner = registered.memory, .bytes = bytes, .kind = &request.memory};
}

class NcclCollective final : public Collective {
  public:
    NcclCollective(const CollectiveRequest& request, const CollectiveBuffers& buffers)
        : timeout_(std::make_shared<NcclTimeout>(request.group.team())), calls_(buffers.sets.size()) {
        // NCCL has no barrier of its own. Its users reduce one element.
        const bool barrier = request.call.op == Operation::barrier;
        const CollectiveCall call = barrier ? CollectiveCall{.count = 1} : request.call;
        if (barrier) {
            element_ = allocate(request, call.block_bytes());
            gpu::Stream stream;
            gpu::runtime().set(element_.device, {}, element_.bytes, stream.handle());
            stream.wait();
        }
        for (std::size_t set = 0; set < calls_.size(); ++set) {
            const Operands& operands = barrier ? Operands{element_, element_} : buffers.sets[set];
            calls_[set] = {call, operands.input.device, operands.output.device};
        }
    }

    ~NcclCollective() override { timeout_->abort_if_unwinding(); }

    void start(gpu::Stream& stream, std::size_t set) override {
        CUstream_st* const queue = handle(stream);
        timeout_->guard([&] {
            if (std::exchange(started_, true)) {
                timeout_->nccl().enqueue(calls_[set], queue);
            } else {
                observed.choice = timeout_->nccl().enqueue_and_observe(calls_[set], queue);
            }
        });
    }

    void wait(gpu::Stream& /*stream*/) override {}
    CUstream_st* handle(gpu::Stream& stream) override { return stream.handle(timeout_); }
    void cancel() noexcept override { timeout_->nccl().abort(); }

  private:
    std::shared_ptr<NcclTimeout> timeout_;
    Buffer element_;
    std::vector<gpu::Nccl::Call> calls_;
    bool started_ = false;
};

// Groups and ranks may differ, so the evidence lists all that any of them saw.
std::string record(Case& c, const char* key, const std::string& own_words) {
    std::set<std::string> seen;
    for (const std::string& text : c.team().gather_to_first(own_words)) {
        std::istringstream words(text);
        seen.insert(std::istream_iterator<std::string>(words), {});
    }
    std::string list = seen.empty() ? "unknown" : fmt::format("{}", fmt::join(seen, ","));
    c.evidence(key, list);
    return list;
}

void record_evidence(Case& c) {
    const auto transports = nccl_communicator() ? nccl_communicator()->transports_to({}) : std::set<std::string>();
    warn_of_sockets(c, transports);
    record(c, "transport", fmt::format("{}", fmt::join(transports, " ")));
    record(c, "protocol", observed.choice.protocol);
    record(c, "registered", observed.registered);
    // A symmetric kernel uses none of the connections that earlier cases have made.
    if (record(c, "algorithm", observed.choice.algorithm) == "Symmetric") {
        c.evidence("transport", "window");
    }
}

void prepare(Case& c, const CollectiveRequest& request) {
    skip_if(gpu::Nccl::problem());
    if (request.call.op == Operation::alltoall && request.call.in_place) {
        throw Skip(SkipCode::unsupported, "NCCL has no alltoall in place", "use --in-place no, or another path");
    }
    observed = {};
    open_nccl(c, request.group.grouping());
    c.at_end([&c] { record_evidence(c); });
}

std::unique_ptr<Collective> make(const CollectiveRequest& request, const CollectiveBuffers& buffers) {
    return std::make_unique<NcclCollective>(request, buffers);
}

}  // namespace

extern const CollectivePath nccl_collective{.name = "nccl",
                                            .suits = nccl_takes,
                                            .prepare = prepare,
                                            .allocate = allocate,
                                            .make = make,
                                            .close = close_nccl,
                                            .queued = true};

}  // namespace gpupath

// One NCCL group of sends and receives. The host only queues it.

#include "benchmarks/platform/gpu/nccl.hpp"

#include <fmt/format.h>

#include <cstdlib>

#include "benchmarks/base/environment.hpp"
#include "benchmarks/comm/exchange.hpp"
#include "benchmarks/harness/case.hpp"

namespace gpupath {
namespace {

// Creating it takes seconds, so the cases share it. It is closed when a case is abandoned with work in progress.
std::unique_ptr<gpu::Nccl> communicator;

void close_nccl() { communicator.reset(); }

// A rank that leaves the case breaks its connections first. After an NCCL error, the others wait this long for its stop
// message, so that its reason is reported and not their error.
constexpr double seconds_for_stop_message = 3;

class NcclTimeout final : public gpu::StreamTimeout {
  public:
    explicit NcclTimeout(Team& team) : team_(team) {}

    // Ends NCCL's kernels if `call` throws.
    template <class Call>
    void guard(Call call) try {
        call();
    } catch (const PeerStopped&) {
        close_nccl();
        throw;
    } catch (const std::runtime_error&) {
        close_nccl();
        for (const Clock::time_point start = Clock::now(); seconds_since(start) < seconds_for_stop_message;) {
            team_.throw_if_peer_stopped();
        }
        throw;
    }

    void while_waiting() override {
        guard([&] { team_.throw_if_peer_stopped(); });
        after_waiting();
    }

    void after_waiting() override {
        guard([] { communicator->throw_if_failed(); });
    }

  private:
    Team& team_;
};

class Group final : public Exchange {
  public:
    Group(Team& team, Messages messages)
        : messages_(std::move(messages)), timeout_(std::make_shared<NcclTimeout>(team)) {}

    ~Group() override {
        if (std::uncaught_exceptions() > 0) {
            close_nccl();
        }
    }

    void start(gpu::Stream& stream) override {
        CUstream_st* handle = stream.handle(timeout_);
        timeout_->guard([&] {
            gpu::Nccl::begin_group();
            for (const Message& message : messages_.receives) {
                communicator->receive(message.buffer.device, message.buffer.bytes, message.peer, handle);
            }
            for (const Message& message : messages_.sends) {
                communicator->send(message.buffer.device, message.buffer.bytes, message.peer, handle);
            }
            gpu::Nccl::end_group();
        });
    }

    void wait(gpu::Stream& /*stream*/) override {}

  private:
    Messages messages_;
    std::shared_ptr<NcclTimeout> timeout_;
};

MaybeSkip supports(const MemoryKind& from, const MemoryKind& to) {
    if (!from.on_device || !to.on_device) {
        return SkipReason{SkipCode::unsupported, "NCCL moves device memory", "use --path direct for host memory"};
    }
    return gpu::Nccl::problem();
}

// NCCL refuses two ranks on one GPU, unless it takes them for two hosts.
void need_own_gpu(Case& c) {
    if (c.world().gpus() == c.ranks() || !variable("NCCL_HOSTID").empty()) {
        return;
    }
    if (!set_to_one("GPUPATH_NCCL_LOOPBACK") || c.world().nodes() > 1) {
        throw Skip(
            SkipCode::unsupported, "NCCL needs a GPU for each rank",
            "on one node GPUPATH_NCCL_LOOPBACK=1 joins the ranks by sockets, which tests the data and not the speed");
    }
    setenv("NCCL_HOSTID", fmt::format("gpupath-rank-{}", c.rank()).c_str(), 1);
    setenv("NCCL_SOCKET_IFNAME", "lo", 1);
}

void prepare(Case& c, const PathRequest& request) {
    need_own_gpu(c);
    if (c.team().maximum({communicator ? 0.0 : 1.0})[0] != 0) {
        close_nccl();
        const gpu::Nccl::Id id = c.team().gather_plain(c.rank() == 0 ? gpu::Nccl::new_id() : gpu::Nccl::Id{})[0];
        communicator = std::make_unique<gpu::Nccl>(id, c.ranks(), c.rank());
    }
    c.evidence("nccl", gpu::Nccl::version());
    c.at_end([&c, peers = request.peers] {
        for (const int peer : peers) {
            std::set<std::string> transports = communicator->transports_to(peer);
            if (transports.empty()) {
                transports.insert(peer == c.rank() ? "self" : "unknown");
            }
            for (const std::string& transport : transports) {
                c.team().transfer_log().transports.insert({transport, "ncclSend and ncclRecv"});
            }
        }
    });
}

std::unique_ptr<Exchange> make(Team& team, const Messages& messages) { return std::make_unique<Group>(team, messages); }

}  // namespace

extern const Path nccl_path{.name = "nccl",
                            .host_copies = 0,
                            .supports = supports,
                            .make = make,
                            .prepare = prepare,
                            .close = close_nccl,
                            .queued = true};

}  // namespace gpupath

// MPI's one-sided put. The window stays locked, and a flush completes the puts. Active-target epochs would need no
// handshake, but their calls block for ever if the peer leaves the case.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "benchmarks/comm/paths/handshake.hpp"
#include "benchmarks/comm/paths/heap.hpp"
#include "benchmarks/harness/case.hpp"
#include "benchmarks/platform/mpi_info.hpp"
#include "benchmarks/platform/mpi_setup.hpp"
#include "benchmarks/platform/ucx/intercept.hpp"
#include "benchmarks/platform/ucx/one_sided_tables.hpp"

namespace gpupath {
namespace {

// MPI counts in int.
constexpr std::size_t most_put_bytes = std::size_t{1} << 30;

// Over the case's heap.
MPI_Win window = MPI_WIN_NULL;
// The bytes of the case's largest put to each peer.
std::map<int, std::size_t> largest_puts;

// Open MPI names a window after the component that serves it, as in "ucx window 3". Only `sm` gives no name.
std::string component_of(MPI_Win any) {
    std::array<char, MPI_MAX_OBJECT_NAME> text{};
    int length = 0;
    MPI_Win_get_name(any, text.data(), &length);
    const std::string name = text.data();
    return name.empty() && mpi_library().name.starts_with("Open MPI") ? "sm" : name.substr(0, name.find(' '));
}

class Rma final : public Exchange {
  public:
    Rma(Team& team, const Messages& messages)
        : sends_(messages.sends),
          displacements_(offsets_at_peers(team, messages)),
          receives_(!messages.receives.empty()),
          handshake_(team) {
        for (const Message& message : messages.receives) {
            handshake_.add(message.peer, false);
        }
        for (const Message& message : sends_) {
            handshake_.add(message.peer, true);
            targets_.insert(message.peer);
            std::size_t& largest = largest_puts[message.peer];
            largest = std::clamp(message.buffer.bytes, largest, most_put_bytes);
        }
    }

    void start(gpu::Stream& stream) override {
        // MPI knows nothing of streams.
        stream.wait();
        sync();
        handshake_.ready();
        start_puts();
    }

    void wait(gpu::Stream& /*stream*/) override {
        flush();
        handshake_.done();
        sync();
    }

    void put() override {
        start_puts();
        flush();
    }

  private:
    void start_puts() const {
        for (std::size_t i = 0; i < sends_.size(); ++i) {
            const Buffer& buffer = sends_[i].buffer;
            for (std::size_t offset = 0; offset < buffer.bytes; offset += most_put_bytes) {
                const auto bytes = static_cast<int>(std::min(most_put_bytes, buffer.bytes - offset));
                check_mpi(MPI_Put(buffer.data() + offset, bytes, MPI_BYTE, sends_[i].peer,
                                  static_cast<MPI_Aint>(displacements_[i] + offset), bytes, MPI_BYTE, window),
                          "MPI_Put");
            }
        }
    }

    void flush() const {
        for (const int peer : targets_) {
            check_mpi(MPI_Win_flush(peer, window), "MPI_Win_flush");
        }
    }

    // Orders this rank's own loads and stores with the peers' puts.
    void sync() const {
        if (receives_) {
            check_mpi(MPI_Win_sync(window), "MPI_Win_sync");
        }
    }

    std::vector<Message> sends_;
    std::vector<std::size_t> displacements_;
    std::set<int> targets_;
    bool receives_;
    Handshake handshake_;
};

// MPI's own memory is the quickest within a node, since the ranks can share it. It is pageable, so any other kind at
// either end needs a window over existing memory.
int make_window(Case& c, const PathRequest& request, Buffer& memory) {
    const MemoryKind& kind = request.own_kind();
    const std::size_t bytes = heap_bytes_for(request);
    const bool by_mpi = !request.from.needs_gpu && !request.to.needs_gpu;
    memory = by_mpi ? Buffer{.bytes = bytes, .kind = &kind} : kind.allocate(bytes);
    c.evidence("window_memory", by_mpi ? "allocate" : "create");
    // No rank enters a blocking call that another will not make.
    c.team().barrier();
    const auto size = static_cast<MPI_Aint>(bytes);
    if (!by_mpi) {
        return MPI_Win_create(memory.data(), size, 1, MPI_INFO_NULL, c.team().messages(), &window);
    }
    // So that each rank's part is on its own NUMA node.
    MPI_Info info = MPI_INFO_NULL;
    MPI_Info_create(&info);
    MPI_Info_set(info, "alloc_shared_noncontig", "true");
    const int status = MPI_Win_allocate(size, 1, info, c.team().messages(), static_cast<void*>(&memory.host), &window);
    MPI_Info_free(&info);
    return status;
}

// Each rank of Open MPI chooses a window's component alone, by its own memory. Ranks that choose differently hang, and
// components other than UCX's may copy with the CPU. Where UCX's wins for host memory, it wins for all.
void need_ucx_component(Case& c) {
    std::uint64_t word = 0;
    MPI_Win trial = MPI_WIN_NULL;
    std::string component = "none";
    c.team().barrier();
    if (MPI_Win_create(&word, sizeof word, 1, MPI_INFO_NULL, c.team().messages(), &trial) == MPI_SUCCESS) {
        component = component_of(trial);
        MPI_Win_free(&trial);
    }
    if (component != "ucx") {
        throw Skip(
            SkipCode::not_cuda_aware,
            fmt::format("Open MPI's one-sided component is '{}', which may hang or crash on GPU memory", component),
            "set OMPI_MCA_osc=ucx");
    }
}

// Open MPI's component `sm` stores into shared memory, and for `ucx` UCX's tables tell. Other puts leave no trace.
void record_puts(Case& c, bool from_device, bool to_device) {
    const std::string component = component_of(window);
    const std::string call = component.empty() ? "MPI_Put" : "MPI_Put by osc " + component;
    const ucx::Side writer{ucx::parse_write_tables(component == "ucx" ? ucx::printed_tables() : ""),
                           from_device ? "cuda" : "host", ucx::OperationFlag::plain};
    auto& transports = c.team().transfer_log().transports;
    for (const auto& [peer, bytes] : largest_puts) {
        const char* scope = ucx::scope_between(c.world().on_one_node(c.rank(), peer), writer.tables);
        const auto choice = ucx::follow_write(writer, to_device ? "cuda" : "host", scope, bytes);
        if (peer == c.rank()) {
            transports.insert({"self", call});
        } else if (!choice || choice->transports.empty()) {
            transports.insert({component == "sm" ? component : "unknown", call});
        } else {
            for (const std::string& transport : choice->transports) {
                transports.insert({transport, fmt::format("{}, {}", call, choice->protocol)});
            }
            if (choice->through_host_buffer && (from_device || to_device)) {
                c.warn(Warning::host_staged,
                       fmt::format("MPI_Put passed device data through a host buffer ({}); compare the other paths",
                                   choice->protocol));
            }
        }
    }
}

void prepare(Case& c, const PathRequest& request) {
    // Open MPI starts another UCX for its first window.
    const ucx::ProtocolInfoRequest protocol_info;
    if ((request.from.needs_gpu || request.to.needs_gpu) && mpi_library().name.starts_with("Open MPI")) {
        need_ucx_component(c);
    }
    Buffer memory;
    const int status = make_window(c, request, memory);
    if (c.team().maximum({status == MPI_SUCCESS ? 0.0 : 1.0})[0] != 0) {
        throw Skip(SkipCode::unsupported,
                   fmt::format("MPI cannot make a window here ({})",
                               c.team().first_of(status == MPI_SUCCESS ? "" : mpi_error_text(status))),
                   "check the room in /dev/shm and MPI's one-sided component, or use another path");
    }
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    open_heap(c.team(), memory, [] {
        MPI_Win_unlock_all(window);
        MPI_Win_free(&window);
    });
    check_mpi(MPI_Win_lock_all(MPI_MODE_NOCHECK, window), "MPI_Win_lock_all");
    largest_puts.clear();
    c.at_end([&c, own = request.own_kind().on_device,
              other = (request.at_to_end ? request.from : request.to).on_device] { record_puts(c, own, other); });
}

MaybeSkip supports(const MemoryKind& from, const MemoryKind& to) {
    const MaybeSkip problem = direct_path.supports(from, to);
    return problem || !(from.on_device || to.on_device) ? problem : known_fault("PUT");
}

std::unique_ptr<Exchange> make(Team& team, const Messages& messages) { return std::make_unique<Rma>(team, messages); }

}  // namespace

extern const Path rma_path{.name = "rma",
                           .host_copies = 0,
                           .supports = supports,
                           .make = make,
                           .prepare = prepare,
                           .heap = heap_memory,
                           .one_sided = true};

}  // namespace gpupath

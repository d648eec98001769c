#include <fmt/format.h>
#include <poll.h>
#include <ucp/api/ucp.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "benchmarks/base/errors.hpp"
#include "benchmarks/comm/link/worker.hpp"
#include "benchmarks/platform/gpu/stream.hpp"
#include "benchmarks/platform/library.hpp"
#include "benchmarks/platform/ucx/intercept.hpp"
#include "benchmarks/platform/ucx/library.hpp"

// The library is loaded at run time, so the header gives only the type of each function.
#define UCX(name)                                                                       \
    ([] {                                                                               \
        static const auto found = reinterpret_cast<decltype(&(name))>(required(#name)); \
        return found;                                                                   \
    }())

namespace gpupath::ucx {
namespace {

void* required(const char* name) {
    void* found = function(name);
    return found != nullptr
               ? found
               : throw Skip(SkipCode::missing_library, fmt::format("this UCX lacks {}", name), "use UCX 1.16 or later");
}

void check(ucs_status_t status, const char* call) {
    if (status != UCS_OK) {
        throw std::runtime_error(fmt::format("{}: {}", call, UCX(ucs_status_string)(status)));
    }
}

// An emulated read over TCP costs a system call for each segment, and UCX's are 8 KiB. The environment is the only way
// to set this that draws no warning where TCP is not in use. A user's own values stay.
class LongTcpSegments {
  public:
    LongTcpSegments() : ours_(std::getenv(sending) == nullptr && std::getenv(receiving) == nullptr) {
        if (ours_) {
            setenv(sending, "512K", 0);
            setenv(receiving, "512K", 0);
        }
    }
    ~LongTcpSegments() {
        if (ours_) {
            unsetenv(sending);
            unsetenv(receiving);
        }
    }
    LongTcpSegments(const LongTcpSegments&) = delete;
    LongTcpSegments& operator=(const LongTcpSegments&) = delete;

  private:
    static constexpr const char* sending = "UCX_TCP_TX_SEG_SIZE";
    static constexpr const char* receiving = "UCX_TCP_RX_SEG_SIZE";
    bool ours_;
};

std::shared_ptr<ucp_context> open_context(const std::string& device) {
    ucp_config_t* read = nullptr;
    check(UCX(ucp_config_read)(nullptr, nullptr, &read), "ucp_config_read");
    const std::shared_ptr<ucp_config_t> config(read, UCX(ucp_config_release));
    check(UCX(ucp_config_modify)(read, "PROTO_INFO", "y"), "ucp_config_modify");
    if (!device.empty()) {
        check(UCX(ucp_config_modify)(read, "NET_DEVICES", device.c_str()), "ucp_config_modify");
    }
    ucp_params_t params{};
    params.field_mask = UCP_PARAM_FIELD_FEATURES;
    params.features = UCP_FEATURE_RMA | UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP;
    ucp_context_h made = nullptr;
    const ucs_status_t status = UCX(ucp_init_version)(UCP_API_MAJOR, UCP_API_MINOR, &params, read, &made);
    const std::shared_ptr<ucp_context> context = status == UCS_OK ? decltype(context)(made, UCX(ucp_cleanup)) : nullptr;

    // UCX only warns of a device that it lacks, and goes on with the others.
    const auto has_device = [&] {
        const std::string resources = printed([&](std::FILE* to) { UCX(ucp_context_print_info)(made, to); });
        return resources.find("/" + device + "\n") != std::string::npos;
    };
    if (!device.empty() && (!context || !has_device())) {
        throw Skip(SkipCode::unsupported, fmt::format("UCX has no network device '{}'", device),
                   "name one that ucx_info -d lists and UCX_TLS allows");
    }
    check(status, "ucp_init");
    return context;
}

// Lets the GPU's copy engine read host memory in place, as a network card would. Null if the driver refuses, which
// only makes the copies slower.
std::shared_ptr<void> pin(void* memory, std::size_t bytes) {
    const gpu::Library driver("libcuda.so.1");
    if (driver.function<int(void*, std::size_t, unsigned)>("cuMemHostRegister_v2")(memory, bytes, 0) != 0) {
        return nullptr;
    }
    return {memory, driver.function<int(void*)>("cuMemHostUnregister")};
}

// What comes before UCX's own key.
struct Extent {
    std::uint64_t address;
    std::uint64_t bytes;
    std::uint64_t allocated;  // by UCX, on the host
};

class UcpWorker final : public Worker {
  public:
    explicit UcpWorker(const std::string& device) {
        const LongTcpSegments segments;
        context_ = open_context(device);
        ucp_worker_params_t params{};
        params.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE;
        params.thread_mode = UCS_THREAD_MODE_SERIALIZED;
        ucp_worker_h made = nullptr;
        check(UCX(ucp_worker_create)(context_.get(), &params, &made), "ucp_worker_create");
        worker_ = {made, UCX(ucp_worker_destroy)};
        check(UCX(ucp_worker_get_efd)(made, &events_), "ucp_worker_get_efd");
    }

    ~UcpWorker() override {
        cancel_receives();
        for (const Open& open : open_) {
            free_request_(open.request);
        }
    }
    UcpWorker(const UcpWorker&) = delete;
    UcpWorker& operator=(const UcpWorker&) = delete;

    std::string address() override {
        ucp_worker_attr_t found{};
        found.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS;
        check(UCX(ucp_worker_query)(worker_.get(), &found), "ucp_worker_query");
        std::string bytes(reinterpret_cast<const char*>(found.address), found.address_length);
        UCX(ucp_worker_release_address)(worker_.get(), found.address);
        return bytes;
    }

    int connect(const std::string& address) override {
        const TableCapture capture(printed_tables_);
        ucp_ep_params_t params{};
        // Asking UCX to handle a peer's failure would rule out shared memory and CUDA IPC. The handler only keeps it
        // quiet about a peer that closes first; a transfer that this breaks reports its own error.
        params.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLER;
        params.address = reinterpret_cast<const ucp_address_t*>(address.data());
        params.err_handler.cb = [](void* /*argument*/, ucp_ep_h /*peer*/, ucs_status_t /*status*/) {};
        ucp_ep_h peer = nullptr;
        check(UCX(ucp_ep_create)(worker_.get(), &params, &peer), "ucp_ep_create");
        peers_.push_back(peer);
        return static_cast<int>(peers_.size()) - 1;
    }

    Buffer allocate(std::size_t bytes) override {
        const std::shared_ptr<ucp_mem> memory = map(nullptr, std::max<std::size_t>(bytes, 1));
        ucp_mem_attr_t found{};
        found.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS;
        check(UCX(ucp_mem_query)(memory.get(), &found), "ucp_mem_query");
        const Buffer buffer{static_cast<std::byte*>(found.address), nullptr, memory, bytes, &pageable_memory};
        registered_.push_back({buffer, memory, true});
        return buffer;
    }

    std::string expose(const Buffer& buffer) override {
        need_support(buffer);
        const Registered* known = registration_of(buffer);
        const Registered& whole =
            known != nullptr ? *known
                             : registered_.emplace_back(Registered{buffer, map(buffer.data(), buffer.bytes), false});
        void* packed = nullptr;
        std::size_t length = 0;
        check(UCX(ucp_rkey_pack)(context_.get(), whole.memory.get(), &packed, &length), "ucp_rkey_pack");
        const std::shared_ptr<void> owner(packed, UCX(ucp_rkey_buffer_release));
        const Extent extent{reinterpret_cast<std::uintptr_t>(buffer.data()), buffer.bytes, whole.allocated ? 1U : 0U};
        return std::string(reinterpret_cast<const char*>(&extent), sizeof extent)
            .append(static_cast<const char*>(packed), length);
    }

    int attach(int peer, const std::string& key) override {
        const TableCapture capture(printed_tables_);
        if (key.size() <= sizeof(Extent)) {
            throw std::runtime_error("the key of a remote region is cut short");
        }
        Extent extent{};
        std::memcpy(&extent, key.data(), sizeof extent);
        ucp_rkey_h unpacked = nullptr;
        check(UCX(ucp_ep_rkey_unpack)(peers_.at(peer), &key[sizeof extent], &unpacked), "ucp_ep_rkey_unpack");
        Region& region = regions_.emplace_back(Region{peers_[peer], extent, {unpacked, UCX(ucp_rkey_destroy)}});
        // ucp_get_nbx does not use this mapping: it makes a system call, or asks the owner.
        if (void* here = nullptr;
            extent.allocated != 0 && UCX(ucp_rkey_ptr)(unpacked, extent.address, &here) == UCS_OK) {
            region.mapping = static_cast<std::byte*>(here);
        }
        return static_cast<int>(regions_.size()) - 1;
    }

    [[nodiscard]] bool mapped(int region) const override { return regions_.at(region).mapping != nullptr; }

    TransferId get(int region, std::size_t offset, const Buffer& into) override {
        const TableCapture capture(printed_tables_);
        Region& from = regions_.at(region);
        if (offset > from.extent.bytes || into.bytes > from.extent.bytes - offset) {
            throw std::logic_error("a read lies outside its remote region");
        }
        if (from.mapping != nullptr) {
            copy(from, offset, into);
            return {};
        }
        const ucp_request_param_t params = params_for(into);
        return track(
            UCX(ucp_get_nbx)(from.peer, into.data(), into.bytes, from.extent.address + offset, from.key.get(), &params),
            "ucp_get_nbx", into);
    }

    TransferId send(int peer, std::uint64_t tag, const Buffer& buffer) override {
        const TableCapture capture(printed_tables_);
        const ucp_request_param_t params = params_for(buffer);
        return track(UCX(ucp_tag_send_nbx)(peers_.at(peer), buffer.data(), buffer.bytes, tag, &params),
                     "ucp_tag_send_nbx", buffer);
    }

    TransferId receive(std::uint64_t tag, const Buffer& buffer) override {
        const TableCapture capture(printed_tables_);
        const ucp_request_param_t params = params_for(buffer);
        return track(UCX(ucp_tag_recv_nbx)(worker_.get(), buffer.data(), buffer.bytes, tag, ~0ULL, &params),
                     "ucp_tag_recv_nbx", buffer, true);
    }

    bool progress() override {
        const TableCapture capture(printed_tables_);
        bool moved = progress_(worker_.get()) != 0;
        for (auto open = open_.begin(); open != open_.end();) {
            const ucs_status_t status = UCX(ucp_request_check_status)(open->request);
            if (status == UCS_INPROGRESS) {
                ++open;
                continue;
            }
            const char* call = open->call;
            free_request_(open->request);
            open = open_.erase(open);
            check(status, call);
            moved = true;
        }
        return moved;
    }

    [[nodiscard]] bool done(TransferId id) const override {
        return !std::ranges::binary_search(open_, id, {}, &Open::id);
    }

    void sleep(double seconds) override {
        const ucs_status_t status = UCX(ucp_worker_arm)(worker_.get());
        if (status != UCS_ERR_BUSY) {
            check(status, "ucp_worker_arm");
            const auto nanoseconds = static_cast<std::int64_t>(1e9 * std::max(seconds, 0.0));
            const timespec limit{nanoseconds / std::nano::den, nanoseconds % std::nano::den};
            pollfd events{events_, POLLIN, 0};
            ppoll(&events, 1, &limit, nullptr);
        }
    }

    void end_transfers() noexcept override {
        cancel_receives();
        // Also with nothing open here, since a peer's transfers may need this side.
        const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(50);
        while (std::chrono::steady_clock::now() < end) {
            const TableCapture capture(printed_tables_);
            progress_(worker_.get());
        }
        // UCX would warn of each message that nobody took.
        ucp_tag_recv_info_t found{};
        while (ucp_tag_message_h message = probe_(worker_.get(), 0, 0, 1, &found)) {
            const ucp_request_param_t plain{};
            if (void* request = receive_probed_(worker_.get(), nullptr, 0, message, &plain); UCS_PTR_IS_PTR(request)) {
                free_request_(request);
            }
        }
    }

    [[nodiscard]] std::string printed_tables() const override { return printed_tables_; }

    std::string cached_tables() override {
        return printed([&](std::FILE* to) { UCX(ucp_worker_print_info)(worker_.get(), to); });
    }

  private:
    struct Registered {
        Buffer buffer;
        std::shared_ptr<ucp_mem> memory;
        bool allocated;
    };
    struct Region {
        ucp_ep_h peer;
        Extent extent;
        std::shared_ptr<ucp_rkey> key;
        std::byte* mapping = nullptr;
        std::optional<std::shared_ptr<void>> pinning = {};  // once it has been tried
    };
    struct Open {
        TransferId id;
        void* request;
        const char* call;
        std::shared_ptr<void> memory;
        bool receives;
    };

    [[nodiscard]] const Registered* registration_of(const Buffer& buffer) const {
        const auto found = std::ranges::find_if(registered_, [&](const Registered& known) {
            return known.buffer.data() <= buffer.data() &&
                   buffer.data() + buffer.bytes <= known.buffer.data() + known.buffer.bytes;
        });
        return found == registered_.end() ? nullptr : &*found;
    }

    void copy(Region& region, std::size_t offset, const Buffer& into) {
        const std::byte* from = region.mapping + offset;
        if (into.kind->on_device) {
            if (!region.pinning) {
                region.pinning = pin(region.mapping, region.extent.bytes);
            }
            stream_.copy(into.device, from, into.bytes);
            stream_.wait();
        } else {
            std::memcpy(into.host, from, into.bytes);
        }
    }

    // With no address, UCX allocates the memory.
    std::shared_ptr<ucp_mem> map(void* address, std::size_t bytes) {
        ucp_mem_map_params_t params{};
        params.field_mask =
            UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH | UCP_MEM_MAP_PARAM_FIELD_FLAGS;
        params.address = address;
        params.length = bytes;
        params.flags = address == nullptr ? UCP_MEM_MAP_ALLOCATE : 0;
        ucp_mem_h memory = nullptr;
        check(UCX(ucp_mem_map)(context_.get(), &params, &memory), "ucp_mem_map");
        return {memory, [context = context_](ucp_mem_h mapped) { UCX(ucp_mem_unmap)(context.get(), mapped); }};
    }

    // A UCX without CUDA would take a device pointer for host memory, and crash.
    void need_support(const Buffer& buffer) {
        if (!buffer.kind->on_device || takes_cuda_memory_) {
            return;
        }
        ucp_context_attr_t found{};
        found.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES;
        check(UCX(ucp_context_query)(context_.get(), &found), "ucp_context_query");
        takes_cuda_memory_ = (found.memory_types & (1U << UCS_MEMORY_TYPE_CUDA)) != 0;
        if (!takes_cuda_memory_) {
            throw Skip(SkipCode::not_cuda_aware, "UCX takes no CUDA memory here",
                       "use a UCX built with CUDA, and if UCX_TLS is set, add cuda_copy");
        }
    }

    ucp_request_param_t params_for(const Buffer& buffer) {
        need_support(buffer);
        ucp_request_param_t params{};
        // Saves asking the CUDA driver about the pointer.
        params.op_attr_mask = buffer.kind->on_device ? 0 : UCP_OP_ATTR_FIELD_MEMORY_TYPE;
        params.memory_type = UCS_MEMORY_TYPE_HOST;
        if (const Registered* known = registration_of(buffer); known != nullptr && known->allocated) {
            params.op_attr_mask |= UCP_OP_ATTR_FIELD_MEMH;
            params.memh = known->memory.get();
        }
        return params;
    }

    TransferId track(void* request, const char* call, const Buffer& buffer, bool receives = false) {
        if (!UCS_PTR_IS_PTR(request)) {
            check(UCS_PTR_RAW_STATUS(request), call);
            return {};
        }
        return open_.emplace_back(Open{TransferId{++last_id_}, request, call, buffer.owner, receives}).id;
    }

    void cancel_receives() {
        for (Open& open : open_) {
            if (std::exchange(open.receives, false)) {
                cancel_request_(worker_.get(), open.request);
            }
        }
    }

    // Looked up at the start, since closing must not throw.
    decltype(&ucp_request_free) free_request_ = UCX(ucp_request_free);
    decltype(&ucp_request_cancel) cancel_request_ = UCX(ucp_request_cancel);
    decltype(&ucp_worker_progress) progress_ = UCX(ucp_worker_progress);
    decltype(&ucp_tag_probe_nb) probe_ = UCX(ucp_tag_probe_nb);
    decltype(&ucp_tag_msg_recv_nbx) receive_probed_ = UCX(ucp_tag_msg_recv_nbx);

    // The order matters: keys go before the worker, which closes the connections, and memory after it.
    std::string printed_tables_;
    std::shared_ptr<ucp_context> context_;
    std::vector<Registered> registered_;
    std::vector<Open> open_;  // sorted by id
    std::shared_ptr<ucp_worker> worker_;
    std::vector<ucp_ep_h> peers_;
    std::vector<Region> regions_;
    gpu::Stream stream_;
    std::uint64_t last_id_ = 0;
    int events_ = -1;
    bool takes_cuda_memory_ = false;
};

}  // namespace

std::unique_ptr<Worker> open_worker(const std::string& device) {
    if (!load()) {
        throw Skip(SkipCode::missing_library, "this node has no UCX (libucp.so.0)",
                   "install it, or add its folder to LD_LIBRARY_PATH");
    }
    return std::make_unique<UcpWorker>(device);
}

}  // namespace gpupath::ucx

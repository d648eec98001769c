// The library may be older or newer than the header. So only calls of NCCL 2.13 are taken from the header, later ones
// are declared here and looked for in the library, and none takes a versioned structure.
#include "benchmarks/platform/gpu/nccl.hpp"

#include <fmt/format.h>
#include <nccl.h>

#include <bit>
#include <future>
#include <thread>

#include "benchmarks/platform/library.hpp"
#include "build_info.hpp"

namespace gpupath::gpu {
namespace {

using kernels::DataType;
using kernels::Reduction;

// The first version with NCCL_MULTI_RANK_GPU_ENABLE.
constexpr int shares_gpus_since = 23000;
constexpr int symmetric_window = 1;  // NCCL_WIN_COLL_SYMMETRIC
constexpr std::size_t window_alignment = 4096;
constexpr std::chrono::seconds time_for_abort{2};

const Library& nccl() {
    NcclLog::instance();
    static const Library library("libnccl.so.2", build::cuda_library_directory);
    return library;
}

// Each is null in a library that is too old for it.
struct LaterCalls {
    template <class... Arguments>
    using Call = ncclResult_t(Arguments...);
    using Rooted = Call<const void*, void*, std::size_t, ncclDataType_t, int, ncclComm_t, cudaStream_t>;

    template <class Signature>
    static void find(Signature*& call, const char* name) {
        call = nccl().function_if_any<Signature>(name);
    }

    LaterCalls() {
        find(allocate, "ncclMemAlloc");
        find(free, "ncclMemFree");
        find(register_buffer, "ncclCommRegister");
        find(deregister_buffer, "ncclCommDeregister");
        find(register_window, "ncclCommWindowRegister");
        find(deregister_window, "ncclCommWindowDeregister");
        find(alltoall, "ncclAlltoAll");
        find(gather, "ncclGather");
        find(scatter, "ncclScatter");
        find(reread_log_settings, "ncclResetDebugInit");
    }

    Call<void**, std::size_t>* allocate = nullptr;
    Call<void*>* free = nullptr;
    Call<ncclComm_t, void*, std::size_t, void**>* register_buffer = nullptr;
    Call<ncclComm_t, void*>* deregister_buffer = nullptr;
    Call<ncclComm_t, void*, std::size_t, void**, int>* register_window = nullptr;
    Call<ncclComm_t, void*>* deregister_window = nullptr;
    Call<const void*, void*, std::size_t, ncclDataType_t, ncclComm_t, cudaStream_t>* alltoall = nullptr;
    Rooted* gather = nullptr;
    Rooted* scatter = nullptr;
    void (*reread_log_settings)() = nullptr;
};

const LaterCalls& later() {
    static const LaterCalls calls;
    return calls;
}

void check(ncclResult_t status, const char* call) {
    if (status != ncclSuccess) {
        throw std::runtime_error(fmt::format("{}: {}: {}", call, GPUPATH_FUNCTION(nccl(), ncclGetErrorString)(status),
                                             GPUPATH_FUNCTION(nccl(), ncclGetLastError)(nullptr)));
    }
}

// Looks the function up once, since some are called in timed iterations.
#define NCCL_CALL(name, ...)                                         \
    [&] {                                                            \
        static const auto function = GPUPATH_FUNCTION(nccl(), name); \
        check(function(__VA_ARGS__), #name);                         \
    }()

int version_code() {
    int code = 0;
    if (nccl().loaded()) {
        NCCL_CALL(ncclGetVersion, &code);
    }
    return code;
}

ncclDataType_t nccl_type(DataType type) {
    switch (type) {
        case DataType::float32:
            return ncclFloat32;
        case DataType::float64:
            return ncclFloat64;
        case DataType::float16:
            return ncclFloat16;
        case DataType::bfloat16:
            return ncclBfloat16;
        default:
            return ncclInt32;
    }
}

ncclRedOp_t nccl_reduction(Reduction reduction) {
    if (reduction == Reduction::sum) {
        return ncclSum;
    }
    return reduction == Reduction::min ? ncclMin : ncclMax;
}

}  // namespace

MaybeSkip Nccl::problem() {
    if (nccl().loaded()) {
        return {};
    }
    return SkipReason{SkipCode::missing_library, "libnccl.so.2 was not found",
                      "install NCCL, or add its folder to LD_LIBRARY_PATH"};
}

std::string Nccl::version() {
    const int code = version_code();
    return code == 0 ? "" : fmt::format("{}.{}.{}", code / 10000, code / 100 % 100, code % 100);
}

bool Nccl::can_share_gpu() { return version_code() >= shares_gpus_since; }

Nccl::Id Nccl::new_id() {
    ncclUniqueId id{};
    NCCL_CALL(ncclGetUniqueId, &id);
    return std::bit_cast<Id>(id);
}

Nccl::Nccl(const Id& id, int ranks, int rank) : ranks_(ranks), rank_(rank) {
    NcclLog::instance().take();
    ncclComm_t communicator = nullptr;
    NCCL_CALL(ncclCommInitRank, &communicator, ranks, std::bit_cast<ncclUniqueId>(id), rank);
    communicator_ = communicator;
}

Nccl::~Nccl() {  // NOLINT(bugprone-exception-escape): every version has the function
    if (ncclComm_t communicator = communicator_.exchange(nullptr)) {
        GPUPATH_FUNCTION(nccl(), ncclCommAbort)(communicator);
    }
}

// ncclCommAbort stops the kernels at once, but returns only when every graph that holds its calls has been destroyed.
// The caller may still own one, so another thread makes the call.
void Nccl::abort() noexcept {  // NOLINT(bugprone-exception-escape): without a thread, only ending the process is left
    if (ncclComm_t communicator = communicator_.exchange(nullptr)) {
        std::packaged_task<ncclResult_t(ncclComm_t)> task(GPUPATH_FUNCTION(nccl(), ncclCommAbort));
        const std::future<ncclResult_t> ended = task.get_future();
        std::thread(std::move(task), communicator).detach();
        ended.wait_for(time_for_abort);
    }
}

ncclComm* Nccl::open() const {
    ncclComm_t communicator = communicator_;
    if (communicator == nullptr) {
        throw std::runtime_error("NCCL's communicator was aborted");
    }
    return communicator;
}

void Nccl::throw_if_failed() {
    ncclResult_t status = ncclSuccess;
    NCCL_CALL(ncclCommGetAsyncError, open(), &status);
    check(status, "NCCL");
}

Nccl::Registered Nccl::allocate(std::size_t bytes) {
    if (later().allocate == nullptr) {
        return {runtime().allocate_device(bytes), "no"};
    }
    bytes = (bytes / window_alignment + 1) * window_alignment;
    void* address = nullptr;
    check(later().allocate(&address, bytes), "ncclMemAlloc");
    const Memory memory(static_cast<std::byte*>(address), later().free);

    // Where a kind of registration is turned off or cannot work, its call succeeds and gives no handle.
    void* handle = nullptr;
    if (later().register_window != nullptr) {
        check(later().register_window(open(), address, bytes, &handle, symmetric_window), "ncclCommWindowRegister");
    }
    const bool window = handle != nullptr;
    if (!window) {
        check(later().register_buffer(open(), address, bytes, &handle), "ncclCommRegister");
    }
    const auto release = [self = shared_from_this(), memory, handle, window](std::byte* /*address*/) {
        runtime().drain();
        if (ncclComm_t communicator = self->communicator_; communicator != nullptr && handle != nullptr) {
            (window ? later().deregister_window : later().deregister_buffer)(communicator, handle);
        }
    };
    const char* const kind = window ? "window" : "buffer";
    return {Memory(memory.get(), release), handle == nullptr ? "no" : kind};
}

void Nccl::begin_group() { NCCL_CALL(ncclGroupStart); }

void Nccl::send(const void* data, std::size_t bytes, int peer, CUstream_st* stream) {
    NCCL_CALL(ncclSend, data, bytes, ncclInt8, peer, open(), stream);
}

void Nccl::receive(void* data, std::size_t bytes, int peer, CUstream_st* stream) {
    NCCL_CALL(ncclRecv, data, bytes, ncclInt8, peer, open(), stream);
}

void Nccl::end_group() { NCCL_CALL(ncclGroupEnd); }

void Nccl::enqueue(const Call& call, CUstream_st* stream) {
    const CollectiveCall& what = call.what;
    const std::byte* const input = call.input;
    std::byte* const output = call.output;
    const ncclDataType_t type = nccl_type(what.type);
    const ncclRedOp_t reduction = nccl_reduction(what.reduction);
    if (what.op == Operation::allreduce) {
        NCCL_CALL(ncclAllReduce, input, output, what.count, type, reduction, open(), stream);
    } else if (what.op == Operation::reduce) {
        NCCL_CALL(ncclReduce, input, output, what.count, type, reduction, root_rank, open(), stream);
    } else if (what.op == Operation::broadcast) {
        NCCL_CALL(ncclBroadcast, input, output, what.count, type, root_rank, open(), stream);
    } else if (what.op == Operation::allgather) {
        NCCL_CALL(ncclAllGather, input, output, what.count, type, open(), stream);
    } else if (what.op == Operation::reduce_scatter) {
        NCCL_CALL(ncclReduceScatter, input, output, what.count, type, reduction, open(), stream);
    } else if (later().alltoall == nullptr) {  // it came with the two below
        send_and_receive(call, stream);
    } else if (what.op == Operation::alltoall) {
        check(later().alltoall(input, output, what.count, type, open(), stream), "ncclAlltoAll");
    } else if (what.op == Operation::gather) {
        check(later().gather(input, output, what.count, type, root_rank, open(), stream), "ncclGather");
    } else {
        check(later().scatter(input, output, what.count, type, root_rank, open(), stream), "ncclScatter");
    }
}

void Nccl::send_and_receive(const Call& call, CUstream_st* stream) {
    const std::size_t bytes = call.what.block_bytes();
    const bool gathers = call.what.op == Operation::gather;
    const bool scatters = call.what.op == Operation::scatter;
    const auto carries = [&](int from, int to) { return call.what.has_input(from) && call.what.has_output(to); };
    begin_group();
    for (int peer = 0; peer < ranks_; ++peer) {
        if (carries(rank_, peer)) {
            send(call.input + (gathers ? 0 : peer * bytes), bytes, peer, stream);
        }
        if (carries(peer, rank_)) {
            receive(call.output + (scatters ? 0 : peer * bytes), bytes, peer, stream);
        }
    }
    end_group();
}

// NCCL writes a line for every call while it logs its tuning, so that is turned on for this call alone.
NcclChoice Nccl::enqueue_and_observe(const Call& call, CUstream_st* stream) {
    NcclLog& log = NcclLog::instance();
    if (rank_ != 0 || !log.readable() || later().reread_log_settings == nullptr) {
        enqueue(call, stream);
        return {};
    }
    const auto change_log = [&](const char* subsystems) {
        std::string text = log.take();
        connections_ += connections_in_log(text);
        log.restart(subsystems);
        later().reread_log_settings();
        return text;
    };
    change_log("INIT,TUNING");
    try {
        enqueue(call, stream);
    } catch (...) {
        change_log("INIT");
        throw;
    }
    return choice_in_log(change_log("INIT"));
}

std::set<std::string> Nccl::transports_to(std::optional<int> peer) {
    connections_ += connections_in_log(NcclLog::instance().take());
    return transports_in_log(connections_, rank_, peer);
}

}  // namespace gpupath::gpu

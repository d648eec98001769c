// The library may be older than the header, so only calls of NCCL 2.13 are made, and none takes a versioned structure.
#include "benchmarks/platform/gpu/nccl.hpp"

#include <fmt/format.h>
#include <nccl.h>
#include <sys/mman.h>

#include <bit>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "benchmarks/platform/library.hpp"
#include "build_info.hpp"

namespace gpupath::gpu {
namespace {

// NCCL tells which transport it chose only in its log, and only as it connects. A user's own log is left alone.
const std::string& log_file() {
    static const std::string name = []() -> std::string {
        const int file = std::getenv("NCCL_DEBUG") == nullptr ? memfd_create("nccl-log", MFD_CLOEXEC) : -1;
        if (file < 0) {
            return {};
        }
        std::string path = fmt::format("/proc/self/fd/{}", file);
        setenv("NCCL_DEBUG", "INFO", 1);
        setenv("NCCL_DEBUG_SUBSYS", "INIT", 1);
        setenv("NCCL_DEBUG_FILE", path.c_str(), 1);
        return path;
    }();
    return name;
}

const Library& nccl() {
    static const Library library("libnccl.so.2", build::cuda_library_directory);
    return library;
}

void check(ncclResult_t status, const char* call) {
    if (status != ncclSuccess) {
        throw std::runtime_error(fmt::format("{}: {}: {}", call, GPUPATH_FUNCTION(nccl(), ncclGetErrorString)(status),
                                             GPUPATH_FUNCTION(nccl(), ncclGetLastError)(nullptr)));
    }
}

// Looks the function up once, since some are called in timed iterations.
#define NCCL_CALL(name, ...)                                     \
    static const auto function = GPUPATH_FUNCTION(nccl(), name); \
    check(function(__VA_ARGS__), #name)

}  // namespace

MaybeSkip Nccl::problem() {
    if (!version().empty()) {
        return {};
    }
    return SkipReason{SkipCode::missing_library, "libnccl.so.2 was not found",
                      "install NCCL, or add its folder to LD_LIBRARY_PATH"};
}

std::string Nccl::version() {
    log_file();
    if (!nccl().loaded()) {
        return {};
    }
    int code = 0;
    NCCL_CALL(ncclGetVersion, &code);
    return fmt::format("{}.{}.{}", code / 10000, code / 100 % 100, code % 100);
}

Nccl::Id Nccl::new_id() {
    ncclUniqueId id{};
    NCCL_CALL(ncclGetUniqueId, &id);
    return std::bit_cast<Id>(id);
}

Nccl::Nccl(const Id& id, int ranks, int rank) : rank_(rank) {
    const auto abort = GPUPATH_FUNCTION(nccl(), ncclCommAbort);
    ncclComm_t communicator = nullptr;
    NCCL_CALL(ncclCommInitRank, &communicator, ranks, std::bit_cast<ncclUniqueId>(id), rank);
    communicator_ = {communicator, abort};
}

void Nccl::begin_group() { NCCL_CALL(ncclGroupStart); }

void Nccl::send(const void* data, std::size_t bytes, int peer, CUstream_st* stream) {
    NCCL_CALL(ncclSend, data, bytes, ncclInt8, peer, communicator_.get(), stream);
}

void Nccl::receive(void* data, std::size_t bytes, int peer, CUstream_st* stream) {
    NCCL_CALL(ncclRecv, data, bytes, ncclInt8, peer, communicator_.get(), stream);
}

void Nccl::end_group() { NCCL_CALL(ncclGroupEnd); }

void Nccl::throw_if_failed() {
    ncclResult_t status = ncclSuccess;
    NCCL_CALL(ncclCommGetAsyncError, communicator_.get(), &status);
    check(status, "NCCL");
}

std::set<std::string> Nccl::transports_to(int peer) const {
    std::ostringstream log;
    log << std::ifstream(log_file()).rdbuf();
    return transports_in_log(log.str(), rank_, peer);
}

}  // namespace gpupath::gpu

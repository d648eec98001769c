#include "benchmarks/platform/gpu/nccl.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "benchmarks/platform/library.hpp"
#include "build_info.hpp"

namespace gpupath::gpu {
namespace {

constexpr int bytes_type = 0;  // ncclInt8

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

void check(int status, const char* call) {
    if (status != 0) {
        throw std::runtime_error(fmt::format("{}: {}: {}", call,
                                             nccl().function<const char*(int)>("ncclGetErrorString")(status),
                                             nccl().function<const char*(void*)>("ncclGetLastError")(nullptr)));
    }
}

// Looks the function up once, since some are called in timed iterations.
#define NCCL_CALL(name, Signature, ...)                             \
    static const auto function = nccl().function<Signature>(#name); \
    check(function(__VA_ARGS__), #name)

}  // namespace

std::string Nccl::version() {
    log_file();
    if (!nccl().loaded()) {
        return {};
    }
    int code = 0;
    NCCL_CALL(ncclGetVersion, int(int*), &code);
    return fmt::format("{}.{}.{}", code / 10000, code / 100 % 100, code % 100);
}

Nccl::Id Nccl::new_id() {
    Id id{};
    NCCL_CALL(ncclGetUniqueId, int(Id*), &id);
    return id;
}

Nccl::Nccl(const Id& id, int ranks, int rank) : rank_(rank) {
    const auto abort = nccl().function<int(void*)>("ncclCommAbort");
    void* communicator = nullptr;
    NCCL_CALL(ncclCommInitRank, int(void**, int, Id, int), &communicator, ranks, id, rank);
    communicator_ = {communicator, abort};
}

void Nccl::begin_group() { NCCL_CALL(ncclGroupStart, int()); }

void Nccl::send(const void* data, std::size_t bytes, int peer, CUstream_st* stream) {
    NCCL_CALL(ncclSend, int(const void*, std::size_t, int, int, void*, CUstream_st*), data, bytes, bytes_type, peer,
              communicator_.get(), stream);
}

void Nccl::receive(void* data, std::size_t bytes, int peer, CUstream_st* stream) {
    NCCL_CALL(ncclRecv, int(void*, std::size_t, int, int, void*, CUstream_st*), data, bytes, bytes_type, peer,
              communicator_.get(), stream);
}

void Nccl::end_group() { NCCL_CALL(ncclGroupEnd, int()); }

void Nccl::throw_if_failed() {
    int status = 0;
    NCCL_CALL(ncclCommGetAsyncError, int(void*, int*), communicator_.get(), &status);
    check(status, "NCCL");
}

std::set<std::string> Nccl::transports_to(int peer) const {
    std::ostringstream log;
    log << std::ifstream(log_file()).rdbuf();
    return transports_in_log(log.str(), rank_, peer);
}

// Lines end as in "Channel 00/1 : 0[0] -> 1[1] via P2P/CUMEM", some with "[send]" before the "via".
std::set<std::string> transports_in_log(const std::string& log, int from, int to) {
    std::set<std::string> transports;
    std::istringstream lines(log);
    for (std::string line; std::getline(lines, line);) {
        const std::size_t via = line.find(" via ");
        if (via != std::string::npos && line.find(fmt::format(": {}[", from)) < via &&
            line.find(fmt::format("-> {}[", to)) < via) {
            const std::string rest = line.substr(via + 5);
            transports.insert(rest.substr(0, rest.find(' ')));
        }
    }
    return transports;
}

}  // namespace gpupath::gpu

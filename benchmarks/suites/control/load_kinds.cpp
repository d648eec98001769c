// Each load has a fixed size, and none leaves this machine.
#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <system_error>

#include "benchmarks/memory/buffer.hpp"
#include "benchmarks/platform/gpu/stream.hpp"
#include "benchmarks/suites/control/load.hpp"
#include "kernels/matrix.hpp"

namespace gpupath::control {
namespace {

template <class Result>
Result checked(Result result, const char* what) {
    return result >= 0 ? result : throw std::system_error(errno, std::generic_category(), what);
}

std::shared_ptr<const int> owned(int descriptor, const char* what) {
    return {new int(checked(descriptor, what)), [](const int* own) {
                close(*own);
                delete own;
            }};
}

// A file with no name, so that nothing is left however the process ends.
std::shared_ptr<const int> scratch_file(Case& c) {
    const std::string& folder = c.options().word("load-folder");
    std::string name = folder + "/.gpupath-load-XXXXXX";
    const int descriptor = folder.empty() ? -1 : mkostemp(name.data(), O_CLOEXEC);
    if (descriptor < 0) {
        throw Skip(SkipCode::unsupported,
                   fmt::format("the io load cannot write in '{}' ({})", folder,
                               std::strerror(folder.empty() ? ENOENT : errno)),
                   "name a folder on a local disk in --load-folder");
    }
    unlink(name.c_str());
    auto file = owned(descriptor, "mkostemp");

    struct statfs system{};
    checked(fstatfs(descriptor, &system), "fstatfs");
    // NFS, SMB 1 and 2, Ceph, AFS, Lustre, GPFS, BeeGFS, PanFS and WekaFS.
    for (const unsigned shared : {0x6969U, 0xFF534D42U, 0xFE534D42U, 0x00C36400U, 0x5346414FU, 0x0BD00BD0U, 0x47504653U,
                                  0x19830326U, 0xAAD7AAEAU, 0x18031977U}) {
        if (static_cast<unsigned>(system.f_type) == shared) {
            throw Skip(SkipCode::unsupported,
                       fmt::format("{} is on a network file system, which others use too", folder),
                       "name a folder on a local disk in --load-folder");
        }
    }
    c.evidence("load_store", system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC ? "memory" : "disk");
    return file;
}

std::function<Step()> copy_zeros(Case& c) {
    return [file = scratch_file(c)] {
        constexpr std::size_t block = std::size_t{1} << 20;
        constexpr std::size_t blocks = 64;
        return [file, zeros = owned(open("/dev/zero", O_RDONLY | O_CLOEXEC), "/dev/zero"),
                buffer = std::vector<char>(block), done = std::size_t{0}]() mutable {
            const ssize_t count = checked(read(*zeros, buffer.data(), block), "the io load's read");
            const ssize_t written =
                checked(pwrite(*file, buffer.data(), count, done++ % blocks * block), "the io load's write");
            // Without a sync, the load would never reach the device or raise its interrupts.
            checked(fdatasync(*file), "the io load's sync");
            return static_cast<double>(written) / 1e9;
        };
    };
}

// A loopback socket that is connected to itself, so that it receives from no other.
Step flood_loopback() {
    const auto socket = owned(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "the net load's socket");
    sockaddr_in address{.sin_family = AF_INET, .sin_port = 0, .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {}};
    auto* general = reinterpret_cast<sockaddr*>(&address);
    socklen_t length = sizeof address;
    checked(bind(*socket, general, length), "the net load's loopback address");
    checked(getsockname(*socket, general, &length), "getsockname");
    checked(connect(*socket, general, length), "the net load's loopback address");
    return [socket] {
        constexpr int burst = 32;
        std::array<char, 64> packet{};
        for (int i = 0; i < burst; ++i) {
            checked(send(*socket, packet.data(), packet.size(), 0), "the net load's send");
        }
        double arrived = 0;
        while (recv(*socket, packet.data(), packet.size(), MSG_DONTWAIT) > 0) {
            ++arrived;
        }
        return arrived;
    };
}

Step sweep_memory() {
    return [words = std::vector<std::uint64_t>(std::size_t{2} << 20)]() mutable {
        for (std::uint64_t& word : words) {
            word = kernels::mix(word + 1);
        }
        return static_cast<double>(words.size() * sizeof(std::uint64_t)) / 1e9;
    };
}

std::function<Step()> multiply_on_gpu(Case& c) {
    const std::vector<gpu::Device>& devices = c.world().inventory.devices;
    const gpu::Device& card = devices.at((c.gpu_index() + 1) % devices.size());
    c.evidence("load_gpu", card.uuid);
    c.evidence("load_card", card.index == c.gpu_index() ? "same" : "second");
    return [index = card.index] {
        constexpr int n = 2048;
        constexpr std::size_t bytes = sizeof(float) * n * n;
        gpu::runtime().select(index);
        const Buffer factor = device_memory.allocate(bytes);
        gpu::Stream stream;
        gpu::runtime().set(factor.device, std::byte{0x3C}, bytes, stream.handle());
        return [factor, product = device_memory.allocate(bytes), stream]() mutable {
            constexpr int products = 4;
            for (int i = 0; i < products; ++i) {
                kernels::cuda_matrix().multiply_tiled(
                    {factor.device, factor.device, product.device, n, n, kernels::Element::float32}, stream.handle());
            }
            stream.wait();
            return products * 2.0 * n * n * n / 1e9;
        };
    };
}

constexpr LoadKind io{"io", "GB/s", false, copy_zeros};
constexpr LoadKind net{"net", "msg/s", false, [](Case&) { return std::function(flood_loopback); }};
constexpr LoadKind on_gpu{"gpu", "Gop/s", false, multiply_on_gpu};
constexpr LoadKind cpu{"cpu", "GB/s", true, [](Case&) { return std::function(sweep_memory); }};

}  // namespace

const std::vector<const LoadKind*>& load_kinds() {
    static const std::vector<const LoadKind*> all{&io, &net, &on_gpu, &cpu};
    return all;
}

}  // namespace gpupath::control

#include "benchmarks/suites/recording/file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <mntent.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <memory>
#include <system_error>
#include <utility>

#include "benchmarks/base/errors.hpp"

namespace gpupath::recording {

File::File(std::string name, int descriptor, const char* verb) : name_(std::move(name)), descriptor_(descriptor) {
    if (descriptor < 0) {
        fail(verb, errno);
    }
}

File::File(File&& other) noexcept
    : name_(std::move(other.name_)), descriptor_(std::exchange(other.descriptor_, -1)), direct_(other.direct_) {}

File::~File() {
    if (descriptor_ >= 0) {
        close(descriptor_);
    }
}

File File::open(const std::filesystem::path& path) {
    return {path, ::open(path.c_str(), O_RDONLY | O_CLOEXEC), "open"};
}

File File::create(const std::filesystem::path& path) {
    return {path, ::open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666), "create"};
}

File File::scratch(const std::filesystem::path& folder) {
    std::string path = folder / ".gpupath-XXXXXX";
    File file{"a scratch file in " + folder.string(), mkostemp(path.data(), O_CLOEXEC), "create"};
    unlink(path.c_str());
    return file;
}

void File::fail(const char* verb, int error) const {
    const bool full = error == ENOSPC || error == EDQUOT;
    throw Failure(FailureCode::error,
                  fmt::format("cannot {} {}: {}", verb, name_, std::generic_category().message(error)),
                  full ? "the disk is full, so make room or choose another --store" : "");
}

std::uint64_t File::size() const {
    struct stat facts{};
    if (fstat(descriptor_, &facts) != 0) {
        fail("examine", errno);
    }
    return facts.st_size;
}

void File::prefer_direct() {
    // A file system in RAM may accept the flag, though it is nothing but page cache.
    struct statfs system{};
    const bool in_ram = fstatfs(descriptor_, &system) == 0 && system.f_type == TMPFS_MAGIC;
    direct_ = !in_ram && fcntl(descriptor_, F_SETFL, O_DIRECT) == 0;
}

void File::reserve(std::uint64_t offset, std::uint64_t bytes) const {
    if (direct_) {
        // If the disk is full, the write will say so.
        static_cast<void>(fallocate(descriptor_, 0, static_cast<off_t>(offset), static_cast<off_t>(bytes)));
    }
}

void File::drop_cache() const { posix_fadvise(descriptor_, 0, 0, POSIX_FADV_DONTNEED); }

void File::read(std::span<std::byte> data, std::uint64_t offset) const {
    for (std::size_t at = 0; at < data.size();) {
        const ssize_t count = pread(descriptor_, &data[at], data.size() - at, static_cast<off_t>(offset + at));
        if (count == 0) {
            throw std::runtime_error(fmt::format("{} is cut short at byte {}", name_, offset + at));
        }
        if (count < 0 && errno != EINTR) {
            fail("read", errno);
        }
        at += count < 0 ? 0 : count;
    }
}

void File::write(std::span<const std::byte> data, std::uint64_t offset) const {
    for (std::size_t at = 0; at < data.size();) {
        const ssize_t count = pwrite(descriptor_, &data[at], data.size() - at, static_cast<off_t>(offset + at));
        if (count < 0 && errno != EINTR) {
            fail("write", errno);
        }
        at += count < 0 ? 0 : count;
    }
}

void File::sync() const {
    if (fdatasync(descriptor_) != 0) {
        fail("sync", errno);
    }
}

void sync_folder(const std::filesystem::path& folder) {
    // Some network file systems cannot sync a folder, and have no need to.
    if (const File file = File::open(folder); fsync(file.descriptor()) != 0 && errno != EINVAL) {
        file.fail("sync", errno);
    }
}

std::string file_system_of(const std::filesystem::path& path) {
    const std::string place = std::filesystem::canonical(path).string() + "/";
    const std::unique_ptr<FILE, int (*)(FILE*)> mounts(setmntent("/proc/self/mounts", "r"), endmntent);
    std::string type = "unknown";
    std::size_t longest = 0;
    while (const mntent* mount = mounts ? getmntent(mounts.get()) : nullptr) {
        const std::string folder = mount->mnt_dir;
        if (folder.size() >= longest && place.starts_with(folder == "/" ? folder : folder + "/")) {
            longest = folder.size();
            type = mount->mnt_type;
        }
    }
    return type;
}

}  // namespace gpupath::recording

#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

namespace gpupath::recording {

// An open file. Each error names it.
class File {
  public:
    static File open(const std::filesystem::path& path);
    // Never replaces one.
    static File create(const std::filesystem::path& path);
    // It has no name, so that not even a kill leaves it behind.
    static File scratch(const std::filesystem::path& folder);

    File(File&& other) noexcept;
    File& operator=(File&&) = delete;
    ~File();

    [[nodiscard]] const std::string& name() const { return name_; }
    [[nodiscard]] int descriptor() const { return descriptor_; }
    [[nodiscard]] std::uint64_t size() const;

    // Goes around the page cache if the file system allows. All later transfers must be aligned to 4 KiB.
    void prefer_direct();
    [[nodiscard]] bool direct() const { return direct_; }
    // Allocates ahead where that helps: a direct write that makes a file longer is not asynchronous.
    void reserve(std::uint64_t offset, std::uint64_t bytes) const;
    // So that a buffered read comes from the disk.
    void drop_cache() const;

    void read(std::span<std::byte> data, std::uint64_t offset) const;
    void write(std::span<const std::byte> data, std::uint64_t offset) const;
    void sync() const;
    [[noreturn]] void fail(const char* verb, int error) const;

  private:
    File(std::string name, int descriptor, const char* verb);

    std::string name_;
    int descriptor_;
    bool direct_ = false;
};

// Makes the names in it durable.
void sync_folder(const std::filesystem::path& folder);
// Its type, as mount prints it, or `unknown`.
std::string file_system_of(const std::filesystem::path& path);

}  // namespace gpupath::recording

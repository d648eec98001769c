#include "benchmarks/app/output_file.hpp"

#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "benchmarks/base/errors.hpp"

namespace gpupath {
namespace {

namespace fs = std::filesystem;

// A pipe, a device or a descriptor of the caller's, where nothing is lost by writing.
bool is_stream(const std::string& name) {
    std::error_code ignored;
    return fs::is_other(name, ignored) || name.starts_with("/dev/std") || name.starts_with("/dev/fd/");
}

void refuse_other_format(const std::string& name) {
    constexpr std::array others{".csv", ".tsv",  ".xls", ".xlsx", ".ods", ".parquet", ".h5",
                                ".xml", ".yaml", ".yml", ".html", ".htm", ".md",      ".pdf",
                                ".png", ".svg",  ".gz",  ".bz2",  ".xz",  ".zst",     ".zip"};
    std::string ending = fs::path(name).extension();
    std::ranges::transform(ending, ending.begin(), [](unsigned char c) { return std::tolower(c); });
    if (std::ranges::find(others, ending) != others.end()) {
        throw Refusal(fmt::format(
            "--output {}: the records are JSON Lines, not {}; end the name in .jsonl, from which gpupath report makes "
            "a page, figures and results.csv",
            name, ending));
    }
}

bool is_still_at(std::FILE* file, const fs::path& path) {
    struct stat opened{};
    struct stat named{};
    return fstat(fileno(file), &opened) == 0 && stat(path.c_str(), &named) == 0 && opened.st_ino == named.st_ino;
}

}  // namespace

OutputFile::OutputFile(std::string name, bool overwrite)
    : name_(std::move(name)), path_(name_), is_stream_(is_stream(name_)) {
    // A limit on the size of files is then an error like a full disk, and no crash.
    (void)std::signal(SIGXFSZ, SIG_IGN);
    std::error_code error;
    if (is_stream_) {
        file_ = open("ae");
        return;
    }
    if (fs::is_directory(path_, error)) {
        throw Refusal(fmt::format("--output {} is a folder; name a file in it", name_));
    }
    refuse_other_format(name_);
    if (!overwrite || !fs::exists(path_, error)) {
        file_ = open_alone("wxe");
        return;
    }
    // If the name is a symbolic link, its target is replaced and the link stays.
    path_ = fs::canonical(path_);
    const File earlier = open_alone("ae");
    const fs::perms permissions = fs::status(path_).permissions();
    const fs::path previous = path_.parent_path() / fmt::format(".{:.200}.previous", path_.filename().string());
    if (fs::rename(path_, previous, error); error) {
        throw Refusal(fmt::format("cannot replace --output {}: {}", name_, error.message()));
    }
    previous_ = previous;
    try {
        file_ = open_alone("wxe");
    } catch (const Refusal&) {
        restore_previous();
        throw;
    }
    fs::permissions(path_, permissions, error);
}

OutputFile::File OutputFile::open(const char* mode) const {
    if (std::FILE* file = std::fopen(path_.c_str(), mode)) {
        return {file, std::fclose};  // NOLINT(clang-analyzer-unix.Stream): the pointer closes it
    }
    if (errno == EEXIST) {
        throw Refusal(fmt::format("--output {} exists; choose another name or add --overwrite", name_));
    }
    throw Refusal(fmt::format("cannot write --output {}: {}", name_, std::strerror(errno)));
}

// On a file system without locks, the later of two writers gets the name, and its file is still whole.
OutputFile::File OutputFile::open_alone(const char* mode) const {
    File file = open(mode);
    const bool taken = flock(fileno(file.get()), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (taken || !is_still_at(file.get(), path_)) {
        throw Refusal(fmt::format("another gpupath-bench is writing --output {}; choose another name", name_));
    }
    return file;
}

void OutputFile::write(const std::string& text) {
    if (std::fputs(text.c_str(), file_.get()) < 0 || std::fflush(file_.get()) != 0) {
        give_up(errno);
    }
    has_content_ = true;
}

void OutputFile::finish() {
    if (is_stream_) {
        return;
    }
    // NFS and Lustre may report a full disk or quota only now.
    if (fsync(fileno(file_.get())) != 0 && errno != EINVAL) {
        give_up(errno);
    }
    std::error_code ignored;
    fs::remove(previous_, ignored);
}

void OutputFile::give_up(int error) {
    std::string message = fmt::format("cannot write --output {}: {}", name_, std::strerror(error));
    std::error_code failed;
    if (!is_stream_ && is_still_at(file_.get(), path_)) {
        const std::string aside = path_.string() + ".interrupted";
        if (!has_content_) {
            fs::remove(path_, failed);
        } else if (fs::rename(path_, aside, failed); !failed) {
            message += fmt::format("; the cases so far are in {}", aside);
        }
        restore_previous();
    }
    throw std::runtime_error(message);
}

void OutputFile::restore_previous() {
    if (std::error_code ignored; !previous_.empty() && !fs::exists(path_, ignored)) {
        fs::rename(previous_, path_, ignored);
    }
}

}  // namespace gpupath

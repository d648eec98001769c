#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>

namespace gpupath {

// The file of --output. It has one writer, and the file that it replaces is kept until the run has ended.
class OutputFile {
  public:
    // Throws a Refusal if it exists, has another writer, is named as another format, or cannot be made.
    OutputFile(std::string name, bool overwrite);

    // Flushes. If that fails, the earlier file is put back before this throws.
    void write(const std::string& text);
    // The file is complete.
    void finish();

  private:
    using File = std::shared_ptr<std::FILE>;

    [[nodiscard]] File open(const char* mode) const;
    [[nodiscard]] File open_alone(const char* mode) const;
    [[noreturn]] void give_up(int error);
    void restore_previous();

    std::string name_;
    std::filesystem::path path_;
    std::filesystem::path previous_;  // empty if nothing was replaced
    bool is_stream_;
    bool has_content_ = false;
    File file_;
};

}  // namespace gpupath

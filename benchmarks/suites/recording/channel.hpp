// One stream's part of a recording.
#pragma once

#include <chrono>
#include <functional>
#include <future>

#include "benchmarks/suites/recording/disk.hpp"
#include "benchmarks/suites/recording/format.hpp"

namespace gpupath::recording {

struct Channel {
    File data;
    File index;
    Header header;

    // The number of blocks whose checksums are in the index.
    [[nodiscard]] std::uint64_t durable() const;
    // Describes what follows those blocks, if the recording is incomplete. Otherwise empty.
    [[nodiscard]] std::string torn_tail() const;
    // Throws unless the first `blocks` are there.
    void need(std::uint64_t blocks) const;
};

// A block's checksum enters the index only after a sync of the data, and the block is durable after a sync of the
// index. Nothing is written twice, so a kill at any moment can tear only the tail.
class Writer final : public Stage {
  public:
    using Report = std::function<void(std::uint64_t durable)>;

    Writer(const Channel& channel, Disk& disk, std::chrono::microseconds sync_every, Report report);

    void start(std::uint64_t number) override;
    std::uint64_t done() override;
    void finish() override;

  private:
    void commit(std::uint64_t blocks);

    const Channel& channel_;
    const Ring& ring_;
    std::unique_ptr<Stage> transfers_;
    std::chrono::microseconds sync_every_;
    Report report_;
    std::uint64_t reserved_ = 0;
    std::uint64_t committed_ = 0;
    std::vector<std::uint64_t> checksums_;  // of the blocks from `committed_` on
    std::chrono::steady_clock::time_point last_commit_ = std::chrono::steady_clock::now();
    std::future<void> commit_;
};

// Throws at the first block whose checksum differs.
class Reader final : public Stage {
  public:
    // Sees each block once it is known to be sound.
    using Visit = std::function<void(std::uint64_t number, const std::byte* data)>;

    Reader(const Channel& channel, Disk& disk, Visit visit);

    void start(std::uint64_t number) override { transfers_->start(number); }
    std::uint64_t done() override;

  private:
    const Channel& channel_;
    const Ring& ring_;
    std::unique_ptr<Stage> transfers_;
    Visit visit_;
    std::uint64_t checked_ = 0;
};

}  // namespace gpupath::recording

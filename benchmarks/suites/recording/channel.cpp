#include "benchmarks/suites/recording/channel.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "benchmarks/base/errors.hpp"
#include "benchmarks/base/units.hpp"
#include "benchmarks/base/wording.hpp"

namespace gpupath::recording {
namespace {

// Reserving waits for the writes under way, so it is done seldom. A kill leaves at most one step unused.
constexpr std::uint64_t reserving_step = 1 << 30;

constexpr std::uint64_t entry_offset(std::uint64_t number) { return header_bytes + number * checksum_bytes; }

}  // namespace

std::uint64_t Channel::durable() const {
    return std::min((index.size() - header_bytes) / checksum_bytes, header.blocks);
}

std::string Channel::torn_tail() const {
    const std::uint64_t blocks = durable();
    const std::uint64_t loose_data = data.size() - std::min(data.size(), blocks * header.block);
    const std::uint64_t loose_index = index.size() - entry_offset(blocks);
    if (blocks == header.blocks && loose_data == 0 && loose_index == 0) {
        return {};
    }
    return fmt::format(
        "{} has a torn tail from block {}: {} of {} blocks are durable, and the {} of data and {} "
        "of index after them are ignored",
        data.name(), blocks, blocks, header.blocks, counted(loose_data, "byte"), loose_index);
}

void Channel::need(std::uint64_t blocks) const {
    if (const std::uint64_t whole = data.size() / header.block; whole < blocks) {
        const std::string rest = format_size(static_cast<std::int64_t>(whole * header.block));
        throw Failure(FailureCode::error,
                      fmt::format("{} is cut short: its tail is torn from block {}, though {} were durable",
                                  data.name(), whole, durable()),
                      fmt::format("copy it again{}", whole == 0 ? "" : ", or play what is left with --bytes " + rest));
    }
}

Writer::Writer(const Channel& channel, Disk& disk, std::chrono::microseconds sync_every, Report report)
    : channel_(channel),
      ring_(disk.ring()),
      transfers_(disk.transfers(channel.data, true)),
      sync_every_(sync_every),
      report_(std::move(report)) {}

void Writer::start(std::uint64_t number) {
    const Header& header = channel_.header;
    if ((number + 1) * header.block > reserved_) {
        const std::uint64_t step = std::min(reserving_step, header.blocks * header.block - reserved_);
        channel_.data.reserve(reserved_, step);
        reserved_ += step;
    }
    transfers_->start(number);
    checksums_.push_back(checksum({ring_.slot(number).host, header.block}));
}

std::uint64_t Writer::done() {
    const std::uint64_t written = transfers_->done();
    if (commit_.valid() && commit_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
        commit_.get();
    }
    if (!commit_.valid() && written > committed_ && std::chrono::steady_clock::now() - last_commit_ >= sync_every_) {
        commit(written);
    }
    return written;
}

void Writer::finish() {
    if (commit_.valid()) {
        commit_.get();
    }
    if (committed_ < transfers_->done()) {
        commit(transfers_->done());
        commit_.get();
    }
}

// On a thread of its own, so that the stream goes on meanwhile.
void Writer::commit(std::uint64_t blocks) {
    const auto end = checksums_.begin() + static_cast<std::ptrdiff_t>(blocks - committed_);
    commit_ =
        std::async(std::launch::async, [this, first = committed_, entries = std::vector(checksums_.begin(), end)] {
            channel_.data.sync();
            channel_.index.write(std::as_bytes(std::span(entries)), entry_offset(first));
            channel_.index.sync();
            report_(first + entries.size());
        });
    checksums_.erase(checksums_.begin(), end);
    committed_ = blocks;
    last_commit_ = std::chrono::steady_clock::now();
}

Reader::Reader(const Channel& channel, Disk& disk, Visit visit)
    : channel_(channel),
      ring_(disk.ring()),
      transfers_(disk.transfers(channel.data, false)),
      visit_(std::move(visit)) {}

std::uint64_t Reader::done() {
    for (const std::uint64_t read = transfers_->done(); checked_ < read; ++checked_) {
        std::uint64_t expected = 0;
        channel_.index.read(std::as_writable_bytes(std::span(&expected, 1)), entry_offset(checked_));
        const std::byte* data = ring_.slot(checked_).host;
        if (checksum({data, channel_.header.block}) != expected) {
            throw wrong_data(fmt::format("block {} of {}, from byte {}, does not match its checksum in the index",
                                         checked_, channel_.data.name(), checked_ * channel_.header.block));
        }
        visit_(checked_, data);
    }
    return checked_;
}

}  // namespace gpupath::recording

// A recording from the recorder's disk into the GPU, which reads it one-sidedly. See docs/recording.md.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "benchmarks/recording/axes.hpp"
#include "benchmarks/recording/rounds.hpp"
#include "benchmarks/recording/store.hpp"

namespace gpupath {
namespace recording {
namespace {

// What the recorder tells the processor.
struct Programme {
    Header header;
    std::size_t streams = 0;
    std::array<std::uint64_t, most_channels> blocks{};
};

// Records on the recorder alone, where there is no store to play from.
class Prerecorder final : public Stage {
  public:
    Prerecorder(const Channel& channel, Disk& disk)
        : transform_(disk.ring(), kernels::Direction::forward, false),
          writer_(channel, disk, std::chrono::seconds(10), [](std::uint64_t /*durable*/) {}) {
        transform_.begin(channel.header.signal_seed(), false);
    }

    void start(std::uint64_t number) override {
        transform_.start(number);
        writer_.start(number);
    }
    std::uint64_t done() override { return writer_.done(); }
    void finish() override { writer_.finish(); }

  private:
    Transform transform_;
    Writer writer_;
};

Volume volume_for(const Case& c, std::uint64_t seed) {
    const Params& params = c.params();
    const Wish wish{c.options().size("volume"), params.size("block"), params.size("streams"), params.size("bytes")};
    if (has_store(c)) {
        return open_volume(store_of(c), wish);
    }
    const std::uint64_t block = wish.block == 0 ? usual_block : wish.block;
    if (wish.volume != 0 || wish.bytes % block != 0) {
        throw std::runtime_error(wish.volume != 0 ? "--volume needs --store"
                                                  : "--bytes is not a whole number of blocks of 1M; give --block");
    }
    const Header header{.block = block,
                        .blocks = (wish.bytes == 0 ? usual_bytes : wish.bytes) / block,
                        .channels = std::max<std::uint64_t>(1, wish.streams),
                        .seed = seed};
    prepare_store(store_of(c), header);
    return scratch_volume(store_of(c), header);
}

Programme programme_of(Case& c, const Volume& volume) {
    Programme programme{volume.channels[0].header, volume.channels.size()};
    const std::uint64_t asked = c.params().size("bytes") / programme.header.block;
    std::vector<std::string> tails;
    for (const Channel& channel : volume.channels) {
        std::uint64_t& blocks = programme.blocks[channel.header.channel];
        blocks = asked == 0 ? channel.header.blocks : asked;
        if (has_store(c)) {
            blocks = std::min(blocks, channel.durable());
            channel.need(blocks);
            tails.push_back(channel.torn_tail());
        }
    }
    std::erase(tails, "");
    const std::string torn = fmt::format("{}", fmt::join(tails, "; "));
    if (std::ranges::max(programme.blocks) == 0) {
        throw std::runtime_error("there is nothing to play: " + torn);
    }
    if (!torn.empty()) {
        c.warn("torn-tail", torn);
    }
    return programme;
}

Pass play(Rig& rig, const Volume& volume, const Programme& programme, Fault fault) {
    std::vector<kernels::Findings> findings(programme.streams);
    for (const Lane& lane : rig.lanes()) {
        if (lane.transform) {
            lane.transform->begin(programme.header.of_channel(lane.number).signal_seed(), true);
        }
    }
    const auto receive = [&](Lane& lane) {
        receive_blocks(lane.flow(programme.blocks[lane.number], fault), *lane.transform);
        return programme.blocks[lane.number];
    };
    Pass pass = rig.run(processor_rank, receive, [&](Lane& lane) {
        Reader reader(volume.channels[lane.number], *lane.disk, [&](std::uint64_t /*number*/, const std::byte* data) {
            kernels::cpu_chirp().add_words(reinterpret_cast<const kernels::Complex*>(data),
                                           rig.block() / kernels::row_bytes, &findings[lane.number], nullptr);
        });
        send_blocks(lane.flow(programme.blocks[lane.number], fault), reader);
        return programme.blocks[lane.number];
    });
    for (const Lane& lane : rig.lanes()) {
        if (lane.transform) {
            findings[lane.number] = lane.transform->findings();
        }
    }
    rig.check(findings, "does not transform back into the signal");
    return pass;
}

void run(Case& c) {
    const std::uint64_t seed = c.next_seed();
    c.team().barrier();  // a case that is skipped needs no store
    const bool recorder = c.rank() == recorder_rank;
    const Volume volume = recorder ? volume_for(c, seed) : Volume{};
    const Programme programme = c.team().gather_plain(recorder ? programme_of(c, volume) : Programme{})[recorder_rank];
    const std::vector blocks(programme.blocks.begin(), programme.blocks.begin() + programme.streams);

    Rig rig(c, programme.streams, programme.header.block, kernels::Direction::inverse);
    if (!has_store(c)) {
        rig.run(recorder_rank, [&](Lane& lane) {
            Prerecorder stage(volume.channels[lane.number], *lane.disk);
            return run_alone(lane.port, stage, lane.ring.depth(), blocks[lane.number], HUGE_VAL);
        });
    }
    const auto drop_cache = [&] {
        for (const Channel& channel : volume.channels) {
            channel.data.drop_cache();
        }
    };
    const auto disk_alone = [&](double seconds) {
        drop_cache();
        return rig.run(recorder_rank, [&](Lane& lane) {
            return run_disk_alone(lane, volume.channels[lane.number].data, false, blocks[lane.number], seconds);
        });
    };
    const auto whole = [&](Fault fault, bool /*last*/) {
        drop_cache();
        return play(rig, volume, programme, fault);
    };
    measure(c, rig, {blocks, disk_alone, whole}, store_of(c));

    if (has_store(c)) {
        c.evidence("volume", c.team().first_of(volume.folder.filename()));
    }
    c.evidence("block_bytes", static_cast<std::int64_t>(programme.header.block));
    c.evidence("blocks", fmt::format("{}", fmt::join(blocks, ",")));
}

}  // namespace
}  // namespace recording

Benchmark playback_benchmark() {
    Benchmark benchmark = recording::stream_benchmark(true);
    benchmark.name = "playback";
    benchmark.summary = "A recording from a recorder's disk, by one-sided reads, into the GPU";
    benchmark.options.push_back({.name = "volume",
                                 .help = "Which recording of the store; 0 is the newest that suits the axes",
                                 .defaults = "0",
                                 .min = 0,
                                 .max = 1 << 20});
    benchmark.run = recording::run;
    return benchmark;
}

}  // namespace gpupath

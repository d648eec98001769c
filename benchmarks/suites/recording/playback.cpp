// A recording from the recorder's disk into the GPU, which reads it one-sidedly. See docs/recording.md.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "benchmarks/suites/recording/axes.hpp"
#include "benchmarks/suites/recording/rounds.hpp"
#include "benchmarks/suites/recording/store.hpp"

namespace gpupath {
namespace recording {
namespace {

// What the recorder tells the processor.
struct PlaybackPlan {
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
    const VolumeQuery query{c.options().size("volume"), params.size("block"), params.size("streams"),
                            params.size("bytes")};
    if (has_store(c)) {
        return open_volume(store_of(c), query);
    }
    const std::uint64_t block = query.block == 0 ? usual_block : query.block;
    if (query.volume != 0) {
        throw std::runtime_error("--volume needs --store");
    }
    if (query.bytes % block != 0) {
        throw Failure(FailureCode::error, "--bytes is not a whole number of blocks of 1M", "give --block");
    }
    const Header header{.block = block,
                        .blocks = (query.bytes == 0 ? usual_bytes : query.bytes) / block,
                        .channels = std::max<std::uint64_t>(1, query.streams),
                        .seed = seed};
    prepare_store(store_of(c), header);
    return scratch_volume(store_of(c), header);
}

PlaybackPlan plan_of(Case& c, const Volume& volume) {
    PlaybackPlan plan{volume.channels[0].header, volume.channels.size()};
    const std::uint64_t asked = c.params().size("bytes") / plan.header.block;
    std::vector<std::string> tails;
    for (const Channel& channel : volume.channels) {
        std::uint64_t& blocks = plan.blocks[channel.header.channel];
        blocks = asked == 0 ? channel.header.blocks : asked;
        if (has_store(c)) {
            blocks = std::min(blocks, channel.durable());
            channel.need(blocks);
            tails.push_back(channel.torn_tail());
        }
    }
    std::erase(tails, "");
    const std::string torn = fmt::format("{}", fmt::join(tails, "; "));
    if (std::ranges::max(plan.blocks) == 0) {
        throw std::runtime_error("there is nothing to play: " + torn);
    }
    if (!torn.empty()) {
        c.warn(Warning::torn_tail, torn);
    }
    return plan;
}

Pass play(StreamSet& stream_set, const Volume& volume, const PlaybackPlan& plan, Fault fault) {
    std::vector<kernels::Findings> findings(plan.streams);
    for (const StreamEndpoint& endpoint : stream_set.endpoints()) {
        if (endpoint.transform) {
            endpoint.transform->begin(plan.header.of_channel(endpoint.number).signal_seed(), true);
        }
    }
    const auto receive = [&](StreamEndpoint& endpoint) {
        receive_blocks(endpoint.flow(plan.blocks[endpoint.number], fault), *endpoint.transform);
        return plan.blocks[endpoint.number];
    };
    Pass pass = stream_set.run(processor_rank, receive, [&](StreamEndpoint& endpoint) {
        Reader reader(volume.channels[endpoint.number], *endpoint.disk,
                      [&](std::uint64_t /*number*/, const std::byte* data) {
                          kernels::cpu_chirp().add_words(reinterpret_cast<const kernels::Complex*>(data),
                                                         stream_set.block() / kernels::row_bytes,
                                                         &findings[endpoint.number], nullptr);
                      });
        send_blocks(endpoint.flow(plan.blocks[endpoint.number], fault), reader);
        return plan.blocks[endpoint.number];
    });
    for (const StreamEndpoint& endpoint : stream_set.endpoints()) {
        if (endpoint.transform) {
            findings[endpoint.number] = endpoint.transform->findings();
        }
    }
    stream_set.check(findings, "does not transform back into the signal");
    return pass;
}

void run(Case& c) {
    const std::uint64_t seed = c.next_seed();
    c.team().barrier();  // a case that is skipped needs no store
    const bool recorder = c.rank() == recorder_rank;
    const Volume volume = recorder ? volume_for(c, seed) : Volume{};
    const PlaybackPlan plan = c.team().gather_plain(recorder ? plan_of(c, volume) : PlaybackPlan{})[recorder_rank];
    const std::vector blocks(plan.blocks.begin(), plan.blocks.begin() + plan.streams);

    StreamSet stream_set(c, plan.streams, plan.header.block, kernels::Direction::inverse);
    if (!has_store(c)) {
        stream_set.run(recorder_rank, [&](StreamEndpoint& endpoint) {
            Prerecorder stage(volume.channels[endpoint.number], *endpoint.disk);
            return run_alone(endpoint.port, stage, endpoint.ring.depth(), blocks[endpoint.number], HUGE_VAL);
        });
    }
    const auto drop_cache = [&] {
        for (const Channel& channel : volume.channels) {
            channel.data.drop_cache();
        }
    };
    const auto disk_alone = [&](double seconds) {
        drop_cache();
        return stream_set.run(recorder_rank, [&](StreamEndpoint& endpoint) {
            return run_disk_alone(endpoint, volume.channels[endpoint.number].data, false, blocks[endpoint.number],
                                  seconds);
        });
    };
    const auto whole = [&](Fault fault, bool /*last*/) {
        drop_cache();
        return play(stream_set, volume, plan, fault);
    };
    measure(c, stream_set, {blocks, disk_alone, whole}, store_of(c));

    if (has_store(c)) {
        c.evidence("volume", c.team().first_of(volume.folder.filename()));
    }
    c.evidence("block_bytes", static_cast<std::int64_t>(plan.header.block));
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

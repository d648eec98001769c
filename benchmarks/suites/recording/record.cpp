// Spectra from the GPU to a recorder's disk. See docs/recording.md.
#include <fmt/format.h>

#include <cmath>
#include <ctime>

#include "benchmarks/suites/recording/axes.hpp"
#include "benchmarks/suites/recording/rounds.hpp"
#include "benchmarks/suites/recording/store.hpp"

namespace gpupath {
namespace recording {
namespace {

class Recording {
  public:
    Recording(Case& c, const Header& header)
        : c_(c), header_(header), stream_set_(c, header.channels, header.block, kernels::Direction::forward) {}

    void run() {
        measure(c_, stream_set_,
                {.blocks = std::vector(header_.channels, header_.blocks),
                 .disk = [&](double seconds) { return disk_alone(seconds); },
                 // Only the last round is kept, so the disk never holds more than one recording of this case.
                 .whole = [&](Fault fault,
                              bool last) { return whole(fault, last && has_store(c_) && fault == Fault::none); }},
                store_of(c_));
    }

  private:
    [[nodiscard]] Volume make_volume(bool kept) const {
        return c_.rank() == recorder_rank ? (kept ? create_volume : scratch_volume)(store_of(c_), header_) : Volume{};
    }

    Pass disk_alone(double seconds) {
        const Volume volume = make_volume(false);
        return stream_set_.run(recorder_rank, [&](StreamEndpoint& endpoint) {
            return run_disk_alone(endpoint, volume.channels[endpoint.number].data, true, header_.blocks, seconds);
        });
    }

    Pass whole(Fault fault, bool kept) {
        header_.seed = c_.next_seed();
        header_.started = std::time(nullptr);
        const Volume volume = make_volume(kept);
        for (const StreamEndpoint& endpoint : stream_set_.endpoints()) {
            if (endpoint.transform) {
                endpoint.transform->begin(header_.of_channel(endpoint.number).signal_seed(), false);
            }
        }
        const auto write = [&](StreamEndpoint& endpoint) {
            const Channel& channel = volume.channels[endpoint.number];
            const std::chrono::microseconds sync_every(c_.options().number("sync"));
            Writer writer(channel, *endpoint.disk, sync_every, [&](std::uint64_t durable) {
                if (kept) {
                    fmt::print("# {}: {} of {} blocks durable\n", channel.data.name(), durable, header_.blocks);
                    static_cast<void>(std::fflush(stdout));
                }
            });
            receive_blocks(endpoint.flow(header_.blocks, fault), writer);
            return header_.blocks;
        };
        Pass pass = stream_set_.run(recorder_rank, write, [&](StreamEndpoint& endpoint) {
            send_blocks(endpoint.flow(header_.blocks, fault), *endpoint.transform);
            return header_.blocks;
        });
        read_back(volume);
        if (kept) {
            c_.evidence("volume", c_.team().first_of(volume.folder.filename()));
        }
        return pass;
    }

    void read_back(const Volume& volume) {
        std::vector<kernels::Findings> findings;
        for (const StreamEndpoint& endpoint : stream_set_.endpoints()) {
            findings.push_back(endpoint.transform ? endpoint.transform->findings() : kernels::Findings{});
        }
        stream_set_.run(recorder_rank, [&](StreamEndpoint& endpoint) {
            const Channel& channel = volume.channels[endpoint.number];
            const std::size_t rows = header_.block / kernels::row_bytes;
            channel.data.drop_cache();
            Reader reader(channel, *endpoint.disk, [&](std::uint64_t number, const std::byte* data) {
                const auto* spectra = reinterpret_cast<const kernels::Complex*>(data);
                kernels::compare_spectra(spectra, {channel.header.signal_seed(), number * rows, rows},
                                         findings[endpoint.number]);
                kernels::cpu_chirp().add_words(spectra, rows, &findings[endpoint.number], nullptr);
            });
            return run_alone(endpoint.port, reader, endpoint.ring.depth(), header_.blocks, HUGE_VAL);
        });
        stream_set_.check(findings, "on the disk is not the spectrum of the signal");
    }

    Case& c_;
    Header header_;
    StreamSet stream_set_;
};

void run(Case& c) {
    const Params& params = c.params();
    const Header header{.block = params.size("block"),
                        .blocks = params.size("bytes") / params.size("block"),
                        .channels = params.size("streams")};
    Recording recording(c, header);
    if (c.rank() == recorder_rank) {
        prepare_store(store_of(c), header);
    }
    recording.run();
}

}  // namespace
}  // namespace recording

Benchmark record_benchmark() {
    Benchmark benchmark = recording::stream_benchmark(false);
    benchmark.name = "record";
    benchmark.summary = "A stream of spectra from the GPU, over a link, to a recorder's disk";
    benchmark.options.push_back({.name = "sync",
                                 .help = "How often the blocks so far are made durable",
                                 .defaults = "500ms",
                                 .min = 0,
                                 .max = 60'000'000,
                                 .kind = Axis::Kind::time});
    benchmark.run = recording::run;
    return benchmark;
}

}  // namespace gpupath

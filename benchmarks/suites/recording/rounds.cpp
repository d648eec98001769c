#include "benchmarks/suites/recording/rounds.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace gpupath::recording {
namespace {

// Of the budget, in each round.
constexpr double disk_share = 0.25;
constexpr double link_share = 0.04;
constexpr double fft_share = 0.01;
constexpr std::size_t most_rounds = 1000;

class Idle final : public Stage {
  public:
    void start(std::uint64_t number) override { done_ = number + 1; }
    std::uint64_t done() override { return done_; }

  private:
    std::uint64_t done_ = 0;
};

class BareDisk final : public Stage {
  public:
    BareDisk(Disk& disk, const File& file, bool writing, std::uint64_t blocks)
        : ring_(disk.ring()),
          transfers_(disk.transfers(file, writing)),
          file_(file),
          writing_(writing),
          blocks_(blocks) {}

    void start(std::uint64_t number) override {
        const std::size_t block = ring_.block;
        if (const std::uint64_t step = (std::uint64_t{4} << 30) / block; writing_ && number % step == 0) {
            file_.reserve(number * block, std::min(step, blocks_ - number) * block);
        }
        transfers_->start(number);
    }
    std::uint64_t done() override { return transfers_->done(); }
    void finish() override {
        if (writing_) {
            file_.sync();
        }
    }

  private:
    const Ring& ring_;
    std::unique_ptr<Stage> transfers_;
    const File& file_;
    bool writing_;
    std::uint64_t blocks_;
};

Pass fft_alone(StreamSet& stream_set, std::uint64_t blocks, double seconds) {
    for (const StreamEndpoint& endpoint : stream_set.endpoints()) {
        if (endpoint.transform) {
            endpoint.transform->begin(endpoint.number, false);
        }
    }
    return stream_set.run(processor_rank, [&](StreamEndpoint& endpoint) {
        return run_alone(endpoint.port, *endpoint.transform, endpoint.ring.depth(), blocks, seconds);
    });
}

Pass link_alone(StreamSet& stream_set, std::uint64_t blocks) {
    const auto end = [&](auto move) {
        return [=](StreamEndpoint& endpoint) {
            Idle nothing;
            move(endpoint.flow(blocks, Fault::none), nothing);
            return blocks;
        };
    };
    return stream_set.run(stream_set.receiver(), end(receive_blocks), end(send_blocks));
}

void add(Series& series, double value) { series.add_batch({&value, 1}); }

// Rates are kept as seconds per byte.
struct Samples {
    Series whole;
    std::vector<Series> streams;
    std::array<Series, 2> busy_cpus;
    std::array<std::pair<const char*, Series>, 3> stages{{{"fft", {}}, {"link", {}}, {"disk", {}}}};

    void add_stages(const std::array<Pass, 3>& passes) {
        for (std::size_t stage = 0; stage < passes.size(); ++stage) {
            add(stages[stage].second, passes[stage].seconds_per_byte());
        }
    }

    void add_whole(const Pass& pass) {
        add(whole, pass.seconds_per_byte());
        streams.resize(pass.bytes.size());
        for (std::size_t stream = 0; stream < streams.size(); ++stream) {
            if (pass.bytes[stream] > 0) {
                add(streams[stream], pass.seconds[stream] / pass.bytes[stream]);
            }
        }
        add(busy_cpus[0], pass.busy_cpus[0]);
        add(busy_cpus[1], pass.busy_cpus[1]);
    }

    [[nodiscard]] const auto& slowest() const {
        return *std::ranges::max_element(stages, {}, [](const auto& stage) { return stage.second.median(); });
    }
};

void report(Case& c, const Samples& samples) {
    const auto rate = [&](const std::string& name, const Series& series) {
        const Scale scale = gigabytes_per_second(1);
        c.report_metric({name, scale, series.as_rate(scale.factor)});
    };
    const auto cpu = [&](const std::string& name, int rank) {
        c.report_metric({name, {"%", 100, false}, samples.busy_cpus[rank].as_time(100)});
    };
    rate("bandwidth", samples.whole);
    for (std::size_t stream = 0; stream < samples.streams.size(); ++stream) {
        if (samples.streams.size() > 1 && !samples.streams[stream].empty()) {
            rate(fmt::format("stream_{}", stream), samples.streams[stream]);
        }
    }
    for (const auto& [name, series] : samples.stages) {
        rate(name, series);
    }
    cpu("processor_cpu", processor_rank);
    cpu("recorder_cpu", recorder_rank);
    c.evidence("limit", samples.slowest().first);
    c.evidence("detail", fmt::format("limit: {}", samples.slowest().first));

    if (const std::size_t rounds = samples.whole.batches(); rounds < batches_for_interval) {
        c.warn(Warning::noisy,
               fmt::format("the budget allowed only {} round{}, too few for a 95% interval, so the range of "
                           "the samples stands in its place; raise --budget",
                           rounds, rounds == 1 ? "" : "s"));
    } else if (c.is_noisy(samples.whole.uncertainty())) {
        c.warn(Warning::noisy,
               fmt::format("the median was still uncertain by {:.0f}% when the rounds ended; raise --budget, "
                           "or stop other work on the nodes and the disk",
                           100 * samples.whole.uncertainty()));
    }
}

void record_evidence(Case& c, StreamSet& stream_set, const std::filesystem::path& store) {
    const bool recording = stream_set.receiver() == recorder_rank;
    c.evidence("io",
               c.team().first_of(c.rank() == recorder_rank ? stream_set.endpoints()[0].disk->io_mode(recording) : ""));
    c.evidence("file_system", c.team().first_of(c.rank() == recorder_rank ? file_system_of(store) : ""));
    c.evidence("operation", recording ? "send" : "read");
    std::vector<Link*> links;
    for (StreamEndpoint& endpoint : stream_set.endpoints()) {
        links.push_back(&endpoint.link);
    }
    record_links(c, links);
}

}  // namespace

std::uint64_t run_disk_alone(StreamEndpoint& endpoint, const File& file, bool writing, std::uint64_t blocks,
                             double seconds) {
    BareDisk disk(*endpoint.disk, file, writing, blocks);
    return run_alone(endpoint.port, disk, endpoint.ring.depth(), blocks, seconds);
}

void measure(Case& c, StreamSet& stream_set, const Experiment& experiment, const std::filesystem::path& store) {
    const Fault fault = c.next_fault();
    const double budget = c.settings().budget;
    const std::uint64_t longest = std::ranges::max(experiment.blocks);
    const auto block = static_cast<double>(stream_set.block());
    const double bytes = block * static_cast<double>(std::reduce(experiment.blocks.begin(), experiment.blocks.end()));

    // These pay for loading kernels and registering memory, and show how much the link moves in its share.
    const std::uint64_t ring = std::min<std::uint64_t>(longest, stream_set.endpoints()[0].ring.depth());
    fft_alone(stream_set, ring, 0);
    const double fitting =
        static_cast<double>(ring) * link_share * budget / std::ranges::max(link_alone(stream_set, ring).seconds);
    const auto link_blocks =
        static_cast<std::uint64_t>(std::clamp(fitting, static_cast<double>(ring), static_cast<double>(longest)));

    Samples samples;
    const Clock::time_point begin = Clock::now();
    const auto elapsed = [&] { return c.team().maximum({seconds_since(begin)})[0]; };
    double whole_seconds = 0;
    for (bool last = false; !last;) {
        const double round_begin = elapsed();
        samples.add_stages({fft_alone(stream_set, longest, fft_share * budget), link_alone(stream_set, link_blocks),
                            experiment.disk(disk_share * budget)});
        const double now = elapsed();
        // The first guess allows as long again for the check.
        whole_seconds = samples.whole.empty() ? 2 * bytes * samples.slowest().second.median() : whole_seconds;
        const std::size_t rounds = samples.whole.batches();
        last = now + 2 * whole_seconds + (now - round_begin) > budget || rounds + 1 >= most_rounds ||
               (rounds + 1 >= batches_for_interval && samples.whole.uncertainty() <= c.settings().precision);
        if (fault == Fault::error && c.rank() == recorder_rank) {
            throw std::runtime_error("an error was injected");
        }
        for (const StreamEndpoint& endpoint : stream_set.endpoints()) {
            endpoint.clear_ring();
        }
        samples.add_whole(experiment.whole(fault, last));
        whole_seconds = elapsed() - now;
    }
    report(c, samples);
    record_evidence(c, stream_set, store);
}

}  // namespace gpupath::recording

#include "benchmarks/suites/recording/stream_set.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <ctime>
#include <numeric>

#include "benchmarks/base/errors.hpp"
#include "benchmarks/base/wording.hpp"
#include "benchmarks/comm/exchange.hpp"
#include "benchmarks/memory/buffer.hpp"

namespace gpupath::recording {
namespace {

constexpr std::chrono::milliseconds between_stop_checks(20);

// The streams take the devices in turn.
std::string device_of(const Case& c, std::size_t stream) {
    const std::string& recorders = c.options().word("recorder-devices");
    const std::string& list = c.rank() == recorder_rank && !recorders.empty() ? recorders : c.options().word("devices");
    std::vector<std::string> names(1);
    for (const char letter : list) {
        letter == ',' ? names.push_back({}) : names.back().push_back(letter);
    }
    if (names.size() > 1 && std::ranges::count(names, "") > 0) {
        throw std::runtime_error(fmt::format("the list of devices '{}' has an empty name", list));
    }
    return names[stream % names.size()];
}

template <class Plain>
using ByStream = std::array<Plain, most_channels>;

}  // namespace

std::size_t ring_bytes(std::size_t block) { return block * std::clamp<std::size_t>((16 << 20) / block, 4, 256); }

std::string too_few_cpus(std::size_t streams, double cpus) {
    return fmt::format("a rank has {0} for {1}; launch with mpirun --map-by slot:PE={2} or srun --cpus-per-task {2}",
                       counted(std::floor(100 * cpus) / 100, "CPU"), counted(streams, "stream"), 2 * streams);
}

StreamEndpoint::StreamEndpoint(Case& c, std::size_t number, std::size_t block, kernels::Direction direction)
    : number(number),
      link(c.team(), {1 - c.rank()}, device_of(c, number)),
      port(link, 1 - c.rank(), c.team().watchdog()) {
    const bool playback = direction == kernels::Direction::inverse;
    if (c.rank() == processor_rank) {
        const Ring own{memory_kind(c.params().word("memory")).allocate(ring_bytes(block)), block};
        transform = std::make_unique<Transform>(own, direction, path_of(c.params()).stages());
        ring = transform->wire();
    } else {
        ring = {playback ? link.allocate(ring_bytes(block)) : pageable_memory.allocate(ring_bytes(block)), block};
        disk = std::make_unique<Disk>(ring);
    }
    clear_ring();
    if (playback) {
        region = std::make_unique<RemoteRegion>(link, recorder_rank, ring.memory);
    }
}

void StreamEndpoint::clear_ring() const {
    if (const Buffer& memory = ring.memory; memory.kind->on_device) {
        gpu::Stream stream;
        gpu::runtime().set(memory.device, {}, memory.bytes, stream.handle());
        stream.wait();
    } else {
        std::memset(memory.host, 0, memory.bytes);
    }
}

double Pass::seconds_per_byte() const { return std::ranges::max(seconds) / std::reduce(bytes.begin(), bytes.end()); }

StreamSet::StreamSet(Case& c, std::size_t streams, std::size_t block, kernels::Direction direction)
    : c_(c), block_(block), receiver_(direction == kernels::Direction::forward ? recorder_rank : processor_rank) {
    if (const MemoryKind& memory = memory_kind(c.params().word("memory")); c.rank() == processor_rank) {
        need_memory(c, {&memory});
        skip_if(memory.needs_gpu ? gpu::Fft::problem() : MaybeSkip());
        c.evidence("transform", memory.needs_gpu ? "cufft" : "cpu");
    }
    if (const double cpus = c.world().cpus_of(c.rank()); cpus < static_cast<double>(streams)) {
        c.warn(Warning::shared_core, too_few_cpus(streams, cpus));
    }
    for (std::size_t stream = 0; stream < streams; ++stream) {
        c.team().barrier();  // a rank that skips must not leave the other connecting
        endpoints_.emplace_back(c, stream, block, direction);
    }
}

void StreamSet::on_threads(const std::function<void(StreamEndpoint&)>& work) {
    const auto interrupt = [&] {
        for (StreamEndpoint& endpoint : endpoints_) {
            endpoint.link.interrupt();
        }
    };
    // The first error is the cause, and the others are the interruption.
    std::exception_ptr cause;
    std::once_flag once;
    const auto guarded = [&](const auto& step) {
        try {
            step();
        } catch (...) {
            std::call_once(once, [&] { cause = std::current_exception(); });
            interrupt();
        }
    };
    const bool on_gpu = c_.rank() == processor_rank && memory_kind(c_.params().word("memory")).needs_gpu;
    std::vector<std::future<void>> threads;
    guarded([&] {
        for (StreamEndpoint& endpoint : endpoints_) {
            threads.push_back(std::async(std::launch::async, guarded, [&] {
                if (on_gpu) {
                    gpu::runtime().select(c_.gpu_index());
                }
                work(endpoint);
            }));
        }
        for (const std::future<void>& thread : threads) {
            while (thread.wait_for(between_stop_checks) != std::future_status::ready) {
                c_.team().throw_if_peer_stopped();
            }
        }
    });
    threads.clear();
    if (cause) {
        std::rethrow_exception(cause);
    }
}

Pass StreamSet::run(int rank, const Job& job, const Job& peers_job) {
    struct Seen {
        ByStream<std::uint64_t> blocks;
        ByStream<double> seconds;
        double busy_cpus;
    };
    Seen own{};
    const Job& own_job = c_.rank() == rank ? job : peers_job;
    c_.team().barrier();
    const std::clock_t cpu_begin = std::clock();
    const Clock::time_point begin = Clock::now();
    on_threads([&](StreamEndpoint& endpoint) {
        endpoint.port.open();
        own.blocks[endpoint.number] = own_job ? own_job(endpoint) : 0;
        own.seconds[endpoint.number] = seconds_since(begin);
        endpoint.port.close();
    });
    own.busy_cpus = static_cast<double>(std::clock() - cpu_begin) / CLOCKS_PER_SEC / seconds_since(begin);

    const std::vector<Seen> seen = c_.team().gather_plain(own);
    Pass pass{{}, {}, {seen[0].busy_cpus, seen[1].busy_cpus}};
    for (const StreamEndpoint& endpoint : endpoints_) {
        pass.bytes.push_back(static_cast<double>(seen[rank].blocks[endpoint.number] * block_));
        pass.seconds.push_back(seen[rank].seconds[endpoint.number]);
    }
    return pass;
}

void StreamSet::check(const std::vector<kernels::Findings>& own, const char* what) {
    ByStream<kernels::Findings> padded{};
    std::ranges::copy(own, padded.begin());
    const auto all = c_.team().gather_plain(padded);
    for (std::size_t stream = 0; stream < own.size(); ++stream) {
        const std::size_t rows = block_ / kernels::row_bytes;
        if (const kernels::Mismatch& wrong = all[receiver_][stream].wrong; wrong.count > 0) {
            throw wrong_data(fmt::format("in stream {}, row {} of block {} {}", stream, wrong.first % rows,
                                         wrong.first / rows, what));
        }
        if (all[0][stream].sum != all[1][stream].sum) {
            throw wrong_data(
                fmt::format("the blocks of stream {} changed on their way, since their sums at the two "
                            "ends differ",
                            stream));
        }
    }
}

}  // namespace gpupath::recording

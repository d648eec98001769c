// Point-to-point tests by the definitions of the OSU Micro-Benchmarks. See docs/p2p.md.
#include <algorithm>
#include <cmath>

#include "benchmarks/p2p/endpoint.hpp"

namespace gpupath {
namespace p2p {
namespace {

// A larger window hides no more latency, and only takes longer.
constexpr double most_window_bytes = 1 << 30;

// Rank r of the first half is paired with r + ranks / 2. Only `rate` uses more than the first pair.
struct Seat {
    Seat(const Params& params, int ranks, int rank)
        : pairs(params.word("test") == "rate" ? ranks / 2 : 1),
          first(rank < pairs),
          second(rank >= ranks / 2 && rank < ranks / 2 + pairs),
          peer(first ? rank + ranks / 2 : rank - ranks / 2),
          memory(&memory_kind(params.word(first ? "src" : "dst"))) {
        const bool both_ways = params.word("test") == "latency" || params.word("test") == "bibandwidth";
        role = {.sends = first || (second && both_ways), .receives = second || (first && both_ways)};
    }

    int pairs;
    bool first;
    bool second;
    int peer;
    const MemoryKind* memory;
    Role role;
};

// For a window of one message.
Footprint footprint(const Params& params, int ranks, int rank) {
    const Seat seat(params, ranks, rank);
    const auto slot = static_cast<double>(slots_for(1, params.size("bytes")).stride);
    const double bytes = slot * ((seat.role.sends ? 1 : 0) + (seat.role.receives ? 1 : 0));
    Footprint need = seat.memory->footprint(bytes);
    need += path_of(params).footprint(*seat.memory, seat.role.sends ? 2 * bytes : bytes);
    need.needs_gpu = memory_kind(params.word("src")).needs_gpu || memory_kind(params.word("dst")).needs_gpu;
    return need;
}

double window_messages(const Params& params) {
    const auto bytes = static_cast<double>(std::max<std::int64_t>(params.number("bytes"), 1));
    return std::clamp(std::floor(most_window_bytes / bytes), 1.0, static_cast<double>(params.number("window")));
}

double window_bytes(const Params& params) {
    return window_messages(params) * static_cast<double>(params.number("bytes"));
}

// The window that was asked for, or the largest that takes at most half of every rank's share of memory.
Window fitting_window(Case& c) {
    const Params& params = c.params();
    const World& world = c.world();
    const Placement& here = world.ranks[c.rank()];
    const Footprint each = footprint(params, c.ranks(), c.rank());
    const auto fitting = [](double available, std::size_t sharers, double needed) {
        return needed == 0 ? HUGE_VAL : available / 2 / static_cast<double>(sharers) / needed;
    };
    const double own =
        std::min({window_messages(params), fitting(here.host_bytes, world.on_node_of(c.rank()).size(), each.host),
                  fitting(here.gpu_bytes, world.on_gpu_of(c.rank()).size(), each.device)});
    const auto messages = static_cast<std::size_t>(std::max(1.0, -c.team().maximum({-own})[0]));
    return {messages, params.size("bytes"), params.word("buffers") == "single"};
}

// Known only within a node, and not between two GPUs, whose link `transfer` does not measure.
Ceiling ceiling_of(const Case& c) {
    const bool from_gpu = memory_kind(c.params().word("src")).on_device;
    const bool to_gpu = memory_kind(c.params().word("dst")).on_device;
    const bool both_ways = c.params().word("test") == "bibandwidth";
    const bool staged = path_of(c.params()).host_copies > 0;
    const std::string locality = c.world().locality(0, c.ranks() / 2, from_gpu && to_gpu);
    if (locality == "same-gpu") {
        return {staged ? "h2d" : "d2d"};
    }
    if (locality == "network" || (from_gpu && to_gpu && !staged)) {
        return {};
    }
    if (!from_gpu && !to_gpu) {
        return {"h2h", both_ways ? 2.0 : 1.0};
    }
    if (both_ways) {
        return {"both"};
    }
    return {to_gpu ? "h2d" : "d2h"};
}

void latency(Case& c, const Path& path, const Seat& seat, Endpoint& here) {
    Mover out(path, c.team(), here, {.sends = true});
    Mover in(path, c.team(), here, {.receives = true});
    gpu::Stream stream;

    Measurement trip = here.checked_measurement();
    trip.keeps_time = seat.first;
    trip.timed = [&](const Iteration& iteration) {
        (seat.first ? out : in).run(iteration, stream);
        (seat.first ? in : out).run(iteration, stream);
    };
    c.report("latency", c.measure(trip).whole, microseconds(0.5));
}

void streaming(Case& c, const Path& path, const Seat& seat, Endpoint& here, const Window& window) {
    Mover data(path, c.team(), here, seat.role);
    gpu::Stream stream;

    // One way, the sender's clock stops at a reply that is sent once the whole window has arrived.
    const bool both_ways = c.params().word("test") == "bibandwidth";
    Messages reply;
    if (!both_ways && (seat.first || seat.second)) {
        const Buffer byte = pageable_memory.allocate(1);
        *byte.host = {};
        (seat.first ? reply.receives : reply.sends).push_back({seat.peer, byte});
    }
    const auto acknowledgement = direct_path.make(c.team(), reply);

    Measurement flow = here.checked_measurement();
    flow.keeps_time = seat.role.sends;
    flow.timed = [&](const Iteration& iteration) {
        data.run(iteration, stream);
        acknowledgement->run(stream);
    };
    const Timing timing = c.measure(flow);

    const auto messages = static_cast<double>(window.messages) * (both_ways ? 2 : seat.pairs);
    const double bytes = messages * static_cast<double>(window.bytes);
    c.evidence("window", static_cast<std::int64_t>(window.messages));
    if (c.params().word("test") == "rate") {
        c.evidence("pairs", seat.pairs);
        c.report_total("rate", timing.whole, per_second(messages, "msg/s"));
        c.report_total("bandwidth", timing.whole, gigabytes_per_second(bytes));
    } else {
        c.report("bandwidth", timing.whole, gigabytes_per_second(bytes, ceiling_of(c)));
    }
}

void run(Case& c) {
    const Params& params = c.params();
    const Seat seat(params, c.ranks(), c.rank());
    const Path& path = need_path(c, memory_kind(params.word("src")), memory_kind(params.word("dst")),
                                 seat.first ? std::vector{seat.peer} : std::vector<int>{});
    const Window window = fitting_window(c);
    Endpoint here(*seat.memory, window, seat.role, c.rank(), seat.peer);
    c.evidence("peer", c.ranks() / 2);
    if (params.word("test") == "latency") {
        latency(c, path, seat, here);
    } else {
        streaming(c, path, seat, here, window);
    }
}

std::string normalise(Params& params, int /*ranks*/) {
    if (params.word("dst") == "same") {
        params.set("dst", params.word("src"));
    }
    if (params.word("test") == "latency") {
        params.set("window", 1);
        params.set("buffers", "per-slot");
    }
    return {};
}

}  // namespace
}  // namespace p2p

Benchmark p2p_benchmark() {
    std::vector<std::string> destinations = names_in(memory_kinds());
    destinations.emplace_back("same");
    return {.name = "p2p",
            .summary = "Latency, bandwidth and message rate between two ranks",
            .axes = {{"test", "What to measure", "latency,bandwidth", {"latency", "bandwidth", "bibandwidth", "rate"}},
                     path_axis(),
                     {"src", "The first rank's memory", "pageable,device", names_in(memory_kinds())},
                     {"dst", "The second rank's memory", "same", destinations},
                     {.name = "window", .help = "Messages in flight", .defaults = "64", .min = 1, .max = 4096},
                     {"buffers",
                      "A buffer per message in flight, or one for all as in OSU",
                      "per-slot",
                      {"per-slot", "single"}},
                     {.name = "bytes", .help = "Message size", .defaults = "1:4M", .min = 0, .max = largest_message}},
            .main_metrics = {"latency", "bandwidth", "rate"},
            .min_ranks = 2,
            .normalise = p2p::normalise,
            .footprint = p2p::footprint,
            .cost = p2p::window_bytes,
            .run = p2p::run};
}

}  // namespace gpupath

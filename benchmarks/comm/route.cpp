#include "benchmarks/comm/route.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "benchmarks/base/json.hpp"
#include "benchmarks/base/units.hpp"
#include "benchmarks/harness/case.hpp"
#include "benchmarks/platform/mpi_info.hpp"
#include "benchmarks/platform/ucx/endpoint_info.hpp"
#include "benchmarks/platform/ucx/intercept.hpp"

namespace gpupath {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MessageEnd, bytes, memory, derived, flag, endpoint)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(UsedTransport, transport, protocol)

namespace {

// The largest message through MPI for one locality and memory kind. The evidence describes these.
struct Example {
    int from = 0;
    int to = 0;
    MessageEnd end;
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Example, from, to, end)

using Examples = std::map<std::string, Example>;

void offer(Examples& examples, const World& world, const Example& example) {
    const bool on_device = memory_kind(example.end.memory).on_device;
    const std::string sort = example.from == example.to ? "self" : world.locality(example.from, example.to, on_device);
    const auto [place, first] = examples.emplace(sort + example.end.memory, example);
    if (!first && example.end.bytes > place->second.end.bytes) {
        place->second = example;
    }
}

// What all ranks saw.
struct Findings {
    Examples examples;
    std::set<std::string> localities;
    std::set<UsedTransport> transports;
    std::set<std::string> off_node;
    std::size_t chunk = 0;
};

Findings gather_findings(Case& c, const PathRequest& request) {
    const TransferLog& transfer_log = c.team().transfer_log();
    Findings own;
    for (const auto& [key, end] : transfer_log.sends) {
        offer(own.examples, c.world(), {c.rank(), key.first, end});
    }
    for (const int peer : request.peers) {
        own.localities.insert(peer == c.rank()
                                  ? "self"
                                  : c.world().locality(c.rank(), peer, request.from.on_device && request.to.on_device));
    }

    Findings all;
    for (const std::string& text : c.team().gather(to_text(
             {own.examples, own.localities, transfer_log.transports, transfer_log.off_node, transfer_log.chunk}))) {
        const Json gathered = Json::parse(text);
        for (const auto& [sort, example] : gathered[0].get<Examples>()) {
            offer(all.examples, c.world(), example);
        }
        all.localities.merge(gathered[1].get<std::set<std::string>>());
        all.transports.merge(gathered[2].get<std::set<UsedTransport>>());
        all.off_node.insert(gathered[3].get<std::string>());
        all.chunk = std::max(all.chunk, gathered[4].get<std::size_t>());
    }
    all.off_node.erase("");
    return all;
}

ucx::Side side_of(const Json& gathered, const MessageEnd& end) {
    const MemoryKind& kind = memory_kind(end.memory);
    ucx::Side side{ucx::parse_tables(gathered.at("printed")), kind.on_device ? "cuda" : "host", end.flag,
                   ucx::parse_tables(gathered.at("cached"))};
    if (kind.other_ucx_type != nullptr &&
        std::ranges::count(side.tables, kind.other_ucx_type, &ucx::Table::local) > 0) {
        side.memory = kind.other_ucx_type;
    }
    side.memory = end.derived ? "generic" : side.memory;
    return side;
}

// `gathered` has the tables and the receives of the example's two ranks.
std::optional<ucx::Choice> choice_for(const Example& example, const std::vector<Json>& gathered, const World& world,
                                      bool& on_device) {
    MessageEnd arrival;
    for (const auto& [key, end] : gathered[example.to].at("receives").get<TransferLog::Ends>()) {
        arrival = key.first == example.from && end.bytes == example.end.bytes ? end : arrival;
    }
    if (arrival.memory.empty()) {
        return std::nullopt;
    }
    on_device = memory_kind(example.end.memory).on_device || memory_kind(arrival.memory).on_device;
    if (auto choice = ucx::follow_endpoint(example.end.endpoint, example.end.bytes, example.end.flag, on_device)) {
        return choice;
    }
    const ucx::Side sender = side_of(gathered[example.from], example.end);
    const char* scope = ucx::scope_between(world.on_one_node(example.from, example.to), sender.tables);
    return ucx::follow(sender, side_of(gathered[example.to], arrival), example.from == example.to ? "self" : scope,
                       example.end.bytes);
}

std::string transport_without_tables(const Example& example, const World& world) {
    const Placement& from = world.ranks[example.from];
    const Placement& to = world.ranks[example.to];
    // Among several nodes, the trial messages say nothing of those within one.
    const bool as_tried = from.node != to.node || (world.nodes() == 1 && example.from != example.to);
    if (as_tried && (from.mpi_over_tcp || to.mpi_over_tcp)) {
        return "tcp";
    }
    const std::string provider = libfabric_provider();
    return from.node != to.node && !provider.empty() ? provider : "unknown";
}

std::vector<Json> gather_tables(Case& c, const Examples& examples) {
    const bool involved = std::ranges::any_of(
        examples, [&](const auto& entry) { return entry.second.from == c.rank() || entry.second.to == c.rank(); });
    Json own;
    if (involved) {
        own = {{"printed", ucx::printed_tables()},
               {"cached", ucx::cached_tables()},
               {"receives", c.team().transfer_log().receives}};
    }
    std::vector<Json> gathered;
    for (const std::string& text : c.team().gather(to_text(own))) {
        gathered.push_back(Json::parse(text));
    }
    return gathered;
}

void record_list(Case& c, const char* key, const std::set<std::string>& values, const char* separator) {
    if (!values.empty()) {
        c.evidence(key, fmt::format("{}", fmt::join(values, separator)));
    }
}

}  // namespace

void record_route(Case& c, const Path& path, const PathRequest& request) {
    const Findings findings = gather_findings(c, request);
    const std::vector<Json> gathered = gather_tables(c, findings.examples);
    if (c.rank() != 0) {
        return;
    }
    std::set<std::string> transports;
    std::set<std::string> protocols;
    std::set<std::string> lanes;
    for (const UsedTransport& used : findings.transports) {
        transports.insert(used.transport);
        protocols.insert(used.protocol);
    }
    for (const auto& [sort, example] : findings.examples) {
        bool on_device = false;
        const ucx::Choice choice =
            choice_for(example, gathered, c.world(), on_device)
                .value_or(ucx::Choice{"unknown", "", {transport_without_tables(example, c.world())}, false});
        transports.insert(choice.transports.begin(), choice.transports.end());
        protocols.insert(choice.protocol);
        lanes.insert(choice.lanes);
        if (on_device && choice.through_host_buffer) {
            c.warn(Warning::host_staged,
                   fmt::format("MPI passed {} of device data through a host buffer ({}); compare the "
                               "other paths, or try gpupath tune",
                               format_bytes(static_cast<double>(example.end.bytes)), choice.protocol));
        }
    }
    lanes.erase("");
    c.evidence("pml", selected_pml());
    c.evidence("transport", "unknown");
    record_list(c, "transport", transports, ",");
    record_list(c, "protocol", protocols, "; ");
    record_list(c, "lanes", lanes, "; ");
    record_list(c, "locality", findings.localities, ",");
    record_list(c, "off_node", findings.off_node, ",");
    // For a network, NCCL's kernel hands the bytes to a thread on the host.
    const bool by_proxy =
        std::ranges::any_of(transports, [](const std::string& name) { return name.starts_with("NET/"); });
    const std::string initiator(c.team().transfer_log().by_kernel ? "kernel" : path.initiator);
    c.evidence("initiator",
               path.queued() && (by_proxy || !findings.off_node.empty()) ? initiator + ",host" : initiator);
    if (findings.chunk != 0) {
        c.evidence("chunk", static_cast<std::int64_t>(findings.chunk));
    }
}

}  // namespace gpupath

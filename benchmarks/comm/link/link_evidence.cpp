// Finds the transport and protocol of a Link's transfers in UCX's protocol tables.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "benchmarks/comm/link/link.hpp"
#include "benchmarks/harness/case.hpp"
#include "benchmarks/platform/ucx/one_sided_tables.hpp"

namespace gpupath {
namespace {

using Findings = std::map<std::string, std::set<std::string>>;

const char* type_of(bool on_device) { return on_device ? "cuda" : "host"; }

const char* scope_of(const Case& c, int peer, const std::vector<ucx::Table>& tables) {
    return ucx::scope_between(peer < c.ranks() && c.world().on_one_node(c.rank(), peer), tables);
}

// `transfer` is this rank's end of it.
void add(Case& c, Findings& findings, const std::optional<ucx::Choice>& choice, const LargestTransfer& transfer) {
    if (choice && !choice->transports.empty()) {
        findings["transport"].insert(choice->transports.begin(), choice->transports.end());
    } else {
        findings["transport"].insert("unknown");
    }
    findings["protocol"].insert(choice ? choice->protocol : "unknown");
    findings["lanes"].insert(choice ? choice->lanes : "");
    const bool on_gpus = transfer.on_device && transfer.peer_on_device;
    findings["locality"].insert(transfer.peer >= c.ranks() ? "unknown"
                                                           : c.world().locality(c.rank(), transfer.peer, on_gpus));
    if (choice && choice->through_host_buffer && (transfer.on_device || transfer.peer_on_device)) {
        c.warn(
            Warning::host_staged,
            fmt::format("UCX passed device data through a host buffer ({}); compare pinned memory", choice->protocol));
    }
}

void add_read(Case& c, Findings& findings, ucx::Worker& worker, const LargestTransfer& read) {
    std::optional<ucx::Choice> choice = ucx::Choice{"copy from memory that UCX mapped", "", {"rkey_ptr"}, false};
    if (!worker.mapped(read.region)) {
        const ucx::Side side{ucx::parse_read_tables(worker.printed_tables()), type_of(read.on_device),
                             ucx::OperationFlag::plain, ucx::parse_read_tables(worker.cached_tables())};
        choice = ucx::follow_read(side, type_of(read.peer_on_device), scope_of(c, read.peer, side.tables), read.bytes);
    }
    add(c, findings, choice, read);
    const char* emulated = choice && choice->protocol.find("emulation") != std::string::npos ? "yes" : "no";
    findings["emulated"].insert(choice ? emulated : "unknown");
}

// Collective. The receivers of messages of `bytes` follow them through both sides' tables.
void add_message(Case& c, Findings& findings, ucx::Worker& worker, const LargestTransfer& sent,
                 LargestTransfer received, std::size_t bytes) {
    const std::vector<std::string> printed_tables = c.team().gather(worker.printed_tables());
    const std::vector<std::string> cached_tables = c.team().gather(worker.cached_tables());
    const LargestTransfer message = c.team().gather_plain(sent).at(received.peer);
    if (message.bytes != bytes || received.bytes < bytes) {
        return;
    }
    const auto side_of = [&](int rank, bool on_device) {
        return ucx::Side{ucx::parse_tables(printed_tables[rank]), type_of(on_device), ucx::OperationFlag::plain,
                         ucx::parse_tables(cached_tables[rank])};
    };
    received.peer_on_device = message.on_device;
    const ucx::Side sender = side_of(received.peer, message.on_device);
    const char* scope = scope_of(c, received.peer, sender.tables);
    add(c, findings, ucx::follow(sender, side_of(c.rank(), received.on_device), scope, bytes), received);
}

void record(Case& c, const char* key, const std::set<std::string>& own, const char* separator) {
    std::set<std::string> all;
    for (const std::string& text : c.team().gather(fmt::format("{}\n", fmt::join(own, "\n")))) {
        for (std::size_t at = 0; at < text.size(); at = text.find('\n', at) + 1) {
            all.insert(text.substr(at, text.find('\n', at) - at));
        }
    }
    all.erase("");
    if (!all.empty()) {
        c.evidence(key, fmt::format("{}", fmt::join(all, separator)));
    }
}

}  // namespace

void record_links(Case& c, const std::vector<Link*>& links) {
    Findings own;
    for (Link* link : links) {
        const Team::Values largest =
            c.team().maximum({static_cast<double>(link->read_.bytes), static_cast<double>(link->sent_.bytes)});
        // If the reads are larger, the messages are only control traffic.
        if (largest[1] > largest[0]) {
            add_message(c, own, *link->worker_, link->sent_, link->received_, static_cast<std::size_t>(largest[1]));
        } else if (link->read_.bytes > 0) {
            add_read(c, own, *link->worker_, link->read_);
        }
    }
    c.evidence("transport", "unknown");
    for (const char* key : {"transport", "locality", "emulated"}) {
        record(c, key, own[key], ",");
    }
    for (const char* key : {"protocol", "lanes"}) {
        record(c, key, own[key], "; ");
    }
}

}  // namespace gpupath

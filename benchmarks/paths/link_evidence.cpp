// Which way the bytes of a Link went, from UCX's own protocol tables.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "benchmarks/harness/case.hpp"
#include "benchmarks/paths/link.hpp"
#include "benchmarks/ucx/read_tables.hpp"

namespace gpupath {
namespace {

using Findings = std::map<std::string, std::set<std::string>>;

const char* type_of(bool on_device) { return on_device ? "cuda" : "host"; }

// Nodes that are containers of one machine are one node to UCX.
const char* scope_of(const Case& c, int peer, const std::vector<ucx::Table>& tables) {
    const bool apart = (peer >= c.ranks() || c.world().ranks[c.rank()].node != c.world().ranks[peer].node) &&
                       std::ranges::count(tables, "inter-node", &ucx::Table::scope) > 0;
    return apart ? "inter-node" : "intra-node";
}

std::optional<ucx::Choice> choice_for_read(const Case& c, ucx::Worker& worker, int region, int owner, bool into_device,
                                           bool from_device, std::size_t bytes) {
    if (worker.mapped(region)) {
        return ucx::Choice{"copy from memory that UCX mapped", "", {"rkey_ptr"}, false};
    }
    const ucx::Side side{ucx::parse_read_tables(worker.heard()), type_of(into_device), ucx::Manner::plain,
                         ucx::parse_read_tables(worker.held())};
    return ucx::follow_read(side, type_of(from_device), scope_of(c, owner, side.tables), bytes);
}

void add(Findings& findings, const std::optional<ucx::Choice>& choice) {
    if (choice && !choice->transports.empty()) {
        findings["transport"].insert(choice->transports.begin(), choice->transports.end());
    } else {
        findings["transport"].insert("unknown");
    }
    findings["protocol"].insert(choice ? choice->protocol : "unknown");
    findings["lanes"].insert(choice ? choice->lanes : "");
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
    Team& team = c.team();
    Findings own;
    const auto saw = [&](const std::optional<ucx::Choice>& choice, int peer, bool here_on_device,
                         bool there_on_device) {
        add(own, choice);
        own["locality"].insert(
            peer >= c.ranks() ? "unknown" : c.world().locality(c.rank(), peer, here_on_device && there_on_device));
        if (choice && choice->through_host_buffer && (here_on_device || there_on_device)) {
            c.warn("host-staged",
                   fmt::format("UCX passed device data through a host buffer ({}); compare pinned memory",
                               choice->protocol));
        }
    };
    for (Link* link : links) {
        ucx::Worker& worker = *link->worker_;
        // Messages beside larger reads only steer them.
        const Team::Values largest =
            team.maximum({static_cast<double>(link->read_.bytes), static_cast<double>(link->sent_.bytes)});
        if (largest[0] >= largest[1]) {
            if (const Link::Largest& read = link->read_; read.bytes > 0) {
                const auto choice =
                    choice_for_read(c, worker, read.region, read.peer, read.on_device, read.peer_on_device, read.bytes);
                saw(choice, read.peer, read.on_device, read.peer_on_device);
                const char* emulated = choice && choice->protocol.find("emulation") != std::string::npos ? "yes" : "no";
                own["emulated"].insert(choice ? emulated : "unknown");
            }
            continue;
        }
        const std::vector<std::string> heard = team.gather(worker.heard());
        const std::vector<std::string> held = team.gather(worker.held());
        const std::vector<Link::Largest> sent = team.gather_plain(link->sent_);
        const Link::Largest& received = link->received_;
        if (const Link::Largest& message = sent[received.peer];
            received.bytes >= message.bytes && static_cast<double>(message.bytes) == largest[1]) {
            const auto side_of = [&](int rank, bool on_device) {
                return ucx::Side{ucx::parse_tables(heard[rank]), type_of(on_device), ucx::Manner::plain,
                                 ucx::parse_tables(held[rank])};
            };
            const ucx::Side sender = side_of(received.peer, message.on_device);
            saw(ucx::follow(sender, side_of(c.rank(), received.on_device), scope_of(c, received.peer, sender.tables),
                            message.bytes),
                received.peer, received.on_device, message.on_device);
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

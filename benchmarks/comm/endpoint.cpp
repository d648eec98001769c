#include "benchmarks/comm/endpoint.hpp"

namespace gpupath {

Endpoint::Endpoint(const MemoryKind& kind, Window window, Role role, int rank, int peer, Tuning tuning)
    : window_(window), rank_(rank), peer_(peer), tuning_(tuning) {
    if (role.sends) {
        source_.emplace(kind, window.slots());
    }
    if (role.receives) {
        sink_.emplace(kind, window.slots());
    }
}

Messages Endpoint::messages(Role directions, bool last_iteration) const {
    Messages messages{.tuning = tuning_};
    for (std::size_t i = 0; i < window_.messages; ++i) {
        const std::size_t slot = window_.single_buffer ? 0 : i;
        if (directions.sends && source_) {
            messages.sends.push_back({peer_, source_->slot(slot, last_iteration)});
        }
        if (directions.receives && sink_) {
            messages.receives.push_back({peer_, sink_->slot(slot)});
        }
    }
    return messages;
}

Measurement Endpoint::checked_measurement() {
    Measurement measurement;
    measurement.prepare = [this](const Batch& batch) {
        if (source_) {
            source_->fill(seed_for(batch, rank_));
        }
        if (sink_) {
            sink_->poison(seed_for(batch, peer_));
        }
    };
    measurement.check = [this](const Batch& batch) { return sink_ ? sink_->check(seed_for(batch, peer_)) : ""; };
    measurement.corrupt = [this] {
        if (sink_) {
            sink_->corrupt();
        }
    };
    return measurement;
}

Mover::Mover(const Path& path, Team& team, const Endpoint& endpoint, Role directions)
    : usual_(path.make(team, endpoint.messages(directions, false))),
      last_(path.make(team, endpoint.messages(directions, true))) {}

std::unique_ptr<Exchange> acknowledgement(Team& team, int peer, bool awaits) {
    Messages reply{.tuning = {.payload = false}};
    if (peer >= 0) {
        const Buffer byte = pageable_memory.allocate(1);
        *byte.host = {};
        (awaits ? reply.receives : reply.sends).push_back({peer, byte});
    }
    return direct_path.make(team, reply);
}

}  // namespace gpupath

// How the blocks of one stream pass from a stage on one rank to a stage on the other.
//
// The receiver says how many blocks it has room for, and the sender starts no others. So nothing is dropped, nothing
// piles up, and no work is done before the receiver has started its clock.
#pragma once

#include "benchmarks/comm/link/remote_region.hpp"
#include "benchmarks/harness/settings.hpp"
#include "benchmarks/suites/recording/port.hpp"
#include "benchmarks/suites/recording/stage.hpp"

namespace gpupath::recording {

struct Flow {
    Port& port;
    const Ring& ring;
    // The sender's ring, if the receiver reads from it. Otherwise the sender sends.
    RemoteRegion* region;
    std::uint64_t blocks;
    Fault fault;
};

void send_blocks(const Flow& flow, Stage& source);
void receive_blocks(const Flow& flow, Stage& sink);

// Runs a stage with no link, for `blocks` or until `seconds` have passed. Returns how many it did.
std::uint64_t run_alone(Port& port, Stage& stage, std::size_t depth, std::uint64_t blocks, double seconds);

}  // namespace gpupath::recording

// The messages between a client and the server.
#pragma once

#include <cstdint>

#include "benchmarks/memory/buffer.hpp"

namespace gpupath::camera {

enum Tag : std::uint8_t { ask_tag, frame_tag, outcome_tag, pace_tag };

// A client of `rma` says only `done`.
enum class Ask : std::uint8_t { from_newest, from_next, another, done };

// The reply is the frame and then this, since only the end of a send shows whether the frame stayed whole.
struct Outcome {
    std::uint64_t frame;
    std::uint64_t whole;
};

// Sets the period of a free-running camera outside the job. It expires, so that a client that dies does not leave the
// camera slow.
struct Pace {
    double period_seconds;
    double lasts_seconds;
};

// A value in memory that a transfer can keep alive.
template <class Plain>
Buffer message(const Plain& value) {
    const auto owner = std::make_shared<Plain>(value);
    return {reinterpret_cast<std::byte*>(owner.get()), nullptr, owner, sizeof(Plain), &pageable_memory};
}

}  // namespace gpupath::camera

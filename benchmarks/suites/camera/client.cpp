#include "benchmarks/suites/camera/client.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <deque>

#include "benchmarks/base/errors.hpp"
#include "benchmarks/platform/gpu/stream.hpp"
#include "benchmarks/suites/camera/backoff.hpp"

namespace gpupath::camera {
namespace {

constexpr std::uint64_t torn_frames_to_give_up = 64;
constexpr std::byte poison_byte{0xA5};

}  // namespace

Client::Usage& Client::Usage::operator+=(const Usage& other) {
    good += other.good;
    torn += other.torn;
    dropped += other.dropped;
    seconds += other.seconds;
    cpu_seconds += other.cpu_seconds;
    return *this;
}

Client::Client(Link& link, const Layout& layout, const MemoryKind& memory, const Options& options)
    : link_(link),
      layout_(layout),
      options_(options),
      memory_(memory.allocate(places_for(options.window) * layout.stride())) {
    for (std::size_t offset = 0; offset < memory_.bytes; offset += layout.stride()) {
        places_.push_back({memory_.slice(offset, layout.frame_bytes())});
    }
    poison();
}

Client::Place& Client::place_for(bool final) {
    Place& apart = places_.back();
    // The last frame goes to a place of its own. If it is torn, the fetch that replaces it goes there again.
    return final && !apart.good_frame ? apart : places_[turn_ % (places_.size() - 1)];
}

Client::Usage Client::pull(Channel& channel, std::size_t frames, Start start, bool last) {
    const Clock::time_point begin = Clock::now();
    Usage usage;
    std::deque<Place*> open;
    std::optional<std::uint64_t> previous;
    std::uint64_t torn_in_a_row = 0;
    Clock::time_point first_torn;

    const auto count = [&](const Outcome& outcome) {
        Place& place = *open.front();
        open.pop_front();
        place.busy = false;
        usage.dropped += previous && outcome.frame > *previous ? outcome.frame - *previous - 1 : 0;
        previous = outcome.frame;
        if (outcome.whole != 0 || options_.accepts_torn) {
            place.good_frame = outcome.frame;
            ++usage.good;
            torn_in_a_row = 0;
            return;
        }
        ++usage.torn;
        if (++torn_in_a_row == 1) {
            first_torn = Clock::now();
        } else if (torn_in_a_row >= torn_frames_to_give_up && seconds_since(first_torn) > options_.timeout_seconds) {
            throw Skip(SkipCode::unsupported, "the camera overwrote every frame before it was read",
                       "raise --slots or --period");
        }
    };
    const auto fetch = [&] {
        Place& place = place_for(last && usage.good + open.size() + 1 == frames);
        if (usage.good + open.size() == frames || place.busy || !channel.fetch(place.pixels)) {
            return false;
        }
        place.busy = true;
        place.good_frame.reset();
        open.push_back(&place);
        ++turn_;
        return true;
    };

    channel.begin(start);
    for (Backoff backoff;;) {
        bool busy = fetch();
        while (const std::optional<Outcome> outcome = channel.collect()) {
            count(*outcome);
            busy = true;
        }
        if (usage.good == frames) {
            break;
        }
        backoff.after(busy || link_.progress(), link_, channel.longest_sleep());
    }
    usage.seconds = seconds_since(begin);
    return usage;
}

void Client::poison() {
    if (memory_.kind->on_device) {
        gpu::Stream stream;
        gpu::runtime().set(memory_.device, poison_byte, memory_.bytes, stream.handle());
        stream.wait();
    } else {
        std::fill_n(memory_.host, memory_.bytes, poison_byte);
    }
    for (Place& place : places_) {
        place.good_frame.reset();
    }
}

std::string Client::check() const {
    if (!places_.back().good_frame) {
        return "the last frame did not arrive";
    }
    std::vector<std::byte> expected(layout_.frame_bytes());
    for (const Place& place : places_) {
        if (!place.good_frame) {
            continue;
        }
        draw(layout_, *place.good_frame, expected.data());
        const Buffer found = place.pixels.on_host();
        if (std::memcmp(found.host, expected.data(), expected.size()) != 0) {
            const auto at = static_cast<std::size_t>(std::mismatch(expected.begin(), expected.end(), found.host).first -
                                                     expected.begin());
            return fmt::format("frame {} differs from the camera's, first at row {}, column {}", *place.good_frame,
                               at / layout_.edge, at % layout_.edge);
        }
    }
    return {};
}

void Client::corrupt() const { places_.back().pixels.corrupt(layout_.frame_bytes() - 1); }

}  // namespace gpupath::camera

// The camera's pictures, the ring that holds them, and the rule by which a reader knows that a frame is whole.
//
// The ring is a page that begins with the state word, and then its slots. Frame k lies in slot k modulo their number.
// analysis/gpupath/tango/frames.py reads the same layout and checks the same pictures.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "benchmarks/base/units.hpp"
#include "benchmarks/harness/sampler.hpp"
#include "benchmarks/memory/buffer.hpp"

namespace gpupath::camera {

struct Layout {
    static constexpr std::size_t page = 4096;

    std::size_t edge;  // in pixels of one byte
    std::size_t slots;
    std::uint64_t seed = 0;

    [[nodiscard]] std::size_t frame_bytes() const { return edge * edge; }
    [[nodiscard]] std::size_t stride() const { return round_up(frame_bytes(), page); }
    [[nodiscard]] std::size_t bytes() const { return page + slots * stride(); }
    [[nodiscard]] std::size_t offset_of(std::uint64_t frame) const { return page + frame % slots * stride(); }
    // A reader that falls further behind gives frames up, and keeps the rest of the ring as its margin.
    [[nodiscard]] std::size_t most_lag() const { return std::max<std::size_t>(slots / 4, 1); }
};

// A fixed gradient, with the frame's number in the first 8 pixels and its own noise in the middle sixteenth.
void draw(const Layout& layout, std::uint64_t frame, std::byte* pixels);

// The camera's progress.
struct State {
    std::uint64_t made = 0;  // whole frames
    bool writing = false;    // the next one

    // No transport promises to read 8 bytes in one piece, so the word carries a check of itself.
    [[nodiscard]] std::uint64_t word() const;
    static std::optional<State> of(std::uint64_t word);

    // For a state that was read after the frame: whether the camera had not yet begun to overwrite the frame's slot.
    [[nodiscard]] bool left_intact(std::uint64_t frame, const Layout& layout) const {
        return made + (writing ? 1 : 0) <= frame + layout.slots;
    }
};

// Where a run of frames begins.
enum class Start : bool { newest, next };

// Which frame a reader gets next: each in turn, until it falls too far behind.
class Cursor {
  public:
    Cursor() = default;
    Cursor(Start start, std::uint64_t made) : next_(start == Start::newest ? made - 1 : made) {}

    std::optional<std::uint64_t> take(std::uint64_t made, const Layout& layout);

  private:
    std::uint64_t next_ = 0;
};

// Writes frames into a ring, and never waits for a reader.
class Camera {
  public:
    // Fills the ring.
    Camera(const Layout& layout, Buffer ring);

    [[nodiscard]] const Layout& layout() const { return layout_; }
    [[nodiscard]] State state() const { return {made_, false}; }
    [[nodiscard]] Buffer frame(std::uint64_t number) const {
        return ring_.slice(layout_.offset_of(number), layout_.frame_bytes());
    }

    // The next frame is due in one period from now.
    void start(double period_seconds);
    // Makes the frames that are due, or the first of them if they are large, and returns whether there were any.
    // A camera that is far behind does not catch up.
    bool run();
    // In all calls of run().
    [[nodiscard]] double seconds_making() const { return std::chrono::duration<double>(making_).count(); }
    [[nodiscard]] double seconds_to_next() const { return -seconds_since(due_); }
    void make_frame();

  private:
    void publish(State state);

    Layout layout_;
    Buffer ring_;
    std::uint64_t made_ = 0;
    Clock::duration period_{};
    Clock::duration making_{};
    Clock::time_point due_ = Clock::time_point::max();
};

}  // namespace gpupath::camera

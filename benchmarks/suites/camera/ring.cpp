#include "benchmarks/suites/camera/ring.hpp"

#include <atomic>
#include <cstring>
#include <vector>

#include "kernels/portable.hpp"

namespace gpupath::camera {
namespace {

constexpr int count_bits = 48;
// The thread that makes frames also answers clients, and each step of a transfer waits for it.
constexpr std::size_t pixels_in_a_turn = 1 << 20;

void draw_what_changes(const Layout& layout, std::uint64_t frame, std::byte* pixels) {
    std::memcpy(pixels, &frame, sizeof frame);
    const std::size_t edge = layout.edge;
    const std::size_t width = edge / 4;
    const std::size_t margin = (edge - width) / 2;
    std::uint64_t index = kernels::mix(layout.seed + frame);
    for (std::size_t y = margin; y < margin + width; ++y) {
        std::byte* row = pixels + y * edge + margin;
        std::size_t x = 0;
        for (; x + 8 <= width; x += 8) {
            const std::uint64_t noise = kernels::mix(index++);
            std::memcpy(row + x, &noise, 8);
        }
        if (x < width) {
            const std::uint64_t noise = kernels::mix(index++);
            std::memcpy(row + x, &noise, width - x);
        }
    }
}

}  // namespace

void draw(const Layout& layout, std::uint64_t frame, std::byte* pixels) {
    const std::size_t edge = layout.edge;
    std::vector<std::byte> ramp(2 * edge);
    for (std::size_t i = 0; i < ramp.size(); ++i) {
        ramp[i] = static_cast<std::byte>(i * 128 / edge);
    }
    for (std::size_t y = 0; y < edge; ++y) {
        std::memcpy(pixels + y * edge, &ramp[y], edge);
    }
    draw_what_changes(layout, frame, pixels);
}

std::uint64_t State::word() const {
    const std::uint64_t count = 2 * made + (writing ? 1 : 0);
    return count | (kernels::mix(count) >> count_bits << count_bits);
}

std::optional<State> State::of(std::uint64_t word) {
    const std::uint64_t count = word & ((std::uint64_t{1} << count_bits) - 1);
    const State state{count / 2, count % 2 == 1};
    return state.word() == word ? std::optional(state) : std::nullopt;
}

std::optional<std::uint64_t> Cursor::take(std::uint64_t made, const Layout& layout) {
    if (next_ >= made) {
        return std::nullopt;
    }
    // Not quite to the newest, so that there are enough frames to keep several reads in flight.
    if (made - next_ > layout.most_lag()) {
        next_ = made - (layout.most_lag() + 1) / 2;
    }
    return next_++;
}

Camera::Camera(const Layout& layout, Buffer ring) : layout_(layout), ring_(std::move(ring)) {
    for (; made_ < layout.slots; ++made_) {
        draw(layout, made_, frame(made_).host);
    }
    publish(state());
}

void Camera::start(double period_seconds) {
    period_ = std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(period_seconds));
    due_ = Clock::now() + period_;
}

bool Camera::run() {
    const Clock::time_point now = Clock::now();
    if (now < due_) {
        return false;
    }
    due_ = std::max(due_, now - static_cast<Clock::rep>(layout_.most_lag() - 1) * period_);
    const std::size_t most = std::clamp<std::size_t>(pixels_in_a_turn / layout_.frame_bytes(), 1, layout_.most_lag());
    for (std::size_t count = 0; count < most && due_ <= now; ++count, due_ += period_) {
        make_frame();
    }
    making_ += Clock::now() - now;
    return true;
}

void Camera::make_frame() {
    publish({made_, true});
    draw_what_changes(layout_, made_, ring_.host + layout_.offset_of(made_));
    publish({++made_, false});
}

// The fences keep stores of pixels from being reordered across the store of the state word.
void Camera::publish(State state) {
    std::atomic_ref(*ring_.as<std::uint64_t>()).store(state.word(), std::memory_order_release);
    std::atomic_thread_fence(std::memory_order_release);
}

}  // namespace gpupath::camera

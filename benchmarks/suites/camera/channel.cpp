#include "benchmarks/suites/camera/channel.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <deque>
#include <utility>

#include "benchmarks/base/errors.hpp"

namespace gpupath::camera {
namespace {

class RequestChannel final : public Channel {
  public:
    RequestChannel(Link& link, int server, std::size_t window) : link_(link), server_(server), window_(window) {}

    void begin(Start start) override { ask_ = start == Start::newest ? Ask::from_newest : Ask::from_next; }

    bool fetch(const Buffer& into) override {
        if (std::cmp_greater_equal(std::ranges::count_if(open_, [&](const Open& o) { return !link_.done(o.frame); }),
                                   window_)) {
            return false;
        }
        const Buffer outcome = message(Outcome{});
        const TransferId frame = link_.receive(into, server_, frame_tag);
        open_.push_back({frame, link_.receive(outcome, server_, outcome_tag), outcome});
        link_.send(message(std::exchange(ask_, Ask::another)), server_, ask_tag);
        return true;
    }

    std::optional<Outcome> collect() override {
        if (open_.empty() || !link_.done(open_.front().frame) || !link_.done(open_.front().notice)) {
            return std::nullopt;
        }
        const Outcome outcome = *open_.front().outcome.as<Outcome>();
        open_.pop_front();
        return outcome;
    }

  private:
    struct Open {
        TransferId frame;
        TransferId notice;
        Buffer outcome;
    };

    Link& link_;
    int server_;
    std::size_t window_;
    Ask ask_ = Ask::another;
    std::deque<Open> open_;
};

// Reads in flight together have no order, so the state word that judges a frame is read only once the frame is here.
class RmaChannel final : public Channel {
  public:
    RmaChannel(Link& link, RemoteRegion& ring, const Layout& layout, std::size_t window, double poll_seconds)
        : link_(link), ring_(ring), layout_(layout), window_(window), poll_seconds_(poll_seconds) {}

    void begin(Start start) override {
        start_ = start;
        poll_ = read_state();
    }

    bool fetch(const Buffer& into) override {
        judge_arrivals();
        if (std::cmp_greater_equal(std::ranges::count_if(open_, [](const Open& open) { return !open.after; }),
                                   window_)) {
            return false;
        }
        const std::optional<std::uint64_t> frame = next_frame();
        if (frame) {
            open_.push_back({*frame, ring_.read(layout_.offset_of(*frame), into)});
        }
        return frame.has_value();
    }

    std::optional<Outcome> collect() override {
        judge_arrivals();
        if (open_.empty()) {
            return std::nullopt;
        }
        Open& oldest = open_.front();
        const std::optional<State> state = oldest.after ? seen(*oldest.after) : std::nullopt;
        if (!state) {
            return std::nullopt;
        }
        const Outcome outcome{oldest.frame, state->left_intact(oldest.frame, layout_) ? 1U : 0U};
        open_.pop_front();
        return outcome;
    }

    [[nodiscard]] double longest_sleep() const override {
        if (poll_) {
            return link_.done(poll_->read) && starved_ ? 0 : 1;
        }
        return starved_ ? poll_seconds_ - seconds_since(polled_) : 1;
    }

  private:
    struct StateRead {
        TransferId read;
        Buffer word;
    };
    struct Open {
        std::uint64_t frame;
        TransferId read;
        std::optional<StateRead> after = {};
    };

    StateRead read_state() {
        const Buffer word = message(std::uint64_t{0});
        std::atomic_thread_fence(std::memory_order_acquire);
        polled_ = Clock::now();
        return {ring_.read(0, word), word};
    }

    // Reads again if the state word itself was torn.
    std::optional<State> seen(StateRead& latest) {
        while (link_.done(latest.read)) {
            if (const std::optional<State> state = State::of(*latest.word.as<std::uint64_t>())) {
                std::atomic_thread_fence(std::memory_order_acquire);
                made_ = std::max(made_, state->made);
                torn_words_ = 0;
                return state;
            }
            if (++torn_words_ == most_torn_words) {
                throw wrong_data("the ring's state word fails its own check every time");
            }
            latest = read_state();
        }
        return std::nullopt;
    }

    void judge_arrivals() {
        for (Open& open : open_) {
            if (!open.after && link_.done(open.read)) {
                open.after = read_state();
            }
        }
    }

    std::optional<std::uint64_t> next_frame() {
        if (starved_ && !poll_ && seconds_since(polled_) >= poll_seconds_) {
            poll_ = read_state();
        }
        if (poll_ && seen(*poll_)) {
            poll_.reset();
            if (start_) {
                cursor_ = {*start_, made_};
                start_.reset();
            }
        }
        const std::optional<std::uint64_t> frame = start_ ? std::nullopt : cursor_.take(made_, layout_);
        starved_ = !frame;
        return frame;
    }

    static constexpr int most_torn_words = 1000;

    Link& link_;
    RemoteRegion& ring_;
    Layout layout_;
    std::size_t window_;
    double poll_seconds_;
    std::optional<Start> start_;  // until the first look
    Cursor cursor_;
    std::uint64_t made_ = 0;
    bool starved_ = false;
    int torn_words_ = 0;
    std::optional<StateRead> poll_;
    Clock::time_point polled_;
    std::deque<Open> open_;
};

class MemcpyChannel final : public Channel {
  public:
    explicit MemcpyChannel(const Layout& layout) : camera_(layout, pageable_memory.allocate(layout.bytes())) {}

    void begin(Start /*start*/) override {}

    bool fetch(const Buffer& into) override {
        if (copied_) {
            return false;
        }
        frame_ = (frame_ + 1) % camera_.layout().slots;
        std::memcpy(into.host, camera_.frame(frame_).host, into.bytes);
        return copied_ = true;
    }

    std::optional<Outcome> collect() override {
        return std::exchange(copied_, false) ? std::optional(Outcome{frame_, 1}) : std::nullopt;
    }

  private:
    Camera camera_;
    std::uint64_t frame_ = 0;
    bool copied_ = false;
};

}  // namespace

std::unique_ptr<Channel> request_channel(Link& link, int server, std::size_t window) {
    return std::make_unique<RequestChannel>(link, server, window);
}

std::unique_ptr<Channel> rma_channel(Link& link, RemoteRegion& ring, const Layout& layout, std::size_t window,
                                     double poll_seconds) {
    return std::make_unique<RmaChannel>(link, ring, layout, window, poll_seconds);
}

std::unique_ptr<Channel> memcpy_channel(const Layout& layout) { return std::make_unique<MemcpyChannel>(layout); }

}  // namespace gpupath::camera

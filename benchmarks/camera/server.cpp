#include "benchmarks/camera/server.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "benchmarks/camera/idler.hpp"

namespace gpupath::camera {

std::string Server::Usage::slowness(double period_us, bool by_request) const {
    if (const double rate = static_cast<double>(frames) / seconds; period_us > 0 && rate < 0.9e6 / period_us) {
        return fmt::format(
            "the camera made {:.0f} frames a second and not {:.0f}; raise --period, or give the server a core of its "
            "own",
            rate, 1e6 / period_us);
    }
    // The server also answers reads that UCX emulates.
    if ((by_request || answering_seconds > 0.01 * seconds) && making_seconds > 0.5 * seconds) {
        return fmt::format(
            "the server spent {:.0f}% of its time making frames, and answers wait meanwhile, so the channel alone is "
            "quicker; set a longer --period",
            100 * making_seconds / seconds);
    }
    return {};
}

Server::Server(Link& link, Camera& camera, const std::vector<int>& clients) : link_(link), camera_(camera) {
    for (const int rank : clients) {
        const Buffer ask = message(Ask::done);
        guests_.push_back({rank, ask, link.receive(ask, rank, ask_tag)});
    }
}

void Server::serve() {
    const Clock::time_point start = Clock::now();
    const double cpu_at_start = thread_cpu_seconds();
    const std::uint64_t made_at_start = camera_.state().made;
    const double making_at_start = camera_.seconds_making();
    ++rounds_;
    Idler idler;
    while (std::ranges::any_of(guests_, [&](const Guest& guest) { return guest.rounds < rounds_; })) {
        camera_.run();
        const double before = thread_cpu_seconds();
        bool busy = link_.progress();
        for (Guest& guest : guests_) {
            busy = attend(guest) || busy;
        }
        usage_.answering_seconds += busy ? thread_cpu_seconds() - before : 0;
        idler.after(busy, link_, camera_.seconds_to_next());
    }
    usage_.seconds += seconds_since(start);
    usage_.cpu_seconds += thread_cpu_seconds() - cpu_at_start;
    usage_.making_seconds += camera_.seconds_making() - making_at_start;
    usage_.frames += camera_.state().made - made_at_start;
}

bool Server::attend(Guest& guest) {
    const State state = camera_.state();
    bool busy = false;
    while (link_.done(guest.asked)) {
        const Ask ask = *guest.ask.as<Ask>();
        if (ask == Ask::from_newest || ask == Ask::from_next) {
            guest.cursor = {ask == Ask::from_newest ? Start::newest : Start::next, state.made};
        }
        ++(ask == Ask::done ? guest.rounds : guest.waiting);
        guest.asked = link_.receive(guest.ask, guest.rank, ask_tag);
        busy = true;
    }
    for (; guest.waiting > 0; --guest.waiting) {
        const std::optional<std::uint64_t> frame = guest.cursor.take(state.made, camera_.layout());
        if (!frame) {
            break;
        }
        // Straight from the ring, as a read would be.
        guest.replies.push_back({*frame, link_.send(camera_.frame(*frame), guest.rank, frame_tag)});
        busy = true;
    }
    for (; !guest.replies.empty() && link_.done(guest.replies.front().sent); guest.replies.pop_front()) {
        const std::uint64_t frame = guest.replies.front().frame;
        link_.send(message(Outcome{frame, state.spares(frame, camera_.layout()) ? 1U : 0U}), guest.rank, outcome_tag);
        busy = true;
    }
    return busy;
}

}  // namespace gpupath::camera

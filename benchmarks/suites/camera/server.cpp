#include "benchmarks/suites/camera/server.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "benchmarks/suites/camera/backoff.hpp"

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
        clients_.push_back({rank, ask, link.receive(ask, rank, ask_tag)});
    }
}

void Server::serve() {
    const Clock::time_point start = Clock::now();
    const double cpu_at_start = thread_cpu_seconds();
    const std::uint64_t made_at_start = camera_.state().made;
    const double making_at_start = camera_.seconds_making();
    ++rounds_;
    Backoff backoff;
    while (std::ranges::any_of(clients_, [&](const ClientState& client) { return client.rounds < rounds_; })) {
        camera_.run();
        const double before = thread_cpu_seconds();
        bool busy = link_.progress();
        for (ClientState& client : clients_) {
            busy = answer(client) || busy;
        }
        usage_.answering_seconds += busy ? thread_cpu_seconds() - before : 0;
        backoff.after(busy, link_, camera_.seconds_to_next());
    }
    usage_.seconds += seconds_since(start);
    usage_.cpu_seconds += thread_cpu_seconds() - cpu_at_start;
    usage_.making_seconds += camera_.seconds_making() - making_at_start;
    usage_.frames += camera_.state().made - made_at_start;
}

bool Server::answer(ClientState& client) {
    const State state = camera_.state();
    bool busy = false;
    while (link_.done(client.asked)) {
        const Ask ask = *client.ask.as<Ask>();
        if (ask == Ask::from_newest || ask == Ask::from_next) {
            client.cursor = {ask == Ask::from_newest ? Start::newest : Start::next, state.made};
        }
        ++(ask == Ask::done ? client.rounds : client.waiting);
        client.asked = link_.receive(client.ask, client.rank, ask_tag);
        busy = true;
    }
    for (; client.waiting > 0; --client.waiting) {
        const std::optional<std::uint64_t> frame = client.cursor.take(state.made, camera_.layout());
        if (!frame) {
            break;
        }
        // Straight from the ring, as a read would be.
        client.replies.push_back({*frame, link_.send(camera_.frame(*frame), client.rank, frame_tag)});
        busy = true;
    }
    for (; !client.replies.empty() && link_.done(client.replies.front().sent); client.replies.pop_front()) {
        const std::uint64_t frame = client.replies.front().frame;
        link_.send(message(Outcome{frame, state.left_intact(frame, camera_.layout()) ? 1U : 0U}), client.rank,
                   outcome_tag);
        busy = true;
    }
    return busy;
}

}  // namespace gpupath::camera

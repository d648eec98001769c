#include "benchmarks/suites/camera/stream.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <numeric>

#include "benchmarks/suites/camera/external.hpp"

namespace gpupath::camera {
namespace {

constexpr double seconds_to_connect = 5;

// Often enough to see a new frame soon, and if the period allows, seldom enough for both ends to sleep in between.
double poll_seconds(double period) { return std::clamp(250e-6, period / 16, period / 4); }

std::vector<int> peers_of(const Case& c, bool external) {
    if (external || c.rank() != 0) {
        return external ? std::vector<int>{} : std::vector<int>{0};
    }
    std::vector<int> clients(c.ranks() - 1);
    std::iota(clients.begin(), clients.end(), 1);
    return clients;
}

Announcement announcement_for(Case& c) {
    const std::string& file = c.options().word("connect");
    if (file.empty()) {
        throw Skip(SkipCode::unsupported, "--source tango needs a device",
                   "run python -m gpupath.tango client, which finds it");
    }
    std::string line;
    if (c.rank() == 0) {
        std::getline(std::ifstream(file), line);
    }
    const std::optional<Announcement> found = Announcement::parse(c.team().first_of(line));
    if (!found) {
        throw std::runtime_error(fmt::format("--connect {} does not hold a device's fast_channel attribute", file));
    }
    if (const Params& asked = c.params(); found->layout.edge != asked.size("frame") ||
                                          found->layout.slots != asked.size("slots") ||
                                          found->period != asked.number("period")) {
        throw Skip(SkipCode::unsupported, "the device's camera has other settings",
                   fmt::format("use --frame {} --slots {} --period {}", found->layout.edge, found->layout.slots,
                               format_microseconds(found->period)));
    }
    return *found;
}

}  // namespace

Stream::Stream(Case& c)
    : c_(c),
      external_(c.params().word("source") == "tango"),
      period_(1e-6 * static_cast<double>(c.params().number("period"))),
      layout_{c.params().size("frame"), c.params().size("slots"), c.next_seed()},
      link_(c.team(), peers_of(c, external_), c.options().word("net-device")) {
    if (external_) {
        connect_to_external();
    } else {
        connect_to_rank_0();
    }
    if (!server_) {
        const std::size_t window = c.params().size("window");
        channel_ = ring_ ? rma_channel(link_, *ring_, layout_, window, poll_seconds(period_))
                         : request_channel(link_, peer_, window);
        const Client::Options options{window, c.settings().budget / 2, c.settings().fault == Fault::early};
        client_ = std::make_unique<Client>(link_, layout_, memory_kind(c.params().word("memory")), options);
    }
}

void Stream::connect_to_rank_0() {
    Buffer ring;
    if (c_.rank() == 0) {
        const bool shared = c_.params().word("source") == "shared";
        ring = shared ? link_.allocate(layout_.bytes()) : pageable_memory.allocate(layout_.bytes());
        camera_ = std::make_unique<Camera>(layout_, ring);
        server_ = std::make_unique<Server>(link_, *camera_, peers_of(c_, false));
    }
    if (c_.params().word("channel") == "rma") {
        ring_.emplace(link_, 0, ring);
    }
}

void Stream::connect_to_external() {
    const Announcement announced = announcement_for(c_);
    layout_ = announced.layout;
    try {
        peer_ = link_.connect(announced.address);
        const TransferId first = ring_.emplace(link_, peer_, announced.key, layout_.bytes()).read(0, message(0.0));
        const Clock::time_point start = Clock::now();
        link_.wait_until([&] { return link_.done(first) || seconds_since(start) > seconds_to_connect; },
                         Link::Idle::sleep);
        if (!link_.done(first)) {
            throw std::runtime_error(fmt::format("no answer in {} s", seconds_to_connect));
        }
    } catch (const std::runtime_error& error) {
        throw Skip(SkipCode::unsupported, fmt::format("UCX does not reach the device's camera ({})", error.what()),
                   "start it, and give both ends a transport and a network in common");
    }
}

void Stream::send_pace(double lasts_seconds) {
    if (external_ && free_running() && c_.rank() == 0) {
        link_.wait(link_.send(message(Pace{pace_, lasts_seconds}), peer_, pace_tag));
    }
}

void Stream::start_camera() {
    if (camera_) {
        camera_->start(free_running() ? pace_ : period_);
    }
    send_pace(c_.settings().budget + 1);
}

Client::Usage Stream::round(std::size_t frames, Start start, bool last) {
    if (server_) {
        server_->serve();
        return {};
    }
    return client_->pull(*channel_, frames, start, last);
}

void Stream::end_round() {
    if (client_ && !external_) {
        link_.wait(link_.send(message(Ask::done), peer_, ask_tag));
    }
}

void Stream::conclude() {
    send_pace(1e-9);
    record_links(c_, {&link_});
    c_.evidence("clients", clients());
}

}  // namespace gpupath::camera

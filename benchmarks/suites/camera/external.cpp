#include "benchmarks/suites/camera/external.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <charconv>
#include <cstdio>
#include <sstream>
#include <system_error>

#include "benchmarks/comm/link/worker.hpp"
#include "benchmarks/suites/camera/backoff.hpp"
#include "benchmarks/suites/camera/protocol.hpp"
#include "kernels/portable.hpp"

namespace gpupath::camera {
namespace {

constexpr const char* format_name = "gpupath-camera-1";
// Of a free-running camera that no client of the fast channel has paced. No attribute is read this fast.
constexpr double unpaced_bytes_per_second = 10e9;
constexpr double seconds_between_input_checks = 0.02;

std::string to_hex(const std::string& bytes) {
    std::string hex;
    for (const char byte : bytes) {
        hex += fmt::format("{:02x}", static_cast<unsigned char>(byte));
    }
    return hex;
}

std::string from_hex(const std::string& hex) {
    std::string bytes;
    for (std::size_t at = 0; at + 1 < hex.size(); at += 2) {
        unsigned char byte = 0;
        std::from_chars(&hex[at], &hex[at + 2], byte, 16);
        bytes += static_cast<char>(byte);
    }
    return bytes;
}

Buffer map_file(int descriptor, std::size_t bytes) {
    void* memory = ftruncate(descriptor, static_cast<off_t>(bytes)) != 0
                       ? MAP_FAILED
                       : mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (memory == MAP_FAILED) {
        throw std::system_error(errno, std::generic_category(), "cannot map the ring");
    }
    return {static_cast<std::byte*>(memory),
            nullptr,
            {memory, [bytes](void* mapped) { munmap(mapped, bytes); }},
            bytes,
            &pageable_memory};
}

bool input_has_ended() {
    pollfd input{STDIN_FILENO, POLLIN, 0};
    return poll(&input, 1, 0) > 0;
}

struct PlainSleeper {
    static void sleep(double seconds) { std::this_thread::sleep_for(std::chrono::duration<double>(seconds)); }
};

// `answer` says whether it did anything.
template <class Sleeper, class Answer>
void run_until_input_ends(Camera& camera, Sleeper& sleeper, Answer answer) {
    for (Backoff backoff; !input_has_ended();) {
        for (const Clock::time_point start = Clock::now(); seconds_since(start) < seconds_between_input_checks;) {
            camera.run();
            const bool busy = answer();
            backoff.after(busy, sleeper, std::min(camera.seconds_to_next(), seconds_between_input_checks));
        }
    }
}

}  // namespace

std::string Announcement::text() const {
    const std::string body = fmt::format("{} {} {} {} {} {} {}", format_name, layout.edge, layout.slots, layout.seed,
                                         period, to_hex(address), to_hex(key));
    // UCX trusts an address, and may crash on a damaged one.
    std::uint64_t sum = 0;
    for (const char letter : body) {
        sum = kernels::mix(sum + static_cast<unsigned char>(letter));
    }
    return fmt::format("{} {:016x}", body, sum);
}

std::optional<Announcement> Announcement::parse(const std::string& text) {
    Announcement found{};
    std::string name;
    std::istringstream(text) >> name >> found.layout.edge >> found.layout.slots >> found.layout.seed >> found.period >>
        found.address >> found.key;
    found.address = from_hex(found.address);
    found.key = from_hex(found.key);
    return found.text() == text.substr(0, text.find_last_not_of(" \r\n") + 1) ? std::optional(found) : std::nullopt;
}

std::vector<double> serve_external(const Params& params, const std::vector<std::string>& arguments) {
    // The parent-death signal is sent when the thread that started this process ends, and TANGO's threads are
    // short-lived.
    prctl(PR_SET_PDEATHSIG, 0);
    const Layout layout{params.size("frame"), params.size("slots"), std::stoull(arguments.at(1))};
    const Buffer ring = map_file(std::stoi(arguments.at(0)), layout.bytes());
    Camera camera(layout, ring);
    const std::int64_t period = params.number("period");
    const double usual_period = period > 0 ? 1e-6 * static_cast<double>(period)
                                           : static_cast<double>(layout.frame_bytes()) / unpaced_bytes_per_second;
    camera.start(usual_period);

    std::unique_ptr<ucx::Worker> worker;
    try {
        worker = ucx::open_worker(arguments.size() > 2 ? arguments[2] : "");
        fmt::print("ready {}\n", Announcement{layout, period, worker->address(), worker->expose(ring)}.text());
    } catch (const std::runtime_error& error) {
        worker.reset();
        fmt::print("without {}\n", error.what());
    }
    static_cast<void>(std::fflush(stdout));
    // The parent stops reading here, and UCX's messages would fill the pipe.
    dup2(STDERR_FILENO, STDOUT_FILENO);

    if (!worker) {
        PlainSleeper plain;
        run_until_input_ends(camera, plain, [] { return false; });
        return {};
    }
    const Buffer notice = message(Pace{});
    ucx::TransferId receiving = worker->receive(pace_tag, notice);
    Clock::time_point paced_at;
    double lasts = 0;
    run_until_input_ends(camera, *worker, [&] {
        const bool busy = worker->progress();
        if (worker->done(receiving)) {
            if (const Pace pace = *notice.as<Pace>();
                period == 0 && pace.period_seconds > 0 && pace.period_seconds < 60) {
                camera.start(pace.period_seconds);
                paced_at = Clock::now();
                lasts = pace.lasts_seconds;
            }
            receiving = worker->receive(pace_tag, notice);
        }
        if (lasts > 0 && seconds_since(paced_at) > lasts) {
            camera.start(usual_period);
            lasts = 0;
        }
        return busy;
    });
    return {};
}

}  // namespace gpupath::camera

#pragma once

#include <string>
#include <vector>

#include "benchmarks/suites/camera/channel.hpp"

namespace gpupath::camera {

// Pulls frames into its memory, counts them, and checks those that it counted as good.
class Client {
  public:
    struct Usage {
        std::uint64_t good = 0;
        std::uint64_t torn = 0;     // overwritten before their read was over
        std::uint64_t dropped = 0;  // never read
        double seconds = 0;
        double cpu_seconds = 0;

        Usage& operator+=(const Usage& other);
    };

    struct Options {
        std::size_t window;
        // With nothing but torn frames for this long, the case is skipped.
        double timeout_seconds;
        // For --inject early: torn frames count as good, which the check must then find.
        bool accepts_torn;
    };

    Client(Link& link, const Layout& layout, const MemoryKind& memory, const Options& options);

    // Until that many were good. The last frame of a batch's `last` pull has a place that no other frame has touched.
    Usage pull(Channel& channel, std::size_t frames, Start start, bool last);

    void poison();
    // Every pixel of every good frame that is still here. Says what is wrong, or an empty string.
    [[nodiscard]] std::string check() const;
    void corrupt() const;

    // Frames on their way, as many again that await their outcome, and the last.
    static std::size_t places_for(std::size_t window) { return 2 * window + 1; }

  private:
    struct Place {
        Buffer pixels;
        std::optional<std::uint64_t> good_frame = {};
        bool busy = false;
    };

    Place& place_for(bool final);

    Link& link_;
    Layout layout_;
    Options options_;
    Buffer memory_;
    std::vector<Place> places_;
    std::size_t turn_ = 0;
};

}  // namespace gpupath::camera

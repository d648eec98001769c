#include <doctest/doctest.h>

#include <cstring>

#include "benchmarks/platform/ucx/one_sided_tables.hpp"
#include "benchmarks/suites/camera/external.hpp"
#include "benchmarks/suites/camera/ring.hpp"
#include "benchmarks/suites/camera/server.hpp"
#include "tests/cpp/random.hpp"

using namespace gpupath;
using namespace gpupath::camera;

TEST_CASE("a frame is spared exactly as long as its pixels are its own") {
    for (const std::size_t edge : {16, 37, 100}) {
        const Layout layout{edge, 3, 7};
        Camera camera(layout, pageable_memory.allocate(layout.bytes()));
        std::vector<std::byte> expected(layout.frame_bytes());
        for (int round = 0; round < 8; ++round, camera.make_frame()) {
            for (std::uint64_t frame = 0; frame < camera.state().made; ++frame) {
                draw(layout, frame, expected.data());
                const bool whole = std::memcmp(camera.frame(frame).host, expected.data(), expected.size()) == 0;
                CHECK(camera.state().left_intact(frame, layout) == whole);
            }
        }
    }
}

TEST_CASE("a camera that is behind with large frames gives the server a turn after each") {
    const Layout layout{1024, 16};
    Camera camera(layout, pageable_memory.allocate(layout.bytes()));
    camera.start(1e-9);
    for (std::size_t turns = 1; turns <= 3; ++turns) {
        while (!camera.run()) {
        }
        CHECK(camera.state().made == layout.slots + turns);
    }
    CHECK(camera.seconds_making() > 0);
}

TEST_CASE("a frame is torn from the moment that the camera begins on its slot") {
    const Layout layout{16, 4};
    CHECK(State{9, false}.left_intact(5, layout));
    CHECK_FALSE(State{9, true}.left_intact(5, layout));
    CHECK(State{9, true}.left_intact(6, layout));
}

TEST_CASE("a state word that was read in two pieces is refused") {
    Random random;
    int believed = 0;
    for (int trial = 0; trial < 2000; ++trial) {
        const State before{static_cast<std::uint64_t>(random.between(0, 1 << 30)), trial % 2 == 0};
        const std::uint64_t after = State{before.made + random.between(1, 1000), false}.word();
        REQUIRE(State::of(before.word()).value_or(State{}).word() == before.word());
        const std::uint64_t low = (std::uint64_t{1} << (8 * random.between(1, 7))) - 1;
        const std::uint64_t mixed = (before.word() & low) | (after & ~low);
        believed += mixed != before.word() && mixed != after && State::of(mixed) ? 1 : 0;
    }
    CHECK(believed == 0);
}

TEST_CASE("a cursor gives each frame once, in order, and drops some only when it is far behind") {
    Random random;
    for (const std::size_t slots : {2, 5, 64}) {
        const Layout layout{16, slots};
        std::uint64_t made = slots;
        std::uint64_t expected = made;
        Cursor cursor(Start::next, made);
        for (int step = 0; step < 2000; ++step, made += random.between(0, 3) == 0 ? random.between(0, 6) : 0) {
            const std::optional<std::uint64_t> taken = cursor.take(made, layout);
            REQUIRE(taken.has_value() == (expected < made));
            const std::uint64_t frame = taken.value_or(expected);
            REQUIRE((frame == expected) == (made - expected <= layout.most_lag()));
            REQUIRE((frame >= expected && made - frame <= layout.most_lag()));
            expected = frame + (taken ? 1 : 0);
        }
    }
}

TEST_CASE("an announcement comes back as it was, and any change to it is refused") {
    const Announcement announced{{512, 64, ~0ULL}, 1000, std::string("\0\xff a", 4), "key"};
    const std::string text = announced.text();
    CHECK(Announcement::parse(text + "\r\n").value_or(Announcement{}).address == announced.address);
    for (std::size_t at = 0; at < text.size(); ++at) {
        std::string changed = text;
        changed[at] = changed[at] == '1' ? '2' : '1';
        CHECK_FALSE(Announcement::parse(changed));
        CHECK_FALSE(Announcement::parse(text.substr(0, at)));
    }
}

TEST_CASE("the table of a read is not taken for a message's") {
    const std::string text =
        "| ucp_context_1 intra-node cfg#0 | remote memory read by ucp_get* into cuda/GPU0 from host |\n"
        "|     0..64 | copy-out           | rc_mlx5/mlx5_0:1 |\n"
        "|   65..inf | software emulation | tcp/eth0         |\n";
    CHECK(ucx::parse_tables(text).empty());
    const ucx::Side reader{ucx::parse_read_tables(text), "cuda", ucx::OperationFlag::plain};
    CHECK(ucx::follow_read(reader, "host", "intra-node", 65).value_or(ucx::Choice{}).protocol == "software emulation");
    CHECK_FALSE(ucx::follow_read(reader, "cuda", "intra-node", 65));
}

TEST_CASE("a put follows the table for its own memories") {
    const std::string text =
        "| ucp_context_1 inter-node cfg#1 | remote memory write by ucp_put* from cuda/GPU0 to cuda/dev[0] |\n"
        "|     0..64 | software emulation | rc_mlx5/mlx5_0:1 |\n"
        "|   65..inf | zero-copy          | rc_mlx5/mlx5_0:1 |\n"
        "| ucp_context_1 inter-node cfg#1 | remote memory write by ucp_put*(multi) from cuda/GPU0 to cuda/dev[0] |\n"
        "|    0..inf | software emulation | tcp/eth0         |\n";
    CHECK(ucx::parse_tables(text).empty());
    CHECK(ucx::parse_read_tables(text).empty());
    const ucx::Side writer{ucx::parse_write_tables(text), "cuda", ucx::OperationFlag::plain};
    const ucx::Choice large = ucx::follow_write(writer, "cuda", "inter-node", 65).value_or(ucx::Choice{});
    CHECK(large.transports == std::vector<std::string>{"rc_mlx5"});
    CHECK_FALSE(large.through_host_buffer);
    CHECK(ucx::follow_write(writer, "cuda", "inter-node", 64).value_or(ucx::Choice{}).through_host_buffer);
    CHECK_FALSE(ucx::follow_write(writer, "host", "inter-node", 65));
}

TEST_CASE("a camera is slow if it misses its rate, or keeps answers waiting") {
    Server::Usage usage{.seconds = 2, .making_seconds = 1.6, .frames = 1700};
    CHECK(usage.slowness(1000, false).starts_with("the camera made 850 frames a second and not 1000"));
    CHECK(usage.slowness(1100, true).starts_with("the server spent 80% of its time making frames"));
    CHECK(usage.slowness(0, false).empty());
    usage.answering_seconds = 0.1;
    CHECK(usage.slowness(0, false).starts_with("the server spent 80%"));
    usage.making_seconds = 0.9;
    CHECK(usage.slowness(0, true).empty());
}

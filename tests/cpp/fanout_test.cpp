// The scene of `fanout`, its check, and the tree that a broadcast follows.
#include <doctest/doctest.h>

#include <cstring>
#include <map>

#include "benchmarks/suites/fanout/feed.hpp"

using namespace gpupath;
using namespace gpupath::fanout;

namespace {

struct Pair {
    Pair(const MemoryKind& home, std::size_t vertices, std::size_t changed)
        : master(home, vertices), replica(home, vertices), update(home.allocate(update_bytes(changed))) {
        master.reset(7, stream);
        replica.reset(7, stream);
    }

    void frames(int count) {
        for (; count > 0; --count) {
            master.deform(update, stream);
            replica.apply(update, stream);
        }
    }

    std::string verdict(std::uint64_t frames) {
        return difference(replica.fingerprint(stream), master.fingerprint(stream), frames);
    }

    gpu::Stream stream;
    Scene master;
    Scene replica;
    Buffer update;
};

}  // namespace

TEST_CASE("every frame changes the mesh, and a replica follows it round its end") {
    for (const auto& [vertices, changed] : {std::pair{1, 1}, {5, 2}, {1000, 1}, {1000, 999}, {1000, 1000}}) {
        Pair pair(pageable_memory, vertices, changed);
        for (int frame = 1; frame <= 40; ++frame) {
            const std::uint64_t before = pair.master.fingerprint(pair.stream).digest;
            pair.frames(1);
            CHECK(pair.master.fingerprint(pair.stream).digest != before);
            CHECK(pair.verdict(frame) == "");
        }
    }
}

TEST_CASE("updates hold absolute values, so one of the whole mesh repairs a replica") {
    Pair pair(pageable_memory, 100, 100);
    pair.replica.reset(8, pair.stream);
    pair.frames(1);
    pair.replica.apply(pair.update, pair.stream);
    CHECK(pair.replica.fingerprint(pair.stream).digest == pair.master.fingerprint(pair.stream).digest);
}

TEST_CASE("any changed byte of the last update is found") {
    for (std::size_t byte = 0; byte < update_bytes(10); ++byte) {
        CAPTURE(byte);
        Pair pair(pageable_memory, 40, 10);
        pair.frames(2);
        pair.master.deform(pair.update, pair.stream);
        pair.update.corrupt(byte);
        pair.replica.apply(pair.update, pair.stream);
        CHECK(pair.verdict(3) != "");
    }
}

TEST_CASE("a frame that was lost or came twice is found, though later ones cover it") {
    Pair pair(pageable_memory, 64, 64);
    pair.frames(1);
    pair.replica.apply(pair.update, pair.stream);
    pair.master.deform(pair.update, pair.stream);
    pair.frames(2);
    CHECK(pair.verdict(4) == "a replica's tool differs from the master's, or did in an earlier frame");
    CHECK(pair.verdict(5) == "a replica applied 4 of 5 frames");
}

TEST_CASE("both ways of sending reach every replica once") {
    for (int ranks = 2; ranks < 40; ++ranks) {
        for (const bool broadcast : {false, true}) {
            std::map<int, int> fed_by{{0, -1}};
            for (int rank = 0; rank < ranks; ++rank) {
                const Branch branch(broadcast, ranks, rank);
                CHECK(fed_by.at(rank) == branch.parent);
                CHECK((!broadcast || branch.children.size() <= (rank == 0 ? 1 : 2)));
                for (const int child : branch.children) {
                    CHECK(fed_by.emplace(child, rank).second);
                }
            }
        }
    }
}

TEST_CASE("the mesh kernels equal their CPU twins" * doctest::test_suite("gpu")) {
    for (const auto& [vertices, changed] : {std::pair{1, 1}, {257, 256}, {70'001, 69'000}}) {
        Pair host(pageable_memory, vertices, changed);
        Pair device(device_memory, vertices, changed);
        host.frames(3);
        device.frames(3);
        CHECK(device.verdict(3) == "");
        CHECK(difference(device.replica.fingerprint(device.stream), host.master.fingerprint(host.stream), 3) == "");
        CHECK(std::memcmp(device.update.on_host().host, host.update.host, host.update.bytes) == 0);
        device.replica.corrupt();
        CHECK(device.verdict(3) == "a replica's mesh differs from the master's");
    }
}

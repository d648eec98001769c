#include <doctest/doctest.h>

#include <algorithm>
#include <cstring>

#include "benchmarks/base/thread_pool.hpp"
#include "benchmarks/machine/world.hpp"
#include "benchmarks/memory/buffer.hpp"
#include "benchmarks/platform/host_info.hpp"
#include "kernels/host_io.hpp"
#include "tests/cpp/random.hpp"

using namespace gpupath;

namespace {

Placement placed(int node, std::vector<int> cpus, const std::string& uuid = "") {
    Placement placement;
    placement.host = "n" + std::to_string(node);
    placement.node = node;
    placement.cpus = std::move(cpus);
    placement.gpu_problem = SkipReason{SkipCode::no_gpu, "no GPU", "get one"};
    if (!uuid.empty()) {
        placement.gpu.emplace().uuid = uuid;
    }
    return placement;
}

}  // namespace

TEST_CASE("every form of the host's loops writes, sums and copies exactly its range") {
    constexpr int words = 300;
    const Buffer buffer = pageable_memory.allocate(4UL * words);
    const Buffer copy = pageable_memory.allocate(4UL * words);
    auto* data = buffer.as<std::uint32_t>();
    Random random;
    for (int trial = 0; trial < 2000; ++trial) {
        const kernels::HostIo& io = trial % 2 == 0 ? kernels::host_io() : kernels::portable_host_io();
        const auto stores = static_cast<kernels::Stores>(random.between(0, 1));
        const kernels::Sequence sequence{static_cast<std::uint32_t>(trial), random.between(4, 13),
                                         static_cast<kernels::Element>(random.between(0, 1))};
        const int begin = random.between(0, words);
        const int end = random.between(begin, words);

        std::vector<std::uint32_t> expected(words, 77);
        std::ranges::copy(expected, data);
        std::uint32_t sum = 0;
        for (int i = begin; i < end; ++i) {
            sum += expected[i] = sequence.word(i);
        }
        io.write(data, begin, end, sequence, stores);
        REQUIRE(std::equal(expected.begin(), expected.end(), data));
        REQUIRE(io.sum(data, begin, end) == sum);

        std::memset(copy.host, 9, copy.bytes);
        io.copy(copy.host, buffer.host, end, stores);
        REQUIRE(std::memcmp(copy.host, buffer.host, end) == 0);
        REQUIRE(copy.host[end] == std::byte{9});
    }
}

TEST_CASE("passing bytes on copies exactly its range, at any alignment") {
    constexpr int most = 60'000;
    Random random;
    std::vector<std::byte> from(most);
    std::ranges::generate(from, [&] { return static_cast<std::byte>(random.between(1, 255)); });
    for (int trial = 0; trial < 200; ++trial) {
        const int source = random.between(0, 200);
        const int target = random.between(0, 200);
        const int bytes = random.between(0, most - 200);
        std::vector<std::byte> to(most);
        std::vector<std::byte> expected(most);
        std::copy_n(from.begin() + source, bytes, expected.begin() + target);
        (trial % 4 == 0 ? kernels::portable_host_io() : kernels::host_io())
            .pass_on(to.data() + target, from.data() + source, bytes);
        REQUIRE(to == expected);
    }
}

TEST_CASE("a pool's threads cover a range once") {
    Random random;
    for (const int threads : {1, 2, 5}) {
        ThreadPool pool(threads);
        for (int trial = 0; trial < 50; ++trial) {
            std::vector<int> visits(200);
            const int begin = random.between(0, 200);
            const int end = random.between(begin, 200);
            pool.split(begin, end, 16, [&](std::size_t from, std::size_t to) {
                for (std::size_t i = from; i < to; ++i) {
                    ++visits[i];
                }
            });
            for (int i = 0; i < 200; ++i) {
                REQUIRE(visits[i] == (i >= begin && i < end ? 1 : 0));
            }
        }
    }
}

TEST_CASE("a pool passes on a worker's exception and goes on working") {
    ThreadPool pool(2);
    const auto job = [](int thread) {
        if (thread == 1) {
            throw std::runtime_error("from the worker");
        }
    };
    CHECK_THROWS_WITH(pool.run(job), "from the worker");
    CHECK_NOTHROW(pool.run([](int) {}));
}

TEST_CASE("CPU lists") {
    CHECK(format_cpus({0, 1, 2, 3, 8, 10, 11}) == "0-3,8,10-11");
    CHECK(format_cpus({5}) == "5");
}

TEST_CASE("a world knows what its ranks share") {
    World world;
    world.ranks = {placed(0, {0, 1, 2}, "A"), placed(0, {2}, "A"), placed(0, {3}, "B"), placed(3, {2}, "C")};
    CHECK(world.nodes() == 2);
    CHECK(world.gpus() == 3);
    CHECK(world.on_gpu_of(1) == std::vector{0, 1});
    CHECK(world.cpus_of(0) == doctest::Approx(2.5));
    CHECK(world.cpus_of(1) == doctest::Approx(0.5));
    CHECK(world.cpus_of(3) == doctest::Approx(1));
    CHECK(world.locality(0, 1, true) == "same-gpu");
    CHECK(world.locality(0, 1, false) == "same-node");
    CHECK(world.locality(0, 2, true) == "same-node");
    CHECK(world.locality(0, 3, true) == "network");
    CHECK(!world.gpu_problem());
    world.ranks.push_back(placed(4, {0}));
    CHECK(world.gpu_problem().value_or(SkipReason{}).text() == "rank 4 on n4 has no GPU; get one");
}

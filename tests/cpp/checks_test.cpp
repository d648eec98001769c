// Each check of data accepts the right data and rejects corrupted data.
#include <doctest/doctest.h>

#include <bit>
#include <cstring>

#include "benchmarks/memory/payload.hpp"
#include "benchmarks/suites/matrix/problem.hpp"
#include "tests/cpp/random.hpp"

using namespace gpupath;
using kernels::Element;

namespace {

// `lost_bits` of A are dropped, as TF32 would.
std::vector<std::uint32_t> solve(const matrix::Problem& p, int lost_bits = 0) {
    const auto n = static_cast<std::uint32_t>(p.n);
    std::vector<std::uint32_t> c(p.n * p.n);
    for (std::uint32_t i = 0; i < n * n; ++i) {
        std::int32_t value = p.multiply ? 0 : p.a().value(i) + p.b().value(i);
        for (std::uint32_t k = 0; p.multiply && k < n; ++k) {
            value += (p.a().value(i / n * n + k) >> lost_bits << lost_bits) * p.b().value(k * n + i % n);
        }
        c[i] = p.element == Element::int32 ? value : std::bit_cast<std::uint32_t>(static_cast<float>(value));
    }
    return c;
}

void deliver(const Source& source, const Sink& sink, std::size_t from, std::size_t to, bool last) {
    std::memcpy(sink.slot(to).host, source.slot(from, last).host, sink.slot(to).bytes);
}

}  // namespace

TEST_CASE("a matrix result with any bit flipped fails") {
    Random random;
    for (const bool multiply : {false, true}) {
        for (const Element element : {Element::int32, Element::float32}) {
            for (const std::size_t n : {1, 7, 64, 65, 130}) {
                const matrix::Problem problem{multiply, element, n, n};
                std::vector<std::uint32_t> c = solve(problem);
                REQUIRE(problem.check(c.data()).empty());
                CHECK(!matrix::Problem{multiply, element, n, n + 1}.check(c.data()).empty());
                for (int bit = 0; bit < 32; ++bit) {
                    std::uint32_t& word = c[random.between(0, static_cast<int>(c.size()) - 1)];
                    const bool negative_zero = element == Element::float32 && word == 0 && bit == 31;
                    word ^= 1U << bit;
                    CHECK(problem.check(c.data()).empty() == negative_zero);
                    word ^= 1U << bit;
                }
            }
        }
    }
}

TEST_CASE("Freivalds' check rejects errors that cancel in a row's sum, and lost precision") {
    const matrix::Problem problem{true, Element::int32, 100, 3};
    std::vector<std::uint32_t> c = solve(problem);
    std::swap(c[0], c[1]);
    CHECK(problem.check(c.data()) == "row 0 of the product fails Freivalds' check");
    CHECK(!problem.check(solve(problem, 1).data()).empty());
}

TEST_CASE("a sink accepts only the last iteration's bytes, each in its place") {
    for (const std::size_t bytes : {1, 7, 8, 63, 64, 4097}) {
        CAPTURE(bytes);
        Source source(pageable_memory, slots_for(3, bytes));
        Sink sink(pageable_memory, slots_for(3, bytes));
        const auto fresh = [&](bool last) {
            source.fill(11);
            sink.poison(11);
            for (std::size_t slot = 0; slot < 3; ++slot) {
                deliver(source, sink, slot, slot, last);
            }
        };
        sink.poison(11);
        CHECK(!sink.check(11).empty());
        fresh(false);
        CHECK(!sink.check(11).empty());
        fresh(true);
        CHECK(sink.check(11).empty());
        CHECK(!sink.check(12).empty());
        sink.corrupt();
        CHECK(sink.check(11).ends_with("of message 2"));
        fresh(true);
        deliver(source, sink, 0, 1, true);
        CHECK(sink.check(11).ends_with("at byte 0 of message 1"));
    }
}

TEST_CASE("a sink notices a byte written past a message") {
    Sink sink(pageable_memory, slots_for(1, 0));
    sink.poison(5);
    REQUIRE(sink.check(5).empty());
    *sink.slot(0).host ^= std::byte{1};
    CHECK(!sink.check(5).empty());
}

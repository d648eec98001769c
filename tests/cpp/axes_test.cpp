#include <doctest/doctest.h>

#include <algorithm>

#include "benchmarks/app/forecast.hpp"
#include "benchmarks/app/plan.hpp"
#include "benchmarks/base/errors.hpp"
#include "benchmarks/base/units.hpp"
#include "tests/cpp/random.hpp"

using namespace gpupath;

namespace {

Axis bytes() { return {.name = "bytes", .help = "", .defaults = "8", .min = 0, .max = 1LL << 50}; }

std::vector<std::int64_t> sizes(std::string_view text) {
    std::vector<std::int64_t> numbers;
    for (const Value& value : bytes().parse(text)) {
        numbers.push_back(std::get<std::int64_t>(value));
    }
    return numbers;
}

// A circle has no corners to round, and no circle is red.
Benchmark shapes() {
    return {.name = "shapes",
            .summary = "",
            .axes = {{"shape", "", "square,circle", {"square", "circle"}},
                     {"colour", "", "red,blue", {"red", "blue"}},
                     {"corners", "", "sharp", {"sharp", "round"}},
                     bytes()},
            .main_metrics = {},
            .normalise = [](Params& params, int) -> std::string {
                if (params.word("shape") != "circle") {
                    return "";
                }
                params.set("corners", "sharp");
                return params.word("colour") == "red" ? "no circle is red" : "";
            },
            .footprint = nullptr,
            .cost = [](const Params& params) { return static_cast<double>(params.number("bytes")); },
            .run = nullptr};
}

}  // namespace

TEST_CASE("sizes are powers of two in any spelling") {
    for (const char* text : {"4M", "4m", "4MiB", "4mib", "4MB", "4096K", "4194304", "4194304B"}) {
        CHECK(parse_size(text) == 4 << 20);
    }
    CHECK(parse_size("5G") == 5LL << 30);
    CHECK(parse_size("1.5M") == 1536 << 10);
    CHECK(parse_size("0.25kib") == 256);
    CHECK(parse_size("1.2M") == 1'258'291);
    CHECK(parse_size("0.00048828125K") == 1);
    for (const char* text :
         {"", "M", "-1", "+1", "1.5", "1.5B", "1.M", ".5M", "1.5.5M", "1.5e1M", "8388607.9999999999999999T", "4X",
          "4Mi", "4iB", "4MM", "0x10", "1e3", "8388608T", "99999999999999999999"}) {
        CAPTURE(text);
        CHECK_THROWS_AS(parse_size(text), Refusal);
    }
}

TEST_CASE("a shape has one spelling, and its numbers read back") {
    const Axis cells{.name = "cells", .help = "", .defaults = "", .max = 4096, .kind = Axis::Kind::shape};
    CHECK(cells.parse("8:16, 1Kx64 ,1024X64,3x2x1") == std::vector<Value>{8, 16, "1024x64", "3x2x1"});
    for (const char* text : {"x", "4x", "x4", "4xx4", "1x2x3x4", "4x0", "4x5K", "4x4:8x8", "4x1.5", "4x-1", "auto"}) {
        CAPTURE(text);
        CHECK_THROWS_AS(static_cast<void>(cells.parse(text)), Refusal);
    }
    Random random;
    for (int i = 0; i < 300; ++i) {
        std::vector<int> lengths(random.between(1, 3));
        std::string text;
        for (int& length : lengths) {
            length = random.between(1, 4096);
            text += (text.empty() ? "" : "x") + format_size(length);
        }
        REQUIRE(lengths_of(cells.parse(text).at(0)) == lengths);
    }
}

TEST_CASE("a formatted size reads back") {
    Random random;
    for (int i = 0; i < 2000; ++i) {
        const std::int64_t size = std::int64_t{random.between(0, 5000)} << random.between(0, 45);
        REQUIRE(parse_size(format_size(size)) == size);
    }
}

TEST_CASE("times need a unit") {
    CHECK(parse_duration("250us") == doctest::Approx(250e-6));
    CHECK(parse_duration("20ms") == doctest::Approx(0.02));
    CHECK(parse_duration("1.5s") == 1.5);
    for (const char* text : {"", "5", "0s", "-1s", "1,5s", "nans", "infs", "1m"}) {
        CHECK_THROWS_AS(parse_duration(text), Refusal);
    }
}

TEST_CASE("lists and doubling ranges") {
    CHECK(sizes("8:64") == std::vector<std::int64_t>{8, 16, 32, 64});
    CHECK(sizes("3:20") == std::vector<std::int64_t>{3, 6, 12});
    CHECK(sizes("0:4") == std::vector<std::int64_t>{0, 1, 2, 4});
    CHECK(sizes("1K, 2:4,4,1024") == std::vector<std::int64_t>{1024, 2, 4});
    for (const char* text : {"", ",", "8,", "8:", ":8", "8:4", "1:2:4", "2048T"}) {
        CAPTURE(text);
        CHECK_THROWS_AS(sizes(text), Refusal);
    }
}

TEST_CASE("any text is either refused or gives values in range") {
    constexpr std::string_view alphabet = "0019,,::KMGTiB -.";
    Random random;
    int accepted = 0;
    for (int i = 0; i < 20000; ++i) {
        std::string text(random.between(0, 8), ' ');
        for (char& letter : text) {
            letter = alphabet[random.between(0, alphabet.size() - 1)];
        }
        try {
            const std::vector<std::int64_t> numbers = sizes(text);
            REQUIRE(!numbers.empty());
            REQUIRE(std::ranges::min(numbers) >= 0);
            REQUIRE(std::ranges::max(numbers) <= bytes().max);
            ++accepted;
        } catch (const Refusal& refusal) {
            REQUIRE(std::string_view(refusal.what()).starts_with("--bytes: "));
        }
    }
    CHECK(accepted > 100);
}

TEST_CASE("a plan has each existing combination once") {
    CHECK(plan_cases(shapes(), {}, 1).size() == 3);
    CHECK(plan_cases(shapes(), {{"corners", "sharp,round"}, {"bytes", "1,2"}}, 1).size() == 10);
    CHECK_THROWS_WITH(plan_cases(shapes(), {{"shape", "circle"}, {"colour", "red"}}, 1),
                      doctest::Contains("no circle is red"));
    CHECK_THROWS_WITH(plan_cases(shapes(), {{"shape", "square,circle"}, {"colour", "red"}}, 1),
                      "--shape circle makes no case: no circle is red");
}

TEST_CASE("a forecast objects only on good evidence") {
    const Benchmark benchmark = shapes();
    const auto at = [&](const char* size, const char* colour = "red") {
        return plan_cases(benchmark, {{"shape", "square"}, {"colour", colour}, {"bytes", size}}, 1).front();
    };
    Forecast forecast(benchmark);
    forecast.observe(at("8"), 0.002);
    CHECK(!forecast.budget_problem(at("4M"), 1));
    forecast.observe(at("8"), 0.1);
    CHECK(!forecast.budget_problem(at("4M"), 1));
    forecast.observe(at("1M"), 0.3);
    CHECK(forecast.budget_problem(at("4G"), 1));
    CHECK(!forecast.budget_problem(at("2M"), 1));
    CHECK(forecast.budget_problem(at("4M"), 1)
              .value_or(SkipReason{})
              .cause.starts_with("one sample would take about 1.2 s"));
    CHECK(!forecast.budget_problem(at("4M", "blue"), 1));
    CHECK(!forecast.budget_problem(at("512K"), 0.01));
}

#include "benchmarks/suites/matrix/problem.hpp"

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <vector>

#include "kernels/host_io.hpp"
#include "kernels/matrix.hpp"

namespace gpupath::matrix {
namespace {

// Up to here a product is compared element by element.
constexpr std::size_t largest_direct_product = 64;

std::string check_against_twin(const Problem& p, const std::uint32_t* c) {
    // A row at a time, so that a sum needs no second copy of the matrices.
    std::vector<std::uint32_t> a(p.n);
    std::vector<std::uint32_t> b(p.multiply ? p.n * p.n : p.n);
    std::vector<std::uint32_t> expected(p.n);
    const auto generate = [](std::vector<std::uint32_t>& to, kernels::Sequence sequence, std::size_t first) {
        sequence.seed += static_cast<std::uint32_t>(first) * kernels::Sequence::step;
        kernels::portable_host_io().write(to.data(), 0, to.size(), sequence, kernels::Stores::ordinary);
    };
    const kernels::MatrixKernel twin = p.multiply ? kernels::cpu_matrix().multiply_naive : kernels::cpu_matrix().add;
    for (std::size_t row = 0; row < p.n; ++row) {
        generate(a, p.a(), row * p.n);
        if (row == 0 || !p.multiply) {
            generate(b, p.b(), row * p.n);
        }
        twin({a.data(), b.data(), expected.data(), 1, static_cast<int>(p.n), p.element}, nullptr);
        for (std::size_t column = 0; column < p.n; ++column) {
            const std::uint32_t found = c[row * p.n + column];
            const bool zeros = p.element == kernels::Element::float32 && (found | expected[column]) << 1 == 0;
            if (found != expected[column] && !zeros) {
                return fmt::format("row {}, column {} of the result differs from the CPU's", row, column);
            }
        }
    }
    return {};
}

// A value that no true element has stands for a float that is not a whole number.
std::int64_t whole_number(std::uint32_t word, kernels::Element element) {
    if (element == kernels::Element::int32) {
        return static_cast<std::int32_t>(word);
    }
    const auto real = std::bit_cast<float>(word);
    const auto whole = std::abs(real) < 0x1p31F ? static_cast<std::int64_t>(real) : 0;
    return static_cast<float>(whole) == real ? whole : (std::int64_t{1} << 32) + 1;
}

// Compares A (B r) with C r for random r, modulo 2^64. A wrong row passes with a chance of about 2^-32 at most.
std::string check_by_freivalds(const Problem& p, const std::uint32_t* c) {
    const auto times = [&](auto element_at, const std::vector<std::uint64_t>& vector) {
        std::vector<std::uint64_t> product(p.n);
        for (std::size_t row = 0; row < p.n; ++row) {
            std::uint64_t sum = 0;
            for (std::size_t column = 0; column < p.n; ++column) {
                const std::int64_t element = element_at(static_cast<std::uint32_t>(row * p.n + column));
                sum += static_cast<std::uint64_t>(element) * vector[column];
            }
            product[row] = sum;
        }
        return product;
    };
    std::vector<std::uint64_t> r(p.n);
    for (std::size_t i = 0; i < p.n; ++i) {
        r[i] = kernels::mix(~p.seed + i);
    }
    const auto expected = times([a = p.a()](std::uint32_t i) { return a.value(i); },
                                times([b = p.b()](std::uint32_t i) { return b.value(i); }, r));
    const auto found = times([&](std::uint32_t i) { return whole_number(c[i], p.element); }, r);
    for (std::size_t row = 0; row < p.n; ++row) {
        if (found[row] != expected[row]) {
            return fmt::format("row {} of the product fails Freivalds' check", row);
        }
    }
    return {};
}

}  // namespace

kernels::Sequence Problem::a() const { return {static_cast<std::uint32_t>(kernels::mix(seed)), 13, element}; }

kernels::Sequence Problem::b() const { return {static_cast<std::uint32_t>(kernels::mix(seed) >> 32), 4, element}; }

std::string Problem::check(const std::uint32_t* c) const {
    return multiply && n > largest_direct_product ? check_by_freivalds(*this, c) : check_against_twin(*this, c);
}

}  // namespace gpupath::matrix

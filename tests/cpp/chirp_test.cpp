#include <doctest/doctest.h>

#include <cmath>
#include <complex>
#include <numbers>
#include <vector>

#include "benchmarks/memory/buffer.hpp"
#include "benchmarks/platform/gpu/stream.hpp"
#include "kernels/fft.hpp"
#include "tests/cpp/random.hpp"

using namespace gpupath;
using namespace gpupath::kernels;

namespace {

using Values = std::vector<Complex>;

// Far into a recording, where 32 bits would not do.
constexpr Rows rows{77, 5'000'000'000, 3};

Values signal() {
    Values values(rows.count * row_points);
    cpu_chirp().generate(values.data(), rows, nullptr);
    return values;
}

Values transformed(Values values, Direction direction) {
    cpu_fft(values.data(), values.data(), values.size() / row_points, direction);
    return values;
}

Findings of_spectra(const Values& spectra, Rows which = rows) {
    Findings findings;
    compare_spectra(spectra.data(), which, findings);
    cpu_chirp().add_words(spectra.data(), which.count, &findings, nullptr);
    return findings;
}

Findings of_signal(const Values& values) {
    Findings findings;
    cpu_chirp().compare_signal(values.data(), rows, &findings, nullptr);
    return findings;
}

}  // namespace

TEST_CASE("the CPU's transform equals the definition") {
    Random random;
    Values x(row_points);
    for (Complex& value : x) {
        value = {static_cast<float>(random.between(-99, 99)) / 99, static_cast<float>(random.between(-99, 99)) / 99};
    }
    for (const Direction direction : {Direction::forward, Direction::inverse}) {
        const Values found = transformed(x, direction);
        double worst = 0;
        for (unsigned k = 0; k < row_points; ++k) {
            std::complex<double> sum;
            for (unsigned n = 0; n < row_points; ++n) {
                const double angle = static_cast<int>(direction) * 2 * std::numbers::pi * (k * n % row_points);
                sum += std::complex<double>(x[n].re, x[n].im) * std::polar(1.0, angle / row_points);
            }
            worst = std::max(worst, std::abs(sum - std::complex<double>(found[k].re, found[k].im)));
        }
        CHECK(worst < 1e-4);
    }
}

TEST_CASE("only the right spectra pass, and only the right signal") {
    const Values spectra = transformed(signal(), Direction::forward);
    const Values back = transformed(spectra, Direction::inverse);
    CHECK(of_spectra(spectra).wrong.count == 0);
    CHECK(of_signal(back).wrong.count == 0);
    CHECK(of_spectra(signal()).wrong.count == 3);
    CHECK(of_spectra(transformed(signal(), Direction::inverse)).wrong.count == 3);
    CHECK(of_spectra(spectra, {rows.seed, rows.first + 1, 3}).wrong.count == 3);
    CHECK(of_spectra(Values(spectra.size())).wrong.count == 3);

    Random random;
    for (int trial = 0; trial < 100; ++trial) {
        const int at = random.between(0, static_cast<int>(spectra.size()) - 1);
        const float error = trial % 2 == 0 ? 0.2F : NAN;
        Values changed = spectra;
        changed[at].im += error;
        CHECK(of_spectra(changed).wrong.first == rows.first + at / row_points);
        changed = back;
        changed[at].re += error;
        CHECK(of_signal(changed).wrong.first == rows.first + at / row_points);
        changed = spectra;
        changed[at].re = std::nextafter(changed[at].re, 0.0F);
        CHECK(of_spectra(changed).sum != of_spectra(spectra).sum);
    }
}

TEST_CASE("the GPU's signal and checks equal the CPU's" * doctest::test_suite("gpu")) {
    gpu::runtime().select(0);
    gpu::Stream stream;
    const Buffer values = device_memory.allocate(rows.count * row_bytes);
    const Buffer findings = device_memory.allocate(sizeof(Findings));
    const auto put = [&](const Buffer& to, const void* from) {
        stream.copy(to.device, from, to.bytes);
        stream.wait();
    };
    const auto checked = [&](const Values& given) {
        const Findings nothing;
        put(findings, &nothing);
        put(values, given.data());
        cuda_chirp().add_words(values.as<Complex>(), rows.count, findings.as<Findings>(), stream.handle());
        cuda_chirp().compare_signal(values.as<Complex>(), rows, findings.as<Findings>(), stream.handle());
        stream.wait();
        return *findings.on_host().as<Findings>();
    };

    cuda_chirp().generate(values.as<Complex>(), rows, stream.handle());
    stream.wait();
    const Buffer made = values.on_host();
    const Values spectra =
        transformed({made.as<Complex>(), made.as<Complex>() + rows.count * row_points}, Direction::forward);
    CHECK(of_spectra(spectra).wrong.count == 0);
    CHECK(checked(spectra).sum == of_spectra(spectra).sum);

    Values back = transformed(spectra, Direction::inverse);
    CHECK(checked(back).wrong.count == 0);
    back.back().im += 0.2F;
    CHECK(checked(back).wrong.first == rows.first + 2);
}

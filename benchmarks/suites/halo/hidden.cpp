#include "benchmarks/suites/halo/hidden.hpp"

#include <algorithm>

namespace gpupath::halo {
namespace {

double percent(double part, double whole) { return std::clamp(100 * part / whole, 0.0, 100.0); }

}  // namespace

Estimate exchange_share(const Estimate& serial, const Estimate& stencil) {
    const auto share = [](double whole, double alone) { return percent(whole - alone, whole); };
    return {share(serial.value, stencil.value),
            {share(serial.range.low, stencil.range.high), share(serial.range.high, stencil.range.low)}};
}

std::optional<Estimate> hidden_share(const Estimate& overlapped, const Estimate& serial, const Estimate& stencil) {
    if (serial.range.low <= stencil.range.high) {
        return std::nullopt;
    }
    // Between 0 and 100 it falls with the first time and rises with the other two.
    const auto share = [](double with, double without, double alone) {
        return percent(without - with, without - alone);
    };
    return Estimate{share(overlapped.value, serial.value, stencil.value),
                    {share(overlapped.range.high, serial.range.low, stencil.range.low),
                     share(overlapped.range.low, serial.range.high, stencil.range.high)}};
}

}  // namespace gpupath::halo

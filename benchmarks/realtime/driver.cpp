#include "benchmarks/realtime/driver.hpp"

#include <algorithm>

#include "benchmarks/base/units.hpp"

namespace gpupath::realtime {
namespace {

class OnCpu final : public Driver {
  public:
    OnCpu(const LoopSpec& spec, const Law& law) : Driver(spec), law_(law.on_host()) {}

    void respond(kernels::Tag /*tag*/) override { kernels::control_on_cpu(law_, input().words(), output().words()); }

  private:
    kernels::ControlLaw law_;
};

class Idle final : public Driver {
  public:
    Idle(const Rings& rings, const Nanoseconds& hold) : Driver({.rings = rings}), coils_(rings.outputs), hold_(hold) {}

    void respond(kernels::Tag tag) override {
        if (hold_ > 0) {
            for (const Nanoseconds until = now() + hold_; now() < until;) {
            }
        }
        std::fill_n(output().words(), coils_, tag);
    }

  private:
    int coils_;
    const Nanoseconds& hold_;
};

}  // namespace

Scheme LoopSpec::routes() const {
    if (!on_gpu()) {
        return {"cpu", {&pageable_memory, &pageable_memory}, {&pageable_memory, &pageable_memory}};
    }
    Scheme routes = named(schemes(), scheme);
    // The outputs are few, so the kernel stores them straight into pinned memory, which is faster than a copy.
    if (scheme == "dmaph") {
        routes.output.gpu = routes.output.cpu;
    }
    return routes;
}

std::size_t port_bytes(int channels) { return round_up<std::size_t>(channels * sizeof(std::uint32_t), 64); }

Driver::Driver(const LoopSpec& spec)
    : input_(spec.routes().input, port_bytes(spec.rings.inputs)),
      output_(spec.routes().output, port_bytes(spec.rings.outputs)) {
    for (const Channel* channel : {&input_, &output_}) {
        if (const Buffer& buffer = channel->cpu_side(); !buffer.kind->on_device) {
            std::fill_n(buffer.host, buffer.bytes, std::byte{0});
        }
    }
}

void Driver::write(const std::byte* words) const {
    const Buffer& to = input_.cpu_side();
    kernels::host_io().copy(to.host, words, to.bytes,
                            to.kind->on_device ? kernels::Stores::streaming : kernels::Stores::ordinary);
}

Nanoseconds Driver::respond_in_phases(kernels::Tag tag, Laps& laps) {
    laps.end(input_phase);
    respond(tag);
    laps.end(execution_phase);
    return 0;
}

std::unique_ptr<Driver> make_driver(const LoopSpec& spec, const Law& law) {
    return spec.on_gpu() ? make_gpu_driver(spec, law) : std::make_unique<OnCpu>(spec, law);
}

std::unique_ptr<Driver> make_idle_driver(const Rings& rings, const Nanoseconds& hold) {
    return std::make_unique<Idle>(rings, hold);
}

}  // namespace gpupath::realtime

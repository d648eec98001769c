// Three ways to run each cycle on a GPU: a kernel launch, a graph, or a persistent kernel.
#include <algorithm>
#include <array>
#include <span>

#include "benchmarks/memory/mapped.hpp"
#include "benchmarks/realtime/driver.hpp"

namespace gpupath::realtime {
namespace {

using kernels::Tag;

class OnGpu : public Driver {
  public:
    OnGpu(const LoopSpec& spec, const Law& law)
        : Driver(spec),
          timeout(spec.timeout),
          weights_(device_memory.allocate(std::span(law.weights()).size_bytes())),
          law_(law.at(weights_.as<float>())),
          partial_sums_(device_memory.allocate(sizeof(std::uint64_t) * 2 * law_.modes * law_.blocks())),
          receipts_(pinned_memory.allocate(sizeof(std::uint64_t) * law_.blocks())) {
        stream.copy(weights_.device, law.weights().data(), weights_.bytes);
        for (const Buffer& buffer : {partial_sums_, receipts_, input().gpu_side(), output().gpu_side()}) {
            gpu::runtime().set(buffer.device, std::byte{0}, buffer.bytes, stream.handle());
        }
        stream.wait();
    }

    void end() override { stream.wait(); }

  protected:
    [[nodiscard]] const kernels::ControlLaw& law() const { return law_; }
    [[nodiscard]] kernels::ControlPorts ports(bool with_receipts) const {
        return {reinterpret_cast<std::uint32_t*>(input().gpu_side().device),
                reinterpret_cast<std::uint32_t*>(output().gpu_side().device), partial_sums_.as<std::uint64_t>(),
                with_receipts ? receipts_.as<std::uint64_t>() : nullptr};
    }
    void upload() { input().upload(stream, 0, input().cpu_side().bytes); }
    void download() { output().download(stream, 0, output().cpu_side().bytes); }

    // Returns the time of the slowest block.
    [[nodiscard]] Nanoseconds await_receipts(Tag tag) const {
        std::uint64_t longest = 0;
        for (int block = 0; block < law_.blocks(); ++block) {
            const volatile std::uint64_t& receipt = receipts_.as<std::uint64_t>()[block];
            if (!spin_until(timeout, [&] { return kernels::tag_of(receipt) == tag; })) {
                throw std::runtime_error("the control kernel did not answer; it gives up if the host stands still");
            }
            longest = std::max(longest, receipt >> 16);
        }
        return static_cast<Nanoseconds>(longest);
    }

    Nanoseconds timeout;
    gpu::Stream stream{gpu::Stream::Priority::urgent};

  private:
    Buffer weights_;
    kernels::ControlLaw law_;
    Buffer partial_sums_;
    Buffer receipts_;
};

// `launch` enqueues each step anew, and `graph` replays it.
class Launched final : public OnGpu {
  public:
    Launched(const LoopSpec& spec, const Law& law)
        : OnGpu(spec, law),
          polls_(spec.wait == "poll"),
          sleeps_on_(spec.wait == "block" ? gpu::runtime().create_blocking_event() : nullptr) {
        const bool as_graph = spec.driver == "graph";
        whole_ = step(as_graph, [this] {
            upload();
            execute(false);
            download();
        });
        phases_ = {step(as_graph && input().copies(), [this] { upload(); }), step(as_graph, [this] { execute(true); }),
                   step(as_graph && output().copies(), [this] { download(); })};
    }

    void respond(Tag /*tag*/) override {
        whole_();
        if (!polls_) {
            wait();
        }
    }

    Nanoseconds respond_in_phases(Tag tag, Laps& laps) override {
        phases_[input_phase]();
        if (input().copies()) {
            wait();
        }
        laps.end(input_phase);
        phases_[execution_phase]();
        wait();
        laps.end(execution_phase);
        const Nanoseconds on_gpu = await_receipts(tag);
        laps.restart();
        phases_[output_phase]();
        if (output().copies() && !polls_) {
            wait();
        }
        return on_gpu;
    }

  private:
    using Step = std::function<void()>;

    Step step(bool as_graph, const Step& enqueue) {
        if (!as_graph) {
            return enqueue;
        }
        return [this, graph = gpu::runtime().capture(stream.handle(), enqueue)] {
            gpu::runtime().launch(graph.get(), stream.handle());
        };
    }

    void execute(bool with_receipts) {
        kernels::cuda_control().once(law(), ports(with_receipts), timeout, stream.handle());
    }

    void wait() {
        if (sleeps_on_) {
            gpu::runtime().record(sleeps_on_.get(), stream.handle());
            gpu::runtime().wait(sleeps_on_.get());
        } else {
            stream.wait();
        }
    }

    bool polls_;
    gpu::OwnedEvent sleeps_on_;
    Step whole_;
    std::array<Step, phase_count> phases_;
};

class Persistent final : public OnGpu {
  public:
    Persistent(const LoopSpec& spec, const Law& law)
        : OnGpu(spec, law), signal_(pageable_memory.allocate(input().cpu_side().bytes)) {}

    void begin(Tag first, bool in_phases) override {
        signal(kernels::no_tag);
        kernels::ControlPorts own = ports(in_phases || output().copies());
        own.receipts_follow_outputs = output().copies();
        kernels::cuda_control().persist(law(), own, first, timeout, kernel_stream_.handle());
    }

    void end() override {
        signal(kernels::stop_tag);
        kernel_stream_.wait();
    }

    void respond(Tag tag) override {
        upload();
        if (output().copies()) {
            static_cast<void>(await_receipts(tag));
            download();
        }
    }

    // The kernel starts as the inputs land, so a wait for their copy would hide it.
    Nanoseconds respond_in_phases(Tag tag, Laps& laps) override {
        upload();
        laps.end(input_phase);
        const Nanoseconds on_gpu = await_receipts(tag);
        laps.end(execution_phase);
        download();
        return on_gpu;
    }

  private:
    void signal(Tag tag) {
        std::fill_n(signal_.as<std::uint32_t>(), signal_.bytes / sizeof(std::uint32_t), tag);
        write(signal_.host);
        if (input().cpu_side().kind->on_device) {
            await_writes(input().cpu_side());
        }
        upload();
        stream.wait();
    }

    Buffer signal_;
    gpu::Stream kernel_stream_{gpu::Stream::Priority::urgent};
};

}  // namespace

std::unique_ptr<Driver> make_gpu_driver(const LoopSpec& spec, const Law& law) {
    if (spec.driver == "persistent") {
        return std::make_unique<Persistent>(spec, law);
    }
    return std::make_unique<Launched>(spec, law);
}

}  // namespace gpupath::realtime

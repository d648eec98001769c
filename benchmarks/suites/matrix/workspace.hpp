// The steps of a matrix cycle. All schemes go through this one code.
#pragma once

#include <array>
#include <atomic>
#include <optional>
#include <string>

#include "benchmarks/base/thread_pool.hpp"
#include "benchmarks/base/units.hpp"
#include "benchmarks/harness/sampler.hpp"
#include "benchmarks/memory/scheme.hpp"
#include "benchmarks/platform/gpu/blas.hpp"
#include "benchmarks/suites/matrix/problem.hpp"

namespace gpupath::matrix {

struct Spec {
    explicit Spec(const Params& params);

    [[nodiscard]] Problem problem(std::uint64_t seed) const { return {multiply, element, n, seed}; }
    [[nodiscard]] std::size_t bytes(std::int64_t rows) const { return 4 * n * rows; }
    [[nodiscard]] Share all_rows() const { return {0, static_cast<std::int64_t>(n)}; }

    const Scheme* scheme;
    bool multiply;
    kernels::Element element;
    std::string kernel;
    std::size_t n;
    int threads;
    int chunks;
    kernels::Stores stores;
};

// What the paper's Init phase sets up, besides the context.
struct Tools {
    explicit Tools(const Spec& spec);

    gpu::Stream stream;
    ThreadPool pool;
    std::optional<gpu::Blas> blas;
    kernels::MatrixKernel kernel = nullptr;
};

enum Operands : std::uint8_t { operand_a = 1, operand_b = 2, both_operands = 3 };

// The phases that every cycle has, as laps.
enum Phase : std::uint8_t { data_init, htod, exec, dtoh, data_read, phase_count };
inline constexpr std::array phase_names{"data_init", "htod", "exec", "dtoh", "data_read"};

class Workspace {
  public:
    // The whole problem.
    Workspace(const Spec& spec, Tools& tools);
    // Only the kernel's side of some rows, for a rank that gets them from another.
    Workspace(const Spec& spec, Tools& tools, std::int64_t rows);

    void write(const Problem& problem, Operands operands, Share rows);
    void upload(Operands operands, Share rows, gpu::Stream& stream) const;
    void execute(Share rows) { execute(rows, c_.gpu_side()); }
    void execute(Share rows, const Buffer& output);
    void download(Share rows, gpu::Stream& stream) const;
    // Adds to the checksum, which `begin_reading` clears.
    void read(Share rows);
    void begin_reading() { checksum_ = 0; }

    // A cycle is load, execute and unload. With laps, each phase waits for its work and is timed.
    void load(const Problem& problem, Laps* laps);
    void unload(Laps* laps);
    void end_phase(std::size_t phase, Laps* laps);
    void cycle(const Problem& problem, Laps* laps);

    void poison() { c_.poison(tools_.stream); }
    // Checks the result, and that it is what the CPU read.
    [[nodiscard]] std::string check(const Problem& problem) const;
    void corrupt() const { c_.cpu_side().corrupt(c_.cpu_side().bytes - 2); }

    [[nodiscard]] const Channel& a() const { return a_; }
    [[nodiscard]] const Channel& b() const { return b_; }
    [[nodiscard]] const Channel& c() const { return c_; }
    gpu::Stream& stream() { return tools_.stream; }

  private:
    const Spec& spec_;
    Tools& tools_;
    Channel a_;
    Channel b_;
    Channel c_;
    std::atomic<std::uint32_t> checksum_ = 0;
};

}  // namespace gpupath::matrix

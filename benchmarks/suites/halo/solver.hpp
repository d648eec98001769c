#pragma once

#include <array>
#include <optional>

#include "benchmarks/suites/halo/ghosts.hpp"

namespace gpupath::halo {

// One rank's share of the Jacobi iteration. Its work may still be on the GPU until `wait`.
class Solver {
  public:
    Solver(Team& team, const Path& path, const MemoryKind& kind, const Part& part, const Method& method = {});

    Fields& fields() { return fields_; }
    Ghosts& ghosts() { return ghosts_; }
    void relax();

    // Exchange, then the whole block.
    void step();
    // The interior during the exchange, and the shell after it.
    void overlapped_step();
    void wait();

  private:
    // The exchange and the shell have a stream of their own, whose kernels go first.
    struct OverlapStream {
        gpu::Stream stream{gpu::Stream::Priority::urgent};
        gpu::Event shell_done;
        std::array<gpu::Event, 2> interior_done;  // by side
    };

    void relax_in(const kernels::Boxes& boxes, gpu::Stream& stream);

    Fields fields_;
    Ghosts ghosts_;
    Split parts_;
    std::optional<OverlapStream> overlap_;
};

}  // namespace gpupath::halo

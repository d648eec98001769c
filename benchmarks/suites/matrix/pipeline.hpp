#pragma once

#include <vector>

#include "benchmarks/suites/matrix/workspace.hpp"

namespace gpupath::matrix {

// A cycle in chunks of rows: while the CPU writes one, earlier ones are copied in, computed and copied out.
class Pipeline {
  public:
    Pipeline(const Spec& spec, Workspace& workspace);

    void cycle(const Problem& problem);

  private:
    struct Chunk {
        Share rows;
        gpu::Event ready = {};
    };

    const Spec& spec_;
    Workspace& workspace_;
    std::vector<Chunk> chunks_;
    gpu::Stream uploads_;
    gpu::Stream downloads_;
    gpu::Event handover_;
};

}  // namespace gpupath::matrix

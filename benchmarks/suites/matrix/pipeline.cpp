#include "benchmarks/suites/matrix/pipeline.hpp"

#include <algorithm>

namespace gpupath::matrix {

Pipeline::Pipeline(const Spec& spec, Workspace& workspace) : spec_(spec), workspace_(workspace) {
    const std::int64_t count = std::min<std::int64_t>(spec.chunks, spec.all_rows().count);
    for (std::int64_t chunk = 0; chunk < count; ++chunk) {
        chunks_.push_back({share_of(spec.all_rows().count, count, chunk)});
    }
}

void Pipeline::cycle(const Problem& problem) {
    gpu::Stream& kernels = workspace_.stream();
    const auto load = [&](Operands operands, Share rows) {
        workspace_.write(problem, operands, rows);
        workspace_.upload(operands, rows, uploads_);
    };
    // A copy to pageable memory holds the CPU until it is done, so it waits until all input is written.
    const bool copy_late = !workspace_.c().cpu_side().kind->dma_access;
    const bool copy_early = workspace_.c().copies() && !copy_late;

    // Each row of a product needs all of B.
    for (std::size_t i = 0; spec_.multiply && i < chunks_.size(); ++i) {
        load(operand_b, chunks_[i].rows);
    }
    for (Chunk& chunk : chunks_) {
        load(spec_.multiply ? operand_a : both_operands, chunk.rows);
        if (workspace_.a().copies()) {
            handover_.record(uploads_);
            handover_.precede(kernels);
        }
        workspace_.execute(chunk.rows);
        chunk.ready.record(kernels);
        if (copy_early) {
            chunk.ready.precede(downloads_);
            workspace_.download(chunk.rows, downloads_);
            chunk.ready.record(downloads_);
        }
    }
    workspace_.begin_reading();
    for (Chunk& chunk : chunks_) {
        chunk.ready.wait();
        if (copy_late) {
            workspace_.download(chunk.rows, downloads_);
            downloads_.wait();
        }
        workspace_.read(chunk.rows);
    }
}

}  // namespace gpupath::matrix

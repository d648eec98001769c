#include "benchmarks/suites/halo/solver.hpp"

namespace gpupath::halo {

Solver::Solver(Team& team, const Path& path, const MemoryKind& kind, const Part& part, const Method& method)
    : fields_(kind, part.block), ghosts_(team, path, fields_, part, method), parts_(split(part.block)) {
    if (kind.on_device) {
        overlap_.emplace();
    }
}

void Solver::relax_in(const kernels::Boxes& boxes, gpu::Stream& stream) {
    fields_.kernels().step_in(boxes, fields_.next<void>(), fields_.current<void>(), fields_.block(),
                              fields_.handle(stream));
}

void Solver::relax() {
    relax_in({1, {fields_.block().owned}}, fields_.stream());
    fields_.swap();
}

void Solver::step() {
    ghosts_.exchange(fields_.side(), fields_.stream());
    relax();
}

void Solver::overlapped_step() {
    const int side = fields_.side();
    gpu::Stream& main = fields_.stream();
    if (overlap_) {
        // Only the shell is sent, so an exchange need not wait for the interior of the step before.
        auto& [urgent, shell_done, interior_done] = *overlap_;
        ghosts_.pack(side, urgent, true);
        shell_done.precede(main);
        relax_in(parts_.interior, main);
        interior_done.at(side).record(main);
        ghosts_.start(side, urgent);
        ghosts_.finish(side, urgent);
        interior_done.at(1 - side).precede(urgent);
        relax_in(parts_.shell, urgent);
        shell_done.record(urgent);
    } else {
        ghosts_.pack(side, main);
        ghosts_.start(side, main);
        relax_in(parts_.interior, main);
        ghosts_.finish(side, main);
        relax_in(parts_.shell, main);
    }
    fields_.swap();
}

void Solver::wait() {
    if (overlap_) {
        overlap_->stream.wait();
    }
    fields_.stream().wait();
}

}  // namespace gpupath::halo

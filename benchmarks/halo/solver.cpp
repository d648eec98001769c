#include "benchmarks/halo/solver.hpp"

#include <fmt/format.h>

namespace gpupath::halo {
namespace {

Message add_face(kernels::Faces& faces, const MemoryKind& kind, const kernels::Box& box, int peer) {
    const Buffer packed = kind.allocate(box.cells() * sizeof(double));
    faces.box[faces.count] = box;
    faces.packed[faces.count++] = packed.as<double>();
    return {peer, packed};
}

}  // namespace

Fields::Fields(const MemoryKind& kind, const kernels::Block& block)
    : block_(block),
      copies_{kind.allocate(block.bytes()), kind.allocate(block.bytes())},
      kernels_(kind.on_device ? kernels::cuda_stencil() : kernels::cpu_stencil()) {}

void Fields::initialise(std::uint64_t seed) {
    kernels_.initialise(current(), block_, seed, false, handle());
    kernels_.initialise(next(), block_, seed, true, handle());
    stream_.wait();
}

Solver::Solver(Team& team, const Path& path, const MemoryKind& kind, const Part& part) : fields_(kind, part.block) {
    Messages messages;
    for (const Neighbour& neighbour : part.neighbours) {
        messages.sends.push_back(add_face(sent_, kind, neighbour.sent, neighbour.rank));
        messages.receives.push_back(add_face(received_, kind, neighbour.received, neighbour.rank));
    }
    exchange_ = path.make(team, messages);
}

void Solver::exchange(double* field) {
    if (sent_.count > 0) {
        fields_.kernels().pack(field, fields_.block(), sent_, fields_.handle());
        exchange_->run(fields_.stream());
        fields_.kernels().unpack(field, fields_.block(), received_, fields_.handle());
    }
}

void Solver::relax() {
    fields_.kernels().step(fields_.next(), fields_.current(), fields_.block(), fields_.handle());
    fields_.swap();
}

Reference::Reference(const MemoryKind& kind, const kernels::Block& block)
    : fields_(kind.on_device ? device_memory : pageable_memory, with_margin(block, most_steps)) {}

std::string Reference::check(Fields& result, std::uint64_t seed, std::size_t steps) {
    const kernels::StencilKernels& kernels = fields_.kernels();
    fields_.initialise(seed);
    for (std::size_t step = 0; step < steps; ++step) {
        kernels.reference_step(fields_.next(), fields_.current(), fields_.block(), fields_.handle());
        fields_.swap();
    }
    result.stream().wait();
    const kernels::Mismatch wrong =
        kernels.compare(result.current(), result.block(), fields_.current(), fields_.block(), fields_.handle());
    if (wrong.count == 0) {
        return {};
    }
    const kernels::Point first = result.block().owned.cell(wrong.first);
    return fmt::format("after {} steps {} cells differ from the one-rank reference, the first at ({}, {}, {})", steps,
                       wrong.count, first.x, first.y, first.z);
}

}  // namespace gpupath::halo

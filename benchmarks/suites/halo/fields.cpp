#include "benchmarks/suites/halo/fields.hpp"

#include <fmt/format.h>

#include "benchmarks/base/wording.hpp"

namespace gpupath::halo {
namespace {

std::string place_of(const kernels::Mismatch& wrong, const kernels::Box& box) {
    const kernels::Point first = box.cell(wrong.first % box.cells());
    return fmt::format("({}, {}, {}) in field {}", first.x, first.y, first.z, wrong.first / box.cells());
}

std::string differing(const kernels::Mismatch& wrong) {
    return counted(wrong.count, "cell") + (wrong.count == 1 ? " differs" : " differ") + " from the one-rank reference";
}

}  // namespace

Fields::Fields(const MemoryKind& kind, const kernels::Block& block)
    : block_(block),
      copies_{kind.allocate(block.bytes()), kind.allocate(block.bytes())},
      kernels_(kind.on_device ? kernels::cuda_stencil() : kernels::cpu_stencil()) {
    // A GPU loads the padding of a row along with its last cells.
    if (kind.on_device) {
        for (const Buffer& copy : copies_) {
            gpu::runtime().set(copy.device, {}, copy.bytes, handle());
        }
    }
}

void Fields::initialise(std::uint64_t seed) {
    side_ = 0;
    kernels_.initialise(current<void>(), block_, seed, false, handle());
    kernels_.initialise(next<void>(), block_, seed, true, handle());
    stream_.wait();
}

void Fields::corrupt(kernels::Point cell) {
    stream_.wait();
    const kernels::Stencil& stencil = block_.stencil;
    buffer().corrupt(block_.index(cell, stencil.fields - 1) * stencil.cell_bytes);
}

Reference::Reference(const MemoryKind& kind, const kernels::Block& block)
    : fields_(kind.on_device ? device_memory : pageable_memory, with_margin(block, most_steps_of(block.stencil))) {}

kernels::Mismatch Reference::compare(Fields& result, const kernels::Box& box) {
    result.stream().wait();
    return fields_.kernels().compare_in(box, result.current<void>(), result.block(), fields_.current<void>(),
                                        fields_.block(), fields_.handle());
}

std::string Reference::check(Fields& result, std::uint64_t seed, std::size_t steps,
                             const std::vector<Neighbour>& neighbours) {
    fields_.initialise(seed);
    const int beyond = neighbours.empty() ? 0 : 1;
    for (auto left = static_cast<int>(steps); left-- > 0;) {
        fields_.kernels().reference_step_in(with_margin(result.block(), left + beyond).owned, fields_.next<void>(),
                                            fields_.current<void>(), fields_.block(), fields_.handle());
        fields_.swap();
    }
    const kernels::Box& owned = result.block().owned;
    const kernels::Mismatch wrong = compare(result, owned);
    return wrong.count == 0 ? compare_ghosts(result, neighbours)
                            : fmt::format("after {}, {}, the first at {}", counted(steps, "step"), differing(wrong),
                                          place_of(wrong, owned));
}

std::string Reference::check_ghosts(Fields& result, const std::vector<Neighbour>& neighbours, std::uint64_t seed) {
    fields_.initialise(seed);
    return compare_ghosts(result, neighbours);
}

std::string Reference::compare_ghosts(Fields& result, const std::vector<Neighbour>& neighbours) {
    for (const Neighbour& neighbour : neighbours) {
        const int rank = neighbour.rank;
        const kernels::Box& ghosts = neighbour.received;
        const kernels::Mismatch wrong = compare(result, ghosts);
        if (wrong.count > 1 && wrong.count == ghosts.cells() * result.block().stencil.fields) {
            return fmt::format(
                "all {} ghost cells from rank {} are stale: they never arrived, or it sent them too early, such as "
                "before its pack kernel had finished",
                wrong.count, rank);
        }
        if (wrong.count > 0) {
            return fmt::format("{} in the ghost cells from rank {}, the first at {}", differing(wrong), rank,
                               place_of(wrong, ghosts));
        }
    }
    return {};
}

}  // namespace gpupath::halo

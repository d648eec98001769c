// Jacobi stencils on one block of a grid, and the packing of its faces.
#pragma once

#include "kernels/grid.hpp"
#include "kernels/peer.hpp"

namespace gpupath::kernels {

inline constexpr int widest_stencil = 4;

// One order of operations, with nothing to fuse, so that every form of a stencil gives the same bits.
template <class T>
GPUPATH_HOST_DEVICE constexpr T jacobi(T west, T east, T south, T north, T below, T above) {
    return (((west + east) + (south + north)) + (below + above)) * (T{1} / 6);
}

// A star leaves out the cell itself. With constant arguments the loops unroll.
template <class T>
[[gnu::always_inline]] GPUPATH_HOST_DEVICE inline T jacobi_at(const T* cell, std::ptrdiff_t pitch, std::ptrdiff_t plane,
                                                              int dimensions = 3, bool box = false, int width = 1) {
    T sum = 0;
    if (!box) {
        for (int d = 1; d <= width; ++d) {
            T ring = (cell[-d] + cell[d]) + (cell[-d * pitch] + cell[d * pitch]);
            ring = dimensions == 3 ? ring + (cell[-d * plane] + cell[d * plane]) : ring;
            sum = d == 1 ? ring : sum + ring;
        }
        return sum * (T{1} / static_cast<T>(2 * dimensions * width));
    }
    const int side = 2 * width + 1;
    const int depth = dimensions == 3 ? width : 0;
    for (int z = -depth; z <= depth; ++z) {
        for (int y = -width; y <= width; ++y) {
            const T* row = cell + z * plane + y * pitch;
            T along = row[0];
            for (int x = 1; x <= width; ++x) {
                along += row[-x] + row[x];
            }
            sum += along;
        }
    }
    return sum * (T{1} / static_cast<T>(side * side * (2 * depth + 1)));
}

// Calls `visit(T{})` with the type of the cells.
template <class Visit>
auto with_cell_type(const Stencil& stencil, Visit visit) {
    return stencil.cell_bytes == sizeof(double) ? visit(double{}) : visit(float{});
}

template <class Cell, int Dimensions, bool IsBox, int Width>
struct Form {
    using T = Cell;
    static constexpr int dimensions = Dimensions;
    static constexpr bool box = IsBox;
    static constexpr int width = Width;
};

// Calls `visit(Form{})` with the stencil as constants.
template <int Width = 1, class Visit>
void with_form(const Stencil& stencil, Visit visit) {
    if constexpr (Width < widest_stencil) {
        if (stencil.width > Width) {
            with_form<Width + 1>(stencil, visit);
            return;
        }
    }
    with_cell_type(stencil, [&]<class T>(T /*cell*/) {
        if (stencil.dimensions == 3) {
            stencil.box ? visit(Form<T, 3, true, Width>{}) : visit(Form<T, 3, false, Width>{});
        } else {
            stencil.box ? visit(Form<T, 2, true, Width>{}) : visit(Form<T, 2, false, Width>{});
        }
    });
}

// Parts of a block, each of which begins on a sector. None is empty.
struct Boxes {
    int count = 0;
    Box box[7] = {};  // NOLINT(modernize-avoid-c-arrays): a kernel argument
};

// Boxes of a block, each with the contiguous buffer that its fields are packed into or unpacked from.
struct Faces {
    static constexpr int most = 26;

    int count = 0;
    Box box[most] = {};       // NOLINT(modernize-avoid-c-arrays): a kernel argument
    void* packed[most] = {};  // NOLINT(modernize-avoid-c-arrays)
};

// Where each face's neighbour wants it.
struct FaceTargets {
    std::byte* to[Faces::most] = {};  // NOLINT(modernize-avoid-c-arrays): a kernel argument
    int peer[Faces::most] = {};       // NOLINT(modernize-avoid-c-arrays)
};

inline Faces packed_into(const FaceTargets& targets, Faces faces) {
    for (int face = 0; face < faces.count; ++face) {
        faces.packed[face] = targets.to[face];
    }
    return faces;
}

// Cells that are also a neighbour's ghost cells.
struct GhostStore {
    Box box;   // counted from the first owned cell
    void* to;  // the first of them in the neighbour's first field
    std::ptrdiff_t pitch;
    std::ptrdiff_t plane;
    std::ptrdiff_t volume;
    bool to_self = false;  // the order of the launches is then enough, and no signal is needed
};

struct GhostStores {
    int count = 0;
    GhostStore faces[Faces::most] = {};  // NOLINT(modernize-avoid-c-arrays): a kernel argument
};

// Ghost cells across x that a fused step reads from packed faces, and not from the field. Null where it does not.
struct PackedGhosts {
    const void* west = nullptr;
    const void* east = nullptr;
};

struct StencilKernels {
    void (*initialise)(void* field, Block, std::uint64_t seed, bool poison_owned, StreamHandle);
    void (*step_in)(const Boxes&, void* next, const void* field, Block, StreamHandle);
    // The plainest form of a step, to check the other against.
    void (*reference_step_in)(const Box&, void* next, const void* field, Block, StreamHandle);
    void (*pack)(void* field, Block, const Faces&, StreamHandle);
    void (*unpack)(void* field, Block, const Faces&, StreamHandle);
    // Compares a box that both blocks hold, and numbers its cells field after field. NaN equals nothing.
    Mismatch (*compare_in)(const Box&, const void* field, Block block, const void* expected, Block larger,
                           StreamHandle);

    // The same on all owned cells.
    void step(void* next, const void* field, const Block& block, StreamHandle stream) const {
        step_in({1, {block.owned}}, next, field, block, stream);
    }
    void reference_step(void* next, const void* field, const Block& block, StreamHandle stream) const {
        reference_step_in(block.owned, next, field, block, stream);
    }
    Mismatch compare(const void* field, const Block& block, const void* expected, const Block& larger,
                     StreamHandle stream) const {
        return compare_in(block.owned, field, block, expected, larger, stream);
    }
};

const StencilKernels& cpu_stencil();
const StencilKernels& cuda_stencil();

// One kernel packs `sent` straight into the peers' buffers, waits for theirs, and unpacks `received`.
void cuda_exchange_faces(void* field, const Block&, const Faces& sent, const FaceTargets&, const Faces& received,
                         const Endpoint&, StreamHandle);

// The kernels that do an exchange's work themselves, as one path has them.
struct ExchangingKernels {
    decltype(PeerKernels::ping_pong) ping_pong;
    decltype(&cuda_exchange_faces) exchange_faces;
};

// One kernel makes a step, stores the new faces into the neighbours' ghost cells, and ends once theirs have arrived.
// The neighbours' signal also says that they have read their old ghost cells, which the next step overwrites.
void cuda_fused_step(void* next, const void* field, const Block&, const GhostStores&, PackedGhosts, const Endpoint&,
                     StreamHandle);

}  // namespace gpupath::kernels

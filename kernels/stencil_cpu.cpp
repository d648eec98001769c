#include <algorithm>

#include "kernels/stencil.hpp"

namespace gpupath::kernels {
namespace {

// Calls `visit(first cell, its number in the box)` for each row.
template <class Visit>
void for_each_row(const Box& box, Visit visit) {
    std::size_t number = 0;
    for (int z = 0; z < box.size.z; ++z) {
        for (int y = 0; y < box.size.y; ++y, number += box.size.x) {
            visit(Point{box.origin.x, box.origin.y + y, box.origin.z + z}, number);
        }
    }
}

void initialise(double* field, Block block, std::uint64_t seed, bool poison_owned, StreamHandle /*stream*/) {
    const Box all = block.with_ghosts();
    for_each_row(all, [&](Point first, std::size_t /*number*/) {
        double* row = field + block.index(first);
        for (int x = 0; x < all.size.x; ++x) {
            row[x] = block.initial({first.x + x, first.y, first.z}, seed, poison_owned);
        }
    });
}

void step(double* next, const double* field, Block block, StreamHandle /*stream*/) {
    const std::ptrdiff_t pitch = block.pitch();
    const std::ptrdiff_t plane = block.plane();
    for_each_row(block.owned, [&](Point first, std::size_t /*number*/) {
        double* __restrict__ out = next + block.index(first);
        const double* __restrict__ in = field + block.index(first);
        for (int x = 0; x < block.owned.size.x; ++x) {
            out[x] = jacobi_at(in + x, pitch, plane);
        }
    });
}

template <bool Pack>
void move_faces(double* field, Block block, const Faces& faces, StreamHandle /*stream*/) {
    for (int f = 0; f < faces.count; ++f) {
        for_each_row(faces.box[f], [&](Point first, std::size_t number) {
            double* row = field + block.index(first);
            double* packed = faces.packed[f] + number;
            std::copy_n(Pack ? row : packed, faces.box[f].size.x, Pack ? packed : row);
        });
    }
}

Mismatch compare(const double* field, Block block, const double* expected, Block larger, StreamHandle /*stream*/) {
    Mismatch wrong;
    for_each_row(block.owned, [&](Point first, std::size_t number) {
        const double* found = field + block.index(first);
        const double* wanted = expected + larger.index(first);
        for (int x = 0; x < block.owned.size.x; ++x) {
            if (found[x] != wanted[x]) {
                wrong.add(number + x);
            }
        }
    });
    return wrong;
}

}  // namespace

const StencilKernels& cpu_stencil() {
    static constexpr StencilKernels kernels{initialise, step, step, move_faces<true>, move_faces<false>, compare};
    return kernels;
}

}  // namespace gpupath::kernels

#include <algorithm>
#include <span>

#include "kernels/stencil.hpp"

namespace gpupath::kernels {
namespace {

// Calls `visit(first cell, field, its number in the box)` for each row.
template <class Visit>
void for_each_row(const Box& box, const Block& block, Visit visit) {
    std::size_t number = 0;
    for (int f = 0; f < block.stencil.fields; ++f) {
        for (int z = 0; z < box.size.z; ++z) {
            for (int y = 0; y < box.size.y; ++y, number += box.size.x) {
                visit(Point{box.origin.x, box.origin.y + y, box.origin.z + z}, f, number);
            }
        }
    }
}

void initialise(void* field, Block block, std::uint64_t seed, bool poison_owned, StreamHandle /*stream*/) {
    const Box all = block.with_ghosts();
    with_cell_type(block.stencil, [&]<class T>(T /*cell*/) {
        for_each_row(all, block, [&](Point first, int f, std::size_t /*number*/) {
            T* row = static_cast<T*>(field) + block.index(first, f);
            for (int x = 0; x < all.size.x; ++x) {
                row[x] = block.initial<T>({first.x + x, first.y, first.z}, seed, poison_owned, f);
            }
        });
    });
}

template <class F, class T = F::T>
void step_row(T* __restrict__ out, const T* __restrict__ in, int cells, std::ptrdiff_t pitch, std::ptrdiff_t plane) {
    for (int x = 0; x < cells; ++x) {
        out[x] = jacobi_at(in + x, pitch, plane, F::dimensions, F::box, F::width);
    }
}

void step_box(const Box& box, void* next, const void* field, Block block, StreamHandle /*stream*/) {
    const std::ptrdiff_t pitch = block.pitch();
    const std::ptrdiff_t plane = block.plane();
    with_form(block.stencil, [&]<class F>(F /*form*/) {
        using T = F::T;
        for_each_row(box, block, [&](Point first, int f, std::size_t /*number*/) {
            const std::ptrdiff_t i = block.index(first, f);
            step_row<F>(static_cast<T*>(next) + i, static_cast<const T*>(field) + i, box.size.x, pitch, plane);
        });
    });
}

void step_in(const Boxes& boxes, void* next, const void* field, Block block, StreamHandle stream) {
    for (const Box& box : std::span(boxes.box, boxes.count)) {
        step_box(box, next, field, block, stream);
    }
}

template <bool Pack>
void move_faces(void* field, Block block, const Faces& faces, StreamHandle /*stream*/) {
    with_cell_type(block.stencil, [&]<class T>(T /*cell*/) {
        for (int face = 0; face < faces.count; ++face) {
            const int cells = faces.box[face].size.x;
            for_each_row(faces.box[face], block, [&](Point first, int f, std::size_t number) {
                T* row = static_cast<T*>(field) + block.index(first, f);
                T* packed = static_cast<T*>(faces.packed[face]) + number;
                const T* from = Pack ? row : packed;
                T* to = Pack ? packed : row;
                // A call would cost more than one cell.
                if (cells == 1) {
                    *to = *from;
                } else {
                    std::copy_n(from, cells, to);
                }
            });
        }
    });
}

Mismatch compare_in(const Box& box, const void* field, Block block, const void* expected, Block larger,
                    StreamHandle /*stream*/) {
    Mismatch wrong;
    with_cell_type(block.stencil, [&]<class T>(T /*cell*/) {
        for_each_row(box, block, [&](Point first, int f, std::size_t number) {
            const T* found = static_cast<const T*>(field) + block.index(first, f);
            const T* wanted = static_cast<const T*>(expected) + larger.index(first, f);
            for (int x = 0; x < box.size.x; ++x) {
                if (found[x] != wanted[x]) {
                    wrong.add(number + x);
                }
            }
        });
    });
    return wrong;
}

}  // namespace

const StencilKernels& cpu_stencil() {
    static constexpr StencilKernels kernels{initialise,       step_in,           step_box,
                                            move_faces<true>, move_faces<false>, compare_in};
    return kernels;
}

}  // namespace gpupath::kernels

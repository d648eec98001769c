// One launch packs or unpacks every face, edge and corner of every field.
#include "kernels/cuda/peer.cuh"
#include "kernels/cuda/stencil_cuda.hpp"

namespace gpupath::kernels {
namespace {

constexpr unsigned most_cells_per_thread = 4;
constexpr unsigned blocks_to_fill_a_gpu = 512;

// A small exchange is over in microseconds, so the host works out all that it can.
struct Face {
    std::ptrdiff_t start;  // the index of its first cell
    void* packed;
    unsigned row_cells;
    unsigned rows;
    unsigned cells;
    unsigned end_tile;
};

// One field's faces, cut into tiles for one thread block.
struct Tiles {
    std::ptrdiff_t pitch;
    std::ptrdiff_t plane;
    std::ptrdiff_t volume;
    unsigned cells_per_thread;
    unsigned per_field;
    unsigned count;
    Face faces[Faces::most];  // NOLINT(modernize-avoid-c-arrays): a kernel argument
};

// Threads take several cells only where there would be more than `most_blocks` tiles.
Tiles tiles_of(const Faces& faces, const Block& block, unsigned most_blocks) {
    std::size_t cells = 0;
    for (int face = 0; face < faces.count; ++face) {
        cells += faces.box[face].cells() * block.stencil.fields;
    }
    const unsigned depth = std::clamp(ceil_div(blocks_for(cells), most_blocks), 1U, most_cells_per_thread);
    Tiles tiles{block.pitch(), block.plane(), block.volume(), depth, 0, 0, {}};
    for (int face = 0; face < faces.count; ++face) {
        const Box& box = faces.box[face];
        tiles.per_field += ceil_div(box.cells(), depth * block_threads);
        tiles.faces[face] = {block.index(box.origin),
                             faces.packed[face],
                             static_cast<unsigned>(box.size.x),
                             static_cast<unsigned>(box.size.y),
                             static_cast<unsigned>(box.cells()),
                             tiles.per_field};
    }
    tiles.count = tiles.per_field * block.stencil.fields;
    return tiles;
}

// `may_touch_packed` is a block's wait for the peers. It comes as late as it can, and false ends the work.
template <bool Pack, class T, class Gate>
// NOLINTNEXTLINE(readability-function-cognitive-complexity): `Pack` decides half of the branches when it is compiled
__device__ __forceinline__ void move_tiles(T* fields, const Tiles& tiles, Gate may_touch_packed) {
    for (unsigned number = blockIdx.x; number < tiles.count; number += gridDim.x) {
        const unsigned f = number / tiles.per_field;
        const unsigned tile = number % tiles.per_field;
        unsigned first_tile = 0;
        int index = 0;
        while (tiles.faces[index].end_tile <= tile) {
            first_tile = tiles.faces[index++].end_tile;
        }
        const Face face = tiles.faces[index];
        T* packed = static_cast<T*>(face.packed) + static_cast<std::size_t>(f) * face.cells;
        const auto cell = [&, start = fields + face.start + f * tiles.volume](unsigned i) -> T& {
            const unsigned row = i / face.row_cells;
            return start[i % face.row_cells + row % face.rows * tiles.pitch + row / face.rows * tiles.plane];
        };
        const unsigned first = (tile - first_tile) * tiles.cells_per_thread * block_threads + threadIdx.x;
        const unsigned end = min(face.cells, first + tiles.cells_per_thread * block_threads);

        if (!Pack && number == blockIdx.x && !may_touch_packed()) {
            return;
        }
        T values[most_cells_per_thread];  // NOLINT(modernize-avoid-c-arrays): registers
#pragma unroll
        for (unsigned k = 0; k < most_cells_per_thread; ++k) {
            if (const unsigned i = first + k * block_threads; i < end) {
                values[k] = Pack ? cell(i) : uncached(packed[i]);
            }
        }
        if (Pack && number == blockIdx.x && !may_touch_packed()) {
            return;
        }
#pragma unroll
        for (unsigned k = 0; k < most_cells_per_thread; ++k) {
            if (const unsigned i = first + k * block_threads; i < end) {
                (Pack ? packed[i] : cell(i)) = values[k];
            }
        }
    }
}

template <bool Pack, class T>
__global__ void faces_kernel(T* field, Tiles tiles) {
    move_tiles<Pack>(field, tiles, [] { return true; });
}

template <class T>
__global__ __launch_bounds__(block_threads,
                             blocks_per_multiprocessor) void exchange_faces_kernel(T* field, Endpoint endpoint,
                                                                                   Tiles sent, Tiles received) {
    const Participant participant(endpoint);
    participant.say_ready();
    move_tiles<true>(field, sent, [&] { return participant.await_ready(); });
    participant.say_done();
    move_tiles<false>(field, received, [&] { return participant.await_done(); });
}

template <bool Pack>
void move_faces(void* field, const Block& block, const Faces& faces, StreamHandle stream) {
    if (faces.count == 0) {
        return;
    }
    const Tiles tiles = tiles_of(faces, block, blocks_to_fill_a_gpu);
    with_cell_type(block.stencil, [&]<class T>(T /*cell*/) {
        faces_kernel<Pack><<<tiles.count, block_threads, 0, stream>>>(static_cast<T*>(field), tiles);
    });
    check_launch(Pack ? "pack" : "unpack");
}

}  // namespace

void cuda_pack(void* field, Block block, const Faces& faces, StreamHandle stream) {
    move_faces<true>(field, block, faces, stream);
}

void cuda_unpack(void* field, Block block, const Faces& faces, StreamHandle stream) {
    move_faces<false>(field, block, faces, stream);
}

void cuda_exchange_faces(void* field, const Block& block, const Faces& sent, const Faces& received,
                         const Endpoint& endpoint, StreamHandle stream) {
    const Tiles out = tiles_of(sent, block, endpoint.most_blocks);
    with_cell_type(block.stencil, [&]<class T>(T /*cell*/) {
        exchange_faces_kernel<<<resident_blocks(endpoint, out.count), block_threads, 0, stream>>>(
            static_cast<T*>(field), endpoint, out, tiles_of(received, block, endpoint.most_blocks));
    });
    check_launch("exchange_faces");
}

}  // namespace gpupath::kernels

// Each CUDA kernel against its CPU twin, in buffers of exactly the right size for compute-sanitizer.
#include <doctest/doctest.h>

#include <cstring>

#include "benchmarks/halo/decomposition.hpp"
#include "benchmarks/memory/payload.hpp"
#include "kernels/host_io.hpp"
#include "kernels/matrix.hpp"

using namespace gpupath;
using namespace gpupath::kernels;

namespace {

// The same bytes on the host and on the device.
struct Twin {
    explicit Twin(std::size_t bytes) : host(pageable_memory.allocate(bytes)), device(device_memory.allocate(bytes)) {
        std::memset(host.host, 0x55, bytes);
        upload();
    }

    void upload() const {
        gpu::Stream stream;
        stream.copy(device.device, host.host, host.bytes);
        stream.wait();
    }

    [[nodiscard]] bool agree(gpu::Stream& stream) const {
        stream.wait();
        return std::memcmp(device.on_host().host, host.host, host.bytes) == 0;
    }

    Buffer host;
    Buffer device;
};

// The operands begin `skip` elements into their buffers, as a chunk of rows does.
void check_matrix(MatrixKernel MatrixKernels::* kernel, Element element, int rows, int n, std::size_t skip) {
    CAPTURE(rows);
    CAPTURE(n);
    const bool sum = kernel == &MatrixKernels::add;
    const std::size_t count = static_cast<std::size_t>(rows) * n + skip;
    const Twin a(4 * count);
    const Twin b(sum ? 4 * count : 4UL * n * n);
    const Twin c(4 * count);
    host_io().write(a.host.as<std::uint32_t>(), 0, count, {1, 13, element}, Stores::ordinary);
    host_io().write(b.host.as<std::uint32_t>(), 0, b.host.bytes / 4, {2, 4, element}, Stores::ordinary);
    a.upload();
    b.upload();
    const auto operands = [&](Buffer Twin::* side) {
        return MatrixOperands{(a.*side).data() + 4 * skip,
                              (b.*side).data() + (sum ? 4 * skip : 0),
                              (c.*side).data() + 4 * skip,
                              rows,
                              n,
                              element};
    };
    gpu::Stream stream;
    (cpu_matrix().*kernel)(operands(&Twin::host), nullptr);
    (cuda_matrix().*kernel)(operands(&Twin::device), stream.handle());
    CHECK(c.agree(stream));
}

void check_faces(const Twin& field, const halo::Part& part, gpu::Stream& stream) {
    std::vector<Twin> packed;
    Faces on_host;
    Faces on_device;
    for (const halo::Neighbour& neighbour : part.neighbours) {
        const Twin& face = packed.emplace_back(8 * neighbour.sent.cells());
        on_host.box[on_host.count] = on_device.box[on_device.count] = neighbour.sent;
        on_host.packed[on_host.count++] = face.host.as<double>();
        on_device.packed[on_device.count++] = face.device.as<double>();
    }
    cpu_stencil().pack(field.host.as<double>(), part.block, on_host, nullptr);
    cuda_stencil().pack(field.device.as<double>(), part.block, on_device, stream.handle());
    for (int f = 0; f < on_host.count; ++f) {
        CHECK(packed[f].agree(stream));
        on_host.box[f] = on_device.box[f] = part.neighbours[f].received;
    }
    cpu_stencil().unpack(field.host.as<double>(), part.block, on_host, nullptr);
    cuda_stencil().unpack(field.device.as<double>(), part.block, on_device, stream.handle());
    CHECK(field.agree(stream));
}

}  // namespace

TEST_SUITE("gpu") {
    TEST_CASE("byte kernels") {
        for (const std::size_t bytes : {1, 15, 16, 17, 4096, 100'003}) {
            CAPTURE(bytes);
            const Slots slots = slots_for(1, bytes);
            const Twin source(slots.extent());
            const Twin sink(slots.extent());
            gpu::Stream stream;
            for (const auto& [twin, poison] : {std::pair{&source, false}, {&sink, true}}) {
                cpu_bytes().fill(twin->host.host, slots.extent(), 9, poison, nullptr);
                cuda_bytes().fill(twin->device.device, slots.extent(), 9, poison, stream.handle());
                CHECK(twin->agree(stream));
            }
            cpu_bytes().copy(sink.host.host, source.host.host, bytes, nullptr);
            cuda_bytes().copy(sink.device.device, source.device.device, bytes, stream.handle());
            CHECK(sink.agree(stream));
            CHECK(cuda_bytes().compare(sink.device.device, slots, 9, stream.handle()).count == 0);
            sink.device.corrupt(bytes - 1);
            const Mismatch wrong = cuda_bytes().compare(sink.device.device, slots, 9, stream.handle());
            CHECK(wrong.count == 1);
            CHECK(wrong.first == (bytes - 1) / 8);
        }
    }

    TEST_CASE("matrix kernels") {
        for (const Element element : {Element::int32, Element::float32}) {
            for (const auto kernel :
                 {&MatrixKernels::add, &MatrixKernels::multiply_naive, &MatrixKernels::multiply_tiled}) {
                for (const int n : {1, 2, 3, 17, 64, 65, 132}) {
                    check_matrix(kernel, element, n, n, 0);
                    check_matrix(kernel, element, (n + 2) / 3, n, n);
                }
            }
            // Enough rows for the large tiles.
            check_matrix(&MatrixKernels::multiply_tiled, element, 12900, 132, 0);
            check_matrix(&MatrixKernels::multiply_tiled, element, 12900, 131, 0);
        }
    }

    TEST_CASE("stencil kernels") {
        for (const auto& [ranks, edge, rank] :
             {std::array{1, 1, 0}, {1, 14, 0}, {1, 15, 0}, {27, 10, 13}, {2, 131, 1}}) {
            CAPTURE(edge);
            const halo::Part part =
                halo::part_of(halo::process_grid(ranks, edge).value_or(std::array{1, 1, 1}), edge, rank);
            const Block& block = part.block;
            const Twin field(block.bytes());
            gpu::Stream stream;
            cpu_stencil().initialise(field.host.as<double>(), block, 4, false, nullptr);
            cuda_stencil().initialise(field.device.as<double>(), block, 4, false, stream.handle());
            CHECK(field.agree(stream));
            check_faces(field, part, stream);

            const Twin next(block.bytes());
            cpu_stencil().step(next.host.as<double>(), field.host.as<double>(), block, nullptr);
            cuda_stencil().step(next.device.as<double>(), field.device.as<double>(), block, stream.handle());
            CHECK(next.agree(stream));

            const Twin plain(block.bytes());
            cuda_stencil().reference_step(plain.device.as<double>(), field.device.as<double>(), block, stream.handle());
            const auto differences = [&] {
                return cuda_stencil().compare(next.device.as<double>(), block, plain.device.as<double>(), block,
                                              stream.handle());
            };
            CHECK(differences().count == 0);
            next.device.corrupt(8 * block.index(block.owned.cell(block.owned.cells() - 1)));
            CHECK(differences().count == 1);
            CHECK(differences().first == block.owned.cells() - 1);
        }
    }
}

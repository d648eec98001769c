// Each CUDA kernel against its CPU twin, in buffers of exactly the right size for compute-sanitizer.
#include <doctest/doctest.h>

#include <array>
#include <cstring>

#include "benchmarks/memory/payload.hpp"
#include "benchmarks/suites/halo/fused_step.hpp"
#include "kernels/host_io.hpp"
#include "kernels/matrix.hpp"
#include "tests/cpp/stencils.hpp"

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
        const Twin& face =
            packed.emplace_back(neighbour.sent.cells() * part.block.stencil.fields * part.block.stencil.cell_bytes);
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

void check_stencil(const halo::Part& part) {
    const Block& block = part.block;
    CAPTURE(block.owned.size.x);
    const Twin field(block.bytes());
    gpu::Stream stream;
    cpu_stencil().initialise(field.host.host, block, 4, false, nullptr);
    cuda_stencil().initialise(field.device.device, block, 4, false, stream.handle());
    CHECK(field.agree(stream));
    check_faces(field, part, stream);

    const Twin next(block.bytes());
    cpu_stencil().step(next.host.host, field.host.host, block, nullptr);
    const halo::Split parts = halo::split(block);
    for (const Boxes& boxes : {parts.interior, parts.shell}) {
        cuda_stencil().step_in(boxes, next.device.device, field.device.device, block, stream.handle());
    }
    CHECK(next.agree(stream));

    const Twin plain(block.bytes());
    cuda_stencil().reference_step(plain.device.device, field.device.device, block, stream.handle());
    const auto differences = [&] {
        return cuda_stencil().compare(next.device.device, block, plain.device.device, block, stream.handle());
    };
    CHECK(differences().count == 0);
    const Stencil& stencil = block.stencil;
    next.device.corrupt(stencil.cell_bytes *
                        block.index(block.owned.cell(block.owned.cells() - 1), stencil.fields - 1));
    CHECK(differences().count == 1);
    CHECK(differences().first == block.owned.cells() * stencil.fields - 1);
}

// An endpoint with one link, whose peer is the kernel itself or nobody.
struct Loop {
    explicit Loop(bool answered) {
        std::memset(zeros.host.host, 0, zeros.host.bytes);
        zeros.upload();
        auto* signals = zeros.device.as<Signals>();
        *link.as<Link>() = {signals, signals + (answered ? 0 : 1), true, true, 0};
        *halt.as<Halt>() = Halt::no;
        endpoint = {
            link.as<Link>(), 1, reinterpret_cast<unsigned*>(signals + 2), halt.as<Halt>(), 10'000'000'000, 1, 2, false};
    }

    Twin zeros{3 * sizeof(Signals)};
    Buffer link = pinned_memory.allocate(sizeof(Link));
    Buffer halt = pinned_memory.allocate(sizeof(Halt));
    Endpoint endpoint{};
};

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

    TEST_CASE("two copies in one kernel") {
        for (const std::size_t bytes : {1, 15, 16, 17, 4096, 100'003, 1'100'003}) {
            CAPTURE(bytes);
            const std::array<Twin, 4> all{Twin(bytes), Twin(bytes), Twin(bytes), Twin(bytes)};
            for (const int source : {1, 3}) {
                cpu_bytes().fill(all.at(source).host.host, bytes, source, source == 3, nullptr);
                all.at(source).host.host[bytes - 1] = static_cast<std::byte>(source);
                all.at(source).upload();
            }
            gpu::Stream stream;
            cpu_bytes().copy_two({all[0].host.host, all[1].host.host}, {all[2].host.host, all[3].host.host}, bytes,
                                 nullptr);
            cuda_bytes().copy_two({all[0].device.device, all[1].device.device},
                                  {all[2].device.device, all[3].device.device}, bytes, stream.handle());
            CHECK(all[0].agree(stream));
            CHECK(all[2].agree(stream));
        }
    }

    // The end of each copy reads what the other wrote halfway. If they ran in turn, the first would miss that.
    TEST_CASE("the copies to and from the host are under way together") {
        constexpr std::size_t half = std::size_t{32} << 20;
        const Buffer host = pinned_memory.allocate(3 * half);
        const Buffer device = device_memory.allocate(3 * half);
        gpu::Stream stream;
        std::memset(host.host, 1, half);
        std::memset(host.host + half, 0, 2 * half);
        gpu::runtime().set(device.device, std::byte{2}, half, stream.handle());
        gpu::runtime().set(device.device + half, std::byte{0}, 2 * half, stream.handle());
        cuda_bytes().copy_two({device.device + half, host.device}, {host.device + half, device.device}, 2 * half,
                              stream.handle());
        stream.wait();
        CHECK(host.host[3 * half - 1] == std::byte{1});
        CHECK(device.on_host().host[3 * half - 1] == std::byte{2});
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
            for (const int cell_bytes : {4, 8}) {
                check_stencil(halo::part_of(halo::process_grid(ranks, edge).value_or(std::array{1, 1, 1}), edge, rank,
                                            {.cell_bytes = cell_bytes}));
            }
        }
        Random random;
        for (int trial = 0; trial < 100; ++trial) {
            const Stencil stencil = random_stencil(random);
            const Point size{random.between(4, 150), random.between(4, stencil.dimensions == 2 ? 300 : 11),
                             random.between(4, 19)};
            check_stencil(halo::part_of({1, 1, 1}, size, 0, stencil));
        }
    }

    TEST_CASE("a kernel's exchange with itself, at every alignment") {
        for (const std::size_t skew : {0, 4, 1}) {
            const Twin from(3 * tile_bytes);
            const Twin to(3 * tile_bytes);
            cpu_bytes().fill(from.host.host, from.host.bytes, 5, false, nullptr);
            from.upload();
            const std::size_t bytes = 2 * tile_bytes + 3;
            const Buffer stores = pinned_memory.allocate(2 * sizeof(Store));
            stores.as<Store>()[0] = {from.device.device, to.device.device, 0, 0};
            stores.as<Store>()[1] = {from.device.device, to.device.device + skew, bytes, 0};
            std::memcpy(to.host.host + skew, from.host.host, bytes);

            const Loop loop(true);
            gpu::Stream stream;
            cuda_peer().exchange(loop.endpoint, stores.as<Store>(), 2, 3, stream.handle());
            CHECK(to.agree(stream));
            CHECK(*loop.endpoint.halt == Halt::no);
        }
    }

    TEST_CASE("fused steps of a block that is its own neighbour all round") {
        Random random;
        for (int trial = 0; trial < 60; ++trial) {
            Stencil stencil = trial < 4 ? Stencil{.cell_bytes = trial % 2 == 0 ? 4 : 8} : random_stencil(random);
            stencil.periodic = true;
            const Point any{random.between(4, 300), random.between(4, stencil.dimensions == 2 ? 300 : 11),
                            random.between(4, 19)};
            // The first two are large enough to have tiles with no face.
            const halo::Part part = halo::part_of({1, 1, 1}, trial < 2 ? Point{530, 13, 19} : any, 0, stencil);
            halo::Fields fields(device_memory, part.block);
            halo::Reference reference(device_memory, part.block);
            fields.initialise(trial);
            // The plain way fills the ghost cells for the first step.
            const Buffer packed = device_memory.allocate(part.block.bytes());
            for (std::size_t i = 0; i < part.neighbours.size(); ++i) {
                const Box ghosts = part.neighbours[part.neighbours.size() - 1 - i].received;
                cuda_stencil().pack(fields.current(), part.block, {1, {part.neighbours[i].sent}, {packed.device}},
                                    fields.handle());
                cuda_stencil().unpack(fields.current(), part.block, {1, {ghosts}, {packed.device}}, fields.handle());
            }
            Loop loop(true);
            for (; loop.endpoint.use <= 3; ++loop.endpoint.use, fields.swap()) {
                GhostStores stores;
                for (const halo::Neighbour& neighbour : part.neighbours) {
                    stores.faces[stores.count++] = halo::ghost_store(part.block, neighbour, fields.next<std::byte>());
                }
                cuda_fused_step(fields.next(), fields.current(), part.block, stores, {}, loop.endpoint,
                                fields.handle());
            }
            CHECK(reference.check(fields, trial, 3, part.neighbours).empty());
            CHECK(*loop.endpoint.halt == Halt::no);
        }
    }

    TEST_CASE("a kernel gives up on a peer that never answers") {
        const Twin data(tile_bytes);
        for (const std::size_t bytes : {std::size_t{8}, tile_bytes}) {
            Loop loop(false);
            loop.endpoint.timeout_ns = 1'000'000;
            gpu::Stream stream;
            cuda_peer().ping_pong(loop.endpoint,
                                  {{data.device.device, data.device.device, bytes, 0},
                                   data.device.device,
                                   data.device.device,
                                   0,
                                   1000,
                                   false},
                                  stream.handle());
            stream.wait();
            CHECK(*loop.endpoint.halt == Halt::timed_out);
        }
    }
}

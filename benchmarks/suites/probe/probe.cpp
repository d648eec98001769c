// A verified MPI_Allreduce, for gpupath doctor. No benchmark uses a reduction, and applications do.
#include <fmt/format.h>

#include <cstring>

#include "benchmarks/harness/case.hpp"
#include "benchmarks/harness/conditions.hpp"
#include "benchmarks/memory/buffer.hpp"
#include "benchmarks/platform/gpu/stream.hpp"
#include "benchmarks/platform/mpi_setup.hpp"

namespace gpupath {
namespace {

using Word = std::uint32_t;

Word word_of(const Batch& batch, int rank, std::size_t index) {
    return static_cast<Word>(seed_for(batch, rank) + index * (rank + 1));
}

void fill(const Buffer& buffer, const std::vector<Word>& words) {
    if (buffer.kind->on_device) {
        gpu::Stream stream;
        stream.copy(buffer.device, words.data(), buffer.bytes);
        stream.wait();
    } else {
        std::memcpy(buffer.host, words.data(), buffer.bytes);
    }
}

void run(Case& c) {
    const MemoryKind& memory = memory_kind(c.params().word("memory"));
    skip_if(memory.on_device ? device_pointer_problem(MpiUse::collective) : MaybeSkip());
    need_memory(c, {&memory});
    works_on_gpu(c, memory.on_device);
    const std::size_t count = c.params().size("words");
    // The last iteration starts a word further on, so that the check can tell its sums from the others.
    const Buffer own = memory.allocate((count + 1) * sizeof(Word));
    const Buffer sums = memory.allocate(count * sizeof(Word));

    Measurement work;
    work.prepare = [&](const Batch& batch) {
        std::vector<Word> words(count + 1);
        fill(sums, words);
        for (std::size_t i = 0; i <= count; ++i) {
            words[i] = word_of(batch, c.rank(), i);
        }
        fill(own, words);
    };
    work.timed = [&](const Iteration& iteration) {
        // No rank may be left alone in a blocking collective.
        c.team().barrier();
        check_mpi(MPI_Allreduce(own.as<Word>() + (iteration.last ? 1 : 0), sums.data(), static_cast<int>(count),
                                MPI_UINT32_T, MPI_SUM, c.team().messages()),
                  "MPI_Allreduce");
    };
    work.check = [&](const Batch& batch) -> std::string {
        const Buffer found = sums.on_host();
        for (std::size_t i = 0; i < count; ++i) {
            Word expected = 0;
            for (int rank = 0; rank < c.ranks(); ++rank) {
                expected += word_of(batch, rank, i + 1);
            }
            if (found.as<Word>()[i] != expected) {
                return fmt::format("sum {} differs from what the ranks gave", i);
            }
        }
        return {};
    };
    work.corrupt = [&] { sums.corrupt(sums.bytes - 1); };
    c.report("barrier_and_allreduce", c.measure(work).whole, microseconds());
}

}  // namespace

Benchmark probe_benchmark() {
    return {.name = "probe",
            .summary = "A verified MPI_Allreduce, for gpupath doctor",
            .axes = {{"memory", "Where the buffers are", "device", names_in(memory_kinds())},
                     {.name = "words", .help = "32-bit integers to sum", .defaults = "1K", .min = 1, .max = 1 << 24}},
            .main_metrics = {"barrier_and_allreduce"},
            .listed = false,
            .footprint =
                [](const Params& params, int /*ranks*/, int /*rank*/) {
                    return memory_kind(params.word("memory")).footprint(2.0 * sizeof(Word) * params.integer("words"));
                },
            .cost = [](const Params& params) { return static_cast<double>(params.number("words")); },
            .run = run};
}

}  // namespace gpupath

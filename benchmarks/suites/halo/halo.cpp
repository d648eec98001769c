// Jacobi stencils with halo exchange. See docs/halo.md.
#include <fmt/format.h>

#include <algorithm>

#include "benchmarks/base/units.hpp"
#include "benchmarks/harness/case.hpp"
#include "benchmarks/harness/conditions.hpp"
#include "benchmarks/memory/cache.hpp"
#include "benchmarks/platform/mpi_setup.hpp"
#include "benchmarks/suites/halo/fused_step.hpp"
#include "benchmarks/suites/halo/hidden.hpp"
#include "benchmarks/suites/halo/solver.hpp"
#include "benchmarks/suites/halo/spec.hpp"

namespace gpupath {
namespace halo {
namespace {

// Exchanges alone, so that none of the time is spent waiting for a neighbour's stencil.
Measurement exchanges(Solver& solver, Reference& reference, const Part& part, bool queued) {
    Fields& fields = solver.fields();
    Measurement work;
    work.prepare = [&](const Batch& batch) { fields.initialise(batch.seed); };
    work.timed = [&, queued](const Iteration& iteration) {
        // All but the last move the other copy's poison, so the values that are checked come from the last.
        const int side = iteration.last ? fields.side() : 1 - fields.side();
        (solver.ghosts().*(iteration.early ? &Ghosts::exchange_too_early : &Ghosts::exchange))(side, fields.stream());
        if (!queued || iteration.ends_sample) {
            fields.stream().wait();
        }
    };
    work.check = [&](const Batch& batch) { return reference.check_ghosts(fields, part.neighbours, batch.seed); };
    work.corrupt = [&] { fields.corrupt(part.neighbours.back().received.origin); };
    work.least_sample_seconds = queued ? queued_sample_seconds : work.least_sample_seconds;
    return work;
}

Measurement steps(Solver& solver, Reference& reference, const std::function<void()>& step) {
    Fields& fields = solver.fields();
    Measurement work;
    work.prepare = [&](const Batch& batch) { fields.initialise(batch.seed); };
    work.timed = [&, step](const Iteration& iteration) {
        step();
        if (iteration.ends_sample) {
            solver.wait();
        }
    };
    work.check = [&](const Batch& batch) {
        solver.wait();
        return reference.check(fields, batch.seed, batch.iterations);
    };
    work.corrupt = [&] { fields.corrupt(fields.block().owned.origin); };
    work.least_sample_seconds = queued_sample_seconds;
    work.most_iterations = most_steps_of(fields.block().stencil);
    return work;
}

// Each step ends with the exchange for the next, so a batch starts with its ghost cells filled, and ends so too.
Measurement fused_steps(Solver& solver, FusedStep& fused, Reference& reference, const Part& part) {
    Fields& fields = solver.fields();
    Measurement work = steps(solver, reference, [&] { fused.enqueue(); });
    work.prepare = [&](const Batch& batch) {
        fields.initialise(batch.seed);
        solver.ghosts().exchange(fields.side(), fields.stream());
        fused.pack_ghosts();
        solver.wait();
    };
    work.check = [&](const Batch& batch) {
        fused.unpack_ghosts();
        return reference.check(fields, batch.seed, batch.iterations, part.neighbours);
    };
    work.corrupt = [&] { fused.corrupt_ghost(); };
    --work.most_iterations;
    return work;
}

// A case's measurements, which share its budget.
class Study {
  public:
    Study(Case& c, const Spec& spec) : c_(c), spec_(spec), part_(spec.part(c.ranks(), c.rank())) {}

    void run() {
        const std::optional<Estimate> serial = run_with_exchange();
        if (serial && measure_stencil()) {
            report_overlap(*serial);
        }
        if (!left_out_.empty()) {
            c_.warn(Warning::partial,
                    fmt::format("an exchange or a step takes {} s, so the budget ended before {}; raise --budget",
                                rounded(c_.longest_iteration(), 2), left_out_));
        }
    }

  private:
    const Path& path() {
        if (!spec_.exchanges(c_.ranks())) {
            need_memory(c_, {&spec_.memory});
            return direct_path;
        }
        if (spec_.memory.on_device) {
            skip_if(spec_.method.datatypes ? device_pointer_problem(MpiUse::datatype) : MaybeSkip());
            skip_if(spec_.method.tuning.calls == Calls::neighbour ? device_pointer_problem(MpiUse::collective)
                                                                  : MaybeSkip());
        }
        std::vector<int> peers(part_.neighbours.size());
        std::ranges::transform(part_.neighbours, peers.begin(), &Neighbour::rank);
        if (spec_.overlap == Overlap::fused && c_.world().nodes() > 1) {
            throw Skip(SkipCode::unsupported, "a fused stencil stores into its neighbours' memory, within a node",
                       "use --overlap on across nodes");
        }
        return need_path(c_, {spec_.memory, spec_.memory, peers, face_bytes(part_)});
    }

    // Only a GPU has a queue, and MPI's own packing leaves nothing in it.
    [[nodiscard]] bool queues() const {
        return spec_.exchanges(c_.ranks()) && spec_.memory.on_device && !spec_.method.datatypes;
    }

    // Reports its time as `name`, unless slow exchanges have used up the budget.
    std::optional<Timing> measure(const char* name, Measurement work) {
        if (spec_.method.datatypes && c_.measurements() > 0 && (!left_out_.empty() || out_of_time())) {
            left_out_ = left_out_.empty() ? name : left_out_;
            return std::nullopt;
        }
        const int count =
            (spec_.exchanges(c_.ranks()) ? 2 : 1) + (queues() ? 1 : 0) + (spec_.overlap != Overlap::off ? 2 : 0);
        work.share_of_budget = 1.0 / count;
        work.may_be_slow = spec_.method.datatypes;
        Timing timing = c_.measure(work);
        c_.report(name, timing.whole, microseconds());
        return timing;
    }

    bool out_of_time() { return c_.longest_iteration() > slow_seconds && !c_.has_time_for(c_.longest_iteration()); }

    [[nodiscard]] Estimate estimate(const char* name) const {
        const Summary& summary = c_.reported(name);
        return {summary.value, summary.ci95};
    }

    // Returns the time of a step without overlap, if there is one with overlap to compare it with.
    std::optional<Estimate> run_with_exchange() {
        const Path& chosen = path();
        note_cache_fit(c_, spec_.memory.footprint(2 * static_cast<double>(part_.block.bytes())));
        // Freed last, since freeing waits for kernels that only the solver can end.
        Reference reference(spec_.memory, part_.block);
        Solver solver(c_.team(), chosen, spec_.memory, part_, spec_.method);
        const auto exchanging = [&](bool queued) {
            Measurement work = exchanges(solver, reference, part_, queued);
            work.packs = !spec_.method.datatypes;
            return work;
        };
        if (spec_.exchanges(c_.ranks())) {
            measure("exchange", exchanging(false));
        }
        if (const auto timing = measure_step(chosen, solver, reference)) {
            report_rates(*timing);
        }
        if (queues()) {
            measure("exchange_queued", exchanging(true));
        }
        if (spec_.overlap != Overlap::off && measure("step_serial", steps(solver, reference, [&] { solver.step(); }))) {
            return estimate("step_serial");
        }
        return std::nullopt;
    }

    std::optional<Timing> measure_step(const Path& path, Solver& solver, Reference& reference) {
        if (spec_.overlap == Overlap::fused) {
            FusedStep fused(c_.team(), path, solver.fields(), part_);
            return measure("step", fused_steps(solver, fused, reference, part_));
        }
        const auto step = spec_.overlap == Overlap::on ? &Solver::overlapped_step : &Solver::step;
        return measure("step", steps(solver, reference, [&] { (solver.*step)(); }));
    }

    // The same block as a grid of its own, which needs no exchange and can be checked all the same.
    bool measure_stencil() {
        kernels::Stencil stencil = spec_.stencil;
        stencil.periodic = false;
        const Part alone = part_of({1, 1, 1}, part_.block.owned.size, 0, stencil);
        Solver solver(c_.team(), direct_path, spec_.memory, alone);
        Reference reference(spec_.memory, alone.block);
        return measure("stencil", steps(solver, reference, [&] { solver.relax(); })).has_value();
    }

    void report_rates(const Timing& timing) {
        const auto cells = static_cast<double>(kernels::Box{{}, part_.block.edge}.cells()) * spec_.stencil.fields;
        c_.report("updates", timing.whole, per_second(cells, "cells/s"));
        // A step has to read and write each cell once, and a copy's rate counts each byte once.
        const Ceiling copies =
            spec_.memory.on_device ? Ceiling{"d2d", 2.0 * c_.world().gpus()} : Ceiling{"h2h", 2.0 * c_.ranks()};
        c_.report("memory_bandwidth", timing.whole, gigabytes_per_second(2 * spec_.stencil.cell_bytes * cells, copies));
    }

    void report_overlap(const Estimate& serial) {
        const Estimate share = exchange_share(serial, estimate("stencil"));
        if (const Estimate overlapped = estimate("step"); overlapped.range.low > serial.range.high) {
            c_.warn(Warning::overlap_slower, fmt::format("a step takes {:.0f}% longer with overlap than without, since "
                                                         "it costs the stencil more than it hides",
                                                         100 * (overlapped.value / serial.value - 1)));
        }
        c_.report_derived("exchange_share", "%", false, share.value, share.range);
        if (const auto hidden = hidden_share(estimate("step"), serial, estimate("stencil"))) {
            c_.report_derived("hidden", "%", true, hidden->value, hidden->range);
        } else {
            c_.warn(Warning::partial,
                    "the exchange adds less to a step than the noise does, so no hidden share is given; choose a "
                    "smaller --cells, or raise --budget");
        }
    }

    Case& c_;
    const Spec& spec_;
    Part part_;
    std::string left_out_;
};

void run(Case& c) {
    const Spec spec(c.params());
    const auto [x, y, z] = spec.grid(c.ranks()).value_or(std::array{1, 1, 1});
    c.evidence("grid", spec.stencil.dimensions == 3 ? fmt::format("{}x{}x{}", x, y, z) : fmt::format("{}x{}", x, y));
    c.evidence("computed_on", spec.memory.on_device ? "gpu" : "cpu");
    works_on_gpu(c, spec.memory.on_device);
    const auto neighbours = static_cast<double>(spec.part(c.ranks(), c.rank()).neighbours.size());
    c.evidence("messages", static_cast<std::int64_t>(c.team().maximum({neighbours})[0]));
    Study(c, spec).run();
}

}  // namespace
}  // namespace halo

Benchmark halo_benchmark() {
    return {.name = "halo",
            .summary = "A 2D or 3D Jacobi stencil with halo exchange, on any number of ranks",
            .axes = halo::axes(),
            .main_metrics = {"exchange", "exchange_queued", "step", "updates", "hidden"},
            .ranks = Ranks::per_gpu,
            .normalise = halo::normalise,
            .footprint = halo::footprint,
            .cost = halo::cost,
            .run = halo::run};
}

}  // namespace gpupath

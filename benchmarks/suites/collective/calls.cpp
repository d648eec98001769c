#include "benchmarks/suites/collective/calls.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "benchmarks/comm/requests.hpp"
#include "benchmarks/harness/roll_call.hpp"

namespace gpupath::collective {
namespace {

// As in nccl-tests. Fewer are queued if they would take more than this share of the budget.
constexpr std::size_t most_queued = 20;
constexpr double queue_share_of_budget = 1.0 / 32;
// The order in which ranks leave a barrier is part of a short call's time, so OSU's blocking barrier comes last. After
// only one, the team's non-blocking barrier still adds a fifth to a short call in shared memory.
constexpr int barriers_before_call = 3;
// A late rank keeps the others waiting at a barrier for this long.
constexpr double late_seconds = 500e-6;

}  // namespace

HangLimits hang_limits(const Settings& settings, const CollectivePath& path, std::size_t bytes, int ranks) {
    // The first call makes the connections and loads the kernels, and nothing is known yet of its speed.
    constexpr double slowest_bytes_per_second = 20e6;
    constexpr double seconds_per_connection = 0.02;
    const double loading_seconds = path.queued ? 20 : 0;
    const double usual = std::max(10.0, 5 * settings.budget);
    const double first = usual + static_cast<double>(bytes) / slowest_bytes_per_second +
                         seconds_per_connection * ranks + loading_seconds;
    // The watchdog names no rank, so it must not come first.
    const double most = settings.timeout / 2;
    return {.set_up = most, .first_batch = std::min(first, most), .later = std::min(usual, most)};
}

Calls::Calls(Case& c, const CollectivePath& path, const CollectiveRequest& request, const HangLimits& limits)
    : c_(c),
      group_(request.group),
      call_(request.call),
      pace_(pace_of(c.params())),
      limits_(limits),
      roll_call_(c.team().roll_call()),
      rotation_(Rotation::as_asked(c, sets_of(c.params()))) {
    if (group_.member()) {
        data_.emplace(path, request, rotation_);
        collective_ = path.make(request, data_->buffers());
    }
    if (path.queued && collective_) {
        roll_call_.cancel_by([collective = collective_.get()] { collective->cancel(); });
    }
}

Calls::~Calls() { roll_call_.cancel_by({}); }

Measurement Calls::measurement() {
    Measurement work;
    work.prepare = [this](const Batch& batch) { prepare(batch); };
    work.timed = [this](const Iteration& iteration) {
        if (iteration.ends_sample) {
            run_sample(iteration.index + 1 - std::exchange(calls_made_, iteration.index + 1), iteration);
        }
    };
    work.check = [this](const Batch& batch) { return check(batch); };
    work.corrupt = [this] { corrupt(); };
    work.phases = 1;
    work.keeps_time = group_.member();
    work.least_sample_seconds = std::max(queued_sample_seconds, queue_share_of_budget * c_.settings().budget);
    work.most_per_sample = pace_ == Pace::each ? 1 : most_queued;
    work.may_be_slow = true;
    rotation_.limit(work);
    return work;
}

void Calls::prepare(const Batch& batch) {
    if (batch_begin_) {
        longest_batch_ = std::max(longest_batch_, seconds_since(*batch_begin_));
        roll_call_.allow(std::min(limits_.later + 4 * longest_batch_, limits_.set_up));
    } else {
        c_.team().barrier();  // all ranks have set up
        roll_call_.allow(limits_.first_batch);
    }
    batch_begin_ = Clock::now();
    calls_made_ = 0;
    if (data_) {
        roll_call_.enter(Activity::own_work);
        data_->prepare(batch.seed, batch.iterations);
        roll_call_.enter(Activity::waiting);
    }
}

void Calls::enqueue(std::size_t first, std::size_t calls, bool last) {
    for (std::size_t call = 0; call < calls; ++call) {
        collective_->start(stream_, rotation_.variant(first + call, last && call + 1 == calls));
        collective_->wait(stream_);
    }
}

CUgraphExec_st* Calls::graph_of(std::size_t first, std::size_t calls, bool last) {
    gpu::OwnedGraph& graph = graphs_[{calls, rotation_.variant(first + calls - 1, last)}];
    if (!graph) {
        graph = gpu::runtime().capture(stream_.handle(), [&] { enqueue(first, calls, last); });
    }
    return graph.get();
}

void Calls::run_sample(std::size_t calls, const Iteration& iteration) {
    const std::size_t first = iteration.index + 1 - calls;
    CUgraphExec_st* graph = collective_ && pace_ == Pace::graph ? graph_of(first, calls, iteration.last) : nullptr;
    // This starts all groups together, and keeps every rank out of a blocking call that another will not make.
    c_.team().barrier();
    if (collective_) {
        for (int barrier = 0; barrier < barriers_before_call; ++barrier) {
            check_mpi(MPI_Barrier(group_.comm()), "MPI_Barrier");
        }
        roll_call_.enter(Activity::in_call);
        try {
            iteration.laps.restart();
            if (graph != nullptr) {
                gpu::runtime().launch(graph, collective_->handle(stream_));
            } else {
                enqueue(first, calls, iteration.last);
            }
            stream_.wait();
            iteration.laps.end(0);
        } catch (...) {
            group_.abandon();
            throw;
        }
    }
    roll_call_.enter(Activity::waiting);
    queued_ = calls;
    if (on_sample) {
        on_sample(calls, iteration.laps.seconds()[0] / static_cast<double>(calls));
    }
}

// A barrier delivers no data. So after each batch one rank comes late to another, and its neighbour must not pass.
std::string Calls::check_barrier(const Batch& batch) {
    const int late = static_cast<int>(batch.seed % group_.size());
    const int witness = (late + 1) % group_.size();
    const Buffer note = pageable_memory.allocate(0);
    Requests notes(c_.team(), false);
    bool passed = false;
    if (group_.rank() == late) {
        const std::size_t mark = notes.receive(note, group_.ranks()[witness]);
        for (const Clock::time_point begin = Clock::now(); !passed && seconds_since(begin) < late_seconds;) {
            passed = notes.arrived(mark);
        }
    }
    roll_call_.enter(Activity::in_call);
    if (pace_ == Pace::graph) {
        CUgraphExec_st* graph = graph_of(0, 1, true);
        gpu::runtime().launch(graph, collective_->handle(stream_));
    } else {
        enqueue(0, 1, true);
    }
    stream_.wait();
    if (group_.rank() == witness) {
        notes.send(note, group_.ranks()[late]);
    }
    notes.await_all();
    return passed ? fmt::format("word that rank {} had left a barrier, before it entered that barrier itself",
                                group_.ranks()[witness])
                  : "";
}

std::string Calls::check(const Batch& batch) {
    std::string own;
    if (call_.op == Operation::barrier) {
        c_.team().barrier();
        own = group_.size() > 1 ? check_barrier(batch) : "";
    } else if (data_) {
        roll_call_.enter(Activity::own_work);
        own = data_->check(batch.seed);
    }
    roll_call_.enter(Activity::waiting);
    const std::string first = c_.team().first_of(own);
    if (first.empty()) {
        return {};
    }
    WrongResult wrong;
    const std::vector<int> got_it = c_.team().gather_plain(own.empty() ? 0 : 1);
    for (int rank = 0; rank < c_.ranks(); ++rank) {
        if (got_it[rank] != 0) {
            wrong.ranks.push_back(rank);
        }
    }
    wrong.cause = fmt::format("{} got {}", name_ranks({wrong.ranks[0]}, c_.world()), first);
    if (wrong.ranks.size() > 1) {
        wrong.cause += "; it is also wrong at " + name_ranks({wrong.ranks.begin() + 1, wrong.ranks.end()}, c_.world());
    }
    if (on_wrong) {
        on_wrong(wrong);
        return {};
    }
    c_.blame(wrong.ranks);
    return own.empty() ? "" : wrong.cause;
}

// On one rank only, so that it can be seen whether the right one is named.
void Calls::corrupt() const {
    const std::vector<int>& last_group = group_.grouping().back();
    const bool all_have_output = call_.has_output(root_rank + 1);
    if (c_.rank() == (all_have_output ? last_group.back() : last_group[root_rank]) && data_) {
        data_->corrupt();
    }
}

}  // namespace gpupath::collective

"""Every collective operation on real MPI ranks, in host memory and on simulated and real GPUs."""

import pytest

from gpupath import bench as program
from support import built, bundled_mpi, in_nodes_of, value, warnings

REDUCTIONS = "allreduce,reduce,reduce-scatter"
WITH_DATA = f"{REDUCTIONS},broadcast,allgather,alltoall,gather,scatter"
TYPES = "--type float32,float64,float16,bfloat16,int32"
BRIEF = "--budget 100us --always-measure all"
HOST = f"collective --memory pageable {BRIEF}"
# Ranks that share a CPU otherwise take a time slice for each step.
YIELD = {"OMPI_MCA_mpi_yield_when_idle": 1}


def faulty(mode, rank=1, size=400):
    names = ("LD_PRELOAD", "FAULTY_COLLECTIVE", "FAULTY_COLLECTIVE_RANK", "FAULTY_COLLECTIVE_BYTES")
    return YIELD | dict(zip(names, (built("libgpupath-faulty-mpi.so"), mode, rank, size), strict=True))


@pytest.fixture
def simulated(bench, monkeypatch):
    executable = built("simulated/gpupath-simulated")
    program.listing()  # cached, so it must come from the real program
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setenv("GPUPATH_BENCH", str(executable))
    return lambda ranks, arguments, **env: bench(ranks, f"collective {BRIEF} {arguments}", env=YIELD | env)


def measured(outcome, excuses=()):
    """The verified cases of a run whose others were skipped for these reasons."""
    assert outcome.status == 0, outcome.stdout + outcome.stderr
    reasons = {case["reason"] for case in outcome.cases if not case["verified"]}
    assert [reason for reason in reasons if not any(excuse in reason for excuse in excuses)] == []
    return [case for case in outcome.cases if case["verified"]]


@pytest.mark.parametrize(("ranks", "more"), [(1, ""), (3, f"{TYPES}"), (6, "--timing queued --reduce max")])
def test_every_operation_gives_the_right_result_and_nccl_tests_figures(bench, ranks, more):
    arguments = f"--op {WITH_DATA},barrier --in-place no,yes --call blocking,nonblocking --bytes 4,10000 {more}"
    cases = measured(
        bench(ranks, f"{HOST} {arguments}", env=YIELD), ["cannot reduce float16", "cannot reduce bfloat16"]
    )
    assert sum(case["params"]["type"] == "float32" for case in cases) == 66
    for case in cases:
        op, asked, metrics = case["params"]["op"], case["params"]["bytes"], case["metrics"]
        times = metrics["latency"].get("per_rank", [value(case, "latency")])
        assert (len(times), value(case, "latency")) == (ranks, pytest.approx(sum(times) / ranks))
        assert case["evidence"]["locality"] == ("self" if ranks == 1 else "same-node")
        if op == "barrier":
            assert (list(metrics), asked, case["needs_gpu"]) == (["latency"], 0, False)
            continue
        size = metrics["bandwidth"].get("bytes", asked)
        one_block = op in ("allreduce", "reduce", "broadcast")
        assert asked == 4 or size == (asked if one_block else {1: 10000, 3: 9984, 6: 9984}[ranks])
        factor = {"allreduce": 2 * (ranks - 1) / ranks, "reduce": 1, "broadcast": 1}.get(op, (ranks - 1) / ranks)
        assert value(case, "bandwidth") == pytest.approx(size / value(case, "latency") / 1e3)
        assert value(case, "bus_bandwidth") == pytest.approx(factor * value(case, "bandwidth"))


@bundled_mpi
def test_the_algorithm_that_was_forced_is_seen_and_twenty_calls_are_queued(bench):
    forced = {"OMPI_MCA_coll_tuned_use_dynamic_rules": 1, "OMPI_MCA_coll_tuned_allreduce_algorithm": 4}
    arguments = "collective --memory pageable --call blocking,nonblocking --timing each,queued --bytes 1K"
    seen = [case["evidence"] for case in bench(2, arguments, env=YIELD | forced).verified(4)]
    assert [(one["component"].split("+")[-1], one["algorithm"], one["queued"]) for one in seen] == [
        ("tuned", "ring", 1),
        ("tuned", "ring", 20),
        ("libnbc", "unknown", 1),
        ("libnbc", "unknown", 20),
    ]


def test_nodes_and_rails_of_unequal_sizes_each_get_their_own_figures(bench):
    cases = bench(5, f"{HOST} --op allgather --group node,rail --bytes 100", env=YIELD | in_nodes_of(2)).verified(2)
    assert [(case["evidence"]["groups"], case["evidence"]["locality"]) for case in cases] == [
        (3, "same-node,self"),
        (2, "network"),
    ]
    for case, factors in zip(cases, ([1 / 2] * 4 + [0], [2 / 3, 1 / 2] * 2 + [2 / 3]), strict=True):
        rates, bus_rates = (case["metrics"][name]["per_rank"] for name in ("bandwidth", "bus_bandwidth"))
        assert [bus / rate for rate, bus in zip(rates, bus_rates, strict=True)] == pytest.approx(factors)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--group listed", "--group listed needs --groups FILE"),
        ("--group listed --groups /nowhere", "--groups /nowhere cannot be read: No such file"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused_before_it_runs(bench, arguments, message):
    outcome = bench(1, f"{HOST} {arguments}")
    assert (outcome.status, outcome.records, message in outcome.stderr) == (2, [], True)


class TestSimulatedDevices:
    def test_staged_gives_every_result_in_every_type(self, simulated):
        arguments = f"--path staged --op {WITH_DATA} {TYPES} --reduce sum,min --in-place no,yes --timing queued"
        cases = simulated(3, f"{arguments} --bytes 15000").verified(110)
        assert {case["evidence"]["locality"] for case in cases} == {"nvlink"}
        assert {case["evidence"].get("reducer") for case in cases} == {"mpi", "gpupath", None}

    def test_what_cannot_run_is_skipped_with_its_reason(self, simulated):
        outcome = simulated(
            2, "--path direct,staged --memory device,pinned --timing each,graph --bytes 8", GPUPATH_SKIP_COLLECTIVE=""
        )
        found = {tuple(map(case["params"].get, ("path", "memory", "timing"))): case for case in outcome.cases}
        assert len(measured(outcome, ["CUDA", "nothing to stage"])) == 2
        assert found["direct", "device", "each"]["code"] == "not-cuda-aware"
        assert "graph cannot hold" in found["staged", "device", "graph"]["cause"]

    def test_wrong_data_names_the_host_and_the_gpu(self, simulated):
        outcome = simulated(2, "--path staged --op allgather --call nonblocking --bytes 1K --inject corrupt")
        rank = outcome.records[0]["ranks"][1]
        outcome.failed(1, f"rank 1 on {rank['host']} (GPU {rank['gpu']['bus']}) got 1 of 256 elements wrong")


class TestChecks:
    @pytest.mark.parametrize("fault", ["corrupt", "stale", "error"])
    def test_an_injected_fault_fails_every_case(self, bench, fault):
        arguments = f"--op {WITH_DATA} --in-place no,yes --timing each,queued --bytes 4,20000 --inject {fault}"
        outcome = bench(3, f"{HOST} {arguments}", env=YIELD)
        for case in outcome.failed(64, "an error was injected" if fault == "error" else "wrong data"):
            if fault == "corrupt":
                assert case["ranks"] == [0 if case["params"]["op"] in ("reduce", "gather") else 2]

    @pytest.mark.parametrize("mode", ["missing", "doubled", "stale"])
    def test_one_ranks_wrong_contribution_is_found(self, bench, mode):
        outcome = bench(2, f"{HOST} --in-place no,yes --timing queued --bytes 400,8", env=faulty(mode))
        assert [(case.get("code"), case.get("ranks")) for case in outcome.cases] == [
            ("wrong-data", [0, 1]),
            (None, None),
        ] * 2

    def test_a_barrier_that_holds_nobody_fails(self, bench):
        bench(2, "collective --op barrier --path direct", env=faulty("open-barrier")).failed(1, "had left a barrier")

    @pytest.mark.parametrize(
        ("mode", "rank", "how"),
        [("blocked", 0, "using no CPU time"), ("stopped", 1, "does not answer"), ("error", 2, "it failed with MPI")],
    )
    def test_a_hang_in_a_blocking_call_ends_the_run_and_names_the_rank(self, bench, mode, rank, how):
        outcome = bench(3, f"{HOST} --bytes 8,400,16 --timeout 2s", env=faulty(mode, rank))
        good, hung = outcome.cases
        assert (outcome.status != 0, good["status"], hung["code"], hung["ranks"]) == (True, "ok", "hung", [rank])
        assert f"rank {rank} on {outcome.records[0]['ranks'][rank]['host']} never arrived" in hung["cause"]
        assert how in hung["cause"]

    def test_another_rank_names_rank_0_if_that_has_stopped(self, bench):
        outcome = bench(2, f"{HOST} --bytes 400 --timeout 6s", env=faulty("stopped", 0))
        assert "gpupath-bench: no progress for 3 s: rank 0 on" in outcome.stderr


class TestSoak:
    def test_it_goes_on_after_wrong_results_and_records_when_they_came(self, bench):
        outcome = bench(2, f"{HOST} --bytes 400 --soak 300ms --inject corrupt --inject-at 1", env=YIELD)
        (case,) = outcome.failed(1, "in the soak, the first at 20")
        soak = case["soak"]
        events = [event for event in soak["events"] if event["kind"] == "wrong-data"]
        assert (case["ranks"], len(events)) == ([1], soak["wrong"])
        assert soak["seconds"] >= max(0.3, events[-1]["after_s"])
        assert f"# soak {events[0]['time']} wrong-data: rank 1 on" in outcome.stdout

    def test_it_reports_a_stall_with_its_rank_and_calls_that_became_slow(self, bench):
        arguments = "collective --memory pageable --bytes 400 --soak 4.5s --budget 20ms"
        # A rank that yields while it waits loses its CPU to any other work, and then looks stalled itself.
        (case,) = bench(2, arguments, env=faulty("ageing") | dict.fromkeys(YIELD, 0)).verified(1)
        events = case["soak"]["events"]
        # Where the other rank was kept off its CPU too, nothing shows which one stalled.
        named = [[1], []] if "shared-core" in warnings(case) else [[1]]
        assert any(event["kind"] == "stall" and event["ranks"] in named and event["us"] >= 1e6 for event in events)
        assert any(event["kind"] == "slow-rank" and 1 in event["ranks"] for event in events)
        assert {"stalled", "slow-rank"} <= set(warnings(case))
        assert case["metrics"]["latency"]["samples"] == case["soak"]["calls"]


@pytest.mark.gpu
@pytest.mark.usefixtures("with_mps")
class TestOnTheGpu:
    EXCUSES = ("cannot reduce", "would crash", "would read past", "only through UCX", "no CUDA support")

    def test_mpis_paths_give_every_result_in_device_memory(self, bench):
        arguments = f"--op {WITH_DATA} --call blocking,nonblocking --in-place no,yes --type float32,bfloat16"
        outcome = bench(3, f"collective {BRIEF} --path direct,staged {arguments} --bytes 8,300000")
        assert sum(case["params"]["path"] == "staged" for case in measured(outcome, self.EXCUSES)) == 128

    @pytest.mark.parametrize("fault", ["corrupt", "stale"])
    def test_the_check_on_the_gpu_finds_a_fault(self, bench, fault):
        arguments = f"--path staged --op allreduce,alltoall {TYPES} --in-place no,yes --bytes 64K --inject {fault}"
        bench(2, f"collective {BRIEF} {arguments}").failed(20, "(GPU ")

"""The collectives' paths `kernel` and `nccl`, on simulated GPUs and on a real one."""

import json
import socket

import pytest

from gpupath import bench as program
from support import in_nodes_of, needs_sanitizer, sanitized, verified_here
from test_simulated import simulated  # noqa: F401

OPS = "allreduce,reduce,broadcast,allgather,reduce-scatter,alltoall,gather,scatter"
TYPES = "float32,float64,float16,bfloat16,int32"
KERNEL = "collective --path kernel --timing queued"
NCCL = "collective --path nccl --budget 0.2s"
# Too large for the mailboxes of any number of ranks, and no multiple of 16.
LARGE = 1_100_008
# Each has 1, 2, 4 or 8 bytes left over in some type.
ODD = f"14,3001,{LARGE + 6}"


def algorithms(cases):
    return {case["evidence"]["algorithm"] for case in cases}


class TestOnSimulatedGpus:
    @pytest.mark.parametrize(("size", "algorithm"), [(46, "mailbox"), (LARGE, "shares")])
    def test_every_operation(self, simulated, size, algorithm):  # noqa: F811
        outcome = simulated(3, f"{KERNEL} --op {OPS},barrier --in-place no,yes --bytes {size}")
        cases = outcome.verified(17)
        assert algorithms(case for case in cases if case["params"]["op"] != "barrier") == {algorithm}
        assert {case["evidence"]["transport"] for case in cases} == {"cuda_ipc"}

    def test_every_type_and_reduction_in_a_graph(self, simulated):  # noqa: F811
        arguments = f"collective --path kernel --timing graph --type {TYPES} --reduce sum,min,max --bytes 28"
        simulated(2, arguments).verified(15)

    def test_groups_of_two_and_one_but_not_across_nodes(self, simulated):  # noqa: F811
        outcome = simulated(
            3, f"{KERNEL} --op allreduce,broadcast --group node,all --bytes {LARGE}", env=in_nodes_of(2)
        )
        assert outcome.status == 0, outcome.stdout + outcome.stderr
        assert [case["verified"] for case in outcome.cases] == [True, False] * 2
        assert "the group has ranks on several" in outcome.cases[1]["reason"]

    def test_what_cannot_run_is_skipped(self, simulated):  # noqa: F811
        kernel, nccl = simulated(2, "collective --path kernel,nccl --bytes 8", links="none").cases
        assert (kernel["status"], nccl["status"]) == ("skipped", "skipped")
        assert "peer access" in kernel["reason"]
        assert "this build has no NCCL" in nccl["reason"]

    @pytest.mark.parametrize(("fault", "reason"), [("stale", "wrong data"), ("error", "an error was injected")])
    def test_a_fault_fails_its_case_and_ends_the_kernels(self, simulated, fault, reason):  # noqa: F811
        simulated(2, f"{KERNEL} --op allreduce,alltoall --bytes {LARGE} --inject {fault}").failed(2, reason)


@pytest.mark.gpu
@pytest.mark.usefixtures("with_mps")
class TestOnAGpu:
    @pytest.mark.parametrize(("ranks", "timing"), [(1, "each"), (2, "graph"), (3, "queued"), (9, "queued")])
    def test_every_operation_by_kernel(self, bench, ranks, timing):
        sizes = ODD if ranks < 9 else f"46,{LARGE}"
        arguments = f"collective --path kernel --op {OPS},barrier --timing {timing} --type float16 --in-place no,yes"
        cases = bench(ranks, f"{arguments} --bytes {sizes} --budget 0.2s").verified(16 * len(sizes.split(",")) + 1)
        assert algorithms(cases) == {"mailbox", "shares"}

    def test_every_type_and_reduction(self, bench):
        arguments = f"collective --path kernel,nccl --timing queued --type {TYPES} --reduce sum,min,max --budget 0.2s"
        verified_here(bench(3, f"{arguments} --bytes 3001,{LARGE}"), 60)

    def test_beyond_4_gib(self, bench):
        if program.listing()["gpus"][0]["memory_bytes"] < 40 * 2**30:
            pytest.skip("needs 40 GiB on the GPU")
        bench(2, f"{KERNEL} --op allgather,alltoall,reduce --bytes {2**32 + 32} --budget 0.1s").verified(3)

    @pytest.mark.parametrize(("ranks", "timing"), [(1, "each"), (3, "queued,graph")])
    def test_every_operation_by_nccl(self, bench, ranks, timing):
        outcome = bench(ranks, f"{NCCL} --op {OPS},barrier --timing {timing} --bytes 14,{LARGE}")
        for case in verified_here(outcome, 17 * len(timing.split(","))):
            evidence = case["evidence"]
            if ranks > 1 and case["params"]["op"] == "allreduce":
                assert "unknown" not in (evidence["algorithm"], evidence["protocol"], evidence["transport"])

    def test_nccl_in_listed_groups_as_acceptance_runs_it(self, bench, tmp_path):
        (groups := tmp_path / "groups.json").write_text(json.dumps([[socket.gethostname()]]))
        (case,) = verified_here(bench(2, f"{NCCL} --group listed --groups {groups} --bytes 1G"), 1)
        assert (case["evidence"]["groups"], case["evidence"]["in_cache"]) == (1, "no")

    def test_nccl_in_place_and_without_windows(self, bench):
        ops = OPS.replace(",alltoall", "")
        outcome = bench(2, f"{NCCL} --op {ops} --in-place yes --bytes {LARGE}", env={"NCCL_WIN_ENABLE": 0})
        allreduce, *_ = verified_here(outcome, 7)
        assert allreduce["evidence"]["registered"] == "buffer"
        assert allreduce["evidence"]["algorithm"] in ("RING", "TREE", "NVLS")

    @pytest.mark.parametrize(("fault", "reason"), [("stale", "wrong data"), ("error", "an error was injected")])
    def test_a_fault_fails_its_case_and_the_next_one_starts(self, bench, fault, reason):
        arguments = f"collective --path kernel,nccl --timing graph --bytes 8,{LARGE} --inject {fault} --timeout 40s"
        outcome = bench(2, arguments)
        assert outcome.records[-1]["record"] == "end"
        for case in outcome.cases:
            assert reason in case["reason"] or (case["params"]["path"], case["status"]) == ("nccl", "skipped")


@pytest.mark.gpu
@needs_sanitizer
@pytest.mark.parametrize("tool", ["memcheck", "synccheck"])
def test_the_kernels_of_two_ranks_pass_the_sanitizer(bench, tool):
    arguments = f"collective --path kernel --op allreduce,alltoall --in-place yes --type float16 --bytes 14,{LARGE}"
    outcome = bench(2, arguments, wrap=sanitized(tool))
    outcome.verified(4)
    assert outcome.stdout.count("ERROR SUMMARY: 0 errors") == 2

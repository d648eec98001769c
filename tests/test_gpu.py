"""Every benchmark on a real GPU."""

import os
import subprocess

import pytest

from gpupath import bench as program
from gpupath import launch
from support import built, value, verified_here, warnings

pytestmark = pytest.mark.gpu

UNCACHED = {"UCX_MEMTYPE_CACHE": "n"}
PATHS = "--path direct,staged,staged-copy"
STEADY = ["data_init", "htod", "exec", "dtoh", "data_read"]


class TestOneRank:
    def test_matrix_in_every_scheme_at_awkward_sizes(self, bench):
        arguments = "matrix --op add,multiply --type int32,float32 --n 1,131 --cold-starts 0"
        for case in verified_here(bench(1, arguments), 40):
            scheme = case["params"]["scheme"]
            assert ("provider" in case["evidence"]) == scheme.startswith("dmap")
            assert (value(case, "htod") > 0) == scheme.startswith("hd")
            assert (value(case, "dtoh") > 0) == (scheme not in ("hpin", "dmap"))

    def test_every_kernel_with_threads_and_chunks(self, bench):
        kernels = "--op add,multiply --type float32 --kernel naive,tiled,cublas"
        verified_here(bench(1, f"matrix {kernels} --threads 3 --chunks 7 --n 3,301 --stores ordinary"), 40)

    def test_the_largest_product(self, bench):
        arguments = "matrix --op multiply --type float32 --scheme hd-pinned --chunks 2 --n 8191,8192 --budget 0.3s"
        verified_here(bench(1, arguments), 2)

    def test_cold_start_has_the_papers_eight_phases(self, bench):
        for case in verified_here(bench(1, "matrix --scheme hd,dmaph --n 64 --cold-starts 1"), 2):
            phases = ["init", "mem_alloc", *(f"cold_{phase}" for phase in STEADY), "close"]
            assert value(case, "cold_total") == pytest.approx(sum(value(case, phase) for phase in phases))
            assert ("provider_init" in case["metrics"]) == (case["params"]["scheme"] == "dmaph")

    def test_every_transfer(self, bench):
        verified_here(bench(1, "transfer --bytes 100003"), 16)
        verified_here(bench(1, "transfer --direction write,read --threads 1,3 --bytes 100004"), 20)

    @pytest.mark.parametrize("fault", ["corrupt", "stale"])
    @pytest.mark.parametrize(
        "arguments",
        [
            "matrix --op add,multiply --chunks 1,4 --n 100",
            "matrix --op multiply --n 100 --inject-at 1",
            "matrix --op add,multiply --n 100 --inject-at 2",
            "matrix --scheme hd --n 100 --inject-at 3",
            "transfer --direction h2d,d2h,both,d2d,write,read --bytes 4000",
            "halo --memory device --cells 33",
        ],
    )
    def test_an_injected_fault_fails_every_case(self, bench, arguments, fault):
        outcome = bench(1, f"{arguments} --inject {fault}")
        reasons = [case.get("reason", "passed") for case in outcome.cases if case["status"] != "skipped"]
        assert reasons
        assert all("wrong data" in reason for reason in reasons), reasons

    def test_a_size_beyond_the_card_is_refused(self, bench):
        outcome = bench(1, "transfer --direction d2d --bytes 4T")
        assert outcome.status == 2
        assert "of GPU memory" in outcome.stderr

    def test_a_stranger_on_the_card_is_warned_of(self, bench):
        arguments = "transfer --direction h2d --memory pinned --method engine --bytes 8"
        if "busy-gpu" in warnings(bench(1, arguments).verified(1)[0]):
            pytest.skip("the GPU is busy already")
        with subprocess.Popen(
            [built("gpupath-bare-copy"), "hold"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as it:
            it.stdout.readline()
            assert "busy-gpu" in warnings(bench(1, arguments).verified(1)[0])


def test_ranks_that_see_one_gpu_share_it_and_say_so(bench):
    uuid = program.listing()["gpus"][0]["uuid"]
    outcome = bench(2, "p2p --src device --path staged --test latency --bytes 8", env={"CUDA_VISIBLE_DEVICES": uuid})
    (case,) = outcome.verified(1)
    assert [rank["gpu"]["uuid"] for rank in outcome.records[0]["ranks"]] == [uuid] * 2
    assert (case["shape"]["gpus"], case["evidence"]["locality"]) == (1, "same-gpu")
    assert "time slice" in warnings(case)["shared-gpu"]


@pytest.mark.parametrize(
    ("ranks", "arguments", "shared"),
    [
        (2, "record --memory device --path staged --bytes 3M", False),
        (2, "playback --memory device --path staged --bytes 3M", False),
        (2, "camera --memory device --channel request --frame 300 --volume 2M", False),
        (3, "camera --memory device --channel request --frame 300 --volume 2M", True),
        (2, "p2p --test latency --src pinned --bytes 8", False),
        (2, "p2p --test latency --path staged --src pageable --dst device --bytes 8", False),
        (2, "halo --memory pinned --cells 8", False),
        (2, "transfer --direction h2h --memory pinned --bytes 4K", False),
        (2, "transfer --direction h2d --memory pinned --method engine --bytes 4K", True),
    ],
)
def test_a_rank_that_leaves_the_gpu_alone_does_not_share_it(bench, ranks, arguments, shared):
    one_gpu = {"CUDA_VISIBLE_DEVICES": program.listing()["gpus"][0]["uuid"]}
    (case,) = verified_here(bench(ranks, f"{arguments} --budget 0.1s", env=one_gpu), 1)
    assert ("shared-gpu" in warnings(case)) == shared


def test_the_launcher_starts_and_stops_mps(capfd):
    def daemons():
        return subprocess.run(["pgrep", "-u", str(os.getuid()), "nvidia-cuda-mps"], capture_output=True).stdout

    before = daemons()
    ranks = len(program.listing()["gpus"]) + 1
    assert launch.launch(["halo", "--path=staged", "--memory=device", "--cells=32", "--budget=0.1s"], ranks) == 0
    output = capfd.readouterr()
    if "will take turns" in output.err:
        pytest.skip(output.err)
    assert "MPS is on" in output.out
    assert daemons() == before


@pytest.mark.usefixtures("with_mps")
class TestSeveralRanks:
    def test_p2p_on_every_path(self, bench):
        tests = "--test latency,bandwidth,bibandwidth,rate"
        verified_here(bench(2, f"p2p {PATHS} {tests} --src device --bytes 0,70001 --window 5"), 24)

    def test_p2p_between_any_two_kinds(self, bench):
        kinds = "pageable,pinned,device,mapped"
        arguments = "p2p --test bibandwidth --window 2 --bytes 70001"
        verified_here(bench(2, f"{arguments} --src {kinds} --dst {kinds}", env=UNCACHED), 16)
        verified_here(bench(2, f"{arguments} --path staged,staged-copy --src {kinds} --dst device,mapped"), 16)

    def test_p2p_beyond_4_gib(self, bench):
        if program.listing()["gpus"][0]["memory_bytes"] < 16 * 2**30:
            pytest.skip("needs 16 GiB on the GPU")
        verified_here(
            bench(2, f"p2p --path direct,staged --test bandwidth --src device --bytes {2**32 + 3} --budget 0.1s"), 2
        )

    @pytest.mark.parametrize("ranks", [3, 8])
    def test_halo_on_every_path(self, bench, ranks):
        verified_here(bench(ranks, f"halo {PATHS} --memory device --cells 75,3"), 6)

    def test_each_rank_measures_its_own_matrices(self, bench):
        (case,) = bench(2, "matrix --scheme hd-pinned --n 200 --cold-starts 1").verified(1)
        assert value(case, "cycle") == max(case["metrics"]["cycle"]["per_rank"])
        assert value(case, "total_throughput") > 0
        assert len(case["metrics"]["init"]["per_rank"]) == 2

    def test_ranks_share_one_problem(self, bench):
        arguments = "matrix --distribute rows --op add,multiply --n 2,101"
        for case in verified_here(bench(5, arguments, env=UNCACHED), 20):
            sent_b = "broadcast_b" if case["params"]["op"] == "multiply" else "scatter_b"
            assert set(case["metrics"]) == {"cycle", "scatter_a", sent_b, "gather_c", *STEADY}
        verified_here(bench(3, f"{arguments} --path staged,staged-copy --scheme hd,dmaph"), 16)

    @pytest.mark.parametrize(
        ("fault", "reason"), [("corrupt", "wrong data"), ("stale", "wrong data"), ("error", "an error was injected")]
    )
    @pytest.mark.parametrize(
        "arguments",
        [
            "p2p --src device --bytes 8,1M --window 4",
            "halo --memory device --cells 40",
            "matrix --distribute rows --scheme hd --n 100",
        ],
    )
    def test_an_injected_fault_fails_every_case(self, bench, arguments, fault, reason):
        outcome = bench(2, f"{arguments} {PATHS} --inject {fault}")
        reasons = [case.get("reason", "passed") for case in outcome.cases if case["status"] != "skipped"]
        assert reasons
        assert all(reason in given for given in reasons), reasons
        assert outcome.records[-1]["record"] == "end"

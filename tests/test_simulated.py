"""The paths and the binding of ranks to GPUs, under real MPI, on the simulated GPUs of tests/cpp/simulated."""

from pathlib import Path

import pytest

from gpupath import bench as program
from support import built, bundled_mpi, in_nodes_of, warnings

STAGED = ["staged", "staged-copy", "pipelined"]
PEER = ["ipc", "kernel"]
PATHS = "--path " + ",".join([*STAGED, *PEER, "shared"])
# Its heap serves only the benchmarks that send plain messages.
AND_NVSHMEM = PATHS + ",nvshmem"
INITIATORS = {"kernel": "kernel", "shared": "stream", "nvshmem": "stream"}
PING = "p2p --test latency --src device --bytes 8"
ALL_TESTS = "--test latency,bandwidth,bibandwidth,rate"
# Each run has one size, since so short a budget would leave out the larger ones.
BRIEF = "--budget 5ms --timeout 20s"
# Gives each rank only the GPU of its own number, as srun --gpus-per-task=1 does.
ONE_GPU_EACH = ["sh", "-c", 'CUDA_VISIBLE_DEVICES=${PMIX_RANK:-$PMI_RANK} exec "$@"', "-"]


@pytest.fixture
def simulated(bench, monkeypatch):
    """As `bench`. Keywords other than its own are the simulator's variables, such as gpus=2."""
    executable = built("simulated/gpupath-simulated")
    program.listing()  # cached, so it must come from the real program
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    def run(ranks, arguments, *, env=None, wrap=(), **settings):
        variables = {f"GPUPATH_SIMULATED_{name.upper()}": setting for name, setting in settings.items()}
        with monkeypatch.context() as patch:
            patch.setenv("GPUPATH_BENCH", str(executable))
            return bench(ranks, f"{arguments} {BRIEF}", env=variables | (env or {}), wrap=wrap)

    return run


def devices(outcome):
    """The node's number of each rank's GPU."""
    return [int(rank["gpu"]["uuid"].rsplit("-", 1)[1], 16) for rank in outcome.records[0]["ranks"]]


def skipped(outcome):
    assert outcome.status == 0, outcome.stdout + outcome.stderr
    return {case["params"]["path"]: case for case in outcome.cases if case["status"] == "skipped"}


class TestTheSimulator:
    def test_only_its_records_say_simulated(self, simulated, bench):
        assert simulated(2, f"{PING} --path staged").records[0]["simulated"] is True
        real = bench(2, "p2p --test latency --src pageable --bytes 8", env={"GPUPATH_SIMULATED_GPUS": 8})
        assert "simulated" not in real.records[0]
        assert b"GPUPATH_SIMULATED" not in Path(program.executable()).read_bytes()

    def test_puts_into_device_memory_are_skipped_on_the_doctors_word(self, simulated):
        told = {"GPUPATH_SKIP_SEND": "", "GPUPATH_TRY_ANYWAY": 1, "GPUPATH_SKIP_PUT": "it crashed"}
        host, device = simulated(2, "p2p --test latency --path rma --src pageable,device --bytes 8", env=told).cases
        assert (host["verified"], device["reason"]) == (True, "it crashed")

    def test_the_host_faults_on_device_memory(self, simulated):
        outcome = simulated(2, f"{PING} --path direct", env={"GPUPATH_SKIP_SEND": "", "GPUPATH_TRY_ANYWAY": 1})
        assert outcome.status != 0
        assert "[crashed]" in outcome.stderr

    def test_what_it_lacks_is_skipped_with_the_reason(self, simulated):
        cases = skipped(simulated(2, f"{PING} --path direct,nccl"))
        assert "MPI cannot reach simulated device memory" in cases["direct"]["reason"]
        assert "this build has no NCCL" in cases["nccl"]["reason"]
        (case,) = simulated(
            1, "matrix --op multiply --kernel cublas --type float32 --scheme hd --threads 1 --n 8"
        ).cases
        assert (case["status"], case["cause"]) == ("skipped", "cuBLAS is not simulated")


class TestData:
    @pytest.mark.parametrize("size", [0, 7, 70001])
    def test_p2p(self, simulated, size):
        outcome = simulated(2, f"p2p {AND_NVSHMEM} {ALL_TESTS} --src device --bytes {size} --window 3 --chunk 4099")
        for case in outcome.verified(28):
            path, evidence = case["params"]["path"], case["evidence"]
            in_kernel = (path, case["params"]["test"]) == ("nvshmem", "latency")
            assert evidence["initiator"] == ("kernel" if in_kernel else INITIATORS.get(path, "host"))
            assert (evidence["transport"] == "cuda_ipc") == (path in PEER)
            assert evidence.get("chunk") == (4099 if path in ("pipelined", "shared") else None)

    @pytest.mark.parametrize("size", [9, 70001])
    @pytest.mark.parametrize(("own", "other"), [("--src", "--dst"), ("--dst", "--src")])
    def test_p2p_with_other_memory_at_one_end(self, simulated, size, own, other):
        arguments = f"p2p --path {','.join(STAGED)},ipc --test latency,bandwidth,bibandwidth --window 3 --threads 1"
        simulated(2, f"{arguments} {own} device {other} pageable,pinned,async --bytes {size} --chunk 9999").verified(36)

    def test_both_directions_with_a_stream_each(self, simulated):
        arguments = f"p2p --path {','.join(STAGED)} --test bibandwidth --window 3 --bytes 600001 --chunk 64K"
        simulated(2, f"{arguments} --src device --dst device,pinned").verified(6)

    def test_every_pair_has_its_own_buffers_and_an_odd_rank_waits(self, simulated):
        simulated(5, f"p2p {AND_NVSHMEM} --test rate --src device --bytes 5000 --window 3").verified(7)

    @pytest.mark.parametrize("ranks", [1, 2, 4])
    def test_halo_with_edges_and_corners(self, simulated, ranks):
        shape = "--periodic on --stencil box --fields 2 --type float32 --cells 9"
        for case in simulated(ranks, f"halo {AND_NVSHMEM} --memory device --overlap off,on,fused {shape}").verified(15):
            assert (case["evidence"]["computed_on"], case["evidence"]["messages"]) == ("gpu", 26)

    def test_neighbours_on_other_nodes_are_staged(self, simulated):
        arguments = "halo --path ipc,kernel,shared --memory device --overlap off,on --periodic on --cells 9"
        outcome = simulated(3, arguments, env=in_nodes_of(2))
        assert devices(outcome) == [0, 1, 0]
        assert outcome.stdout.count("other nodes by staged") == 6
        for case in outcome.verified(6):
            assert (case["evidence"]["off_node"], case["evidence"]["locality"]) == ("staged", "network,nvlink,self")

    def test_fanout(self, simulated):
        arguments = f"fanout {AND_NVSHMEM} --memory device --window 5 --vertices 3001"
        simulated(4, arguments, env={"GPUPATH_CHUNK": "4K"}).verified(14)

    def test_pairs(self, simulated):
        for case in simulated(3, f"pairs {AND_NVSHMEM} --memory device --bytes 20001").verified(7):
            assert len(case["metrics"]["bandwidth"]["per_pair"]) == 3

    def test_matrix_rows(self, simulated):
        simulated(3, f"matrix --distribute rows {PATHS} --scheme hd --op add,multiply --threads 1 --n 17").verified(12)


class TestOrderWithKernels:
    def test_kernels_use_the_buffers_just_before_and_after(self, simulated):
        simulated(2, f"ordering {AND_NVSHMEM} --src device --dst device").verified(14)

    @pytest.mark.parametrize("ends", ["--src pinned --dst device", "--src device --dst pinned"])
    def test_likewise_in_pinned_memory(self, simulated, ends):
        simulated(2, f"ordering --path {','.join(STAGED)},ipc {ends}").verified(8)

    def test_mpi_waits_for_kernels_too(self, simulated):
        simulated(2, "ordering --path direct,rma --src pinned --dst pinned").verified(4)
        # A single message takes blocking calls.
        simulated(2, "matrix --distribute rows --path direct --scheme hpin --op add --threads 1 --n 17").verified(1)

    def test_a_second_stream_does_not_overtake_the_first(self, simulated):
        arguments = f"ordering --path {','.join(STAGED)} --ways both --src device --dst device --bytes 600001"
        chunks = {"GPUPATH_CHUNK": "192K"}
        simulated(2, arguments.replace("--path ", "--path shared,"), env=chunks, race=1).verified(4)
        simulated(2, arguments, env=chunks, race=1, ignore="order").failed(3, "wrong data")


class TestSharedPath:
    @pytest.mark.parametrize("one_queue", [0, 1])
    def test_all_ranks_send_more_than_their_rings_hold(self, simulated, one_queue):
        arguments = "halo --path shared --memory device --periodic on --fields 4 --chunk 4K --cells 30x30x3"
        simulated(3, f"{arguments} --grid 1x1x3 --overlap off,on", one_queue=one_queue).verified(2)
        # With a second stream.
        arguments = "p2p --path shared --test bibandwidth --src device --window 1 --chunk 64K --bytes 1M"
        simulated(2, arguments, one_queue=one_queue).verified(1)

    def test_many_small_messages_and_memory_that_ipc_cannot_share(self, simulated):
        simulated(2, "p2p --path shared --test bibandwidth --src async --window 100 --bytes 300").verified(1)

    def test_an_error_ends_the_peers_waits_and_leaves_no_segment(self, simulated):
        arguments = "p2p --path shared --test bandwidth,bibandwidth --src device --window 2 --chunk 4K --bytes 1M"
        outcome = simulated(2, f"{arguments} --inject error")
        outcome.failed(2, "an error was injected")
        ring = str(4096 + 8 * 4096 + 8)
        segments = [line.split() for line in Path("/proc/sysvipc/shm").read_text().splitlines()]
        assert [segment for segment in segments if segment[3] == ring and segment[6] == "0"] == []


@bundled_mpi
def test_rma_takes_gpu_memory_only_through_ucxs_windows(simulated):
    arguments = "p2p --path rma --test latency --src pinned --dst pageable --bytes 8"
    (case,) = simulated(2, arguments).verified(1)
    assert case["evidence"]["protocol"].startswith("MPI_Put by osc ucx, ")
    assert case["evidence"]["window_memory"] == "create"
    assert skipped(simulated(2, arguments, env={"OMPI_MCA_osc": "^ucx"}))["rma"]["cure"] == "set OMPI_MCA_osc=ucx"


class TestOverlap:
    def test_a_message_arrives_in_part_before_all_of_it_has_left(self, simulated):
        for case in simulated(2, "overlap --path pipelined,shared").verified(2):
            assert case["evidence"]["overlapped"] == "yes"

    def test_without_chunks_it_does_not(self, simulated):
        outcome = simulated(2, "overlap --path staged,pipelined --patience 100ms", env={"GPUPATH_CHUNK": "4M"})
        assert [case["evidence"]["overlapped"] for case in outcome.verified(2)] == ["no", "no"]


class TestFusedStep:
    FUSED = "halo --path kernel --memory device --overlap fused"

    def test_every_form_of_stencil_on_uneven_blocks(self, simulated):
        forms = "--dimensions 2,3 --stencil star,box --width 1,4 --periodic off,on --type float32"
        simulated(4, f"{self.FUSED} {forms} --grid 2x2,2x1x2 --cells 139x21,11x5x19").verified(16)

    @pytest.mark.parametrize("ranks", [2, 3])
    def test_packed_ghost_cells_beside_blocks_too_narrow_for_them(self, simulated, ranks):
        forms = f"--type float64,float32 --periodic off,on --fields 2 --grid {ranks}x1x1"
        simulated(ranks, f"{self.FUSED} {forms} --cells {2 * ranks + 1}x3x11,{4 * ranks + 1}x5x9").verified(8)

    @pytest.mark.parametrize(("fault", "reason"), [("corrupt", "in the ghost cells from"), ("stale", "wrong data")])
    def test_its_own_stores_are_checked(self, simulated, fault, reason):
        simulated(2, f"{self.FUSED} --cells 9 --grid 1x1x2,2x1x1 --inject {fault} --inject-at 1").failed(2, reason)

    def test_it_is_skipped_across_nodes(self, simulated):
        cases = skipped(simulated(3, f"{self.FUSED} --cells 9", env=in_nodes_of(2)))
        assert cases["kernel"]["cure"] == "use --overlap on across nodes"


COLD = {
    "p2p": (f"p2p {AND_NVSHMEM} --test latency,bandwidth --src device --window 2 --bytes 5001", 14),
    "transfer": ("transfer --direction h2d,both,d2d --memory pinned --method engine,kernel --bytes 5001", 6),
    "collective": ("collective --path staged,kernel --in-place no,yes --timing each,queued --bytes 8,40000", 16),
    "graph": ("collective --path kernel --op allreduce,alltoall --timing graph --bytes 40000", 2),
}


class TestCaches:
    @pytest.mark.parametrize("name", COLD)
    def test_cold_buffers_are_checked(self, simulated, name):
        arguments, count = COLD[name]
        for case in simulated(2, f"{arguments} --cache cold").verified(count):
            assert case["evidence"]["in_cache"] == "no"
        for fault in ("corrupt", "stale"):
            simulated(2, f"{arguments} --cache cold --inject {fault}").failed(count, "wrong data")

    def test_the_schemes_write_and_read_cold(self, simulated):
        simulated(1, "transfer --direction write,read --scheme hd,hpin --cache cold --bytes 4K").verified(4)

    # The simulated cache holds 16 KiB.
    @pytest.mark.parametrize(("gpus", "marks"), [(2, ["yes", "yes", "no"]), (1, ["yes", "no", "no"])])
    def test_ranks_that_share_a_gpu_share_its_cache(self, simulated, gpus, marks):
        outcome = simulated(2, "p2p --path ipc --test latency --src device --bytes 12K,8K,4K", gpus=gpus)
        assert [case["evidence"]["in_cache"] for case in reversed(outcome.verified(3))] == marks
        assert outcome.stdout.count("in-cache") == marks.count("yes")


WORKLOADS = {
    "ordering": (2, f"ordering {AND_NVSHMEM} --ways one --src device --dst device", 7),
    "p2p": (2, f"p2p {AND_NVSHMEM} --test latency,bandwidth --src device --window 2 --bytes 5001", 14),
    "halo": (2, f"halo {AND_NVSHMEM} --memory device --cells 9", 7),
    "fanout": (2, f"fanout {AND_NVSHMEM} --memory device --window 3 --vertices 101", 7),
    "pairs": (2, f"pairs {AND_NVSHMEM} --memory device --bytes 5001", 7),
    "matrix": (2, f"matrix {PATHS} --distribute rows --scheme hd --op add --threads 1 --n 17", 6),
}


class TestFaults:
    @pytest.mark.parametrize("fault", ["corrupt", "stale"])
    @pytest.mark.parametrize("name", WORKLOADS)
    def test_an_injected_fault_fails_every_path(self, simulated, name, fault):
        ranks, arguments, count = WORKLOADS[name]
        simulated(ranks, f"{arguments} --inject {fault}").failed(count, "wrong data")

    def test_an_error_on_one_rank_ends_the_others_kernels(self, simulated):
        outcome = simulated(2, f"p2p {AND_NVSHMEM} --test bandwidth --src device --window 2 --bytes 8 --inject error")
        outcome.failed(7, "an error was injected")

    @pytest.mark.parametrize(
        ("wait", "arguments", "count"),
        [
            ("stream", f"p2p {AND_NVSHMEM} --test latency,bandwidth --src device --window 2 --bytes 5001", 14),
            ("stream", f"halo {AND_NVSHMEM} --memory device --cells 9", 7),
            # Under `staged`, MPI may read the buffer so late that the bytes are there after all.
            ("event", "p2p --path staged-copy,pipelined --test bandwidth --src device --window 2 --bytes 70001", 2),
            ("event", "p2p --path ipc --test latency --src pageable --dst device --threads 1 --bytes 99K", 1),
            ("order", f"halo {AND_NVSHMEM} --memory device --overlap on --cells 16", 7),
            ("word", "p2p --path shared --test latency --src device --chunk 4K --bytes 99K", 1),
        ],
    )
    def test_a_dropped_wait_fails_every_path(self, simulated, wait, arguments, count):
        simulated(2, arguments, ignore=wait).failed(count, "wrong data")


class TestBinding:
    @pytest.mark.parametrize("ranks", [4, 8])
    def test_each_rank_takes_a_gpu_of_its_own(self, simulated, ranks):
        outcome = simulated(ranks, f"{PING} --path ipc")
        assert devices(outcome) == list(range(ranks))
        (case,) = outcome.verified(1)
        assert (case["shape"]["gpus"], case["evidence"]["locality"]) == (ranks, "nvlink")
        assert "shared-gpu" not in warnings(case)

    def test_more_ranks_than_gpus_share_them_in_turn(self, simulated):
        outcome = simulated(4, f"{PING} --path staged,ipc,kernel", gpus=2, links="none")
        assert devices(outcome) == [0, 1, 0, 1]
        for case in outcome.verified(3):
            assert (case["shape"]["gpus"], case["evidence"]["locality"]) == (2, "same-gpu")
            assert warnings(case)["shared-gpu"].startswith("2 ranks share one GPU")

    def test_ranks_that_stay_idle_do_not_count_as_sharing(self, simulated):
        outcome = simulated(3, f"{PING} --path ipc", gpus=2)
        assert devices(outcome) == [0, 1, 0]
        assert "shared-gpu" not in warnings(outcome.verified(1)[0])

    def test_only_the_visible_gpus_are_taken_in_their_order(self, simulated):
        outcome = simulated(4, f"{PING} --path ipc", env={"CUDA_VISIBLE_DEVICES": "6,2,5"}, links="pcie")
        assert devices(outcome) == [6, 2, 5, 6]
        assert outcome.verified(1)[0]["evidence"]["locality"] == "pcie"

    def test_with_none_visible_the_cases_are_skipped(self, simulated):
        cases = skipped(simulated(2, f"{PING} {PATHS}", env={"CUDA_VISIBLE_DEVICES": ""}))
        assert [case["code"] for case in cases.values()] == ["no-gpu"] * 6

    @pytest.mark.parametrize(
        ("machine", "cause", "locality"),
        [
            ({"links": "none"}, "has no peer access to GPU", "pcie"),
            ({"links": "pcie", "wrap": ONE_GPU_EACH}, "cannot see the GPU of rank", "same-node"),
        ],
    )
    def test_without_peer_access_only_the_paths_through_the_host_run(self, simulated, machine, cause, locality):
        outcome = simulated(2, f"{PING} {PATHS}", **machine)
        assert devices(outcome) == [0, 1]
        assert {path: cause in case["reason"] for path, case in skipped(outcome).items()} == dict.fromkeys(PEER, True)
        verified = {case["params"]["path"]: case["evidence"]["locality"] for case in outcome.cases if case["verified"]}
        assert verified == dict.fromkeys([*STAGED, "shared"], locality)

    def test_nvshmem_is_not_started_where_it_would_end_the_process(self, simulated):
        for ranks, machine, cause in (
            (2, {"links": "none"}, "needs peer access or RDMA"),
            (3, {"env": in_nodes_of(2)}, "the same number of ranks on every node"),
        ):
            assert cause in skipped(simulated(ranks, f"{PING} --path nvshmem", **machine))["nvshmem"]["cause"]

"""The paths, their evidence and their faults on a real GPU."""

import pytest

from gpupath import bench as program
from support import bundled_mpi, in_nodes_of, needs_sanitizer, sanitized, verified_here, warnings

pytestmark = pytest.mark.gpu

ALL_TESTS = "--test latency,bandwidth,bibandwidth,rate"
PATHS = "--path pipelined,ipc,kernel"
PING = "p2p --test latency"
FAULTS = [("corrupt", "wrong data"), ("stale", "wrong data"), ("error", "an error was injected")]


@pytest.mark.usefixtures("with_mps")
class TestPaths:
    def test_p2p_at_awkward_sizes(self, bench):
        outcome = bench(2, f"p2p {PATHS} {ALL_TESTS} --src device --bytes 0,7,1024,1025,1100001 --window 5")
        for case in outcome.verified(60):
            path, evidence = case["params"]["path"], case["evidence"]
            assert evidence["initiator"] == ("kernel" if path == "kernel" else "host")
            assert (evidence["transport"] == "cuda_ipc") == (path != "pipelined")

    def test_p2p_with_other_memory_at_one_end(self, bench):
        arguments = (
            "p2p --path pipelined,ipc --test latency,bibandwidth --window 3 --chunk 64K --threads 1 --bytes 9,700001"
        )
        verified_here(bench(2, f"{arguments} --src pageable,pinned,mapped,async --dst device"), 32)

    def test_both_directions_with_a_stream_each(self, bench):
        arguments = "p2p --test bibandwidth --window 4 --threads 1 --bytes 1100001"
        bench(2, f"{arguments} --path staged,staged-copy,pipelined --src device --dst device,pinned").verified(6)
        bench(2, f"{arguments} --path ipc --src pinned,pageable --dst device").verified(2)

    def test_threads_copy_pageable_memory(self, bench):
        arguments = "p2p --path ipc --test latency --src device --dst pageable --threads 3 --bytes 3000001"
        (case,) = verified_here(bench(2, arguments, env={"GPUPATH_CHUNK": "256K"}), 1)
        assert case["evidence"]["chunk"] == 256 * 1024

    def test_every_pair_has_its_own_buffers_and_an_odd_rank_waits(self, bench):
        bench(5, f"p2p {PATHS} --test latency,rate --src device --bytes 5000 --window 3").verified(6)

    def test_ipc_and_mpi_take_turns_on_the_same_addresses(self, bench):
        verified_here(bench(2, "p2p --path direct,ipc,kernel --src device --bytes 1M,3M --window 4"), 12)

    def test_beyond_4_gib(self, bench):
        if program.listing()["gpus"][0]["memory_bytes"] < 16 * 2**30:
            pytest.skip("needs 16 GiB on the GPU")
        bench(2, f"p2p --path ipc,kernel --src device --bytes {2**32 + 3} --budget 0.1s").verified(4)

    def test_stream_ordered_memory_runs_where_it_need_not_be_shared(self, bench):
        verified_here(bench(2, "p2p --path direct,staged,pipelined --src async --bytes 1M --window 4"), 6)
        cases = bench(2, "halo --path ipc,kernel --memory async --cells 8").cases
        assert ["and not async memory" in case["reason"] for case in cases] == [True, True]

    @pytest.mark.parametrize("ranks", [1, 2, 3, 8])
    def test_halo_with_edges_and_corners(self, bench, ranks):
        shape = "--periodic on --stencil box --width 2 --fields 2 --type float32 --dimensions 2,3 --cells 75"
        arguments = f"halo --path direct,staged,pipelined,ipc,kernel --memory device {shape} --overlap on --budget 1s"
        for case in verified_here(bench(ranks, arguments), 10):
            assert case["evidence"]["messages"] == 3 ** case["params"]["dimensions"] - 1
            assert ranks > 1 or "cuda_ipc" not in case["evidence"]["transport"]

    def test_halo_in_every_form_of_stencil(self, bench):
        forms = "--dimensions 2,3 --stencil star,box --width 1,2,3,4 --type float64,float32"
        bench(4, f"halo --path kernel --memory device {forms} --overlap on --cells 67 --budget 0.2s").verified(32)

    def test_halo_by_every_kind_of_mpi_call(self, bench):
        methods = "--pack kernel,datatype --calls nonblocking,persistent,neighbour"
        verified_here(bench(2, f"halo {methods} --memory device --periodic on --cells 6 --budget 1s"), 6)

    def test_neighbours_on_other_nodes_go_by_mpi(self, bench):
        arguments = "halo --path ipc,kernel --memory device --overlap off,on --periodic on --cells 40 --budget 1s"
        for case in bench(3, arguments, env=in_nodes_of(2)).verified(4):
            assert case["evidence"]["off_node"] in ("direct", "staged")
            assert "network" in case["evidence"]["locality"]
        outcome = bench(3, arguments, env=in_nodes_of(2) | {"GPUPATH_SKIP_SEND": "it crashes"})
        assert {case["evidence"]["off_node"] for case in outcome.verified(4)} == {"staged"}
        # Being its own neighbour does not count.
        assert [
            "every peer is on another" in case["reason"] for case in bench(2, arguments, env=in_nodes_of(1)).cases
        ] == [True] * 4

    def test_matrix_rows(self, bench):
        bench(3, f"matrix --distribute rows {PATHS} --scheme hd --op add,multiply --n 2,101").verified(12)

    @pytest.mark.parametrize(("fault", "reason"), FAULTS)
    @pytest.mark.parametrize(
        ("arguments", "count"),
        [
            ("p2p --src device --bytes 8,1M --window 4", 12),
            ("halo --memory device --cells 40", 3),
            ("halo --memory device --cells 40 --overlap on --inject-at 1", 3),
            ("halo --memory device --cells 40 --inject-at 2", 3),
        ],
    )
    def test_an_injected_fault_fails_every_case(self, bench, arguments, count, fault, reason):
        bench(2, f"{arguments} {PATHS} --inject {fault} --timeout 20s").failed(count, reason)

    def test_a_send_before_the_pack_kernel_has_finished(self, bench):
        outcome = bench(2, "halo --path staged,pipelined,ipc,kernel --memory device --cells 40 --inject early")
        outcome.failed(4, "before its pack kernel had finished")

    def test_nccl(self, bench):
        for case in verified_here(bench(2, "p2p --path nccl --src device --bytes 0,70001 --window 5"), 4):
            assert case["evidence"]["transport"].startswith(("NET/", "P2P/", "SHM/"))
            assert ("host" in case["evidence"]["initiator"]) == ("NET/" in case["evidence"]["transport"])
        arguments = "halo --path nccl --memory device --periodic on --stencil box --overlap on --cells 40 --budget 1s"
        bench(3, arguments).verified(1)
        for fault, reason in FAULTS:
            arguments = f"{PING} --path nccl --src device --bytes 8,1M --inject {fault} --timeout 20s"
            bench(2, arguments).failed(2, reason)

    def test_nccl_shares_a_gpu_by_its_peer_transport_or_not_at_all(self, bench):
        one_gpu = {"CUDA_VISIBLE_DEVICES": program.listing()["gpus"][0]["uuid"]}
        (case,) = bench(2, f"{PING} --path nccl --src device --bytes 8", env=one_gpu).cases
        if [int(part) for part in program.listing()["nccl"].split(".") if part] >= [2, 30]:
            assert case["evidence"]["transport"].startswith("P2P/")
        else:
            assert "needs a GPU for each rank" in case["reason"] or "libnccl" in case["reason"]


@pytest.mark.usefixtures("with_mps")
@pytest.mark.parametrize("path", ["shared", "rma", "nvshmem"])
class TestRingAndPuts:
    def test_p2p_at_awkward_sizes(self, bench, path):
        arguments = f"p2p --path {path} {ALL_TESTS} --src device --bytes 0,7,16385,40000001 --window 5"
        verified_here(bench(2, arguments), 16)

    def test_halo_fanout_and_pairs(self, bench, path):
        shape = "--periodic on --stencil box --fields 2 --overlap off,on --cells 75x140x31 --budget 1s"
        verified_here(bench(4, f"halo --path {path} --memory device {shape}"), 2)
        bench(4, f"fanout --path {path} --memory device --vertices 300001").verified(2)
        bench(3, f"pairs --path {path} --memory device").verified(1)

    def test_an_injected_fault_fails_every_case(self, bench, path):
        arguments = f"p2p --path {path} --src device --bytes 8,40M --window 4 --timeout 20s"
        verified_here(bench(2, arguments), 4)
        for fault, reason in FAULTS:
            bench(2, f"{arguments} --inject {fault}").failed(4, reason)


@pytest.mark.usefixtures("with_mps")
class TestFusedStepsAndColdCaches:
    FUSED = "halo --path kernel --memory device --overlap fused --budget 0.2s --always-measure all"

    def test_every_form_of_stencil(self, bench):
        forms = "--dimensions 2,3 --stencil star,box --width 1,4 --type float64,float32 --periodic off,on"
        bench(4, f"{self.FUSED} {forms} --grid 2x2,2x1x2 --cells 301x77,301x9x37").verified(32)

    def test_packed_ghost_cells_in_rows_that_end_within_a_thread(self, bench):
        forms = "--type float64,float32 --periodic off,on --fields 2 --grid 3x1x1"
        bench(3, f"{self.FUSED} {forms} --cells 7x3x11,13x5x9,20x9x17,790x9x17").verified(16)

    def test_ranks_with_more_blocks_than_the_gpu_holds(self, bench):
        bench(8, f"{self.FUSED} --periodic on --scaling weak --cells 256").verified(1)

    @pytest.mark.parametrize(("fault", "reason"), FAULTS)
    def test_an_injected_fault_fails_a_fused_step(self, bench, fault, reason):
        arguments = f"{self.FUSED} --cells 40 --grid 1x1x2,2x1x1 --inject {fault} --inject-at 1 --timeout 20s"
        bench(2, arguments).failed(2, reason)

    def test_cold_buffers(self, bench):
        bench(2, "p2p --path staged,ipc,kernel,shared --src device --cache cold --window 4 --bytes 8,1M").verified(16)
        bench(2, "collective --path kernel --timing queued,graph --cache cold --bytes 8,1M").verified(4)
        cases = bench(1, "transfer --direction d2d --method engine --memory device --cache warm,cold --bytes 1M,1G")
        assert [case["evidence"]["in_cache"] for case in cases.verified(4)] == ["yes", "no", "no", "no"]


@bundled_mpi
@pytest.mark.usefixtures("with_mps")
class TestSettings:
    def test_the_evidence_follows_the_transports_that_ucx_may_use(self, bench):
        arguments = "p2p --src device --bytes 4M --window 2"
        for case in bench(2, arguments, env={"UCX_TLS": "sm,self,cuda_copy,cuda_ipc"}).verified(2):
            assert case["evidence"]["transport"] == "cuda_ipc"
            assert "host-staged" not in warnings(case)
        for case in bench(2, arguments, env={"UCX_TLS": "sm,self,cuda_copy"}).verified(2):
            assert case["evidence"]["transport"] not in ("cuda_ipc", "unknown")
            assert "host-staged" in warnings(case)

    @pytest.mark.parametrize(
        ("env", "cause"),
        [
            ({"UCX_TLS": "sm,self"}, "set UCX_TLS=sm,self,cuda_copy,cuda_ipc"),
            ({"OMPI_MCA_pml": "ob1", "OMPI_MCA_opal_cuda_support": "0"}, "reports no CUDA support"),
            ({"GPUPATH_SKIP_SEND": "the doctor saw it crash"}, "the doctor saw it crash"),
        ],
    )
    def test_direct_is_skipped_where_it_would_crash_and_the_others_run(self, bench, env, cause):
        direct, *others = bench(2, f"{PING} --path direct,staged,pipelined,ipc --src device --bytes 8", env=env).cases
        assert cause in direct["reason"]
        assert [case["verified"] for case in others] == [True] * 3

    def test_a_crash_on_a_device_pointer_names_the_cause(self, bench):
        outcome = bench(2, f"{PING} --src device --bytes 8", env={"UCX_TLS": "sm,self", "GPUPATH_TRY_ANYWAY": "1"})
        assert outcome.status != 0
        assert "an MPI that is not CUDA-aware" in outcome.stderr

    def test_with_cuda_support_off_contiguous_sends_run_and_datatypes_are_skipped(self, bench):
        arguments = "halo --pack kernel,datatype --memory device --cells 8"
        packed, described = bench(2, arguments, env={"OMPI_MCA_opal_cuda_support": "0"}).cases
        assert "set OMPI_MCA_opal_cuda_support=1" in warnings(packed)["no-cuda-support"]
        assert "a derived datatype would crash" in described["reason"]

    def test_vulkans_memory_is_kept_from_ucxs_cache(self, bench):
        direct, staged = bench(2, f"{PING} --path direct,staged --src mapped --bytes 8").cases
        if staged["evidence"].get("provider") != "vulkan":
            pytest.skip("mapped memory does not come from Vulkan here")
        assert "set UCX_MEMTYPE_CACHE=n" in direct["reason"]


def test_per_task_binding_is_named(bench):
    uuids = [gpu["uuid"] for gpu in program.listing()["gpus"]]
    if len(uuids) < 2:
        pytest.skip("needs two GPUs")
    bind = [
        "bash",
        "-c",
        f'all=({" ".join(uuids)}); CUDA_VISIBLE_DEVICES=${{all[${{PMIX_RANK:-$PMI_RANK}}]}} "$@"',
        "-",
    ]
    (case,) = verified_here(bench(2, f"{PING} --src device --bytes 8", wrap=bind), 1)
    assert "cannot see the GPU of rank 1" in warnings(case)["hidden-peer"]


@pytest.mark.usefixtures("with_mps")
@needs_sanitizer
@pytest.mark.parametrize("path", ["kernel", "nvshmem"])
@pytest.mark.parametrize("tool", ["memcheck", "synccheck"])
def test_one_ranks_exchanges_with_itself_pass_the_sanitizer(bench, tool, path):
    overlap = "fused" if path == "kernel" else "on"
    arguments = f"halo --path {path} --memory device --periodic on --stencil star,box --overlap {overlap} --cells 37"
    verified_here(bench(1, f"{arguments} --budget 0.1s", wrap=sanitized(tool)), 2)


@pytest.mark.usefixtures("with_mps")
@needs_sanitizer
def test_packed_ghost_cells_pass_the_sanitizer(bench):
    arguments = "halo --path kernel --memory device --periodic on --overlap fused --grid 2x1x1 --cells 37 --budget 0.1s"
    verified_here(bench(2, arguments, wrap=sanitized("memcheck")), 1)

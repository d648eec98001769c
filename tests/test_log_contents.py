"""What a log says of its test, memory, hosts and shape, and which of its columns gives a figure."""

import json

import pytest

from comparing import compare
from gpupath.base.errors import Refusal
from gpupath.report.imported_figures import by_benchmark
from importing import FAULTS, MIB, TEXTS, fault, figures, only, osu, read, remarks


def values(case):
    return {name: metric.value for name, metric in case.metrics.items()}


def test_the_long_table_of_a_non_blocking_barrier():
    assert values(only(read(fault("osu-ibarrier-full")))) == {"latency": 20, "overall": 30, "overlap": 55}


def test_ucx_server_and_client_in_one_file():
    text = fault("ucx-server-and-client")
    case = only(read(text), bytes=2**20, test="tag_match_bandwidth", src="pageable")
    assert round(case.metrics["bandwidth"].value, 3) == 2.041
    lines = text.splitlines(keepends=True)
    assert figures(2 * "".join([*lines[:6], lines[-1], *lines[6:-1]])) == 2 * figures(text)
    assert only(read(text.replace("1048576", "4096"))).params["bytes"] == "unknown"


def test_a_rounded_bandwidth_is_no_regression():
    before, after = (FAULTS / f"nccl-rounding-{when}.txt" for when in ("before", "after"))
    assert compare(before, after)[0] == 0
    bandwidth = only(read(after.read_text()), bytes=512).metrics["bandwidth"]
    assert bandwidth.value == pytest.approx(512 / 103.5e3)
    assert bandwidth.rounding < 1e-6


def test_a_bandwidth_that_nothing_refines_says_its_rounding():
    unnamed = fault("nccl-rounding-after").replace("all_reduce_perf", "alltoallv_perf")
    bandwidth = only(read(unnamed), bytes=1024).metrics["bandwidth"]
    assert (bandwidth.value, bandwidth.rounding) == (0.01, 0.005)
    assert only(read(osu(1))).metrics["latency"].rounding == 0.005


def test_a_coarse_bandwidth_comes_from_the_message_rate():
    perftest = fault("perftest-host").replace("65536", "2").replace("190.00", "0.01")
    assert values(only(read(perftest)))["bandwidth"] == pytest.approx(2 * 362396e-9)
    assert values(only(read("# Size MB/s Messages/s\n1 0.12 123456.78\n")))["bandwidth"] == pytest.approx(123456.78e-9)
    # Columns that disagree are left as they are.
    assert values(only(read(perftest.replace("0.01", "0.08"))))["bandwidth"] == 0.01


def test_an_unknown_test_of_nvbandwidth_keeps_its_own_figures():
    text = fault("nvbandwidth-tma-after-sm")
    for log in (text, text.replace("Running device_to_device_latency_tma.", "")):
        results = read(log)
        assert values(only(results, test="device_to_device_latency_tma", row=0)) == {"latency": 0.512}
        assert values(only(results, test="device_to_device_latency_sm", row=0)) == {"latency": 0.8015}
        assert (results.problems(), results.runs[0].source["hosts"]) == ([], ["kiln07"])
    assert len(read(text.replace("device_to_device_latency_tma", "new_kind")).cases) == 4


def test_a_table_without_a_title_is_not_the_test_before_it():
    perftest, imb = fault("perftest-host"), fault("imb-pingpong")
    for text, second in (
        (osu(4), osu(4).partition("\n")[2]),
        (perftest, perftest[perftest.index(" #bytes") :].replace("190.00", "95.00")),
        (imb, imb[imb.index("  #bytes") :]),
    ):
        first, other = read(text + second).runs
        assert (len(other.cases), other.cases[0].params["test"]) == (len(first.cases), "unknown")


def test_another_program_of_gdrcopy_is_not_taken_for_a_damaged_one():
    assert (
        read("GPU id:0; name: Card\nselecting device 0\nSize(B) pin.Time(us)\n65536 1.5\nclosing gdrdrv\n").runs == []
    )


def test_the_slow_gpu_of_several_nodes_is_named():
    text = fault("nvbandwidth-multinode-slow-gpu")
    results = read(text)
    case = only(results, row=0, column=3)
    assert (case.shape, case.evidence["column_gpu"]) == ({"ranks": 6, "nodes": 3, "gpus": 6}, "device 1 of kiln02")
    assert results.runs[0].source["hosts"] == ["kiln01", "kiln02", "kiln03"]
    (named,) = (remark for remark in remarks(results) if "against" in remark)
    assert "device 1 of kiln02 has 190 GB/s against 760" in named
    assert not any("against" in remark for remark in remarks(read(text.replace("190.", "750."))))


def test_a_slow_link_to_the_host_is_named_and_pairs_of_bridged_gpus_are_not():
    host = "Running host_to_device_memcpy_ce.\nmemcpy CE CPU(row) -> GPU(column) bandwidth (GB/s)\n0 1 2 3\n"
    assert "GPU 2 has 13 GB/s against 55" in remarks(read(host + "0 55.00 55.10 13.00 54.90\n"))[0]
    rows = (
        f"{r} " + " ".join("N/A" if r == c else "260.00" if r ^ 1 == c else "25.00" for c in range(4)) for r in range(4)
    )
    results = read(host.replace("CPU", "GPU") + "\n".join(rows))
    assert (len(results.cases), [remark for remark in remarks(results) if "against" in remark]) == (12, [])


def test_perftest_on_gpu_memory_is_another_case():
    host, cuda = fault("perftest-host"), fault("perftest-use-cuda")
    managed = cuda.replace("pointer=", "for type CUDA_MEM_MANAGED ")
    memories = [case.params["memory"] for case in read(host + cuda + host + managed).cases]
    assert memories == ["unknown", "device", "unknown", "managed"]
    with pytest.raises(Refusal, match="nothing in common"):
        compare(FAULTS / "perftest-host.txt", FAULTS / "perftest-use-cuda.txt")


def test_a_command_in_the_log_gives_memory_hosts_and_shape():
    results = read("+ mpirun -np 2 -H kiln01,kiln02 /opt/osu_latency -d cuda H D\n" + osu(1) + osu(1))
    first, second = results.cases
    assert (first.params["src"], first.params["dst"], first.shape["nodes"]) == ("pageable", "device", 2)
    assert first.run.source["hosts"] == ["kiln01", "kiln02"]
    assert (second.params["src"], second.shape["nodes"]) == ("unknown", 0)
    case = only(read("me@login:~$ srun -N 4 -n 32 osu_allreduce -d cuda\n" + osu(1, title="Allreduce Latency")))
    assert (case.params["memory"], case.shape) == ("device", {"ranks": 32, "nodes": 4, "gpus": 0})
    assert only(read("+ osu_latency D D\n+ osu_latency H H\n" + osu(1))).params["src"] == "unknown"
    assert only(read("+ ./all_gather_perf -b 1M\n" + fault("nccl-ib-error-mid-row"))).params["test"] == "all_gather"


def test_intel_mpi_benchmarks():
    text = fault("imb-pingpong")
    results = read(text)
    assert values(only(results, test="pingpong", bytes=2**20)) == {"latency": 100, "bandwidth": 10.48576}
    assert (results.runs[0].source["tool"], results.problems(), remarks(results)) == (
        "Intel MPI Benchmarks 2021.7",
        [],
        [],
    )
    # Older versions count 2^20 bytes to the MB.
    older = text.replace("10485.76", "10000.00").replace("512.00", "488.28")
    assert values(only(read(older), bytes=2**20))["bandwidth"] == pytest.approx(1e4 * MIB)
    several = read(TEXTS["imb.txt"])
    assert [(run.cases[0].shape["ranks"], run.cases[0].params["memory"]) for run in several.runs[:2]] == [
        (2, "device"),
        (4, "device"),
    ]
    assert only(several, bytes=2**21).status == "skipped"


def test_imbs_own_check_validates_or_fails_a_row():
    header = "#bytes #repetitions t[usec] Mbytes/sec defects\n"
    text = f"# Benchmarking Unidir_Put\n# #processes = 2\n# MODE: AGGREGATE\n{header}4 100 2.00 2.00 0.00\n"
    results = read(f"{text}#------\n# MODE: NON-AGGREGATE\n{header}4 100 4.00 1.00 1.00\n")
    found = [(case.params["test"], case.params["mode"], case.good, case.status) for case in results.cases]
    assert found == [("unidir_put", "aggregate", True, "ok"), ("unidir_put", "non_aggregate", False, "failed")]


def test_p2p_bandwidth_latency_test():
    results = read(fault("p2p-bandwidth-latency-test"))
    for row, bandwidth, latency in ((0, 48, 2.5), (1, 47, 2.6)):
        assert values(only(results, test="unidirectional_bandwidth", row=row, column=1 - row)) == {
            "bandwidth": bandwidth
        }
        assert values(only(results, test="latency", row=row, column=1 - row)) == {"latency": latency}
    assert (results.problems(), list(by_benchmark(results))) == ([], ["p2p_bandwidth_latency_test"])


def test_nccl_tests_json():
    text = TEXTS["nccl-tests.json"]
    (run,) = read(text).runs
    assert (run.cases[0].shape, run.source["hosts"]) == ({"ranks": 4, "nodes": 2, "gpus": 4}, ["gpu1", "gpu2"])
    assert run.cases[0].params == {
        "test": "all_reduce",
        "memory": "device",
        "type": "float",
        "redop": "sum",
        "bytes": 8,
    }
    assert run.environment == {"NCCL_IB_HCA": "mlx5_0"}
    assert figures(json.dumps(json.loads(text), indent=2, sort_keys=True)) == figures(text)
    assert figures(json.dumps(dict(reversed(json.loads(text).items())))) == figures(text)
    (cut,) = read(text[: text.rindex('"in_place"')]).runs
    assert (len(cut.cases), "its JSON ends after size 8" in cut.gap()) == (1, True)

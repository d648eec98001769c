"""The rma path on host memory, through a real MPI's windows."""

import pytest

from support import bundled_mpi, value

RMA = "--path rma --budget 20ms"


def test_p2p_also_gives_the_figures_of_osus_put_tests(bench):
    tests = "--test latency,bandwidth,bibandwidth,rate"
    for case in bench(3, f"p2p {RMA} {tests} --src pageable --window 3 --cache warm,cold --bytes 7001,0").verified(16):
        test = case["params"]["test"]
        extra = {name for name in case["metrics"] if name.startswith("put_")}
        assert extra == ({f"put_{test}"} if test in ("latency", "bandwidth") else set())
        assert case["evidence"]["protocol"].startswith("MPI_Put")
        assert test != "latency" or value(case, "put_latency") > 0


@bundled_mpi
@pytest.mark.parametrize(
    ("settings", "transport"),
    [
        ({"OMPI_MCA_osc": "sm"}, "sm"),
        ({"OMPI_MCA_osc": "ucx", "UCX_TLS": "self,posix,cma"}, "cma"),
        ({"OMPI_MCA_osc": "ucx", "UCX_TLS": "self,sysv"}, "sysv"),
    ],
)
def test_the_transport_of_a_put_follows_the_settings(bench, settings, transport):
    outcome = bench(2, f"p2p {RMA} --test bandwidth --src pageable --window 2 --bytes 1M", env=settings)
    (case,) = outcome.verified(1)
    assert case["evidence"]["transport"] == transport
    assert "ucp_put" not in outcome.stdout


@pytest.mark.parametrize(
    ("ranks", "arguments", "count"),
    [
        (1, "halo --periodic on --cells 9", 1),
        (4, "halo --periodic on --stencil box --overlap off,on --cells 9", 2),
        (4, "fanout --window 5 --vertices 3001", 2),
        (3, "pairs --bytes 20001", 1),
    ],
)
def test_the_other_benchmarks(bench, ranks, arguments, count):
    bench(ranks, f"{arguments} {RMA} --memory pageable").verified(count)


@pytest.mark.parametrize("measurement", [0, 1])
@pytest.mark.parametrize(
    ("fault", "reason"), [("corrupt", "wrong data"), ("stale", "wrong data"), ("error", "an error was injected")]
)
def test_a_fault_fails_its_case_and_the_next_gets_a_window(bench, fault, reason, measurement):
    arguments = f"p2p {RMA} --src pageable --bytes 8 --timeout 20s --inject {fault} --inject-at {measurement}"
    bench(2, arguments).failed(2, reason)

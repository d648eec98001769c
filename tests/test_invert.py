"""matrix --op invert, with real LAPACKs, and the size at which the GPU overtakes them."""

import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import made_up
from gpupath import launch
from gpupath.benchmarks.matrix import inversion
from gpupath.records import reader
from gpupath.records.results import Results
from gpupath.report.page import write_report
from support import NO_GPU, value, verified_here, warnings

# It has 64-bit integers and names of its own.
NUMPYS = next(Path(np.__file__).parents[1].glob("numpy.libs/lib*openblas*"), None)
needs_numpys = pytest.mark.skipif(not NUMPYS, reason="this NumPy brings no OpenBLAS")
REFERENCE = next(Path("/usr/lib").glob("*/lapack/liblapack.so.3"), None)
INVERT = "matrix --op invert"


def test_the_installed_lapack_runs_by_default_with_no_gpu(bench):
    outcome = bench(1, f"{INVERT} --n 1,67", env=NO_GPU)
    assert outcome.status == 0
    assert [tuple(case["params"][axis] for axis in ("kernel", "scheme", "threads")) for case in outcome.cases[::2]] == [
        ("cusolver", "hd", 1),
        ("cusolver", "hd-pinned", 1),
        ("lapack", "none", 1),
        ("lapack", "none", 0),
    ]
    assert [case.get("reason", "ok")[:7] for case in outcome.cases] == ["no GPU:"] * 4 + ["ok"] * 4
    for case in outcome.cases[4:]:
        assert case["params"]["type"] == "float64"
        assert Path(case["evidence"]["lapack"]).is_file()
        assert 1 <= case["evidence"]["lapack_threads"] <= (case["params"]["threads"] or launch.cpus())


@needs_numpys
def test_a_named_library_gets_the_threads_asked_for(bench):
    threads = min(2, launch.cpus())
    arguments = f"{INVERT} --kernel lapack --type float32,float64 --threads {threads} --n 2,130"
    for case in bench(1, arguments, env={"GPUPATH_LAPACK": NUMPYS}).verified(4):
        assert (case["evidence"]["lapack"], case["evidence"]["lapack_threads"]) == (str(NUMPYS.resolve()), threads)
        assert case["evidence"]["lapack_version"].startswith("OpenBLAS")
        operations = 2 * case["params"]["n"] ** 3
        assert value(case, "cycle_rate") == pytest.approx(operations / value(case, "cycle") / 1e3, rel=0.2)


@pytest.mark.skipif(not REFERENCE, reason="the reference LAPACK is not installed")
def test_an_unthreaded_library_is_called_a_weak_baseline(bench):
    (case,) = bench(1, f"{INVERT} --kernel lapack --threads 0 --n 20 --lapack {REFERENCE}").verified(1)
    if case["evidence"]["lapack_threads"] != "unknown":
        pytest.skip("it runs on a threaded BLAS here")
    assert "name a threaded LAPACK" in warnings(case)["weak-baseline"]


@needs_numpys
@pytest.mark.parametrize("fault", ["corrupt", "stale"])
def test_a_wrong_inverse_fails(bench, fault):
    arguments = f"{INVERT} --kernel lapack --type float32,float64 --threads 1 --n 1,50 --lapack {NUMPYS}"
    bench(1, f"{arguments} --inject {fault}").failed(4, "wrong data: the inverse's residual")


def test_a_library_that_is_no_lapack_is_named(bench):
    bench(1, f"{INVERT} --kernel lapack --n 2 --lapack libm.so.6").failed(2, "libm.so.6 cannot serve as LAPACK")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (f"{INVERT} --type int32", "needs --type float32 or float64"),
        (f"{INVERT} --scheme hd,dmap", "with --scheme hd or hd-pinned"),
        ("matrix --op multiply --kernel lapack", "are for --op invert"),
    ],
)
def test_what_does_not_exist_is_refused(bench, arguments, message):
    outcome = bench(1, arguments)
    assert (outcome.status, message in outcome.stderr) == (2, True)


def results_of(times):
    """From (kernel, n, microseconds)."""
    params = {"op": "invert", "type": "float64"}
    return Results(
        [
            made_up.launch(
                [made_up.case_of("matrix", params | {"kernel": k, "n": n}, cycle=time) for k, n, time in times]
            )
        ]
    )


@given(st.floats(17, 4000), st.floats(0.5, 2))
def test_the_crossing_of_two_power_laws_is_found(crossing, steeper):
    sizes = [2**power for power in range(4, 13)]
    gpu = [("cusolver", n, slower * n) for n in sizes for slower in (2, 1)]
    (comparison,) = inversion.comparisons(
        results_of(gpu + [("lapack", n, n * (n / crossing) ** steeper) for n in sizes])
    )
    assert comparison.crossing() == pytest.approx(crossing)
    assert math.log2(comparison.crossover_sizes()[1] / comparison.crossover_sizes()[0]) == 1


@pytest.mark.parametrize(
    ("cpu", "words"),
    [
        ([1, 2, 3], "do not cross within the sizes run: the CPU wins from n = 1 to 3"),
        ([20, 20, 20], "do not cross within the sizes run: the GPU wins from n = 1 to 3"),
        ([20, 5, 30], "between n = 2 and 3"),
        ([5, 20, 5], "the CPU wins at the largest"),
        ([5, 9.9, 20], "their intervals overlap at n = 2"),
    ],
)
def test_the_headline_claims_no_more_than_was_seen(cpu, words):
    gpu = [("cusolver", n, 10) for n in (1, 2, 3, 4)]
    (line,) = inversion.headlines(results_of(gpu + [("lapack", n, time) for n, time in enumerate(cpu, start=1)]))
    assert words in line
    assert not list(inversion.headlines(results_of(gpu)))


def test_the_report_of_a_real_run_gives_the_crossing_and_its_figure(tmp_path):
    file = Path(__file__).parent / "data/gpu-invert.jsonl"
    summary = write_report(reader.read([file]), tmp_path)
    assert "the GPU overtakes the CPU between" in summary.headlines[0]
    figures = {figure.stem for figure in tmp_path.glob("figures/*.svg")}
    assert ("matrix-inverse" in figures, "matrix-cycle" in figures) == (True, False)


@pytest.mark.gpu
def test_cusolver_inverts_at_awkward_sizes(bench):
    for case in verified_here(bench(1, f"{INVERT} --kernel cusolver --type float32,float64 --n 1,131"), 8):
        assert min(value(case, phase) for phase in ("htod", "exec", "dtoh")) > 0


@pytest.mark.gpu
@pytest.mark.parametrize("fault", ["corrupt", "stale --inject-at 1"])
def test_a_wrong_inverse_from_the_gpu_fails(bench, fault):
    bench(1, f"{INVERT} --kernel cusolver --n 50 --inject {fault}").failed(2, "wrong data")

"""References, baselines and the verdict, on stored records from a GPU and under real ReFrame."""

import codecs
import json
from dataclasses import replace

import pytest

from gpupath.base.errors import Refusal
from gpupath.judge import baseline, references, verdict
from gpupath.records import reader
from gpupath.records.results import Results
from made_up import scaled
from suites import HOST_ONLY, plain_reframe
from support import STORED, gpupath

COPY = {"direction": "h2d", "memory": "pinned", "method": "engine", "bytes": 16 << 20}


def stored(factor=1.0, **only):
    """The stored suite, with the figures of some cases multiplied."""
    results = reader.read([STORED])
    for case in results.cases:
        for name, metric in case.metrics.items() if only.items() <= case.params.items() else ():
            case.metrics[name] = scaled(metric, factor)
    return results


def together(*suites):
    return Results([run for suite in suites for run in suite.runs])


def problems(results, given=(), gpus=True):
    return verdict.judge(results, given, gpus=gpus, whole=True)[1]


def test_bounds_follow_the_spread_and_limit_only_the_slow_side():
    steady = baseline.make(together(stored(), stored(1.001), stored(0.999)))
    unsteady = baseline.make(together(stored(), stored(1.08), stored(0.92)))
    slower = stored(0.8, **COPY)
    assert problems(stored(), steady) == problems(slower, unsteady) == []
    (problem,) = problems(slower, steady)
    assert "bandwidth of transfer direction=h2d memory=pinned" in problem
    assert "below the bound" in problem
    # Twice the latency, and twice the bandwidth, which is no fault.
    (problem,) = problems(stored(2, **COPY), unsteady)
    assert problem.startswith("latency of")
    assert "above the bound" in problem


def test_an_axis_that_a_record_lacks_has_its_first_default():
    newer = stored()
    halos = newer.good("halo")
    for case in halos:
        assert "stencil" not in case.params
        case.params["stencil"] = "star"
    given = baseline.make(stored())
    assert problems(newer, given) == []
    halos[0].params["stencil"] = "box"
    (problem,) = problems(newer, given)
    assert "matches no test" in problem


def test_a_case_with_a_reference_may_not_be_skipped():
    given, results = baseline.make(stored()), stored()
    (case,) = results.good("transfer", **COPY)
    case.run.cases[case.run.cases.index(case)] = replace(case, status="skipped", reason="no luck", metrics={})
    assert "has a reference, but was skipped: no luck" in problems(results, given)[0]
    # But a baseline that saw it skipped does not ask for it.
    assert problems(results, baseline.make(together(stored(), results))) == []


def test_without_references_a_collapse_against_the_ceiling_fails():
    basis, found = verdict.judge(stored(), [], gpus=True, whole=True)
    assert (basis.startswith("No references"), found) == (True, [])
    (problem,) = problems(stored(0.3, **COPY))
    assert "of its ceiling, and should reach at least 50%" in problem
    assert any("at most 200%" in problem for problem in problems(stored(0.05, memory="pinned")))


def test_the_verdict_names_shares_only_where_it_judged_some():
    def basis(results):
        return verdict.judge(results, [], gpus=True, whole=True)[0]

    assert "rests on data checks and shares of the measured ceiling (" in basis(stored())
    assert "rests on data checks. " in basis(reader.read([STORED / "halo.jsonl"]))


def test_a_healthy_gpu_passes_every_share():
    results = reader.read([STORED.parent / "h200-transfer.jsonl"])
    assert results.good("transfer", scheme="hd-pinned", direction="write")
    assert verdict.judge(results, [], gpus=True, whole=True)[1] == []


def test_a_baseline_needs_good_runs_on_one_kind_of_gpu():
    cut, other = stored(), stored()
    cut.runs[0].ended = False
    with pytest.raises(Refusal, match=r"need good runs.*no end record"):
        baseline.make(cut)
    other.runs[0].ranks[0]["gpu"]["name"] = "another"
    with pytest.raises(Refusal, match="different GPU models"):
        baseline.make(together(stored(), other))


def test_the_command_writes_what_can_be_read_back_and_overwrites_nothing(tmp_path):
    file = tmp_path / "references.json"
    done = gpupath("baseline", STORED, "--output", file)
    assert (done.returncode, "had one run" in done.stdout) == (0, True)
    again = gpupath("baseline", STORED, "--output", file, "--tolerance", "5")
    assert (again.returncode, "add --overwrite" in again.stderr) == (2, True)
    file.write_bytes(codecs.BOM_UTF8 + file.read_bytes())
    assert references.as_text(references.read(file)) == references.as_text(baseline.make(stored()))


def host_copy(size=4096, **changes):
    params = {"direction": "h2h", "memory": "pageable", "method": "cpu", "stores": "ordinary", "bytes": size}
    case = {"benchmark": "transfer", "params": params, "shape": {"ranks": 1, "nodes": 1, "gpus": 0}}
    return case | {"metric": "bandwidth", "unit": "GB/s", "value": 1, "lower": 1e-9} | changes


def written(tmp_path, *entries):
    (tmp_path / "references.json").write_text(json.dumps({"schema": 1, "references": entries}))
    return tmp_path / "references.json"


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([], "holds no references"),
        ([host_copy(lower=None)], "could never fail"),
        ([host_copy(lower=2)], "in rising order"),
        ([host_copy(lower=float("nan"))], "numbers above zero"),
        ([host_copy(lowre=1)], "unknown key 'lowre'"),
        ([host_copy(benchmark="p3p")], "no benchmark 'p3p'"),
        ([host_copy(params={"memory": "pined"})], "memory 'pined' is not one of"),
        ([host_copy("4K")], "bytes should be a whole number"),
        ([host_copy(), host_copy()], "reference 2 is a second one"),
    ],
)
def test_a_bad_reference_is_refused(tmp_path, entries, message):
    with pytest.raises(Refusal, match=message):
        references.read(written(tmp_path, *entries))


# No machine meets the second, and no test has the third.
MET, MISSED, STRAY = host_copy(), host_copy(65536, value=2e6, lower=1e6), host_copy(5000)


def test_plain_reframe_applies_references_and_finds_the_stray_one(tmp_path):
    options = ["-t", "quick", "-t", "transfer", "-S", f"references={written(tmp_path, MET, MISSED, STRAY).name}"]
    status, tests = plain_reframe(tmp_path, *options, "--exec-policy=serial", "--exec-order=name")
    failed = {test["display_name"].split("=")[-1]: test["fail_reason"] for test in tests if test["result"] == "fail"}
    assert (status, set(failed)) == (1, {"host", "processors"})
    assert "bandwidth_bytes=65536" in failed["host"]
    assert "bytes=4096" not in failed["host"]
    assert "bytes=4.883 KiB (ranks=1 nodes=1 gpus=0) matches no test;" in failed["processors"]


def test_the_suite_names_a_missed_reference_a_stray_one_and_gpus_that_did_nothing(tmp_path):
    options = ["--only", "transfer", "--no-doctor", "--budget", "50ms", "--output", tmp_path / "out"]
    env = HOST_ONLY | {"SLURM_GPUS_ON_NODE": "2"}
    done = gpupath("run", *options, "--references", written(tmp_path, MET, MISSED, STRAY), env=env)
    failures = [line for line in done.stdout.splitlines() if line.startswith("FAILED: ")][1:]
    assert (done.returncode, len(failures)) == (1, 3), done.stdout + done.stderr
    for words, line in zip(["below the bound", "matches no test", "every GPU case was skipped"], failures, strict=True):
        assert words in line
    assert "rests on data checks and 2 references" in done.stdout
    assert len(reader.read([tmp_path / "out"]).problems()) == 3

"""Every reference that baseline writes can fail, and what gets none is named."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpupath.base.errors import Refusal
from gpupath.judge import baseline, references, verdict
from gpupath.records import reader
from gpupath.records.results import Results
from made_up import case_of, launch, p2p
from support import ROOT, gpupath
from test_references import COPY, problems, stored


def runs(*figures, metric="latency"):
    """Each has the figure at 8 B, and a steady one at 64 B."""
    return Results(
        [launch([p2p("direct", 8, each, metric=metric), p2p("direct", 64, 5, metric=metric)]) for each in figures]
    )


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(st.floats(1, 1.5) | st.floats(1e-3, 1e4), min_size=1, max_size=8),
    st.sampled_from(["latency", "bandwidth"]),
)
def test_a_reference_passes_its_own_runs_and_fails_under_a_third_of_the_speed(figures, metric):
    said = []
    made = baseline.make(runs(*figures, metric=metric), remark=said.append)
    assert problems(runs(*figures, metric=metric), made, gpus=False) == []
    own = [reference for reference in made if reference.params["bytes"] == 8]
    assert bool(own) != any("bytes=8 B" in line for line in said)
    for reference in own:
        slow = reference.value * (3.01 if metric == "latency" else 0.33)
        assert len(problems(runs(slow, metric=metric), made, gpus=False)) == 1


def test_runs_that_differ_manyfold_give_no_reference_and_are_named():
    said = []
    (reference,) = baseline.make(runs(8.8, 8.7, 1500), remark=said.append)
    assert reference.params["bytes"] == 64
    assert said == [
        "No reference, since its runs differ too much for a bound that can fail:\n"
        "  latency of p2p test=latency path=direct src=device dst=device bytes=8 B (ranks=2 nodes=1 gpus=2): "
        "8.70 us to 1.50 ms"
    ]
    with pytest.raises(Refusal, match=r"no reference.*differ too much"):
        baseline.make(Results([launch([p2p("direct", 8, time)]) for time in (8.8, 1500)]))


def test_a_wide_bound_is_drawn_in_and_a_wide_tolerance_is_granted():
    assert baseline.make(runs(10, 10, 13))[0].upper == 19
    assert 20 < baseline.make(runs(10, 15))[0].upper < 30
    made = baseline.make(runs(10, 10), tolerance=200)
    assert made[0].upper == 30
    assert "would pass at half the speed" in baseline.remarks(made)[0]


def test_a_case_that_no_test_measures_does_not_spoil_the_file(tmp_path):
    said, file = [], tmp_path / "references.json"
    results = Results([launch([p2p("direct", 8, 1), case_of("nccl", {"bytes": 8}, latency=3)])])
    file.write_text(references.as_text(baseline.make(results, remark=said.append)))
    assert len(references.read(file)) == 1
    assert "no test of the suite measures it:\n  nccl" in said[0]


def test_the_command_names_the_cases_that_got_none(tmp_path):
    done = gpupath("baseline", ROOT / "examples/papers", "--output", tmp_path / "references.json")
    assert "it has no typical time or rate above zero:\n  syscalls call=" in done.stdout
    assert len(references.read(tmp_path / "references.json")) > 100


def test_a_stored_bound_that_cannot_fail_is_named_and_excuses_no_collapse(tmp_path):
    content = json.loads(references.as_text(baseline.make(stored())))
    content["references"] = [each | {"lower": 1e-6} for each in content["references"] if "lower" in each]
    (tmp_path / "old.json").write_text(json.dumps(content))
    basis, (problem,) = verdict.judge(
        stored(0.3, **COPY), references.read(tmp_path / "old.json"), gpus=True, whole=True
    )
    assert "would pass at half the speed" in basis
    assert "of its ceiling" in problem


def test_the_judged_cases_alone_show_a_collapse():
    results = stored(0.3, **COPY)
    expected = problems(results)
    for run in results.runs:
        run.cases[:] = [
            case
            for case in run.cases
            for params, least in verdict.judged_cases(case.benchmark)
            if params.items() <= case.params.items() and case.params["bytes"] >= least
        ]
    assert len(results.cases) < len(reader.read([ROOT / "tests/data/schema-1"]).cases) / 2
    assert set(problems(results)) == set(expected) != set()

"""What each conclusion does with a case whose warnings spoil its figures."""

from dataclasses import replace

import pytest

from comparing import compared, curve
from gpupath import papers
from gpupath.base.errors import Refusal
from gpupath.benchmarks.registry import REGISTERED
from gpupath.compare import text
from gpupath.judge import baseline, verdict
from gpupath.judge.ceilings import Ceilings
from gpupath.records import reader
from gpupath.records.codes import EFFECTS
from gpupath.records.results import Results
from gpupath.report.advice import advise
from gpupath.report.headlines import headlines
from gpupath.report.summary import summarise
from gpupath.tune.search import Failure
from made_up import case_of, launch, p2p
from support import ROOT, STORED
from test_references import COPY, problems, stored, together
from test_tune_rules import Machine

SPOILING = ["throttled", "busy-gpu", "shared-core", "overrun", "slow-camera"]


def warned(results, *codes, **only):
    for run in results.runs:
        for place, case in enumerate(run.cases):
            if only.items() <= case.params.items():
                run.cases[place] = replace(case, warnings=case.warnings | dict.fromkeys(codes, "why"))
    return results


def codes(*names):
    return [{"code": name, "message": "why"} for name in names]


def test_every_warning_is_documented():
    pages = "".join(file.read_text() for file in (ROOT / "docs").glob("*.md"))
    assert {"throttled", "noisy"} <= EFFECTS.keys()
    assert [code for code in EFFECTS if f"`{code}`" not in pages] == []


@pytest.mark.parametrize("code", SPOILING)
def test_spoiled_cases_give_no_conclusion_of_any_kind(code):
    def conclusions(results):
        ceilings = Ceilings(results)
        return {
            "advice": advise(results),
            # A count of system calls does not depend on speed.
            "headlines": [line for line in headlines(results) if not line.startswith(("System calls", "The papers"))],
            "claims": [
                c for c in papers.claims(results) if c.verdict != papers.UNTESTED and "calls enter" not in c.claim
            ],
            "ceilings": [m for case in results.cases for m in case.metrics.values() if ceilings.limit(case, m)],
            "fits": [table for name in ("transfer", "p2p") for table in REGISTERED[name].tables({"": results})],
        }

    folders = [ROOT / "examples/papers", ROOT / "examples/h200-a"]
    assert all(conclusions(reader.read(folders)).values())
    results = warned(reader.read(folders), code)
    assert {name: found for name, found in conclusions(results).items() if found} == {}
    assert any(code in notice for notice in summarise(results).notices)


def test_a_rival_does_not_win_because_the_winner_was_throttled():
    def advice(*throttled):
        cases = [
            p2p(path, size, time, warnings=["throttled"] * (path == "ipc" and size in throttled))
            for path, time in (("ipc", 1), ("staged", 5), ("pipelined", 9))
            for size in (8, 64, 512)
        ]
        return [each.text for each in advise(Results([launch(cases)]))]

    assert advice() == ["`ipc` from 8 B to 512 B"]
    assert advice(64) == ["`ipc` from 8 B to 512 B; not compared at 64 B (throttled)"]
    assert advice(8, 64, 512) == []


def test_a_throttled_gpu_does_not_lose_a_size_to_the_cpu():
    cases = [
        case_of("matrix", {"op": "invert", "kernel": kernel, "n": n}, ["throttled"] * (time == 99), cycle=time)
        for kernel, times in (("lapack", (2, 4, 8)), ("cusolver", (1, 2, 99)))
        for n, time in enumerate(times, start=1)
    ]
    (line,) = headlines(Results([launch(cases)]))
    assert line.endswith("the GPU wins from n = 1 to 2; some sizes are left out (throttled)")


@pytest.mark.parametrize("sharing", [[], ["busy-gpu"], ["shared-core"]])
def test_throttling_excuses_no_slow_figure_in_a_verdict(sharing):
    if sharing:
        assert problems(warned(stored(0.3, **COPY), *sharing)) == []
    for only in (COPY, {}):
        (problem,) = problems(warned(stored(0.3, **COPY), "throttled", *sharing, **only))
        assert problem.endswith("should reach at least 50%; throttled: why")
    (problem,) = problems(warned(stored(0.5, **COPY), "throttled", *sharing), baseline.make(stored()))
    assert "below the bound" in problem
    assert any("at most 200%" in line for line in problems(warned(stored(0.05, memory="pinned"), "throttled")))


def test_a_throttled_copy_passes_nothing_and_the_verdict_says_so():
    basis, found = verdict.judge(warned(stored(), "throttled"), [], gpus=True, whole=True)
    assert found == []
    assert "shares of the measured ceiling" not in basis
    assert "could not be held to a ceiling (throttled" in basis


@pytest.mark.parametrize("code", SPOILING)
def test_a_spoiled_run_gives_no_reference(code):
    assert baseline_of(stored(), warned(stored(0.1), code)) == baseline_of(stored())
    said = []
    made = baseline.make(warned(stored(), code, **COPY), remark=said.append)
    assert not any(COPY.items() <= reference.params.items() for reference in made)
    assert any(f"was spoiled ({code}):\n  transfer direction=h2d memory=pinned" in line for line in said)
    with pytest.raises(Refusal, match=f"no reference.*{code}"):
        baseline.make(warned(reader.read([STORED]), code))


def baseline_of(*suites):
    return [(str(each), each.value, each.lower, each.upper) for each in baseline.make(together(*suites))]


@pytest.mark.parametrize("sharing", [[], ["shared-core"], ["busy-gpu"], ["shared-gpu"]])
def test_throttling_excuses_no_slow_figure_in_a_comparison(sharing):
    before = [curve(warnings=codes(*sharing))]
    assert compared(before, [curve(lambda _: 1.4, warnings=codes(*sharing))]).regressed == (not sharing)
    found = compared(before, [curve(lambda _: 1.4, warnings=codes("throttled", *sharing))])
    assert found.regressed
    assert "warning throttled: no -> yes" in text.as_text(found)


def test_throttled_runs_of_the_baseline_hide_no_regression():
    throttled, slow = curve(lambda _: 2, warnings=codes("throttled")), curve(lambda _: 2)
    assert compared([curve(), throttled, throttled], [slow] * 3).regressed
    assert compared([throttled], [curve(lambda _: 4)]).regressed
    assert "The baseline was throttled in 11 cases" in text.as_text(compared([throttled], [slow]))


class Throttling(Machine):
    """Launches for which `when` holds are throttled, and take ten times as long."""

    def __init__(self, when, **options):
        super().__init__(0, budget=600, **options)
        self.when, self.count = when, 0

    def measure(self, candidate, timeout):
        self.count += 1
        done = super().measure(candidate, timeout)
        if done.problem or not self.when(candidate, self.count):
            return done
        (case,) = launch([p2p("direct", 8, 1, warnings=["throttled"])]).cases
        return replace(done, costs={8: 10 * done.cost}, cases={8: case})


def test_throttled_launches_choose_no_setting():
    machine = Throttling(lambda _, count: count % 2, effects={"b=1": 0.4})
    assert "b=1" in machine.winner()
    assert not any(each.fault for launches in machine.search.launches.values() for each in launches)
    # Or every setting would beat the default.
    with pytest.raises(Failure, match="in a row were throttled"):
        Throttling(lambda candidate, _: not candidate).winner()

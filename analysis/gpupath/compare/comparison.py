"""A whole comparison, from two sets of files."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gpupath import importers
from gpupath.base.units import counted
from gpupath.compare import changes, matching, setup, sides
from gpupath.compare.changes import Change, Figure
from gpupath.compare.matching import Matches
from gpupath.compare.setup import Difference
from gpupath.importers.given import Given
from gpupath.records.results import Results


@dataclass(frozen=True)
class Comparison:
    matches: Matches
    figures: list[Figure]
    changes: list[Change]
    #: The candidate's launches that failed or are incomplete, and the baseline's.
    gaps: list[str]
    baseline_gaps: list[str]
    #: In percent, unless it was left to the default.
    threshold: float | None
    #: What the readers said of either side's files.
    notices: list[str]

    def of_kind(self, kind: str) -> list[Change]:
        return [change for change in self.changes if change.kind == kind]

    @property
    def regressed(self) -> bool:
        return bool(self.matches.lost or self.of_kind("slower"))

    @property
    def failed(self) -> bool:
        return bool(self.matches.failures or self.gaps)

    def setups(self) -> list[Difference]:
        """Of the launches that were compared."""
        pairs = self.matches.pairs
        return setup.differences(
            (facts for pair in pairs for facts in pair.baseline.setups),
            (facts for pair in pairs for facts in pair.candidate.setups),
        )

    def route_changes(self) -> Counter[Difference]:
        """With the number of cases, whether or not their speed changed."""
        pairs = self.matches.pairs
        return Counter(
            change
            for pair in pairs
            for change in setup.route_changes(pair.baseline.conditions, pair.candidate.conditions)
        )


def compare(
    baseline: sides.Side, candidate: sides.Side, threshold: float | None = None, *, allow_missing: bool = False
) -> Comparison:
    matches = matching.match(baseline, candidate, allow_missing=allow_missing)
    notices = list(dict.fromkeys(baseline.remarks + candidate.remarks))
    return Comparison(
        matches, *changes.judge(matches.pairs, threshold), candidate.gaps, baseline.gaps, threshold, notices
    )


def read_sides(
    baseline: Sequence[Path], candidate: Sequence[Path], given: Given, remark: importers.Remark
) -> tuple[sides.Side, sides.Side]:
    """One after the other, so that only one side's records are in memory at a time."""

    def condensed(results: Results) -> sides.Side:
        side = sides.side_of(results)
        for run in results.runs:
            # A run and its cases refer to each other, and would wait for the collector.
            run.cases.clear()
        return side

    results = importers.read(candidate, given=given)
    files = {run.file.resolve() for run in results.runs}
    after = condensed(results)
    results = importers.read(baseline, given=given)
    # As when the newest run is held against the folder of all.
    others = [run for run in results.runs if run.file.resolve() not in files]
    if not others:
        remark("both sides are the same files")
    elif twice := len(results.runs) - len(others):
        remark(f"left out of the baseline: {counted(twice, 'run')} of the candidate")
    return condensed(replace(results, runs=others or results.runs)), after

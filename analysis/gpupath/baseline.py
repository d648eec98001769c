"""Makes references from good runs."""

import math
import statistics
from dataclasses import dataclass

from gpupath import references
from gpupath.errors import Refusal
from gpupath.references import Reference
from gpupath.results import Case, Results
from gpupath.units import counted

# In percent. One run shows no spread, so it gets more.
TOLERANCE, TOLERANCE_OF_ONE_RUN = 10, 25
DEVIATIONS = 4
# The most that the spread of other figures may widen a steady figure's bound.
_MOST_BORROWED = math.log(1.5)
# These describe the conditions of a measurement.
_NOT_RESULTS = {"load", "syscalls"}


@dataclass(frozen=True)
class _Figure:
    """One metric of one case, in each run that measured it."""

    metric: str
    cases: list[Case]

    @property
    def values(self) -> list[float]:
        return [case.metrics[self.metric].value for case in self.cases]

    @property
    def kind(self) -> tuple[str, str, int]:
        return self.cases[0].benchmark, self.metric, self.cases[0].shape["nodes"]

    @property
    def spread(self) -> float:
        return statistics.stdev(map(math.log, self.values)) if len(self.cases) > 1 else 0


def _figures(results: Results) -> list[_Figure]:
    figures = []
    for cases in references.grouped(results.cases).values():
        # What one good run skipped, as at the edge of its budget, the next may skip too.
        if not all(case.good for case in cases):
            continue
        cards = {frozenset(rank["gpu"].get("name") for rank in case.run.ranks if rank.get("gpu")) for case in cases}
        if len(cards) > 1:
            raise Refusal(f"{references.describe(cases[0])} ran on different GPU models; make references for each")
        for name in dict.fromkeys(name for case in cases for name in references.main_metrics(case)):
            figure = _Figure(name, [case for case in cases if name in case.metrics])
            metric = figure.cases[0].metrics[name]
            # A percentage such as `hidden` is a difference of two times, and may rightly be near zero.
            usable = metric.fields.get("better") in ("lower", "higher") and metric.unit != "%" and all(figure.values)
            # Tails, extremes and counts of rare events differ manyfold between good runs.
            steady = metric.fields.get("statistic") not in ("percentile", "range", "count", "search")
            figures += [figure] if usable and steady and name not in _NOT_RESULTS else []
    return figures


def _reference(figure: _Figure, typical_spread: float, tolerance: float | None) -> Reference:
    case, values = figure.cases[0], figure.values
    if tolerance is None:
        tolerance = TOLERANCE if len(values) > 1 else TOLERANCE_OF_ONE_RUN
    # A few runs can agree by luck, so the spread of like figures counts too.
    margin = math.exp(max(DEVIATIONS * figure.spread, min(DEVIATIONS * typical_spread, _MOST_BORROWED)))
    margin = max(margin, 1 + tolerance / 100)
    metric = case.metrics[figure.metric]
    higher = metric.fields["better"] == "higher"
    value, bound = (
        float(f"{number:.5g}")
        for number in (statistics.median(values), min(values) / margin if higher else max(values) * margin)
    )
    lower, upper = (bound, None) if higher else (None, bound)
    return Reference(
        case.benchmark, case.params, case.shape, figure.metric, metric.unit, value, lower, upper, len(values)
    )


def make(results: Results, tolerance: float | None = None) -> list[Reference]:
    """Only the slow side is bounded: it lies a margin beyond the worst run."""
    if tolerance is not None and not 0 < tolerance <= 1000:
        raise Refusal(f"--tolerance: {tolerance:g} is not a percentage above 0 and up to 1000")
    if problems := results.problems():
        raise Refusal(f"references need good runs, but: {problems[0]}")
    if not (figures := _figures(results)):
        raise Refusal("these results hold no case that every run measured")
    spreads: dict[tuple[str, str, int], list[float]] = {}
    for figure in figures:
        spreads.setdefault(figure.kind, []).extend([figure.spread] if len(figure.cases) > 1 else [])
    typical = {kind: statistics.median(values or [0]) for kind, values in spreads.items()}
    return [_reference(figure, typical[figure.kind], tolerance) for figure in figures]


def remarks(made: list[Reference]) -> list[str]:
    single = sum(reference.runs == 1 for reference in made)
    loose = sum(max(each.value / (each.lower or each.value), (each.upper or 0) / each.value) > 2 for each in made)
    lines = []
    if single:
        lines.append(f"{counted(single, 'reference')} had one run, which shows no spread; give three runs or more.")
    if loose:
        lines.append(f"{counted(loose, 'reference')} would pass at half the speed; quieter runs give tighter bounds.")
    return lines

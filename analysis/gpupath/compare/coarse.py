"""Judges tails, counts and percentages, which differ too much between good runs for the tests of `changes`."""

from collections.abc import Iterator
from statistics import median
from typing import NamedTuple

from gpupath.records.metrics import is_condition
from gpupath.records.model import Case


class Rule(NamedTuple):
    """A change is `factor` times the better side's figure plus `margin`, and is certain with `runs` a side."""

    factor: float
    margin: float
    runs: int


_TAIL = (Rule(3, 0, runs=3),)
# The second is for a call that enters the kernel only now and then, and did not before.
_CALLS = (Rule(1.25, 0.05, runs=1), Rule(10, 0, runs=3))
_TIMES_BY_STATISTIC = {"percentile": _TAIL, "range": _TAIL, "search": (Rule(2, 0, runs=3),)}
_OTHERS_BY_UNIT = {
    "%": (Rule(1, 20, runs=1),),
    "cycles": (Rule(3, 10, runs=3),),
    "count": (Rule(2, 5, runs=1),),
    "per call": _CALLS,
    "calls/cycle": _CALLS,
}


class Reading(NamedTuple):
    value: float
    low: float
    high: float
    #: Whether the hardware was at fault.
    faulty: bool
    rules: tuple[Rule, ...]
    higher_is_better: bool


def readings_of(case: Case, *, faulty: bool) -> Iterator[tuple[tuple[str, str], Reading]]:
    """Of the main metrics that have a rule."""
    for name in case.definition.main_metrics:
        if (metric := case.metrics.get(name)) is None:
            continue
        rules = _TIMES_BY_STATISTIC.get(metric.statistic) if metric.unit == "us" else _OTHERS_BY_UNIT.get(metric.unit)
        if rules and not is_condition(name):
            ends = metric.value, *metric.ends
            reading = Reading(metric.value, min(ends), max(ends), faulty, rules, metric.better == "higher")
            yield (name, metric.unit), reading


def middle(readings: list[Reading]) -> float:
    return median(reading.value for reading in readings)


def _exceeds(higher: list[Reading], lower: list[Reading], rule: Rule) -> bool:
    """In every run, against every run of the other side."""
    return min(each.low for each in higher) > rule.factor * max(each.high for each in lower) + rule.margin


def can_judge(rules: tuple[Rule, ...], runs: int) -> bool:
    """`runs` is the number on the side that has fewer."""
    return any(runs >= rule.runs for rule in rules)


def kind(before: list[Reading], after: list[Reading]) -> str:
    """The `kind` of a `Change`, or nothing if there is none."""
    found = ""
    old, new = (after, before) if before[0].higher_is_better else (before, after)
    for rule in before[0].rules:
        certain = min(len(before), len(after)) >= rule.runs
        if _exceeds(new, old, rule):
            found = "slower" if certain else found or "unsure"
        elif certain and _exceeds(old, new, rule):
            found = "faster"
    return found

"""Judges tails, counts and percentages, which differ too much between good runs for the tests of `changes`."""

from collections.abc import Iterator
from statistics import median
from typing import NamedTuple

from gpupath.records.model import Metric


class Rule(NamedTuple):
    """A change is `factor` times the better side's figure plus `margin`, and is certain with `runs` a side."""

    factor: float
    margin: float
    runs: int
    higher_is_better: bool = False


_SHARE = Rule(1, 20, runs=1)
_TAIL = Rule(3, 0, runs=3)
RULES = {
    **{name: [_SHARE] for name in ("server_cpu", "torn_share", "dropped_share")},
    **{name: [_TAIL] for name in ("p99", "jitter")},
    "hidden": [_SHARE._replace(higher_is_better=True)],
    "misses": [Rule(3, 10, runs=3)],
    "shortest_period": [Rule(2, 0, runs=3)],
    # The second is for a call that enters the kernel only now and then, and did not before.
    "syscalls": [Rule(1.25, 0.05, runs=1), Rule(10, 0, runs=3)],
    "first_use": [Rule(2, 5, runs=1)],
}


class Reading(NamedTuple):
    value: float
    low: float
    high: float
    #: Whether the hardware was at fault.
    faulty: bool


def readings_of(metrics: dict[str, Metric], *, faulty: bool) -> Iterator[tuple[tuple[str, str], Reading]]:
    for name in RULES.keys() & metrics.keys():
        metric = metrics[name]
        ends = metric.value, *metric.ends
        yield (name, metric.unit), Reading(metric.value, min(ends), max(ends), faulty)


def middle(readings: list[Reading]) -> float:
    return median(reading.value for reading in readings)


def _exceeds(higher: list[Reading], lower: list[Reading], rule: Rule) -> bool:
    """In every run, against every run of the other side."""
    return min(each.low for each in higher) > rule.factor * max(each.high for each in lower) + rule.margin


def can_judge(metric: str, runs: int) -> bool:
    """With so many on the side that has fewer."""
    return any(runs >= rule.runs for rule in RULES[metric])


def kind(metric: str, before: list[Reading], after: list[Reading]) -> str:
    """As that of a `Change`, or nothing."""
    found = ""
    for rule in RULES[metric]:
        old, new = (after, before) if rule.higher_is_better else (before, after)
        certain = min(len(before), len(after)) >= rule.runs
        if _exceeds(new, old, rule):
            found = "slower" if certain else found or "unsure"
        elif certain and _exceeds(old, new, rule):
            found = "faster"
    return found

"""The statistics that tell a change from the differences between runs. All figures here are logarithms."""

import math
from collections.abc import Sequence


def squares(values: Sequence[float]) -> tuple[float, int]:
    """The sum of squares about the mean, and its degrees of freedom.

    From five runs up, the outer fifths are drawn in as in Yuen's test, so that a disturbed run does not hide a change.
    """
    count, cut = len(values), len(values) // 5
    if count == 1:
        return 0, 0
    ordered = sorted(values)
    drawn_in = [min(max(value, ordered[cut]), ordered[-1 - cut]) for value in ordered]
    mean, kept = sum(drawn_in) / count, count - 2 * cut
    return sum((value - mean) ** 2 for value in drawn_in) * count / kept, kept - 1


def tail(t: float, freedom: int) -> float:
    """The chance that Student's t exceeds `t`. Odd degrees of freedom are rounded down, which errs on the safe side."""
    if t > 1e6:
        return 0
    freedom = max(2, freedom - freedom % 2)
    share = freedom / (freedom + t * t)
    term = total = 1.0
    for step in range(2, freedom, 2):
        term *= share * (step - 1) / step
        total += term
    return max(0, (1 - total * t / math.sqrt(freedom + t * t)) / 2)


def cutoff(chances: Sequence[float], tests: int, risk: float) -> float:
    """The largest chance that still counts as a finding among so many tests, after Benjamini and Hochberg.

    Where nothing changed, it lets anything through with a chance of `risk`. Where much changed, it asks less of each.
    """
    return max((p for rank, p in enumerate(sorted(chances), start=1) if p <= risk * rank / tests), default=-1)

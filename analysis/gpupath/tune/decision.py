"""Tells a gain from the noise between launches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from statistics import median

# The chance of calling a setting faster that is not.
RISK = 0.01
# A smaller gain is not worth a setting.
LEAST_GAIN = 1.02
# With fewer launches of each, even a clean sweep is likelier by chance than RISK.
FEWEST_PAIRS = 5


@cache
def _orderings(m: int, n: int, wins: int) -> int:
    """Of m and n values, in how many orders the first kind is the larger in exactly `wins` of the m x n pairs."""
    if wins < 0 or m == 0 or n == 0:
        return int(wins == 0)
    return _orderings(m - 1, n, wins - n) + _orderings(m, n - 1, wins)


@dataclass(frozen=True)
class Speedup:
    """Above 1 is faster. The truth lies beyond each end with a chance of at most RISK."""

    value: float
    low: float
    high: float

    @property
    def faster(self) -> bool:
        return self.low > LEAST_GAIN

    @property
    def slower(self) -> bool:
        return self.high < 1


def speedup(default: Sequence[float], candidate: Sequence[float]) -> Speedup:
    """From one time per launch: the ratio of the medians, with the exact interval of the rank-sum test.

    It assumes no distribution, and one disturbed launch moves it little.
    """
    m, n = len(default), len(candidate)
    ratios = sorted(before / after for before in default for after in candidate)
    allowed, cut = RISK * math.comb(m + n, m), 0
    while (allowed := allowed - _orderings(m, n, cut)) >= 0:
        cut += 1
    value = median(default) / median(candidate)
    if cut == 0:
        return Speedup(value, 0, math.inf)
    return Speedup(value, ratios[cut - 1], ratios[-cut])

"""Tells a gain from the noise between launches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from statistics import median

import numpy as np
from scipy import stats

# The chance of calling a setting faster that is not.
ALPHA = 0.01
# A smaller gain is not worth a setting.
LEAST_GAIN = 1.02
# With fewer launches of each, even a candidate that wins every time is not significant.
FEWEST_PAIRS = 5


@cache
def _critical_count(m: int, n: int) -> int:
    """How many values of Mann and Whitney's U, from 0 up, are significant for samples of m and n."""
    # Row u of `shifted` has the statistic u against 0, 1 ... n - 1.
    shifted = np.add.outer(np.arange(m * n // 2 + 1), np.arange(m) + 0.5) / m - 1
    test = stats.mannwhitneyu(shifted, np.arange(n)[np.newaxis], alternative="less", method="exact", axis=1)
    return int(np.count_nonzero(test.pvalue <= ALPHA))


@dataclass(frozen=True)
class Speedup:
    """Above 1 is faster. The truth lies beyond each end with a chance of at most ALPHA."""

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
    ratios = sorted(before / after for before in default for after in candidate)
    cut = _critical_count(len(default), len(candidate))
    value = median(default) / median(candidate)
    if cut == 0:
        return Speedup(value, 0, math.inf)
    return Speedup(value, ratios[cut - 1], ratios[-cut])

"""Whether the two ranks' cores were further apart on one side, which alone makes messages on a node much slower."""

import math
from statistics import median

from gpupath.compare import setup
from gpupath.compare.matching import Pair
from gpupath.compare.setup import Difference
from gpupath.compare.sides import Entry

# A cache line's time between the same two cores varies by less than this. A larger ratio means other cores.
_LEAST_RATIO = 1.3


def _ends(side: Entry) -> tuple[float, float]:
    lows, highs = zip(*side.cache_lines, strict=True)
    return median(lows), median(highs)


def _times(pair: Pair, sign: int) -> tuple[float, float] | None:
    """The baseline's and the candidate's, if the slower side's cores were further apart."""
    if not (pair.baseline.cache_lines and pair.candidate.cache_lines):
        return None
    before, after = _ends(pair.baseline), _ends(pair.candidate)
    if sign > 0:
        return (before[0], after[1]) if after[1] >= _LEAST_RATIO * before[0] else None
    return (before[1], after[0]) if before[1] >= _LEAST_RATIO * after[0] else None


def placement_allowance(pair: Pair, sign: int) -> float:
    """The logarithm of the change that a chance placement of ranks explains. Zero if the binding or CPU changed."""
    times = _times(pair, sign)
    if not times or setup.other_cpus(pair.baseline.setups, pair.candidate.setups):
        return 0
    return abs(math.log(times[1] / times[0]))


def difference(pair: Pair, sign: int) -> list[Difference]:
    times = _times(pair, sign)
    return [Difference("a cache line between the ranks' cores", *((f"{ns:.0f} ns",) for ns in times))] if times else []

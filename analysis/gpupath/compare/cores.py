"""Whether the two ranks' cores were further apart on one side, which alone makes messages on a node much slower."""

import math
from statistics import median

from gpupath.compare import setup
from gpupath.compare.matching import Pair
from gpupath.compare.setup import Difference
from gpupath.compare.sides import Entry

# One pair of cores differs by less from launch to launch, and two threads of a core from two cores by more.
_MOVED = 1.3


def _ends(side: Entry) -> tuple[float, float]:
    lows, highs = zip(*side.cache_lines, strict=True)
    return median(lows), median(highs)


def _times(pair: Pair, sign: int) -> tuple[float, float] | None:
    """The baseline's and the candidate's, if the slower side's cores were further apart."""
    if not (pair.baseline.cache_lines and pair.candidate.cache_lines):
        return None
    before, after = _ends(pair.baseline), _ends(pair.candidate)
    if sign > 0:
        return (before[0], after[1]) if after[1] >= _MOVED * before[0] else None
    return (before[1], after[0]) if before[1] >= _MOVED * after[0] else None


def by_chance(pair: Pair, sign: int) -> float:
    """The logarithm of the change that wandering cores can explain. A new binding or a new CPU is no chance."""
    times = _times(pair, sign)
    if not times or setup.other_cpus(pair.baseline.setups, pair.candidate.setups):
        return 0
    return abs(math.log(times[1] / times[0]))


def difference(pair: Pair, sign: int) -> list[Difference]:
    times = _times(pair, sign)
    return [Difference("a cache line between the ranks' cores", *((f"{ns:.0f} ns",) for ns in times))] if times else []

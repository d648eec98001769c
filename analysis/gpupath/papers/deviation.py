"""The standard deviation of a control loop's latency, with a 95% interval over batches of cycles.

One stall delays many cycles, so cycles are not independent. Batches are, since each lasts until
the loop has caught up with its schedule.
"""

import math
from itertools import pairwise
from typing import NamedTuple

from gpupath.benchmarks.control.latencies import column
from gpupath.papers.records import Figure, size, time
from gpupath.records.model import Case, Metric

#: Fewer are too few to estimate a deviation.
LEAST_CYCLES, LEAST_BATCHES = 100, 6
# A histogram is too coarse to use if its deviation differs from the recorded one by more than this factor.
_COARSE = 1.5


class Batch(NamedTuple):
    cycles: float
    mean: float
    #: The mean squared distance from `mean`.
    variance: float


def _merged(batches: list[Batch]) -> Batch:
    cycles = sum(batch.cycles for batch in batches)
    mean = sum(batch.cycles * batch.mean for batch in batches) / cycles
    squares = sum(batch.cycles * (batch.variance + (batch.mean - mean) ** 2) for batch in batches)
    return Batch(cycles, mean, squares / cycles)


def uncertainty(batches: list[Batch]) -> float:
    """The factor from the deviation to each end of its interval, by the jackknife of its logarithm.

    If one batch causes most of the deviation, leaving it out changes much, so the interval becomes wide.
    """
    # Only results with periodic control loops need SciPy, which is slow to load.
    from scipy.special import stdtrit

    count = len(batches)
    without_one = (_merged(batches[:out] + batches[out + 1 :]) for out in range(count))
    logarithms = [math.log(max(rest.variance, 1e-12)) / 2 for rest in without_one]
    mean = sum(logarithms) / count
    error = math.sqrt((count - 1) / count * sum((each - mean) ** 2 for each in logarithms))
    return math.exp(stdtrit(count - 1, 0.975) * error)


def _rows(metric: Metric, table: str, *names: str) -> list[tuple[float, ...]]:
    """The rows of these columns, of which the first counts cycles. Empty if they are damaged."""
    columns = [column(metric, table, name) for name in names]
    rows = list(zip(*columns, strict=False))
    whole = all(len(each) == len(rows) for each in columns)
    return rows if whole and all(row[0] >= 1 and max(row) < 1e15 for row in rows) else []


def _between(bins: list[Batch], first: float, last: float) -> Batch:
    """With all cycles sorted by latency, those from position `first` to `last`."""
    parts, passed = [], 0.0
    for count, end, _ in bins:
        parts.append(Batch(max(min(passed + count, last) - max(passed, first), 0), end, 0))
        passed += count
    return _merged(parts)


def _worst_batches(latency: Metric, recorded: float, period: int) -> list[Batch]:
    """For a record that has only a histogram: the division into batches that gives the widest interval.

    That is the fewest batches allowed, filled in order of latency, with every missed cycle in the last.
    """
    bins = [Batch(count, end, 0) for count, end in _rows(latency, "histogram", "counts", "upper")]
    if not bins or (latency.batches is not None and latency.batches < LEAST_BATCHES):
        return []
    whole = _merged(bins)
    on_time = sum(count for count, end, _ in bins if not 0 < period < end)
    if not on_time or not recorded / _COARSE <= math.sqrt(whole.variance) <= recorded * _COARSE:
        return []
    share = min(whole.cycles / LEAST_BATCHES, on_time / (LEAST_BATCHES - 1))
    cuts = [*(index * share for index in range(LEAST_BATCHES)), whole.cycles]
    return [_between(bins, first, last) for first, last in pairwise(cuts)]


def deviation(case: Case) -> Figure | None:
    """None if the record is too short or too coarse for an interval."""
    own, latency = time(case, "deviation"), case.metrics.get("latency")
    if not own or not latency:
        return None
    rows = _rows(latency, "by_batch", "cycles", "mean", "sd")
    batches = [Batch(cycles, mean, sd**2) for cycles, mean, sd in rows]
    batches = batches or _worst_batches(latency, own.value, size(case.params.get("period")))
    if len(batches) < LEAST_BATCHES or round(sum(batch.cycles for batch in batches)) < LEAST_CYCLES:
        return None
    factor = uncertainty(batches)
    return Figure(own.value, own.value / factor, own.value * factor, own.cases)

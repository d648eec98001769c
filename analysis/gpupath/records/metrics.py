"""Which metrics can be held against those of another run, and at which size each was measured."""

import re

from gpupath.records.definition import Params
from gpupath.records.model import Metric

# Tails, extremes and counts of rare events differ manyfold between good runs.
_STEADY = {"median", "mean", "unknown"}
# The other times and rates of a case that has one of these are their phases and conditions, or repeat them.
_MAIN = re.compile(
    r"latency|(total_)?bandwidth|rate|frame_rate|cycle|kernel|cold_total|total_throughput|exchange(_queued)?|step|updates"
    r"|stream_\d+|fft|link|disk|barrier_and_allreduce"
)
#: In bytes, for the metrics that do not follow their case's `bytes`.
OWN_SIZES = {("pairs", "latency"): 8}


def higher_is_better(unit: str) -> bool:
    return unit.endswith("/s")


def is_main(name: str) -> bool:
    """Of a time or rate. It does not ask gpupath-bench, since results are compared where that is not installed."""
    return bool(_MAIN.fullmatch(name))


def is_condition(name: str) -> bool:
    return name == "load" or name.startswith("host_")


def is_steady(name: str, metric: Metric) -> bool:
    """A typical time or rate."""
    return (
        metric.statistic in _STEADY
        and (higher_is_better(metric.unit) or (metric.unit == "us" and metric.value > 0))
        and not is_condition(name)
    )


def params_of(benchmark: str, params: Params, metric: str) -> Params:
    """A case's params, with the size that this metric was measured at."""
    if size := OWN_SIZES.get((benchmark, metric)):
        return params | {"bytes": size}
    # A playback's size is 0 where it took whatever was recorded.
    if benchmark == "playback" and params.get("bytes") == 0:
        return {name: value for name, value in params.items() if name != "bytes"}
    return params

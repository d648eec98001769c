"""Which metrics can be held against those of another run, and at which size each was measured."""

import re
from functools import lru_cache

from gpupath.records.definition import Definition, Params
from gpupath.records.model import Metric

# Tails, extremes and counts of rare events differ manyfold between good runs.
_STEADY = {"median", "mean", "unknown"}
_NUMBERED = re.compile(r"_\d+$")


def higher_is_better(unit: str) -> bool:
    return unit.endswith("/s")


@lru_cache(maxsize=1024)
def is_main(name: str, main_metrics: tuple[str, ...]) -> bool:
    """A definition lists only the first few of a numbered series such as stream_0, which stand for all of it."""
    return _NUMBERED.sub("_0", name) in main_metrics or name in main_metrics


def is_condition(name: str) -> bool:
    """Whether it describes what the case ran beside, and not the case."""
    return name == "load" or name.startswith("host_")


def is_steady(name: str, metric: Metric) -> bool:
    """A typical time or rate."""
    return (
        metric.statistic in _STEADY
        and (higher_is_better(metric.unit) or (metric.unit == "us" and metric.value > 0))
        and not is_condition(name)
    )


def params_at(definition: Definition, params: Params, own_bytes: int | None) -> Params:
    """A case's params, with the size that one of its metrics was measured at. `own_bytes` is that metric's `bytes`."""
    if own_bytes is not None:
        return params | {"bytes": own_bytes}
    # A size whose default is 0 means by it that no size was chosen, as when playback takes whatever was recorded.
    if params.get(axis := definition.size_axis) == 0 == definition.defaults.get(axis):
        return {name: value for name, value in params.items() if name != axis}
    return params

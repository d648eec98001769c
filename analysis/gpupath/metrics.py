"""Which metrics can be held against those of another run, and at which size each was measured."""

from gpupath.results import Metric, Params

# Tails, extremes and counts of rare events differ manyfold between good runs.
_STEADY = {"median", "mean", "unknown"}
#: In bytes, for the metrics that do not follow their case's `bytes`.
OWN_SIZES = {("pairs", "latency"): 8}


def higher_is_better(unit: str) -> bool:
    return unit.endswith("/s")


def is_steady(name: str, metric: Metric) -> bool:
    """A typical time or rate. A percentage may rightly be near zero, and `load` and `host_` are conditions."""
    return (
        str(metric.fields.get("statistic", "unknown")) in _STEADY
        and (higher_is_better(metric.unit) or (metric.unit == "us" and metric.value > 0))
        and name != "load"
        and not name.startswith("host_")
    )


def params_of(benchmark: str, params: Params, metric: str) -> Params:
    """A case's params, with the size that this metric was measured at."""
    if size := OWN_SIZES.get((benchmark, metric)):
        return params | {"bytes": size}
    # A playback's size is 0 where it took whatever was recorded.
    if benchmark == "playback" and params.get("bytes") == 0:
        return {name: value for name, value in params.items() if name != "bytes"}
    return params

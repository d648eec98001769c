"""Fits time = latency + size / bandwidth to each path's curve."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gpupath.charts.advice import describe
from gpupath.charts.plots import PLOTS, grouped, setting_of
from gpupath.records.codes import unspoiled
from gpupath.records.results import Results

LEAST_SIZES = 4


@dataclass(frozen=True)
class Fit:
    #: In us. None where even the smallest size hides it.
    latency: float | None
    #: In GB/s. None where even the largest size is mostly latency.
    bandwidth: float | None
    #: The largest distance from a measured time, over that time. A change of protocol makes it large.
    error: float


def fit(sizes: list[int], times: list[float]) -> Fit:
    """Each term comes from the sizes at which it rules. One line through all would match neither end."""
    order = np.argsort(sizes)
    size, time = np.array(sizes, dtype=float)[order], np.array(times)[order]
    large = size >= min(size[-1] / 8, np.unique(size)[-2])
    slope = max(0.0, float(np.polyfit(size[large] / size[-1], time[large], 1)[0] / size[-1]))
    fixed = time - slope * size
    small = (fixed > 0.7 * time) & (size <= 8 * max(size[0], 1))
    latency = float(np.median(fixed[: max(1, min(3, int(small.sum())))]))
    return Fit(
        latency=latency if small[0] else None,
        bandwidth=1e-3 / slope if slope * size[-1] > 0.5 * time[-1] else None,
        error=float(np.abs((max(latency, 0) + slope * size) / time - 1).max()),
    )


def fits_of(results: Results, benchmark: str) -> Iterator[tuple[str, str, Fit]]:
    """For results of one origin: each curve's topic, contender and fit."""
    for plot in PLOTS:
        if (plot.benchmark, plot.metric, plot.size) != (benchmark, "latency", "bytes"):
            continue
        timed = (
            case
            for case in unspoiled(results.good(benchmark))
            if isinstance(case.params.get("bytes"), int) and "latency" in case.metrics and case.metrics["latency"].value
        )
        for own in grouped(timed, lambda case: setting_of(case, "bytes")).values():
            sizes = [int(case.params["bytes"]) for case in own]
            # Two directions at once move twice their size.
            if len(set(sizes)) >= LEAST_SIZES and own[0].params.get("direction") != "both":
                times = [case.metrics["latency"].value for case in own]
                yield describe(plot, own[0]), plot.contender(own[0]), fit(sizes, times)

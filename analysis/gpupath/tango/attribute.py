"""Measures the frame attribute, which is the way through CORBA, by the rules of docs/method.md."""

import math
import statistics
import time
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from gpupath.records.model import Metric
from gpupath.tango import frames

VOLUME = 2**30
BATCHES = 14
BATCHES_FOR_INTERVAL = 6
NOISY = 0.05
TIMEOUT_SECONDS = 30
Metrics = dict[str, Metric]
Better = Literal["lower", "higher"]


class WrongData(Exception):
    pass


def median_interval(values: list[float]) -> tuple[float, float]:
    """The order statistics that hold the median with 95% confidence, or the range of too few values."""
    # SciPy takes a second to import, which a client of the fast channel should not wait for.
    from scipy import stats

    ordered = sorted(values)
    dropped = max(0, int(stats.binom.ppf(0.025, len(values), 0.5)) - 1)
    return ordered[dropped], ordered[-1 - dropped]


def _median(batches: list[list[float]], unit: str, better: Better) -> Metric:
    medians, samples = [statistics.median(batch) for batch in batches], [each for batch in batches for each in batch]
    return Metric(
        statistics.median(medians),
        unit,
        better,
        "median",
        median_interval(medians if len(batches) >= BATCHES_FOR_INTERVAL else samples),
        min=min(samples),
        max=max(samples),
        samples=len(samples),
        batches=len(batches),
    )


@dataclass
class _Batch:
    """A frame that is read twice counts once, as on the other channels."""

    last: frames.Pixels
    good: int = 0
    dropped: int = 0
    seconds: float = 0
    reads: list[float] = field(default_factory=list)


def _batch(device: Any, least_seconds: float, most_frames: int, period: float) -> _Batch:
    def next_after(number: int, reads: list[float]) -> frames.Pixels:
        deadline = time.perf_counter() + TIMEOUT_SECONDS + 4 * period
        while time.perf_counter() < deadline:
            asked = time.perf_counter()
            pixels: frames.Pixels = device.read_attribute("frame").value
            reads.append(time.perf_counter() - asked)
            if frames.number_of(pixels) > number:
                return pixels
            time.sleep(period / 16)
        raise WrongData(f"the camera made no new frame for {TIMEOUT_SECONDS} s")

    # The clock starts on a new frame's arrival, or the first period would be cut short.
    batch = _Batch(next_after(frames.number_of(next_after(-1, [])), []))
    start = time.perf_counter()
    while batch.good < most_frames and batch.seconds < least_seconds:
        previous = frames.number_of(batch.last)
        batch.last = next_after(previous, batch.reads)
        batch.seconds = time.perf_counter() - start
        batch.good += 1
        batch.dropped += frames.number_of(batch.last) - previous - 1
    return batch


def _check(pixels: frames.Pixels, edge: int, seed: int) -> None:
    number = frames.number_of(pixels)
    if not np.array_equal(pixels, frames.picture(edge, seed, number)):
        raise WrongData(f"wrong data: frame {number} differs from the camera's")


def measure(device: Any, budget: float, *, corrupt: bool = False) -> Metrics:
    edge, seed, period = device.edge, device.seed, device.period_us / 1e6
    batches: list[_Batch] = []
    start, client_cpu, server_cpu = time.perf_counter(), time.process_time(), device.cpu_seconds
    while len(batches) < 2 or (len(batches) < BATCHES and time.perf_counter() - start < budget):
        batches.append(batch := _batch(device, budget / BATCHES, math.ceil(VOLUME / BATCHES / edge**2), period))
        _check(batch.last ^ np.uint8(corrupt), edge, seed)
    seconds = time.perf_counter() - start
    client_cpu, server_cpu = time.process_time() - client_cpu, device.cpu_seconds - server_cpu

    bandwidth = _median([[batch.good * edge**2 / batch.seconds / 1e9] for batch in batches], "GB/s", "higher")
    good, dropped = sum(batch.good for batch in batches), sum(batch.dropped for batch in batches)
    return {
        "bandwidth": bandwidth,
        "total_bandwidth": bandwidth,
        "frames": Metric(good, "frames", "higher", "count"),
        "dropped": Metric(dropped, "frames", "lower", "count"),
        "dropped_share": Metric(100 * dropped / (good + dropped), "%", "lower", "mean"),
        "client_cpu": Metric(100 * client_cpu / seconds, "%", "lower", "mean"),
        "server_cpu": Metric(100 * server_cpu / seconds, "%", "lower", "mean"),
        "latency": _median([[1e6 * read for read in batch.reads] for batch in batches], "us", "lower"),
    }


def warnings(bandwidth: Metric) -> dict[str, str]:
    narrow = all(abs(end / bandwidth.value - 1) <= NOISY for end in (bandwidth.low, bandwidth.high))
    if narrow and (bandwidth.batches or 0) >= BATCHES_FOR_INTERVAL:
        return {}
    return {"noisy": "the median is uncertain by over 5%; raise --budget, or stop other work"}

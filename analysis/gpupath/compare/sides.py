"""One side of a comparison: for each case, what its runs found, and no more, so that large results fit in memory."""

import math
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from gpupath.compare import coarse, setup
from gpupath.compare.part_figures import PartFigures, figures_of_parts
from gpupath.compare.setup import Facts
from gpupath.importers import collectives
from gpupath.records.codes import faults
from gpupath.records.definition import Definition
from gpupath.records.identity import identity
from gpupath.records.metrics import higher_is_better, is_main, is_steady
from gpupath.records.model import Case, Metric, Run
from gpupath.records.results import Results

# The last digit that other tools print, for a metric that does not give its `rounding`.
_PRINTED = {"us": 0.01, "GB/s": 1e-5}


class Key(NamedTuple):
    """A case's `Identity`, and where its ranks were."""

    benchmark: str
    params: tuple[tuple[str, int | str], ...]
    ranks: int
    nodes: int
    gpus: int
    #: With several GPUs, the shape does not tell whether the ranks that met had one each.
    same_gpu: bool = False
    #: The nodes or the GPU, where only the runs there are meant.
    place: str = ""


class Reading(NamedTuple):
    """One run's figure."""

    value: float
    mean: float
    #: The standard error of its logarithm, within that run.
    error: float
    #: How far rounding may have moved it.
    rounding: float
    #: Whether the hardware was at fault.
    faulty: bool


@dataclass(slots=True)
class Entry:
    imported: bool
    definition: Definition
    #: By metric and unit, with a reading from each run.
    readings: dict[tuple[str, str], list[Reading]] = field(default_factory=dict)
    coarse_readings: dict[tuple[str, str], list[coarse.Reading]] = field(default_factory=dict)
    #: The metrics that have a `bytes` of their own, with it.
    own_bytes: tuple[tuple[str, int], ...] = ()
    #: One for each run that measured it.
    conditions: list[Facts] = field(default_factory=list)
    setups: list[Facts] = field(default_factory=list)
    places: list[str] = field(default_factory=list)
    #: For each run that has them: the quartiles of a cache line's time between the ranks' cores, in ns.
    cache_lines: tuple[tuple[float, float], ...] = ()
    #: Whether it ran in listed groups, whose number depends on what the job had found so far.
    in_groups: bool = False
    in_cache: bool = False
    #: The reasons.
    failed: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()

    @property
    def runs(self) -> int:
        return len(self.conditions)


@dataclass
class Side:
    entries: dict[Key, Entry]
    #: Launches that failed or are incomplete.
    gaps: list[str]
    remarks: list[str] = field(default_factory=list)
    #: Other tools' rows that may have to stand against `collective`, each with the facts of its run.
    collective_logs: list[tuple[Case, Facts]] = field(default_factory=list)
    parts: PartFigures = field(default_factory=PartFigures)


def times_and_rates(case: Case) -> dict[str, Metric]:
    """The main ones, or all if none is main. The others are mostly phases of the main ones."""
    steady = {name: metric for name, metric in case.metrics.items() if is_steady(name, metric)}
    listed = case.definition.main_metrics
    main = {name: metric for name, metric in steady.items() if is_main(name, listed)}
    return main if main and not case.run.imported else steady


def _rounding(metric: Metric, *, imported: bool) -> float:
    if metric.rounding is not None:
        return metric.rounding
    return _PRINTED.get(metric.unit, 0) / 2 if imported else 0


def _reading(metric: Metric, *, imported: bool, faulty: bool) -> Reading:
    rounding = _rounding(metric, imported=imported)
    # A rate of zero is a figure too, and needs a logarithm.
    value, low, high = (max(number, rounding, 1e-12) for number in (metric.value, metric.low, metric.high))
    mean, batches = metric.mean, metric.batches
    reach = math.log(high / low) / 2
    if batches is not None and batches < 6:
        # The interval is then the samples' range, whose slow end is one interruption.
        reach = math.log(high / value if higher_is_better(metric.unit) else value / low)
    return Reading(value, mean if mean and 1e-12 < mean < 1e300 else value, abs(reach) / 2, rounding, faulty)


def _cache_line(case: Case) -> tuple[tuple[float, float], ...]:
    low, high = (case.evidence.get(f"cache_line_{end}_ns") for end in ("low", "high"))
    return ((low, high),) if type(low) is int and type(high) is int and 0 < low <= high < 10**9 else ()


@lru_cache(maxsize=4096)
def _shared(item: Any) -> Any:
    """Most cases have the same settings and conditions, and share one copy."""
    return item


def key_of(case: Case) -> Key:
    benchmark, params, ranks, nodes, gpus = identity(case)
    same_gpu = gpus > 1 and case.evidence.get("locality") == "same-gpu"
    return Key(benchmark, tuple(map(_shared, params)), ranks, nodes, gpus, same_gpu)


@lru_cache(maxsize=1)
def place_of(run: Run) -> str:
    """Its nodes, and for a single rank its GPU."""
    hosts = sorted({rank["host"] for rank in run.ranks})
    bus = (run.ranks[0].get("gpu") or {}).get("bus") if len(run.ranks) == 1 else None
    return ",".join(hosts) + (f" GPU {bus}" if bus else "")


def add_case(entry: Entry, case: Case, facts: Facts) -> None:
    """A measured one, as one more run. `facts` are those of its run."""
    entry.conditions.append(_shared(setup.of_case(case)))
    entry.setups.append(facts)
    entry.places.append(place_of(case.run))
    entry.cache_lines += _cache_line(case)
    entry.in_cache |= case.in_cache
    # Its one figure is that of whichever group was slowest. Those of its nodes are compared in its place.
    if case.groups:
        entry.in_groups = True
        return
    faulty = bool(faults(case.warnings))
    for name, metric in times_and_rates(case).items():
        readings = entry.readings.setdefault(_shared((name, metric.unit)), [])
        readings.append(_reading(metric, imported=case.run.imported, faulty=faulty))
        if metric.bytes is not None and len(readings) == 1:
            entry.own_bytes += ((name, metric.bytes),)
    for named, reading in coarse.readings_of(case, faulty=faulty):
        entry.coarse_readings.setdefault(_shared(named), []).append(reading)


def side_of(results: Results) -> Side:
    entries: dict[Key, Entry] = {}
    logs = []
    for run in results.runs:
        facts, seen = setup.of_run(run), set()
        for case in (case for case in run.cases if not case.is_repeat):
            key = key_of(case)
            entry = entries.get(key) or entries.setdefault(key, Entry(run.imported, case.definition))
            if case.bad:
                entry.failed += (case.reason or "its data was not verified",)
            elif not case.measured:
                entry.skipped += (case.reason,)
            # A case that one launch repeats counts as one run.
            elif key not in seen:
                seen.add(key)
                add_case(entry, case, facts)
                logs += [(case, facts)] if collectives.is_logged(case) else []
    gaps = results.failures + [gap for run in results.runs if (gap := run.gap())]
    return Side(entries, gaps, results.remarks, logs, figures_of_parts(results.runs))

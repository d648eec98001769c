"""The figures as tables: for the report, and as CSV."""

import csv
import io
from dataclasses import dataclass

from gpupath.ceilings import Ceilings
from gpupath.results import Case, Results
from gpupath.units import format_figure, format_param

STATISTICS = ["statistic", "mean", "sd", "min", "p99", "max", "samples"]
EVIDENCE = ["pml", "transport", "protocol", "locality", "initiator", "mps"]


@dataclass(frozen=True)
class Cell:
    text: str
    note: str = ""


@dataclass(frozen=True)
class Table:
    caption: str
    columns: list[str]
    rows: list[list[Cell]]


def _metric_cell(case: Case, name: str, ceilings: Ceilings) -> Cell:
    metric = case.metrics.get(name)
    if metric is None:
        return Cell("")
    notes = [f"{format_figure(metric.low)} to {format_figure(metric.high)}"] if metric.low < metric.high else []
    if (share := ceilings.share(case, metric)) is not None:
        percent = f"{share:.0%}" if share >= 0.01 else "under 1%"
        notes.append(f"{percent} of ceiling" if share < 1.1 else "above the ceiling")
    return Cell(format_figure(metric.value), "; ".join(notes))


def _route_cell(case: Case) -> Cell:
    notes = [str(case.evidence[key]) for key in ("protocol", "locality") if key in case.evidence]
    return Cell(str(case.evidence.get("transport", "")), "; ".join(notes))


def table_of(cases: list[Case], ceilings: Ceilings) -> Table:
    """The cases of one launch, with a column for each axis that varies."""
    first = cases[0].params
    varying = [name for name in first if any(case.params.get(name) != first[name] for case in cases)]
    units = {name: metric.unit for case in cases for name, metric in case.metrics.items()}
    routed = any("transport" in case.evidence for case in cases)
    rows = [
        [Cell(format_param(name, case.params.get(name))) for name in varying]
        + [_metric_cell(case, name, ceilings) for name in units]
        + ([_route_cell(case)] if routed else [])
        + [Cell(", ".join(case.warnings))]
        for case in cases
    ]
    caption = ", ".join(f"{name} {format_param(name, value)}" for name, value in first.items() if name not in varying)
    figures = [f"{name} ({unit})" for name, unit in units.items()]
    return Table(caption, [*varying, *figures, *(["transport"] if routed else []), "warnings"], rows)


def _inert(value: object) -> object:
    """Keeps a spreadsheet from taking text for a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value


def as_csv(results: Results, ceilings: Ceilings) -> str:
    """A row for each metric, and one for each case that has none."""
    axes = list(dict.fromkeys(name for case in results.cases for name in case.params))
    figures = ["metric", "value", "unit", "ci95_low", "ci95_high", *STATISTICS, "share_of_ceiling"]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(
        map(
            _inert,
            [
                "suite",
                "run",
                "benchmark",
                "ranks",
                "nodes",
                "gpus",
                *axes,
                "status",
                *figures,
                "warnings",
                "reason",
                *EVIDENCE,
            ],
        )
    )
    for case in results.cases:
        head = [case.run.suite, case.run.id, case.benchmark, *case.shape.values(), *map(case.params.get, axes)]
        measured = [
            [name, m.value, m.unit, m.low, m.high, *map(m.fields.get, STATISTICS), ceilings.share(case, m)]
            for name, m in case.metrics.items()
            if case.good
        ]
        status = "failed" if case.bad else case.status
        evidence = [case.evidence.get(key) for key in EVIDENCE]
        for values in measured or [[None] * len(figures)]:
            writer.writerow(map(_inert, [*head, status, *values, " ".join(case.warnings), case.reason, *evidence]))
    return text.getvalue()

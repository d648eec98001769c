"""A metric against size, with a curve for each scheme or path and a panel for each other setting."""

import math
import statistics
import textwrap
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from gpupath.ceilings import Ceilings
from gpupath.figures.style import BLACK, GREY, add_titles, colour_of, place_of
from gpupath.plots import Plot as Plot
from gpupath.plots import Setting, grouped, label_of, setting_of
from gpupath.results import Case
from gpupath.units import counted, format_param, format_quantity
from gpupath.usual import USUAL

MOST_CURVES = 24
MOST_PANELS = 9
MARKERS = "osD^vP"
LINES = ("-", "--", ":", "-.")


@dataclass(frozen=True)
class Curve:
    label: str
    colour: str
    marker: str
    line: str
    cases: list[Case]


def _curves(plot: Plot, cases: list[Case]) -> Iterator[Curve]:
    in_colour: Counter[str] = Counter()
    # Results of different origins are never joined into one line, and each origin keeps its kind of line.
    origins = list(grouped(cases, lambda case: case.run.origin))
    for name, own in sorted(grouped(cases, plot.contender).items(), key=lambda item: place_of(item[0])):
        variant = in_colour[colour_of(name)]
        in_colour[colour_of(name)] += 1
        for origin, part in grouped(own, lambda case: case.run.origin).items():
            yield Curve(
                f"{name} [{origin}]" if len(origins) > 1 and not name.endswith(f", {origin}") else name,
                colour_of(name),
                MARKERS[(place_of(name) + variant + origins.index(origin) // len(LINES)) % len(MARKERS)],
                LINES[(origins.index(origin) if len(origins) > 1 else variant) % len(LINES)],
                sorted(part, key=lambda case: int(case.params[plot.size])),
            )


def _changes_protocol(before: Case, after: Case) -> bool:
    """Only UCX's evidence has lanes."""
    ways = [(case.evidence.get("protocol"), case.evidence.get("transport")) for case in (before, after)]
    seen = all("lanes" in case.evidence for case in (before, after)) and "unknown" not in (*ways[0], *ways[1])
    return seen and ways[0] != ways[1]


def _place(size: int | str) -> float:
    """A logarithmic axis has no place for an empty message, so it stands one step before one byte."""
    return math.log2(int(size)) if size else -1


def _mark_protocols(axes: Axes, plot: Plot, curves: list[Curve]) -> None:
    middle = statistics.geometric_mean if axes.get_yscale() == "log" else statistics.mean
    marks = [
        (
            statistics.mean(_place(case.params[plot.size]) for case in pair),
            middle(case.metrics[plot.metric].value for case in pair),
        )
        for curve in curves
        for pair in pairwise(curve.cases)
        if _changes_protocol(*pair)
    ]
    if marks:
        x, y = zip(*marks, strict=True)
        axes.scatter(x, y, 110, BLACK, marker="|", linewidths=1.2, zorder=3, label="protocol changes")


def _limits(plot: Plot, cases: list[Case], ceilings: Ceilings | None) -> dict[float, str]:
    """With their labels. Nothing where a panel has many, which could not be told apart."""
    limits = {ceilings.limit(case, case.metrics[plot.metric]): case.run.origin for case in cases} if ceilings else {}
    found = sorted(limit for limit in limits if limit)
    several = len({case.run.origin for case in cases}) > 1
    return {
        limit: f"ceiling, {format_quantity(limit, 'GB/s')}" + (f" [{limits[limit]}]" if several else "")
        for limit in (found if len(found) <= 3 else [])
    }


def _tick(value: float, _position: object) -> str:
    for scale, suffix in ((1e9, "G"), (1e6, "M")):
        if value >= scale:
            return f"{value / scale:g}{suffix}"
    return f"{value:,.0f}" if value >= 1 else f"{value:g}"


def _draw_lines(axes: Axes, plot: Plot, curves: list[Curve], sizes: list[int], limits: dict[float, str]) -> None:
    for curve in curves:
        x = [_place(case.params[plot.size]) for case in curve.cases]
        metrics = [case.metrics[plot.metric] for case in curve.cases]
        axes.fill_between(x, [m.low for m in metrics], [m.high for m in metrics], color=curve.colour, alpha=0.2, lw=0)
        axes.plot(
            x, [m.value for m in metrics], curve.line, color=curve.colour, marker=curve.marker, ms=4, label=curve.label
        )
    ticks = [sizes[-1]]
    for size in reversed(sizes):
        if _place(ticks[-1]) - _place(size) > (_place(sizes[-1]) - _place(sizes[0])) / 6.2:
            ticks.append(size)
    axes.set_xticks([_place(size) for size in ticks], [format_param(plot.size, size) for size in ticks])
    axes.set_xlabel({"n": "matrix order n", "cells": "cells along an edge", "bytes": "size"}.get(plot.size, plot.size))
    axes.set_ylabel(f"{plot.metric} ({curves[0].cases[0].metrics[plot.metric].unit})")

    values = [case.metrics[plot.metric].value for curve in curves for case in curve.cases] + list(limits)
    for limit, label in limits.items():
        axes.axhline(limit, color=GREY, linestyle="--", linewidth=1, label=label)
    if curves[0].cases[0].metrics[plot.metric].unit == "%":
        axes.set_ylim(0, 100)
    elif max(values) > 8 * min(values):
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1,) if max(values) > 100 * min(values) else (1, 2, 5)))
        axes.yaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_major_formatter(FuncFormatter(_tick))
    else:
        axes.set_ylim(0, 1.1 * max(values))
    _mark_protocols(axes, plot, curves)
    axes.grid(True)
    labels = axes.get_legend_handles_labels()[1]
    fitting = max(1, min(3, 48 // (6 + max(map(len, labels), default=0))))
    columns = 2 if len(labels) == 4 and fitting == 3 else fitting
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=columns, columnspacing=1)


def _draw_bars(axes: Axes, plot: Plot, curves: list[Curve], size: int) -> None:
    metrics = [curve.cases[0].metrics[plot.metric] for curve in curves]
    errors = [[max(0, m.value - m.low) for m in metrics], [max(0, m.high - m.value) for m in metrics]]
    colours = [curve.colour for curve in curves]
    bars = axes.barh([curve.label for curve in curves], [m.value for m in metrics], 0.6, xerr=errors, color=colours)
    axes.bar_label(bars, [format_quantity(m.value, m.unit) for m in metrics], padding=3, fontsize=8.5)
    axes.set_ylim(max(len(curves), 3) - 0.5, -0.5)
    axes.margins(x=0.25)
    axes.set_xlim(0, 100 if metrics[0].unit == "%" else None)
    axes.set_xlabel(f"{plot.metric} ({metrics[0].unit}) at {plot.size} = {format_param(plot.size, size)}")


def _named_in_titles(settings: list[Setting]) -> set[str]:
    counts = Counter(item for setting in settings for item in setting)
    varying = {name for (name, _), count in counts.items() if count < len(settings)}
    return (
        varying
        | {"op", "scheme", "direction", "src", "dst", "memory", "modes", "outputs"}
        | {name for name, _ in USUAL} - {"ranks", "type", "kernel"}
    )


def _panels(plot: Plot, cases: list[Case]) -> dict[Setting, list[Case]]:
    def setting(case: Case, *without: str) -> Setting:
        return setting_of(case, plot.size, *plot.contenders, *plot.variants, *without)

    panels = grouped((case for case in cases if case.benchmark != "osu"), setting)
    # OSU has one buffer whatever ours has, and the footnote says so.
    for theirs, osu in grouped((c for c in cases if c.benchmark == "osu"), lambda c: setting(c, "buffers")).items():
        for key in [key for key, own in panels.items() if set(setting(own[0], "buffers")) == set(theirs)] or [theirs]:
            panels.setdefault(key, []).extend(osu)
    return panels


def _remarks(cases: list[Case]) -> list[str]:
    ours = ["Medians with their intervals"] if any(case.benchmark != "osu" for case in cases) else []
    theirs = "OSU's figures are means, with one buffer for all messages and its validation on"
    return ours + ([theirs] if any(case.benchmark == "osu" for case in cases) else [])


def draw_curves(plot: Plot, cases: list[Case], ceilings: Ceilings | None = None) -> Iterator[tuple[str, Figure]]:
    drawable = [
        case
        for case in cases
        if plot.metric in case.metrics
        and (case.metrics[plot.metric].value > 0 or case.metrics[plot.metric].unit == "%")
        and isinstance(size := case.params.get(plot.size), int)
        and size >= 0
    ]
    panels = list(_panels(plot, drawable).items())
    if plot.comparison:
        panels = [(setting, own) for setting, own in panels if len(grouped(own, plot.contender)) > 1]
    # A lone figure is left to the table, unless that is all there is.
    several = [(setting, own) for setting, own in panels if len(own) > 1] or panels
    left_out = [f"{counted(len(panels) - len(several), 'lone figure')}: see the tables"] if several != panels else []
    panels = several
    names = _named_in_titles([setting for setting, _ in panels])
    for first in range(0, len(panels), MOST_PANELS):
        page = panels[first : first + MOST_PANELS]
        columns = 2 if len(page) == 4 else min(3, len(page))
        rows = math.ceil(len(page) / columns)
        drawn = [list(_curves(plot, own))[:MOST_CURVES] for _, own in page]
        # A long legend needs room of its own.
        legend = max(len(curves) * max(len(curve.label) + 6 for curve in curves) for curves in drawn) / 48
        height = 3.5 + 0.17 * min(max(legend - 3, 0), MOST_CURVES)
        figure = Figure(figsize=(max(6.0, 4.2 * columns), height * rows + 0.7), layout="constrained")
        for number, ((setting, own), curves) in enumerate(zip(page, drawn, strict=True), start=1):
            axes = figure.add_subplot(rows, columns, number)
            axes.set_title(textwrap.fill(label_of(setting, names), 40), loc="left")
            sizes = sorted({int(case.params[plot.size]) for case in own})
            if len(sizes) > 1:
                _draw_lines(axes, plot, curves, sizes, _limits(plot, own, ceilings))
            else:
                _draw_bars(axes, plot, curves, sizes[0])
        shown = [case for curves in drawn for curve in curves for case in curve.cases]
        add_titles(figure, plot.title, shown, *_remarks(shown), *left_out)
        yield plot.title, figure

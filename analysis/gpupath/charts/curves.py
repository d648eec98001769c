"""A metric against size, with a curve for each scheme or path and a panel for each other setting."""

import math
import statistics
import textwrap
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from gpupath.base.units import counted, format_param, format_quantity
from gpupath.charts.plots import Plot as Plot
from gpupath.charts.plots import Setting, grouped, label_of, setting_of
from gpupath.charts.style import BLACK, GREY, add_titles, colour_of, format_tick, has_colour, legend_below, place_of
from gpupath.judge.ceilings import Ceilings
from gpupath.records.definition import NO_DEFINITION, Definition
from gpupath.records.model import Case

MOST_CURVES = 32
MOST_PANELS = 9
MARKERS = "osD^vP"
LINES = ("-", "--", ":", "-.")
_DASHES: tuple[Any, ...] = (*LINES, (0, (7, 2)), (0, (4, 1, 1, 1, 1, 1)))
# With more curves than this, a legend names the colours and the kinds of line apart.
_LONG_LEGEND = 8
# In inches.
_PANEL, _BAR, _LABELS, _LEGEND_ROW = 2.0, 0.21, 0.95, 0.185


@dataclass(frozen=True)
class Curve:
    label: str
    colour: str
    marker: str
    line: Any
    cases: list[Case]


def _path_and_variant(name: str) -> tuple[str, str]:
    """A name with a colour of its own has no variant."""
    path, _, variant = name.partition(", ")
    return (name, "") if has_colour(name) or not has_colour(path) else (path, variant)


def _curves(plot: Plot, cases: list[Case], variants: list[str]) -> Iterator[Curve]:
    """Each variant of a path has its kind of line, or if there are several origins, each of those."""
    # Results of different origins are never joined into one line.
    origins = list(grouped(cases, lambda case: case.run.origin))
    contenders = grouped(cases, plot.contender)
    parts = {name: _path_and_variant(name) for name in contenders}
    for name in sorted(contenders, key=lambda name: (place_of(parts[name][0]), name)):
        path, variant = parts[name][0], variants.index(parts[name][1])
        for origin, part in grouped(contenders[name], lambda case: case.run.origin).items():
            yield Curve(
                f"{name} [{origin}]" if len(origins) > 1 and not name.endswith(f", {origin}") else name,
                colour_of(name),
                MARKERS[(place_of(path) + variant + origins.index(origin) // len(LINES)) % len(MARKERS)],
                LINES[origins.index(origin) % len(LINES)] if len(origins) > 1 else _DASHES[variant % len(_DASHES)],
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
    limits = {ceilings.limit(case, case.metrics[plot.metric]): case for case in cases} if ceilings else {}
    found = sorted(limit for limit in limits if limit)
    several = len({case.run.origin for case in cases}) > 1

    def label(limit: float) -> str:
        ceiling = limits[limit].metrics[plot.metric].ceiling
        copy = ceiling.direction if ceiling else ""
        origin = f" [{limits[limit].run.origin}]" if several else ""
        return f"{copy} ceiling, {format_quantity(limit, 'GB/s')}{origin}"

    return {limit: label(limit) for limit in (found if len(found) <= 3 else [])}


def _short_key(curves: list[Curve]) -> list[Line2D]:
    """A line for each path and a grey one for each variant, or nothing if the curves' own names will do."""
    if len(curves) <= _LONG_LEGEND or len({curve.cases[0].run.origin for curve in curves}) > 1:
        return []
    paths = {_path_and_variant(curve.label)[0]: curve.colour for curve in curves}
    variants = {_path_and_variant(curve.label)[1]: curve.line for curve in curves}
    return [
        *(Line2D([], [], color=colour, label=path) for path, colour in paths.items()),
        *(Line2D([], [], color=GREY, linestyle=line, label=name) for name, line in sorted(variants.items()) if name),
    ]


def _add_legend(axes: Axes, curves: list[Curve]) -> float:
    """Gives its height."""
    handles, _ = axes.get_legend_handles_labels()
    if short := _short_key(curves):
        handles = [*short, *handles[len(curves) :]]
    longest = max(len(str(handle.get_label())) for handle in handles)
    fitting = max(1, min(3, 58 // (6 + longest)))
    columns = 2 if len(handles) == 4 and fitting == 3 else fitting
    legend_below(axes, handles=handles, ncols=columns)
    return _LEGEND_ROW * math.ceil(len(handles) / columns)


def _name_of(plot: Plot, curves: list[Curve]) -> str:
    return f"{plot.metric.replace('_', ' ')} ({curves[0].cases[0].metrics[plot.metric].unit})"


def _draw_lines(axes: Axes, plot: Plot, curves: list[Curve], sizes: list[int], limits: dict[float, str]) -> None:
    for curve in curves:
        x = [_place(case.params[plot.size]) for case in curve.cases]
        metrics = [case.metrics[plot.metric] for case in curve.cases]
        axes.fill_between(x, [m.low for m in metrics], [m.high for m in metrics], color=curve.colour, alpha=0.2, lw=0)
        look: dict[str, Any] = {"linestyle": curve.line, "color": curve.colour, "marker": curve.marker, "ms": 4}
        axes.plot(x, [m.value for m in metrics], label=curve.label, **look)
    ticks = [sizes[-1]]
    least_gap = (_place(sizes[-1]) - _place(sizes[0])) / (5.2 if plot.size == "bytes" else 6.2)
    for size in reversed(sizes):
        if _place(ticks[-1]) - _place(size) > least_gap:
            ticks.append(size)
    axes.set_xticks([_place(size) for size in ticks], [format_param(plot.size, size) for size in ticks])
    axes.set_xlabel({"n": "matrix order n", "cells": "cells along an edge", "bytes": "size"}.get(plot.size, plot.size))
    axes.set_ylabel(_name_of(plot, curves))

    values = [case.metrics[plot.metric].value for curve in curves for case in curve.cases] + list(limits)
    for limit, label in limits.items():
        axes.axhline(limit, color=GREY, linestyle="--", linewidth=1, label=label)
    if curves[0].cases[0].metrics[plot.metric].unit == "%":
        axes.set_ylim(0, 100)
    elif max(values) > 8 * min(values):
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1,) if max(values) > 100 * min(values) else (1, 2, 5)))
        axes.yaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_major_formatter(FuncFormatter(format_tick))
    else:
        axes.set_ylim(0, 1.1 * max(values))
    _mark_protocols(axes, plot, curves)
    axes.grid(True)


def _draw_bars(axes: Axes, plot: Plot, curves: list[Curve], size: int) -> None:
    metrics = [curve.cases[0].metrics[plot.metric] for curve in curves]
    errors = [[max(0, m.value - m.low) for m in metrics], [max(0, m.high - m.value) for m in metrics]]
    colours = [curve.colour for curve in curves]
    bars = axes.barh([curve.label for curve in curves], [m.value for m in metrics], 0.6, xerr=errors, color=colours)
    axes.bar_label(bars, [format_quantity(m.value, m.unit) for m in metrics], padding=3, fontsize=8.5)
    axes.set_ylim(max(len(curves), 3) - 0.5, -0.5)
    axes.margins(x=0.25)
    axes.set_xlim(0, 100 if metrics[0].unit == "%" else None)
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.xaxis.set_major_formatter(FuncFormatter(format_tick))
    axes.set_xlabel(f"{_name_of(plot, curves)} at {plot.size} = {format_param(plot.size, size)}")


def _named_in_titles(settings: list[Setting], definition: Definition) -> set[str]:
    counts = Counter(item for setting in settings for item in setting)
    varying = {name for (name, _), count in counts.items() if count < len(settings)}
    return (
        varying
        | {"op", "scheme", "direction", "src", "dst", "memory", "modes", "outputs"}
        | {"nodes", "gpus", *definition.usual} - {"type", "kernel"}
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


def _draw_page(
    plot: Plot, panels: list[tuple[str, list[Case]]], ceilings: Ceilings | None
) -> tuple[Figure, list[Case]]:
    """Also gives the cases that it shows. A row is as high as its bars and legends need."""
    columns = 2 if len(panels) == 4 else min(3, len(panels))
    rows = math.ceil(len(panels) / columns)
    figure = Figure(layout="constrained")
    grid = figure.add_gridspec(rows, columns)
    heights, legends = [_PANEL if rows > 1 else 1.25 * _PANEL] * rows, [0.0] * rows
    variants = sorted({_path_and_variant(plot.contender(case))[1] for _, own in panels for case in own})
    shown = []
    for number, (title, own) in enumerate(panels):
        row = number // columns
        axes = figure.add_subplot(grid[number])
        axes.set_title(textwrap.fill(title, 40), loc="left")
        curves = list(_curves(plot, own, variants))[:MOST_CURVES]
        shown += [case for curve in curves for case in curve.cases]
        sizes = sorted({int(case.params[plot.size]) for case in own})
        if len(sizes) > 1:
            _draw_lines(axes, plot, curves, sizes, _limits(plot, own, ceilings))
            legends[row] = max(legends[row], _add_legend(axes, curves))
        else:
            _draw_bars(axes, plot, curves, sizes[0])
            heights[row] = max(heights[row], _BAR * len(curves))
    grid.set_height_ratios(heights)
    width = max(6.0, (4.2 if max(heights) <= 1.25 * _PANEL else 5.5) * columns)
    figure.set_size_inches(width, sum(heights) + sum(legends) + _LABELS * rows + 0.7)
    return figure, shown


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
    names = _named_in_titles([setting for setting, _ in panels], cases[0].definition if cases else NO_DEFINITION)
    # So that the last page is not left with one panel.
    each = 6 if len(panels) in (MOST_PANELS + 1, MOST_PANELS + 2) else MOST_PANELS
    for first in range(0, len(panels), each):
        titled = [(label_of(setting, names), own) for setting, own in panels[first : first + each]]
        figure, shown = _draw_page(plot, titled, ceilings)
        add_titles(figure, plot.title, shown, *_remarks(shown), *left_out)
        yield plot.title, figure

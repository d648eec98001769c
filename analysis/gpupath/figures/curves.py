"""A metric against size, with a curve for each scheme or path and a panel for each other setting."""

import math
import textwrap
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from gpupath.figures.style import Setting, add_titles, colour_of, grouped, label_of, mpi_of, place_of, setting_of
from gpupath.results import Case, Results
from gpupath.units import counted, format_param, format_quantity
from gpupath.usual import USUAL, unusual

MOST_PANELS = 9
MARKERS = "osD^vP"
LINES = ("-", "--", ":", "-.")


@dataclass(frozen=True)
class Plot:
    benchmark: str
    metric: str
    size: str
    contenders: tuple[str, ...]
    title: str
    # Leaves out panels with one contender.
    comparison: bool = False
    # Axes whose unusual values make a curve of their own in the same panel.
    variants: tuple[str, ...] = ()

    def cases(self, results: Results) -> list[Case]:
        """OSU's figures stand beside those of p2p, which has the same definitions."""
        return results.good(self.benchmark) + (results.good("osu") if self.benchmark == "p2p" else [])

    def contender(self, case: Case) -> str:
        if case.benchmark == "osu":
            return f"OSU, {mpi_of(case)}"
        if "scheme" in self.contenders and case.params.get("scheme", "none") != "none":
            return str(case.params["scheme"])
        names = [str(case.params.get(name, "?")) for name in self.contenders if name != "scheme"]
        names += [
            f"{name} {format_param(name, value)}" for name, value in unusual(case).items() if name in self.variants
        ]
        return ", ".join(names)


@dataclass(frozen=True)
class Curve:
    label: str
    colour: str
    marker: str
    line: str
    cases: list[Case]


def _curves(plot: Plot, cases: list[Case]) -> Iterator[Curve]:
    in_colour: Counter[str] = Counter()
    for name, own in sorted(grouped(cases, plot.contender).items(), key=lambda item: place_of(item[0])):
        # Results from different suites are never joined into one line.
        groups = grouped(own, lambda case: case.run.suite)
        for suite, part in groups.items():
            number = in_colour[colour_of(name)]
            in_colour[colour_of(name)] += 1
            ordered = sorted(part, key=lambda case: int(case.params[plot.size]))
            marker = MARKERS[(place_of(name) + number) % len(MARKERS)]
            yield Curve(
                f"{name}, suite {suite[-8:]}" if len(groups) > 1 else name,
                colour_of(name),
                marker,
                LINES[number % len(LINES)],
                ordered,
            )


def _tick(value: float, _position: object) -> str:
    for scale, suffix in ((1e9, "G"), (1e6, "M")):
        if value >= scale:
            return f"{value / scale:g}{suffix}"
    return f"{value:,.0f}" if value >= 1 else f"{value:g}"


def _draw_lines(axes: Axes, plot: Plot, curves: list[Curve], sizes: list[int]) -> None:
    # A logarithmic axis has no place for an empty message, so it stands one step before one byte.
    def place(size: int) -> float:
        return math.log2(size) if size else -1

    for curve in curves:
        x = [place(int(case.params[plot.size])) for case in curve.cases]
        metrics = [case.metrics[plot.metric] for case in curve.cases]
        axes.fill_between(x, [m.low for m in metrics], [m.high for m in metrics], color=curve.colour, alpha=0.2, lw=0)
        axes.plot(
            x, [m.value for m in metrics], curve.line, color=curve.colour, marker=curve.marker, ms=4, label=curve.label
        )
    ticks = [sizes[-1]]
    for size in reversed(sizes):
        if place(ticks[-1]) - place(size) > (place(sizes[-1]) - place(sizes[0])) / 6.2:
            ticks.append(size)
    axes.set_xticks([place(size) for size in ticks], [format_param(plot.size, size) for size in ticks])
    axes.set_xlabel({"n": "matrix order n", "cells": "cells along an edge", "bytes": "size"}.get(plot.size, plot.size))
    axes.set_ylabel(f"{plot.metric} ({curves[0].cases[0].metrics[plot.metric].unit})")

    values = [case.metrics[plot.metric].value for curve in curves for case in curve.cases]
    if curves[0].cases[0].metrics[plot.metric].unit == "%":
        axes.set_ylim(0, 100)
    elif max(values) > 8 * min(values):
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1,) if max(values) > 100 * min(values) else (1, 2, 5)))
        axes.yaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_major_formatter(FuncFormatter(_tick))
    else:
        axes.set_ylim(0, 1.1 * max(values))
    axes.grid(True)
    fitting = max(1, min(3, 45 // (6 + max(len(curve.label) for curve in curves))))
    columns = 2 if len(curves) == 4 and fitting == 3 else fitting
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
    varying = {name for setting in settings for name, value in setting if any((name, value) not in s for s in settings)}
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


def draw_curves(plot: Plot, cases: list[Case]) -> Iterator[tuple[str, Figure]]:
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
        figure = Figure(figsize=(max(6.0, 4.2 * columns), 3.5 * rows + 0.7), layout="constrained")
        for number, (setting, own) in enumerate(page, start=1):
            axes = figure.add_subplot(rows, columns, number)
            axes.set_title(textwrap.fill(label_of(setting, names), 40), loc="left")
            curves = list(_curves(plot, own))
            sizes = sorted({int(case.params[plot.size]) for case in own})
            if len(sizes) > 1:
                _draw_lines(axes, plot, curves, sizes)
            else:
                _draw_bars(axes, plot, curves, sizes[0])
        shown = [case for _, own in page for case in own]
        add_titles(figure, plot.title, shown, *_remarks(shown), *left_out)
        yield plot.title, figure

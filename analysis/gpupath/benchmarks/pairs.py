"""Heat maps of the latency and bandwidth between every pair of ranks."""

from collections.abc import Iterable, Iterator

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from gpupath.base.units import format_figure, format_param
from gpupath.charts.contenders import RED
from gpupath.charts.presentation import FigureData, Presentation, Topic
from gpupath.charts.style import Pages, add_titles
from gpupath.judge.pair_suspects import Suspect
from gpupath.judge.pair_table import Floats, Pairs
from gpupath.judge.pair_verdict import examined
from gpupath.records.model import Case
from gpupath.records.results import Results

# Along one side. A figure has no pixels for more.
MOST_SQUARES = 256
MOST_LABELS = 24
MOST_PRINTED = 8
WIDEST_LINEAR = 8


def _squares(pairs: Pairs, metric: str, step: int) -> Floats:
    """Each square covers `step` x `step` pairs and shows the slowest, so that one slow link stays visible."""
    side = -(-len(pairs.ranks) // step)
    slower = np.fmin if metric == "bandwidth" else np.fmax
    squares = np.full(side * side, np.nan, dtype=np.float32)
    slower.at(squares, pairs.first // step * side + pairs.second // step, pairs.figures[metric])
    both: Floats = slower(squares.reshape(side, side), squares.reshape(side, side).T)
    return both


def _draw(axes: Axes, pairs: Pairs, metric: str, suspects: list[Suspect], step: int) -> None:
    squares = _squares(pairs, metric, step)
    # Dark is slow. The scale is always wide, so that noise does not look like a fault.
    colours = colormaps["viridis" if metric == "bandwidth" else "viridis_r"].with_extremes(bad="#f0f0f0")
    low, high = float(np.nanmin(squares)), float(np.nanmax(squares))
    scale = LogNorm(low, high) if high > WIDEST_LINEAR * low else Normalize(0, high)
    image = axes.imshow(squares, cmap=colours, norm=scale, interpolation="nearest")
    steps = LogLocator(subs=(1,) if high > 1000 * low else (1, 2, 5)) if isinstance(scale, LogNorm) else None
    axes.figure.colorbar(
        image, ax=axes, shrink=0.75, ticks=steps, label=f"{metric} ({pairs.case.metrics[metric].unit})"
    )
    size = format_param("bytes", pairs.case.metrics[metric].bytes or pairs.case.params.get("bytes"))
    axes.set_title(
        f"Bandwidth of {size}, slower direction" if metric == "bandwidth" else f"Latency of {size}", loc="left"
    )

    ticks = range(0, len(squares), -(-len(squares) // MOST_LABELS))
    shared = pairs.local_ranks.max() > 0
    labels = [pairs.hosts[i * step] + (f":{pairs.local_ranks[i * step]}" if shared else "") for i in ticks]
    axes.set_xticks(ticks, labels, rotation=90, fontsize=7)
    axes.set_yticks(ticks, labels, fontsize=7)
    for (row, column), value in np.ndenumerate(squares if len(squares) <= MOST_PRINTED else np.empty((0, 0))):
        if not np.isnan(value):
            dark = (scale(value) > 0.5) != (metric == "bandwidth")
            axes.text(
                column, row, format_figure(value), ha="center", va="center", size=8, c="white" if dark else "black"
            )

    places = [(s.members[-1] // step, s.members[0] // step) for s in suspects if s.kind == "link"]
    places += [(member // step,) * 2 for s in suspects if s.kind != "link" for member in s.members]
    if places:
        axes.scatter([x for x, _ in places], [y for _, y in places], s=90, facecolors="none", edgecolors=RED, lw=1.5)


def draw_heat_maps(cases: list[Case]) -> Pages:
    for case in cases:
        pairs, suspects = examined(case)
        # A single pair needs no map: the table has its figures.
        if len(pairs.first) < 2 or not pairs.figures:
            continue
        step = -(-len(pairs.ranks) // MOST_SQUARES)
        figure = Figure(figsize=(5.8 * len(pairs.figures), 5.4), layout="constrained")
        for number, metric in enumerate(pairs.figures, start=1):
            _draw(figure.add_subplot(1, len(pairs.figures), number), pairs, metric, suspects or [], step)
        title = (
            f"Pairs of {case.params.get('scope')}: path {case.params.get('path')}, memory {case.params.get('memory')}"
        )
        remarks = [f"Each square is the slowest of {step} x {step} pairs"] if step > 1 else []
        add_titles(figure, title, [case], *remarks, "Rings mark what is slow, and grey was not measured")
        yield title, figure


class AllPairs(Presentation):
    def topics(self, data: FigureData) -> Iterator[Topic]:
        yield Topic("heat_map", draw_heat_maps(data.results.good("pairs")))

    def headlines(self, results: Results) -> Iterable[str]:
        """The summary names the slow nodes instead."""
        return ()


PRESENTATIONS = [AllPairs("pairs")]

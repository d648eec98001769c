"""The report's figures."""

import io
from collections.abc import Iterator
from dataclasses import dataclass

from matplotlib import rc_context
from matplotlib.figure import Figure

from gpupath.control import measured
from gpupath.figures import control
from gpupath.figures.curves import Plot, draw_curves
from gpupath.figures.heat_map import draw_heat_maps
from gpupath.figures.phases import draw_phases
from gpupath.figures.scaling import draw_scaling
from gpupath.figures.style import SETTINGS
from gpupath.results import Results

_P2P = ("threads", "chunk")
_HALO = ("pack", "calls", "overlap", "chunk")
PLOTS = [
    Plot("matrix", "cycle", "n", ("scheme",), "Matrix cycle: write, copy, compute, copy, read"),
    Plot("matrix", "kernel_rate", "n", ("kernel",), "Multiply kernels", comparison=True),
    Plot("transfer", "bandwidth", "bytes", ("scheme", "memory", "method"), "Transfer bandwidth"),
    Plot("transfer", "latency", "bytes", ("scheme", "memory", "method"), "Time for one transfer"),
    Plot("p2p", "latency", "bytes", ("path",), "Point-to-point latency, one way", variants=_P2P),
    Plot("p2p", "bandwidth", "bytes", ("path",), "Point-to-point bandwidth", variants=_P2P),
    Plot("p2p", "rate", "bytes", ("path",), "Message rate", variants=_P2P),
    Plot("halo", "exchange", "cells", ("path",), "Halo exchange: pack, move, unpack", variants=_HALO),
    Plot("halo", "step", "cells", ("path",), "Halo step: exchange and stencil", variants=_HALO),
    Plot("halo", "hidden", "cells", ("path",), "Share of the halo exchange that overlap hides"),
]


@dataclass(frozen=True)
class Picture:
    benchmark: str
    name: str
    title: str
    png: bytes
    svg: bytes


def _render(figure: Figure, kind: str) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format=kind, dpi=130, metadata={"Date": None} if kind == "svg" else None)
    return image.getvalue()


def _pictures(benchmark: str, topic: str, figures: Iterator[tuple[str, Figure]]) -> Iterator[Picture]:
    for number, (title, figure) in enumerate(figures, start=1):
        name = f"{benchmark}-{topic.replace('_', '-')}" + (f"-{number}" if number > 1 else "")
        png = _render(figure, "png")
        figure.set_layout_engine("none")  # laying out is most of the time, and once is enough
        yield Picture(benchmark, name, title, png, _render(figure, "svg"))


def draw_all(results: Results) -> list[Picture]:
    with rc_context(SETTINGS):
        pictures = list(_pictures("matrix", "phases", draw_phases(results.good("matrix"))))
        for plot in PLOTS:
            pictures += _pictures(plot.benchmark, plot.metric, draw_curves(plot, plot.cases(results)))
        pictures += _pictures("halo", "scaling", draw_scaling(results.good("halo")))
        pictures += _pictures("pairs", "heat_map", draw_heat_maps(results.good("pairs")))
        for topic, draw in control.DRAWINGS.items():
            pictures += _pictures("control", topic, draw(measured(results)))
    return pictures

"""Turns figures into files, on several cores."""

import io
import os
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from matplotlib.figure import Figure

from gpupath.charts.style import write_ticks_plainly

_DPI = 130
# With no date, the same results give the same bytes.
_METADATA: dict[str, dict[str, None] | None] = {"png": None, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
KINDS = tuple(_METADATA)
# The forked workers inherit this list, because not every figure can be pickled.
_figures: list[Figure] = []


def _render(number: int) -> dict[str, bytes]:
    figure = _figures[number]
    figure.set_dpi(_DPI)
    write_ticks_plainly(figure)
    images = {kind: io.BytesIO() for kind in KINDS}
    with warnings.catch_warnings():
        # A name from a file can hold letters that the font lacks, or be too long for the layout.
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support|constrained_layout not applied")
        # Saving a figure that has a layout engine draws it twice, so lay it out once and remove the engine.
        if engine := figure.get_layout_engine():
            engine.execute(figure)
        figure.set_layout_engine(None)
        for kind, image in images.items():
            figure.savefig(image, format=kind, dpi=_DPI, metadata=_METADATA[kind])
    return {kind: image.getvalue() for kind, image in images.items()}


def render(figures: list[Figure]) -> list[dict[str, bytes]]:
    """Each figure in each of KINDS."""
    _figures[:] = figures
    # Starting a worker costs as much as drawing a figure, so each gets at least two.
    workers = min(16, len(figures) // 2, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 1)
    try:
        if workers < 2:
            return [_render(number) for number in range(len(figures))]
        with ProcessPoolExecutor(workers, get_context("fork")) as pool:
            return list(pool.map(_render, range(len(figures))))
    finally:
        _figures.clear()

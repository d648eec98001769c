"""The time to invert a matrix on the GPU and on the CPU, and where they cross."""

import math
from collections.abc import Iterator

from matplotlib.figure import Figure

from gpupath.base.units import counted
from gpupath.benchmarks.matrix.inversion import on_cpu, races
from gpupath.charts.curves import Plot, draw_curves
from gpupath.charts.style import GREY
from gpupath.records.model import Case
from gpupath.records.results import Results


class _Inverse(Plot):
    def contender(self, case: Case) -> str:
        if not on_cpu(case):
            return f"{case.params.get('scheme')}, cuSOLVER"
        threads = case.params.get("threads")
        return f"LAPACK, {counted(threads, 'thread') if threads and isinstance(threads, int) else 'best threads'}"


def draw_inversions(results: Results) -> Iterator[tuple[str, Figure]]:
    for race in races(results):
        title = f"Matrix inverse, {race.cases[0].params.get('type')}, from host memory to host memory"
        plot = _Inverse("matrix", "cycle", "n", ("kernel", "scheme", "threads"), title)
        for _, figure in draw_curves(plot, race.cases):
            axes = figure.axes[0]
            axes.set_title(f"CPU: {race.baseline()}" if any(map(on_cpu, race.cases)) else "", loc="left")
            if crossing := race.crossing():
                axes.axvline(math.log2(crossing), color=GREY, linestyle=":")
                label = f" they cross near n = {float(f'{crossing:.2g}'):.0f}"
                axes.text(math.log2(crossing), 0.03, label, transform=axes.get_xaxis_transform(), fontsize=8.5)
            yield title, figure

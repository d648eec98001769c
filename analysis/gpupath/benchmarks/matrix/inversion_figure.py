"""The time to invert a matrix on the GPU and on the CPU, and where they cross."""

import math

from gpupath.base.units import counted
from gpupath.benchmarks.matrix.inversion import comparisons, on_cpu
from gpupath.charts.contenders import BLUE, GREY, Contender, Look
from gpupath.charts.curves import draw_curves
from gpupath.charts.plots import Plot, SizeAxis
from gpupath.charts.style import Pages
from gpupath.records.model import Case
from gpupath.records.results import Results

ORDER = SizeAxis("n", "n = {}", "matrix order n")
_LOOKS = {Contender("LAPACK"): Look(BLUE, "D")}


class _Inverse(Plot):
    def contender(self, case: Case) -> Contender:
        if not on_cpu(case):
            return Contender(str(case.params.get("scheme")), ("cuSOLVER",))
        threads = case.params.get("threads")
        option = counted(threads, "thread") if threads and isinstance(threads, int) else "best threads"
        return Contender("LAPACK", (option,))


def draw_inversions(results: Results) -> Pages:
    for comparison in comparisons(results):
        title = f"Matrix inverse, {comparison.cases[0].params.get('type')}, from host memory to host memory"
        plot = _Inverse(
            "matrix",
            "cycle",
            ORDER,
            ("kernel", "scheme", "threads"),
            title,
            not_in_titles=("type", "path"),
            looks=_LOOKS,
        )
        for _, figure in draw_curves(plot, comparison.cases):
            axes = figure.axes[0]
            axes.set_title(f"CPU: {comparison.baseline()}" if any(map(on_cpu, comparison.cases)) else "", loc="left")
            if crossing := comparison.crossing():
                axes.axvline(math.log2(crossing), color=GREY, linestyle=":")
                label = f" they cross near n = {float(f'{crossing:.2g}'):.0f}"
                axes.text(math.log2(crossing), 0.03, label, transform=axes.get_xaxis_transform(), fontsize=8.5)
            yield title, figure

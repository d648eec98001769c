"""What the report shows of `matrix`."""

from collections.abc import Iterator

from gpupath.benchmarks.matrix import inversion
from gpupath.benchmarks.matrix.inversion_figure import ORDER, draw_inversions
from gpupath.benchmarks.matrix.phases import draw_phases
from gpupath.charts import headlines
from gpupath.charts.advice import Question
from gpupath.charts.contenders import BLUE, GREEN, RED, Contender, Look
from gpupath.charts.plots import Plot
from gpupath.charts.presentation import FigureData, Presentation, Topic
from gpupath.records.model import Case
from gpupath.records.results import Results


class _MatrixPlot(Plot):
    def cases(self, results: Results) -> list[Case]:
        """Inverses have a figure of their own."""
        return [case for case in results.good("matrix") if case.params.get("op") != "invert"]

    def contender(self, case: Case) -> Contender:
        """The only option is the path, and a matrix that stays on one rank takes none."""
        contender = super().contender(case)
        return Contender(contender.name) if case.params.get("distribute") == "none" else contender


CYCLE = _MatrixPlot(
    "matrix",
    "cycle",
    ORDER,
    ("scheme",),
    "Matrix cycle: write, copy, compute, copy, read",
    options=("path",),
    not_in_titles=("type", "kernel"),
)
KERNELS = _MatrixPlot(
    "matrix",
    "kernel_rate",
    ORDER,
    ("kernel",),
    "Multiply kernels",
    only_comparisons=True,
    not_in_titles=("type", "path"),
    looks={
        Contender("naive"): Look(RED, "P"),
        Contender("tiled"): Look(BLUE, "o"),
        Contender("cublas"): Look(GREEN, "s"),
    },
)


class Matrix(Presentation):
    questions = (
        Question(
            "Matrix work",
            CYCLE,
            baselines=(Contender("hd"), Contender("hd", ("path direct",))),
            similar_by=("op", "distribute"),
            any_value_usual=("type", "kernel"),
        ),
    )

    def topics(self, data: FigureData) -> Iterator[Topic]:
        yield Topic("phases", data.for_each_origin(lambda part: draw_phases(part.good("matrix"))))
        yield from data.curves([CYCLE, KERNELS])
        yield Topic("inverse", data.for_each_origin(draw_inversions, all_cases=True), ("cycle",))

    def headlines(self, results: Results) -> Iterator[str]:
        sums = results.good("matrix", op="add", type="int32", threads=1, chunks=1, distribute="none")
        yield from headlines.lines("Matrix add, n = {}, cycle", sums, "cycle", "n", "scheme")
        yield from inversion.headlines(results)


PRESENTATIONS = [Matrix("matrix")]

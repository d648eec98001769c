"""The report's figures."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

from matplotlib import rc_context
from matplotlib.figure import Figure

from gpupath.benchmarks import camera
from gpupath.benchmarks.control import figures as control
from gpupath.benchmarks.control.latencies import measured
from gpupath.benchmarks.fanout.figures import draw_paper_table
from gpupath.benchmarks.halo import draw_scaling
from gpupath.benchmarks.matrix.inversion_figure import draw_inversions
from gpupath.benchmarks.matrix.phases import draw_phases
from gpupath.benchmarks.pairs import draw_heat_maps
from gpupath.benchmarks.recording import stages as recording
from gpupath.benchmarks.recording.figures import draw_stages
from gpupath.charts.curves import draw_curves
from gpupath.charts.plots import PLOTS as PLOTS
from gpupath.charts.plots import Plot as Plot
from gpupath.charts.rendering import render
from gpupath.charts.style import SETTINGS, cases_in
from gpupath.judge.ceilings import Ceilings
from gpupath.records.model import Case
from gpupath.records.origins import by_origin
from gpupath.records.results import Results
from gpupath.report.imported_figures import by_benchmark, draw_imported

# Figures that nobody could read through are not drawn, so that a report's time does not grow with them.
MOST_ORIGINS = 8
MOST_CASES = 3000
MOST_CASES_IN_ROWS = 300
_A_ROW_EACH = {"control", "camera", *recording.BENCHMARKS}
_MOST_PAGES = 8
# With more cases than this there is a page for each topic, and few of those.
_VERY_MANY_CASES = 20_000
_MOST_PICTURES_OF_VERY_MANY = 4


@dataclass(frozen=True)
class Picture:
    benchmark: str
    name: str
    title: str
    png: bytes
    svg: bytes
    pdf: bytes = b""
    # What it shows. No metrics means all of theirs.
    cases: list[Case] = field(default_factory=list)
    metrics: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Topic:
    benchmark: str
    name: str
    figures: Iterator[tuple[str, Figure]]
    metrics: tuple[str, ...] = ()


def _drawable(results: Results, origins: list[str]) -> Results:
    """The first cases of each benchmark, from these origins and from other tools."""
    taken: Counter[str] = Counter()

    def has_room(case: Case) -> bool:
        taken[case.benchmark] += 1
        return taken[case.benchmark] <= (MOST_CASES_IN_ROWS if case.benchmark in _A_ROW_EACH else MOST_CASES)

    runs = (run for run in results.runs if run.imported or run.origin in origins)
    return Results([replace(run, cases=[c for c in run.cases if c.measured and has_room(c)]) for run in runs])


def _topics(whole: Results, origins: list[str]) -> Iterator[_Topic]:
    results, ceilings = _drawable(whole, origins), Ceilings(whole)

    def each(
        draw: Callable[[Results], Iterator[tuple[str, Figure]]], of: Results = results
    ) -> Iterator[tuple[str, Figure]]:
        """For figures that cannot overlay several origins. One that states a crossing or a gain is of the whole."""
        parts = (Results([run for run in of.runs if run.origin == origin]) for origin in origins)
        return (figure for part in parts for figure in draw(part))

    yield _Topic("matrix", "phases", each(lambda part: draw_phases(part.good("matrix"))))
    for plot in PLOTS:
        yield _Topic(plot.benchmark, plot.metric, draw_curves(plot, plot.cases(results), ceilings), (plot.metric,))
    yield _Topic("matrix", "inverse", each(draw_inversions, whole), ("cycle",))
    yield _Topic("halo", "scaling", draw_scaling(results.good("halo")), ("step",))
    yield _Topic("pairs", "heat_map", draw_heat_maps(results.good("pairs")))
    for name, (draw, metrics) in control.DRAWINGS.items():
        yield _Topic("control", name, draw(measured(results)), metrics)
    yield _Topic("fanout", "paper", each(draw_paper_table, whole))
    for name, show in camera.DRAWINGS.items():
        yield _Topic("camera", name, show(results.good("camera")))
    yield _Topic("record", "stages", each(lambda part: draw_stages(recording.measured(part, "record"))))
    yield _Topic("playback", "stages", each(lambda part: draw_stages(recording.measured(part, "playback"))))
    for benchmark, cases in by_benchmark(results).items():
        yield _Topic(benchmark, "imported", draw_imported(cases))


def draw_all(results: Results) -> list[Picture]:
    origins = list(by_origin(results))[:MOST_ORIGINS]
    very_many = len(results.cases) > _VERY_MANY_CASES
    with rc_context(SETTINGS):
        all_pages = (
            (topic, number, title, figure)
            for topic in _topics(results, origins)
            for number, (title, figure) in enumerate(islice(topic.figures, 1 if very_many else _MOST_PAGES), start=1)
        )
        pages = list(islice(all_pages, _MOST_PICTURES_OF_VERY_MANY if very_many else None))
        images = render([figure for *_, figure in pages])
    return [
        Picture(
            topic.benchmark,
            f"{topic.benchmark}-{topic.name.replace('_', '-')}" + (f"-{number}" if number > 1 else ""),
            title,
            cases=cases_in(figure),
            metrics=topic.metrics,
            **image,
        )
        for (topic, number, title, figure), image in zip(pages, images, strict=True)
    ]

"""Collective operations, beside the logs of nccl-tests and OSU that measured the same."""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from gpupath.charts import headlines
from gpupath.charts.advice import Question
from gpupath.charts.contenders import Contender
from gpupath.charts.curves import draw_curves
from gpupath.charts.key_figures import KeyFigure, best_of
from gpupath.charts.plots import Plot, Setting, SizeAxis, grouped
from gpupath.charts.presentation import FigureData, Presentation, Topic
from gpupath.importers import collectives
from gpupath.importers.collectives import BENCHMARK
from gpupath.judge.ceilings import Ceilings
from gpupath.records.definition import Definition, Value
from gpupath.records.model import Case
from gpupath.records.results import Results


def _own_cases(results: Results) -> list[Case]:
    return [case for case in results.good(BENCHMARK) if not case.run.imported]


def _panel(definition: Definition, case: Case) -> Hashable:
    return collectives.setting(definition, case.params, case.shape, "path", "call", "bytes")


def _logged_cases(results: Results, own: list[Case]) -> Iterator[Case]:
    """Each takes the setting of the panel that it joins. The others have only their tool's own figures."""
    if not own:
        return
    definition = own[0].definition
    panels = {_panel(definition, case): case for case in own}
    places: Counter[str] = Counter()
    for run, rows in grouped(filter(collectives.is_logged, results.cases), lambda case: case.run).items():
        # One file may hold several runs. Each is a curve, whose label must fit under a panel.
        place = f"{Path(str(run.source.get('file'))).name[-18:]}:{run.source.get('line')}"
        places[place] += 1
        label = place if places[place] == 1 else f"{place} #{places[place]}"
        defined = replace(run, definitions={BENCHMARK: definition}, label=label)
        cases = [case for row in rows for case in collectives.counterparts(row)]
        cold = {size for _, size in collectives.rotating(rows)}
        cases += [replace(c, params=c.params | {"cache": "cold"}) for c in cases if c.params["bytes"] in cold]
        for case in cases:
            if ours := panels.get(_panel(definition, case)):
                params = ours.params | {"call": "blocking"} | case.params | {"memory": ours.params["memory"]}
                yield replace(case, run=defined, params=params, shape=ours.shape)


class _MovedBytes(SizeAxis):
    def of(self, case: Case) -> Value:
        """Blocks are rounded, and hold at least one element, so a small size on many ranks is more than was asked."""
        latency = case.metrics.get("latency")
        return latency.bytes if latency and latency.bytes else super().of(case)


class _CollectivePlot(Plot):
    def cases(self, results: Results) -> list[Case]:
        own = _own_cases(results)
        return [*own, *_logged_cases(results, own)]

    def contender(self, case: Case) -> Contender:
        ours = super().contender(case)
        if not case.run.imported:
            return ours
        tool = str(case.run.source.get("tool")).partition(" ")[0]
        return Contender(tool, (*ours.options, *(["unchecked"] if case.unchecked else [])), external=True)

    def setting(self, case: Case, *without: str) -> Setting:
        return super().setting(case, *without, *(["memory"] if case.params.get("op") == "barrier" else []))

    def footnotes(self, cases: list[Case]) -> list[str]:
        logged = "Other tools' figures are means, with their sizes converted to ours, and gpupath did not verify them"
        return super().footnotes(cases) + ([logged] if any(case.run.imported for case in cases) else [])


class _BestPath(Question):
    def cases(self, results: Results) -> list[Case]:
        return _own_cases(results)

    def is_usual(self, case: Case) -> bool:
        return super().is_usual(case) and case.params.get("op") == "allreduce"


_plot = partial(
    _CollectivePlot, BENCHMARK, size=_MovedBytes("bytes", label="size"), contenders=("path",), options=("call",)
)
TIME = _plot("latency", title="Collectives: time of a call")
BUS_BANDWIDTH = _plot("bus_bandwidth", title="Collectives: bus bandwidth")


class Collective(Presentation):
    questions = (_BestPath("Collective", TIME, similar_by=("op", "memory", "timing", "group")),)

    def topics(self, data: FigureData) -> Iterator[Topic]:
        """A barrier has no size, and the labels of its bars would take the room of the curves beside them."""
        cases = grouped(TIME.cases(data.results), lambda case: case.params.get("op") == "barrier")
        for name, plot, is_barrier in (
            ("latency", TIME, False),
            ("bus_bandwidth", BUS_BANDWIDTH, False),
            ("barrier", TIME, True),
        ):
            yield Topic(name, draw_curves(plot, cases.get(is_barrier, [])), (plot.metric,))

    def key_figures(self, results: Results, ceilings: Ceilings) -> Iterator[KeyFigure]:
        cases = [case for case in _own_cases(results) if case.params.get("op") == "allreduce"]
        yield from best_of("Allreduce bus bandwidth", BUS_BANDWIDTH, cases, ceilings)

    def headlines(self, results: Results) -> Iterator[str]:
        """Of one timing for each memory and placement: nccl-tests' where it ran, since most figures in use are its."""
        for memory in ("device", "pageable"):
            cases = results.good(BENCHMARK, op="allreduce", memory=memory)
            usual = [case for case in cases if not case.unusual.keys() & case.definition.usual.keys()]
            for placed in headlines.by_placement(usual).values():
                timings = grouped(placed, lambda case: case.params.get("timing"))
                timing = "queued" if "queued" in timings else next(iter(timings))
                for metric, name in (("latency", "time"), ("bus_bandwidth", "bus bandwidth")):
                    title = (
                        f"Allreduce {name}, {memory}, {'queued' if timing == 'queued' else f'timing {timing}'}, {{}}"
                    )
                    yield from headlines.lines(title, timings[timing], metric, "bytes", "path", largest=name != "time")


PRESENTATIONS = [Collective(BENCHMARK)]

"""The plots and headlines of a benchmark, from nothing but its definition in the records."""

from collections.abc import Iterator

from gpupath.base.units import format_param
from gpupath.charts.headlines import at_extreme_size, by_placement, listed_figures, most_usual
from gpupath.charts.plots import BYTES, Plot, SizeAxis, grouped, label_of
from gpupath.records.model import Case
from gpupath.records.results import Results

_MOST_HEADLINE_METRICS = 2
# What readers most often choose between.
_PREFERRED_AXES = ("path", "scheme")


def _defined_cases(results: Results, benchmark: str) -> list[Case]:
    return [case for case in results.good(benchmark) if case.definition.main_metrics and not case.run.imported]


def _contender_axes(cases: list[Case], size_axis: str) -> tuple[str, ...]:
    """At most one axis whose values are words: one that varies, if any does."""
    words: dict[str, set[str]] = {}
    for case in cases:
        for axis, value in case.params.items():
            if isinstance(value, str) and axis != size_axis:
                words.setdefault(axis, set()).add(value)
    return tuple(sorted(words, key=lambda axis: (len(words[axis]) == 1, axis not in _PREFERRED_AXES))[:1])


class _DefaultPlot(Plot):
    def cases(self, results: Results) -> list[Case]:
        """A metric with a message size of its own is no function of the case's."""
        cases = [case for case in _defined_cases(results, self.benchmark) if self.metric in case.metrics]
        return [case for case in cases if self.size != BYTES or case.metrics[self.metric].bytes is None]


def plots(results: Results, benchmark: str) -> list[Plot]:
    """One for each main metric that was measured."""
    if not (cases := _defined_cases(results, benchmark)):
        return []
    axis = cases[0].definition.size_axis
    size, contenders = BYTES if axis == BYTES.name else SizeAxis(axis), _contender_axes(cases, axis)
    main = dict.fromkeys(name for case in cases for name in case.definition.main_metrics)
    return [
        _DefaultPlot(benchmark, metric, size, contenders, f"{benchmark}: {metric.replace('_', ' ')}")
        for metric in main
        if any(metric in case.metrics for case in cases)
    ]


def _headline(plot: Plot, cases: list[Case], placement: str) -> str:
    """Of the first setting that has the fewest unusual params."""
    first = most_usual(cases)[0]
    alike = [case for case in cases if plot.setting(case) == plot.setting(first)]
    # A message's time is of interest where it is shortest. Anything else is, where there is the most work.
    is_latency = plot.size == BYTES and first.metrics[plot.metric].unit == "us"
    axis = plot.size.name
    chosen = at_extreme_size(alike, axis, largest=not is_latency)
    chosen = chosen or [case for case in alike if case.params.get(axis) == first.params.get(axis)]
    words = [f"{plot.benchmark} {plot.metric.replace('_', ' ')}", plot.describe_axes(first)]
    if plot.size == BYTES and axis in chosen[0].params:
        words.append(format_param(axis, chosen[0].metrics[plot.metric].bytes or chosen[0].params[axis]))
    elif axis in chosen[0].params:
        words.append(label_of(((axis, chosen[0].params[axis]),)))
    one_each = [own[0] for own in grouped(chosen, plot.contender).values()]
    figures = listed_figures(one_each, plot.metric, by=next(iter(plot.contenders), ""))
    return f"{', '.join(filter(None, words))}{placement}: {figures}"


def headlines(results: Results, benchmark: str) -> Iterator[str]:
    for plot in plots(results, benchmark)[:_MOST_HEADLINE_METRICS]:
        measured = [case for case in _defined_cases(results, benchmark) if plot.metric in case.metrics]
        yield from (_headline(plot, own, placement) for placement, own in by_placement(measured).items())

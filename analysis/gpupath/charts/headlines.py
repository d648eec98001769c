"""One-line summaries: a metric at one size, for each value of one axis."""

from collections.abc import Iterator

from gpupath.base.units import counted, format_param, format_quantity
from gpupath.charts.plots import grouped
from gpupath.records.codes import shares_gpu, unspoiled
from gpupath.records.model import Case


def _placement(case: Case) -> str:
    ranks, nodes = case.shape["ranks"], case.shape["nodes"]
    if nodes == 1 and shares_gpu(case):
        return " (the ranks share one GPU)"
    shared = ", which share GPUs" if shares_gpu(case) else ""
    return f" ({ranks} ranks on {counted(nodes, 'node')}{shared})" if ranks > 1 else ""


def by_placement(cases: list[Case]) -> dict[str, list[Case]]:
    """The unspoiled cases, by the words that say where their ranks ran."""
    return grouped(unspoiled(cases), _placement)


def most_usual(cases: list[Case]) -> list[Case]:
    """Those with the fewest unusual params."""
    fewest = min(len(case.unusual) for case in cases)
    return [case for case in cases if len(case.unusual) == fewest]


def at_extreme_size(cases: list[Case], axis: str, *, largest: bool) -> list[Case]:
    sized = [case for case in cases if isinstance(case.params.get(axis), int)]
    size = (max if largest else min)((int(case.params[axis]) for case in sized), default=0)
    return [case for case in sized if case.params[axis] == size]


def listed_figures(cases: list[Case], metric: str, by: str) -> str:
    """As in `direct 2.00 us, ipc 1.50 us`."""
    figures = ((case.params.get(by, ""), case.metrics[metric]) for case in cases)
    return ", ".join(f"{name} {format_quantity(figure.value, figure.unit)}".lstrip() for name, figure in figures)


def lines(title: str, cases: list[Case], metric: str, axis: str, by: str, *, largest: bool = True) -> Iterator[str]:
    """One for each placement of the ranks, at the largest or smallest size on `axis`. The size replaces {} in `title`.

    There is none if the most usual cases differ in more than `by`, since the line could not tell them apart.
    """
    for placement, own in by_placement(cases).items():
        chosen = at_extreme_size([case for case in most_usual(own) if metric in case.metrics], axis, largest=largest)
        if chosen and len({case.params.get(by) for case in chosen}) == len(chosen):
            size = format_param(axis, chosen[0].params[axis])
            yield f"{title.format(size)}{placement}: {listed_figures(chosen, metric, by)}"

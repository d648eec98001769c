"""A line or two with the main figures of each benchmark."""

from collections import Counter
from collections.abc import Iterator

from gpupath import papers
from gpupath.base.units import counted, format_param, format_quantity
from gpupath.benchmarks import syscalls
from gpupath.benchmarks.control import latencies as control
from gpupath.benchmarks.fanout import table as fanout
from gpupath.benchmarks.matrix import inversion
from gpupath.benchmarks.recording import stages as recording
from gpupath.charts.plots import grouped
from gpupath.records.codes import shares_gpu, unspoiled
from gpupath.records.model import Case
from gpupath.records.results import Results


def _at_size(cases: list[Case], metric: str, axis: str, *, largest: bool = True) -> list[Case]:
    sized = [case for case in cases if metric in case.metrics and isinstance(case.params.get(axis), int)]
    size = (max if largest else min)((int(case.params[axis]) for case in sized), default=0)
    return [case for case in sized if case.params[axis] == size]


def _place(case: Case) -> str:
    ranks, nodes = case.shape["ranks"], case.shape["nodes"]
    if nodes == 1 and shares_gpu(case):
        return " (the ranks share one GPU)"
    shared = ", which share GPUs" if shares_gpu(case) else ""
    return f" ({ranks} ranks on {counted(nodes, 'node')}{shared})" if ranks > 1 else ""


def _line(title: str, cases: list[Case], metric: str, axis: str, by: str, *, largest: bool = True) -> Iterator[str]:
    """For each place of the ranks, a figure for each value of `by`, if that alone tells the plainest cases apart."""
    for place, own in grouped(unspoiled(cases), _place).items():
        fewest = min(len(case.unusual) for case in own)
        chosen = _at_size([case for case in own if len(case.unusual) == fewest], metric, axis, largest=largest)
        if chosen and len({case.params.get(by) for case in chosen}) == len(chosen):
            figures = (
                f"{case.params.get(by)} {format_quantity(case.metrics[metric].value, case.metrics[metric].unit)}"
                for case in chosen
            )
            yield f"{title.format(format_param(axis, chosen[0].params[axis]))}{place}: {', '.join(figures)}"


def headlines(results: Results) -> Iterator[str]:
    """The results are of one origin."""
    copies = [case for case in results.good("transfer", method="engine") if case.params.get("scheme") == "none"]
    copies = [case for case in copies if case.params.get("memory") in ("pinned", "device")]
    yield from _line("Pinned and device copies, {}", copies, "bandwidth", "bytes", "direction")
    sums = results.good("matrix", op="add", type="int32", threads=1, chunks=1, distribute="none")
    yield from _line("Matrix add, n = {}, cycle", sums, "cycle", "n", "scheme")
    for memory in ("device", "pageable"):
        pings, flows = (results.good("p2p", test=test, src=memory, dst=memory) for test in ("latency", "bandwidth"))
        yield from _line(f"p2p latency, {memory}, {{}}", pings, "latency", "bytes", "path", largest=False)
        yield from _line(f"p2p bandwidth, {memory}, {{}}", flows, "bandwidth", "bytes", "path")
        plain = [
            case for case in results.good("halo", memory=memory) if set(case.unusual) <= {"path", "memory", "cells"}
        ]
        yield from _line(f"Halo exchange, {memory}, {{}}^3", plain, "exchange", "cells", "path")
    for module in (inversion, control, syscalls, fanout, recording):
        yield from module.headlines(results)
    verdicts = Counter(claim.verdict for claim in papers.claims(results))
    if tested := verdicts["holds"] + verdicts["does not hold"]:
        yield f"The papers: {verdicts['holds']} of {tested} tested claims hold; {verdicts['not tested']} are untested"

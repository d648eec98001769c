"""The few lines that say how a suite went, for the terminal and the top of the report."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from gpupath import control
from gpupath.pairs.verdict import verdict_on
from gpupath.results import Case, Results, Run
from gpupath.units import counted, format_param, format_quantity
from gpupath.usual import unusual

SLURM_NOTICE = (
    "this Slurm job measured the bundled MPI, not the site's; load the site's MPI and run make setup MPI=site"
)


@dataclass(frozen=True)
class Summary:
    verdict: str
    machine: list[str]
    notices: list[str]
    problems: list[str]
    headlines: list[str]
    warnings: list[str]
    skips: list[str]
    suspects: list[str] = field(default_factory=list)
    basis: str = ""

    def as_text(self, most: int = 5) -> str:
        def some(label: str, lines: list[str]) -> list[str]:
            rest = [f"{label}: {len(lines) - most} more are in the report"] if len(lines) > most else []
            return [f"{label}: {line}" for line in lines[:most]] + rest

        lines = [self.verdict, *filter(None, [self.basis]), *self.machine]
        lines += [*some("Notice", self.notices), *(f"  {line}" for line in self.headlines)]
        lines += some("Warning", self.warnings) + some("Skipped", self.skips) + some("FAILED", self.problems)
        return "\n".join(lines + self.suspects)


def describe_mpi(run: Run) -> str:
    details = ["bundled" if run.mpi.get("bundled") else f"the site's, {run.mpi.get('path', 'path unknown')}"]
    if run.mpi.get("pml", "unknown") != "unknown":
        details.append(f"pml {run.mpi['pml']}")
    if run.mpi.get("cuda_aware") is not None:
        details.append("CUDA-aware" if run.mpi["cuda_aware"] else "not CUDA-aware")
    return f"{run.mpi.get('library', 'unknown')} ({', '.join(details)})"


def _machine(results: Results) -> list[str]:
    ranks = [rank for run in results.runs for rank in run.ranks]
    hosts = sorted({rank["host"] for rank in ranks})
    cards = {str(gpu.get("uuid")): str(gpu.get("name")) for rank in ranks if (gpu := rank.get("gpu"))}
    gpus = ", ".join(f"{count} x {name}" for name, count in Counter(cards.values()).items())
    where = ", ".join(hosts) if len(hosts) <= 4 else counted(len(hosts), "node")
    libraries = dict.fromkeys(f"MPI: {describe_mpi(run)}" for run in results.runs)
    return [f"Machine: {where}; {gpus or 'no GPU'}", *libraries] if ranks else list(libraries)


def _at_size(cases: list[Case], metric: str, axis: str, *, largest: bool = True) -> list[Case]:
    sized = [case for case in cases if metric in case.metrics and isinstance(case.params.get(axis), int)]
    size = (max if largest else min)((int(case.params[axis]) for case in sized), default=0)
    return [case for case in sized if case.params[axis] == size]


def _line(title: str, cases: list[Case], metric: str, axis: str, by: str, *, largest: bool = True) -> Iterator[str]:
    """One figure for each value of `by`, where that alone tells the cases apart."""
    chosen = _at_size(cases, metric, axis, largest=largest)
    if chosen and len({case.params.get(by) for case in chosen}) == len(chosen):
        figures = (
            f"{case.params.get(by)} {format_quantity(case.metrics[metric].value, case.metrics[metric].unit)}"
            for case in chosen
        )
        yield f"{title.format(format_param(axis, chosen[0].params[axis]))}: {', '.join(figures)}"


def _headlines(results: Results) -> Iterator[str]:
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
            case for case in results.good("halo", memory=memory) if set(unusual(case)) <= {"path", "memory", "cells"}
        ]
        yield from _line(f"Halo exchange, {memory}, {{}}^3", plain, "exchange", "cells", "path")
    yield from control.headlines(results)


def _warnings(cases: list[Case]) -> list[str]:
    counts = Counter(code for case in cases for code in case.warnings)
    messages = {code: message for case in cases for code, message in case.warnings.items()}
    messages["noisy"] = "the time budget ended before the median was stable; see their intervals, or raise --budget"
    return [f"{code} in {counted(count, 'case')}: {messages[code]}" for code, count in counts.most_common()]


def _skips(cases: list[Case]) -> list[str]:
    """Reasons that differ only in their numbers share a line."""
    groups: dict[str, list[str]] = {}
    for case in cases:
        groups.setdefault(re.sub(r"--\w+ \S+|[\d.]+", "", case.reason), []).append(case.reason)
    return [
        f"{counted(len(reasons), 'case')}{'' if len(set(reasons)) == 1 else ', for example'}: {reasons[0]}"
        for reasons in sorted(groups.values(), key=len, reverse=True)
    ]


def summarise(results: Results) -> Summary:
    cases = results.cases
    problems = results.problems()
    skipped = [case for case in cases if case.status == "skipped"]
    good = sum(case.good for case in cases)
    word = "FAILED" if problems else "Passed" if good else "Nothing was measured"
    under_slurm = any(run.mpi.get("bundled") and "SLURM_JOB_ID" in run.environment for run in results.runs)
    bad = sum(case.bad for case in cases)
    return Summary(
        verdict=f"{word}: {counted(good, 'case')} verified, {len(skipped)} skipped, {bad} failed",
        machine=_machine(results),
        notices=[SLURM_NOTICE] if under_slurm else [],
        problems=problems,
        headlines=list(_headlines(results)),
        warnings=_warnings(cases),
        skips=_skips(skipped),
        suspects=verdict_on(results).lines(),
    )

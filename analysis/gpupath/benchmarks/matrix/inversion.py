"""From which size the GPU inverts a matrix sooner than the CPU."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from gpupath.base.units import counted
from gpupath.records.codes import among_unspoiled, sizes_left_out
from gpupath.records.model import Case, Metric
from gpupath.records.results import Results


def on_cpu(case: Case) -> bool:
    return case.params.get("kernel") == "lapack"


def _cycle(case: Case) -> Metric:
    return case.metrics["cycle"]


def _library(case: Case) -> str:
    version = str(case.evidence.get("lapack_version"))
    if version.startswith("OpenBLAS"):
        return " ".join(version.split()[:2])
    return "MKL" if "Math Kernel Library" in version else "LAPACK"


@dataclass(frozen=True)
class Comparison:
    """The inversions of one origin, type and shape. At each size, the quickest GPU and CPU cases are compared."""

    cases: list[Case]

    def unspoiled(self) -> "Comparison":
        return Comparison(among_unspoiled(self.cases, lambda case: case.params["n"]))

    def _best(self, *, cpu: bool) -> dict[int, Case]:
        slowest_first = sorted(self.cases, key=lambda case: -_cycle(case).value)
        return {int(case.params["n"]): case for case in slowest_first if on_cpu(case) == cpu}

    def _pairs(self) -> dict[int, tuple[Metric, Metric]]:
        cpu, gpu = self._best(cpu=True), self._best(cpu=False)
        return {n: (_cycle(cpu[n]), _cycle(gpu[n])) for n in sorted(cpu.keys() & gpu.keys())}

    def gains(self) -> dict[int, float]:
        """The CPU's time over the GPU's, at the sizes that both ran."""
        return {n: cpu.value / gpu.value for n, (cpu, gpu) in self._pairs().items()}

    def crossover_sizes(self) -> tuple[int, int] | None:
        """The last size at which the CPU wins and the next, if the GPU wins from there on."""
        gains = self.unspoiled().gains()
        below = max((n for n, gain in gains.items() if gain <= 1), default=None)
        above = min((n for n in gains if below is not None and n > below), default=None)
        return None if below is None or above is None else (below, above)

    def crossing(self) -> float | None:
        """Where the two lines meet on logarithmic axes."""
        if not (ends := self.crossover_sizes()):
            return None
        before, after = (math.log(self.gains()[n]) for n in ends)
        return ends[0] * math.pow(ends[1] / ends[0], before / (before - after))

    def _outcome(self) -> str:
        gains = self.gains()
        least, most = min(gains), max(gains)
        if ends := self.crossover_sizes():
            crossing = float(f"{self.crossing():.2g}")
            return (
                f"the GPU overtakes the CPU between n = {ends[0]} and {ends[1]}, at about "
                f"{min(max(crossing, ends[0]), ends[1]):.0f}, and is {gains[most]:.1f}x as fast at {most}"
            )
        if gains[most] <= 1 < max(gains.values()):
            return f"the GPU wins at some sizes, but the CPU wins at the largest, n = {most}"
        sizes = f"from n = {least} to {most}" if least < most else f"at n = {most}"
        return f"they do not cross within the sizes run: the {'GPU' if gains[most] > 1 else 'CPU'} wins {sizes}"

    def baseline(self) -> str:
        cases = self._best(cpu=True).values()
        threads = [count for case in cases if isinstance(count := case.evidence.get("lapack_threads"), int)]
        library = " and ".join(sorted(set(map(_library, cases))))
        weak = ", a weak baseline" if any("weak-baseline" in case.warnings for case in cases) else ""
        return library + (f" on up to {counted(max(threads), 'thread')}" if threads else "") + weak

    def verdict(self) -> str:
        """Empty unless the GPU and the CPU both ran at some size."""
        if not (pairs := self._pairs()):
            return ""
        close = [str(n) for n, (cpu, gpu) in pairs.items() if cpu.overlaps(gpu)]
        doubt = f"; their intervals overlap at n = {', '.join(close)}" if close else ""
        return f"Inverse, {self.cases[0].params.get('type')}, against {self.baseline()}: {self._outcome()}{doubt}"


def comparisons(results: Results) -> list[Comparison]:
    groups: dict[object, list[Case]] = {}
    for case in results.good("matrix", op="invert"):
        size = case.params.get("n")
        if "cycle" in case.metrics and _cycle(case).value > 0 and isinstance(size, int) and size > 0:
            groups.setdefault((case.run.origin, case.params.get("type"), case.shape["ranks"]), []).append(case)
    return [Comparison(cases) for cases in groups.values()]


def headlines(results: Results) -> Iterator[str]:
    return (
        line + sizes_left_out(comparison.cases)
        for comparison in comparisons(results)
        if (line := comparison.unspoiled().verdict())
    )

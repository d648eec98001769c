"""What a whole suite must satisfy beyond its data checks, and what the verdict then rests on."""

from collections.abc import Sequence
from dataclasses import dataclass

from gpupath import references
from gpupath.ceilings import Ceilings
from gpupath.references import Reference
from gpupath.results import Case, Params, Results
from gpupath.units import counted


@dataclass(frozen=True)
class _Share:
    benchmark: str
    params: Params
    least_bytes: int
    least: float = 0
    most: float = float("inf")

    def applies(self, case: Case) -> bool:
        large = isinstance(size := case.params.get("bytes"), int) and size >= self.least_bytes
        return case.benchmark == self.benchmark and self.params.items() <= case.params.items() and large


# Wide, so that they hold on any healthy machine. They catch a collapse, and references catch a drift.
_SHARES = [
    # A scheme's figure includes the CPU's work.
    _Share("transfer", {"method": "engine", "scheme": "none", "memory": "pinned"}, 16 << 20, least=0.5),
    # If pageable memory is the faster, it is the ceiling that is ill.
    _Share("transfer", {"method": "engine", "scheme": "none", "memory": "pageable"}, 64 << 20, least=0.01, most=2),
    _Share("p2p", {"test": "bandwidth"}, 4 << 20, least=0.01),
]
# With these a figure measures the sharing.
_EXCUSES = {"shared-gpu", "busy-gpu", "shared-core"}


def needs_gpu(case: Case) -> bool:
    on_cpu = case.params.get("kernel") == "lapack" or case.params.get("scheme") == "cpu"
    if on_cpu or str(case.params.get("call")).startswith(("host-", "loop-cpu")):
        return case.params.get("load") == "gpu"
    memories = {case.params[axis] for axis in ("memory", "src", "dst") if axis in case.params}
    return memories != {"pageable"} or case.params.get("direction", "h2h") != "h2h"


def unused_gpus(cases: Sequence[Case]) -> list[str]:
    """For a partition that has GPUs."""
    theirs = [case for case in cases if needs_gpu(case)]
    if not theirs or any(case.status != "skipped" for case in theirs):
        return []
    cure = "if it has none, set GPUPATH_GPUS_PER_NODE=0"
    return [f"this partition should have GPUs, but every GPU case was skipped ({theirs[0].reason}); {cure}"]


def _shares(results: Results, cases: list[Case]) -> tuple[int, list[str]]:
    ceilings, judged, problems = Ceilings(results), 0, []
    for case in cases:
        rule = next((rule for rule in _SHARES if rule.applies(case)), None)
        metric = case.metrics.get("bandwidth")
        if not (rule and metric and (share := ceilings.share(case, metric))) or _EXCUSES & case.warnings.keys():
            continue
        # The copy that sets a ceiling cannot miss it.
        judged += share != 1
        low, high = (share * end / metric.value for end in metric.ends)
        if high < rule.least or low > rule.most:
            limit = f"at least {rule.least:.0%}" if share < rule.least else f"at most {rule.most:.0%}"
            problems.append(f"{references.describe(case)} reached {share:.1%} of its ceiling, and should reach {limit}")
    return judged, problems


def judge(results: Results, given: Sequence[Reference], *, gpus: bool, whole: bool) -> tuple[str, list[str]]:
    """What the verdict rests on, and the problems. Only a suite that ran to its end can lack something."""
    matched = references.matches(given, results.cases)
    # A failed case is a problem already.
    problems = [objection for reference, case in matched if not case.bad and (objection := reference.objection(case))]
    if whole:
        problems += references.unmatched(given, results.cases) + (unused_gpus(results.cases) if gpus else [])
    covered = {case for _, case in matched}
    others = [case for case in results.cases if case.good and case not in covered]
    judged, low = _shares(results, others)
    checks = "data checks" + (f" and shares of the measured ceiling ({counted(judged, 'case')})" if judged else "")
    if not given:
        basis = f"No references: the verdict rests on {checks}. gpupath baseline makes references."
    else:
        used = counted(len({reference for reference, _ in matched}), "reference")
        rest = f" {counted(len(others), 'case')} had none, and rest on {checks}." if others else ""
        basis = f"The verdict rests on data checks and {used}.{rest}"
    return basis, problems + low

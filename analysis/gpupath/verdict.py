"""What a whole suite must satisfy beyond its data checks, and what the verdict then rests on."""

from collections.abc import Sequence
from dataclasses import dataclass

from gpupath import references
from gpupath.ceilings import COPIES, LEAST_BYTES, Ceilings
from gpupath.references import Reference
from gpupath.results import Case, Params, Results
from gpupath.units import counted
from gpupath.warning_codes import excuses, faults, sharing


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


def judged_cases(benchmark: str) -> list[tuple[Params, int]]:
    """The params and least bytes of each kind of case that the verdict rests on: the shares, and their ceilings."""
    shares = [(rule.params, rule.least_bytes) for rule in _SHARES if rule.benchmark == benchmark]
    copies = [({"scheme": "none", **params}, LEAST_BYTES) for params in COPIES]
    return shares + (copies if benchmark == "transfer" else [])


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


def _shares(results: Results, cases: list[Case]) -> tuple[int, int, list[str]]:
    """How many cases were judged, how many could not be for other work on the node, and the problems."""
    ceilings, judged, unjudged, problems = Ceilings(results), 0, 0, []
    for case in cases:
        rule = next((rule for rule in _SHARES if rule.applies(case)), None)
        metric = case.metrics.get("bandwidth")
        if not (rule and metric):
            continue
        share, copies = ceilings.share(case, metric), ceilings.spoiled_copies(case, metric)
        faulty = next((copy for copy in copies if faults(copy.warnings)), None)
        if faulty and not sharing(case.warnings):
            # Or a GPU that is throttled throughout would pass for want of a ceiling.
            why = references.cause(faulty)
            problems.append(f"{references.describe(faulty)} gives no ceiling to judge other cases by{why}")
        elif share is None or excuses(case.warnings):
            unjudged += bool(copies) or share is not None
        else:
            # The copy that sets a ceiling cannot miss it.
            judged += share != 1
            low, high = (share * end / (metric.value or 1) for end in metric.ends)
            if high < rule.least or low > rule.most:
                limit = f"at least {rule.least:.0%}" if share < rule.least else f"at most {rule.most:.0%}"
                missed = f"reached {share:.1%} of its ceiling, and should reach {limit}"
                problems.append(f"{references.describe(case)} {missed}{references.cause(case)}")
    return judged, unjudged, list(dict.fromkeys(problems))


def judge(results: Results, given: Sequence[Reference], *, gpus: bool, whole: bool) -> tuple[str, list[str]]:
    """What the verdict rests on, and the problems. Only a suite that ran to its end can lack something."""
    matched = references.matches(given, results.cases)
    # A failed case is a problem already.
    problems = [objection for reference, case in matched if not case.bad and (objection := reference.objection(case))]
    if whole:
        problems += references.unmatched(given, results.cases) + (unused_gpus(results.cases) if gpus else [])
    covered = {case for _, case in matched}
    others = [case for case in results.cases if case.good and case not in covered]
    judged, unjudged, low = _shares(results, others)
    checks = "data checks" + (f" and shares of the measured ceiling ({counted(judged, 'case')})" if judged else "")
    if not given:
        basis = f"No references: the verdict rests on {checks}. gpupath baseline makes references."
    else:
        used = {reference for reference, _ in matched}
        rest = f" {counted(len(others), 'case')} had none, and rest on {checks}." if others else ""
        basis = f"The verdict rests on data checks and {counted(len(used), 'reference')}.{rest}"
        if loose := sum(reference.loose for reference in used):
            basis += f" {counted(loose, 'reference')} would pass at half the speed; make new ones."
    if unjudged:
        basis += f" A shared GPU or core kept {counted(unjudged, 'case')} from being held to a ceiling."
    return basis, problems + low

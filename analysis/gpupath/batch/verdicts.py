"""What the acceptance test says of each node."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from gpupath.base.units import counted, format_quantity
from gpupath.batch.node import Findings
from gpupath.records.model import Case, Gpu
from gpupath.records.results import Results

# Of the median GPU's bandwidth. Half the lanes, or one PCIe generation less, give 0.5.
LEAST_SHARE = 0.7
FEWEST_TO_COMPARE = 3


@dataclass(frozen=True)
class Node:
    # None if it did not report.
    findings: Findings | None
    results: Results


def _gpu_of(case: Case) -> Gpu:
    return case.run.ranks[0].get("gpu") or {}


def _slow_copies(nodes: Mapping[str, Node]) -> Iterator[tuple[str, str]]:
    groups: dict[object, list[tuple[str, Case]]] = {}
    for name, node in nodes.items():
        for case in node.results.good("transfer"):
            model = _gpu_of(case).get("name")
            groups.setdefault((model, frozenset(case.params.items())), []).append((name, case))
    for group in (group for group in groups.values() if len(group) >= FEWEST_TO_COMPARE):
        usual = median(case.metrics["bandwidth"].value for _, case in group)
        for name, case in group:
            if (own := case.metrics["bandwidth"]).value < LEAST_SHARE * usual:
                figures = " against ".join(format_quantity(value, own.unit) for value in (own.value, usual))
                yield name, f"GPU {_gpu_of(case).get('bus')} copies {case.params['direction']} at {figures}"


def own_faults(nodes: Mapping[str, Node], *, expects_gpus: bool) -> dict[str, list[str]]:
    """What is wrong with each node, leaving the network aside."""
    expects_gpus |= any(node.findings.gpus_usable for node in nodes.values() if node.findings)
    faults: dict[str, list[str]] = {}
    for name, node in nodes.items():
        if (found := node.findings) is None:
            faults[name] = ["it did not finish its own checks"]
            continue
        faults[name] = node.results.problems() + found.problems
        if expects_gpus and found.gpus_usable < found.gpus_granted:
            faults[name].append(
                f"CUDA finds {found.gpus_usable} of the {counted(found.gpus_granted, 'GPU')} in this job"
            )
        copies = node.results.good("transfer")
        if len({case.run.id for case in copies}) < found.gpus_usable or not node.results.good("halo"):
            reasons = [case.reason for case in node.results.cases if case.reason]
            faults[name] = faults[name] or [f"some of its checks were skipped: {''.join(reasons[:1])}"]
    for name, fault in _slow_copies(nodes):
        faults[name].append(fault)
    return faults


def lines(faults: Mapping[str, Sequence[str]], undecided: str) -> list[str]:
    """`undecided` says why the nodes without a fault cannot be passed. The last line is for sbatch and srun."""
    width = max(map(len, faults))
    clean = f"undecided: {undecided}" if undecided else "ok"
    text = [f"{name:<{width}}  {'BAD: ' + '; '.join(own[:3]) if own else clean}" for name, own in faults.items()]
    bad = [name for name, own in faults.items() if own]
    return text + ([f"--exclude={','.join(bad)}"] if bad else [])

"""What other benchmarks than `links` say of a node."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from gpupath.judge import references
from gpupath.judge.nodes.findings import NODE, Fault, Findings, pair_of
from gpupath.judge.nodes.floors import measure_of_copy
from gpupath.judge.nodes.survey import Measure, Node, Survey
from gpupath.judge.references import Reference
from gpupath.records.codes import excuses
from gpupath.records.machine import LinkFigure
from gpupath.records.model import FITS_CACHE, Case, Rank


def _gpu_part(node: Node, rank: Rank) -> str:
    number = node.number_of_gpu((rank.get("gpu") or {}).get("bus"))
    return NODE if number is None else f"gpu{number}"


def _hosts(case: Case) -> list[str]:
    return list(dict.fromkeys(rank["host"] for rank in case.run.ranks))


def with_copies(survey: Survey) -> dict[str, Node]:
    """The nodes by host, with the plain copies of `transfer` where `links` has not measured the same."""
    copies: dict[str, dict[Measure, dict[tuple[str, str], list[LinkFigure]]]] = {}
    for case in survey.other_cases:
        measure = case.benchmark == "transfer" and case.shape["ranks"] == 1 and measure_of_copy(case.params)
        if not (measure and case.good and "bandwidth" in case.metrics and case.run.ranks) or excuses(case.warnings):
            continue
        rank, metric = case.run.ranks[0], case.metrics["bandwidth"]
        node = survey.nodes[rank["host"]]
        if case.in_cache:
            node.skipped.setdefault(measure.test, FITS_CACHE)
            continue
        numa = (rank.get("gpu") or {}).get("numa")
        # A rank that could run on any socket may have had its memory on a far one.
        near = numa is None or rank.get("numa") == [numa] or measure.test == "local"
        if near and measure not in node.figures and (gpu := _gpu_part(node, rank)) != NODE:
            src, dst = {"h2d": ("numa0", gpu), "d2h": (gpu, "numa0")}.get(measure.test, (gpu, gpu))
            figure = LinkFigure(src=src, dst=dst, value=metric.value, ci95=metric.ends)
            copies.setdefault(node.host, {}).setdefault(measure, {})[src, dst] = [figure]
    return survey.nodes | {
        host: replace(survey.nodes[host], figures=survey.nodes[host].figures | own) for host, own in copies.items()
    }


def judge_pairs(survey: Survey, covered: set[tuple[str, bool]], findings: Mapping[str, Findings]) -> set[str]:
    """`covered` has the hosts whose network (True) or peers `links` has judged. Gives the hosts judged here."""
    cases = [case for case in survey.other_cases if case.benchmark == "pairs" and case.good]
    if not cases:
        return set()
    # NumPy takes a while to import.
    from gpupath.judge.pair_verdict import examined

    judged: set[str] = set()
    for case in cases:
        pairs, suspects = examined(case)
        if suspects is None:
            continue
        on_gpus = case.params.get("memory") == "device"
        judged |= set(pairs.hosts) if on_gpus or case.shape["nodes"] > 2 else set()
        for suspect in suspects:
            if (suspect.host, suspect.between_nodes) in covered or not (suspect.between_nodes or on_gpus):
                continue
            node, own = survey.nodes[suspect.host], findings[suspect.host]
            if suspect.kind == "link" and suspect.between_nodes:
                own.remarks.append(f"pairs found the link {suspect.name} slow: {suspect.detail}")
                continue
            parts = [_gpu_part(node, case.run.ranks[pairs.ranks[member]]) for member in suspect.members]
            part = (
                NODE
                if suspect.kind == "node" or NODE in parts or not on_gpus
                else pair_of(*parts)
                if len(parts) > 1
                else parts[0]
            )
            if all(fault.part != part for fault in own.faults):
                advice = (
                    "a link of this part, or the way in which MPI uses it",
                    "run gpupath check, or the acceptance job",
                )
                own.faults.append(Fault("slow-link", part, f"is slow in pairs: {suspect.detail}", *advice))
    return judged


def _missed(given: Sequence[Reference], cases: Sequence[Case]) -> Iterator[tuple[Reference, Case, str]]:
    for reference, case in references.matches(given, cases):
        # The plain copies are held to their references as links.
        plain = case.benchmark == "transfer" and case.shape["ranks"] == 1 and measure_of_copy(case.params)
        if case.good and not plain and (objection := reference.objection(case)):
            yield reference, case, objection


def judge_references(survey: Survey, given: Sequence[Reference], findings: Mapping[str, Findings]) -> None:
    missed = list(_missed(given, survey.other_cases)) if given else []
    for host in {host for _, case, _ in missed if case.in_cache for host in _hosts(case)}:
        findings[host].not_judged.append(f"a missed reference: {FITS_CACHE}")
    for reference, case, objection in missed:
        if case.in_cache:
            continue
        hosts = _hosts(case)
        for host in hosts:
            if len(hosts) > 1:
                findings[host].doubts.append(objection)
                continue
            seen, advice = (
                f"missed a reference: {objection}",
                ("its hardware or software has changed", "run gpupath check"),
            )
            fault = Fault("below-reference", NODE, seen, advice[0], advice[1], case.metrics[reference.metric].value)
            findings[host].faults.append(replace(fault, expected=reference.value, unit=reference.unit))

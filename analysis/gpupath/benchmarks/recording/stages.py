"""The rates of a recording's or playback's streams and stages, and its headline."""

from collections.abc import Iterator

from gpupath.base.units import counted, format_bytes, format_quantity
from gpupath.charts.advice import clearly_beats
from gpupath.charts.plots import grouped
from gpupath.records.codes import among_unspoiled
from gpupath.records.model import Case
from gpupath.records.results import Results

STAGES = ("fft", "link", "disk")


def measured(results: Results, benchmark: str) -> list[Case]:
    return [case for case in results.good(benchmark) if {"bandwidth", *STAGES} <= case.metrics.keys()]


def stream_rates(case: Case) -> list[float]:
    each = [metric.value for name, metric in case.metrics.items() if name.startswith("stream_")]
    return each or [case.metrics["bandwidth"].value]


def describe(case: Case) -> str:
    """The block size comes from the evidence, since a playback's `block` is 0 if it uses the recording's."""
    block = case.evidence.get("block_bytes", case.params.get("block"))
    parts = [str(case.params.get("memory")), *(["staged"] if case.params.get("path") == "staged" else [])]
    parts += [counted(len(stream_rates(case)), "stream")]
    parts += [f"blocks of {format_bytes(block)}"] if isinstance(block, int) else []
    return ", ".join([*parts, f"{case.evidence.get('file_system')} via {case.evidence.get('transport')}"])


def _conditions(case: Case) -> tuple[str, int]:
    """What must be equal for two cases to be compared."""
    return str(case.evidence.get("transform")), case.shape["nodes"]


def headlines(results: Results, benchmark: str) -> Iterator[str]:
    for own in grouped(among_unspoiled(measured(results, benchmark), _conditions), _conditions).values():
        best = max(own, key=lambda case: case.metrics["bandwidth"].value)
        rate = format_quantity(best.metrics["bandwidth"].value, "GB/s")
        place = " between nodes" if best.shape["nodes"] > 1 else ""
        ties = sum(not clearly_beats(best.metrics["bandwidth"], case.metrics["bandwidth"]) for case in own) - 1
        rate += f" (a tie with {counted(ties, 'other case')})" if ties else ""
        yield f"Fastest {benchmark}{place}, {describe(best)}: {rate}; slowest stage: {best.evidence.get('limit')}"

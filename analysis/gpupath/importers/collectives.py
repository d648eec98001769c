"""Rows of nccl-tests and of OSU's collectives, as the cases of `collective` that measure the same.

Imported records keep their tool's own names and sizes. The report and `compare` convert them as they need them.
"""

import re
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import replace

from gpupath.records.definition import Definition, Params
from gpupath.records.model import UNKNOWN, Case, Metric, Run

BENCHMARK = "collective"
#: By the benchmark of the imported records.
TOOLS = {"nccl-tests": "nccl-tests", "osu-collective": "OSU"}
REDUCING = ("allreduce", "reduce", "reduce-scatter")
_SAME_NAME = {name: name for name in ("reduce", "broadcast", "gather", "scatter")}
_NCCL_OPS = _SAME_NAME | {
    "all_reduce": "allreduce", "all_gather": "allgather", "reduce_scatter": "reduce-scatter", "alltoall": "alltoall",
}  # fmt: skip
_OSU_OPS = _SAME_NAME | {
    "allreduce": "allreduce", "allgather": "allgather", "all_to_all": "alltoall", "barrier": "barrier",
    "reduce_scatter": "reduce-scatter", "reduce_scatter_block": "reduce-scatter",
}  # fmt: skip
_TYPES = {
    "float": "float32", "double": "float64", "half": "float16", "int": "int32",
    "MPI_FLOAT": "float32", "MPI_DOUBLE": "float64", "MPI_INT": "int32",
}  # fmt: skip
# OSU's size is one rank's block for these, and ours is that of all blocks.
_SIZED_BY_BLOCK = ("allgather", "alltoall", "gather", "scatter")
_HOST_MEMORIES = ("pageable", "pinned")


def _bus_factor(op: str, ranks: int) -> float:
    return 1 if op in ("broadcast", "reduce") else (2 if op == "allreduce" else 1) * (ranks - 1) / ranks


def _converted(case: Case, params: Params, latency: Metric, shape: dict[str, int]) -> Case:
    """The rates come from the time, which the tools print with more digits."""
    metrics, size = {"latency": latency}, int(params["bytes"])
    factors = {"bandwidth": 1, "bus_bandwidth": _bus_factor(str(params["op"]), shape["ranks"])}
    for name, factor in factors.items():
        if (rate := size * factor / latency.value / 1e3) > 0:
            rounding = rate * (latency.rounding or 0) / latency.value
            metrics[name] = Metric(rate, "GB/s", "higher", "mean", mean=rate, rounding=rounding)
    return replace(case, benchmark=BENCHMARK, params=params, metrics=metrics, shape=shape)


def _of_nccl_tests(case: Case) -> Iterator[tuple[Params, str]]:
    theirs = case.params
    # The records do not say how a split job was split, and our root is rank 0.
    if not (op := _NCCL_OPS.get(str(theirs.get("test")))) or "groups" in theirs or theirs.get("root", 0) != 0:
        return
    params: Params = {
        "op": op,
        "path": "nccl",
        "memory": "device",
        "type": _TYPES.get(kind := str(theirs.get("type")), kind),
        "timing": str(case.run.source.get("timing", "queued")),
        "bytes": theirs["bytes"],
    }
    params |= {"reduce": theirs.get("redop", UNKNOWN)} if op in REDUCING else {}
    yield params, "latency"
    # Its alltoall fills the columns, but has no in-place form.
    if op != "alltoall":
        yield params | {"in-place": "yes"}, "latency_in_place"


def _osu_type(case: Case) -> str:
    """Before version 7, OSU sums floats. From then on it names its type, which the records leave out if it is char."""
    if "datatype" in case.params:
        return _TYPES.get(kind := str(case.params["datatype"]), kind)
    return "float32" if re.fullmatch(r"OSU [3-6]\..*", str(case.run.source.get("tool"))) else "char"


def _of_osu(case: Case) -> Iterator[tuple[Params, str]]:
    test = str(case.params.get("test")).removesuffix("_latency")
    if not (op := _OSU_OPS.get(test.removeprefix("non_blocking_"))):
        return
    size = int(case.params["bytes"]) * (case.shape["ranks"] if op in _SIZED_BY_BLOCK else 1)
    params: Params = {"op": op, "path": "direct", "memory": case.params.get("memory", UNKNOWN), "timing": "each"}
    params |= {"call": "nonblocking"} if test.startswith("non_blocking_") else {}
    params |= {"type": _osu_type(case)} if op in REDUCING else {}
    if op != "barrier" and {"-l", "--in-place"} & set(_osu_arguments(case)):
        params["in-place"] = "yes"
    yield params | {"bytes": size}, "latency"


def _osu_arguments(case: Case) -> list[str]:
    """Without the launcher's, where -l means something else."""
    return str(case.run.source.get("command", "")).rpartition("osu_")[2].split()


def is_logged(case: Case) -> bool:
    return case.run.imported and case.benchmark in TOOLS and case.measured and type(case.params.get("bytes")) is int


def unknowns(case: Case) -> list[str]:
    """What its log does not say and a match needs, by the names of --set."""
    needed = {"test": case.params.get("test") == UNKNOWN} | {name: not case.shape[name] for name in ("ranks", "nodes")}
    if "barrier" not in str(case.params.get("test")):
        memory = case.params.get("memory")
        needed["memory"] = memory == UNKNOWN
        needed["gpus"] = memory not in (UNKNOWN, *_HOST_MEMORIES) and not case.shape["gpus"]
    return [name for name, missing in needed.items() if missing]


def counterparts(case: Case) -> Iterator[Case]:
    """Of a row of another tool: none, one, or one out of place and one in place. An axis that is left out is usual."""
    if not is_logged(case) or unknowns(case):
        return
    cards = case.run.source.get("cards")
    shape = case.shape | ({"gpus": cards} if type(cards) is int else {})
    for params, name in (_of_nccl_tests if case.benchmark == "nccl-tests" else _of_osu)(case):
        latency = case.metrics.get(name)
        if latency and latency.value > 0 and (params["bytes"] or params["op"] == "barrier"):
            yield _converted(case, params, latency, shape)


def rotating(rows: Iterable[Case]) -> set[tuple[Run, int]]:
    """The sizes at which each call of a run had other buffers, as with --cache cold.

    nccl-tests allocates for its largest size, and moves on through that memory from call to call.
    """
    sizes = {(row.run, int(row.params["bytes"])) for row in rows if row.benchmark == "nccl-tests"}
    largest = dict(sorted(sizes, key=lambda item: item[1]))
    return {(run, size) for run, size in sizes if 2 * size <= largest[run]}


def setting(definition: Definition, params: Params, shape: Mapping[str, int], *without: str) -> Hashable:
    """Equal for a case of ours and for a counterpart that measures the same, apart from the axes in `without`."""
    barrier = params.get("op") == "barrier"
    ignored = {*without, *(["memory"] if barrier else [])}
    gpus = 0 if barrier or params.get("memory") in _HOST_MEMORIES else shape["gpus"]
    named = frozenset(item for item in definition.unusual(params).items() if item[0] not in ignored)
    return named, shape["ranks"], shape["nodes"], gpus

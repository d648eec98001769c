"""A collective to be tuned, and the algorithms of MPI and NCCL that are worth trying for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

from gpupath import bench, launch
from gpupath.base.errors import Refusal
from gpupath.launch.jobs import Job
from gpupath.launch.settings import Settings
from gpupath.records.codes import shares_gpu
from gpupath.records.model import UNKNOWN, Case
from gpupath.tune.candidates import Candidate, Choice
from gpupath.tune.workload import Launch, check_choices, check_sizes, launch_of

_SWEEP = "16M,4M,1M,256K,64K,16K,4K,1K,64,8"
_MPI_NAMES = {"broadcast": "bcast", "reduce-scatter": "reduce_scatter_block"}
# Of coll/tuned. `two_proc` is left out, since it fails on every communicator of another size.
_OPEN_MPI = {
    "allreduce": "ring recursive_doubling rabenseifner segmented_ring nonoverlapping basic_linear",
    "reduce": "binomial rabenseifner pipeline binary chain linear in-order_binary",
    "broadcast": "binomial scatter_allgather pipeline knomial split_binary_tree binary_tree scatter_allgather_ring"
    " chain basic_linear",
    "allgather": "ring recursive_doubling bruck neighbor sparbit linear",
    "reduce-scatter": "recursive_halving butterfly recursive_doubling basic_linear",
    "alltoall": "pairwise linear modified_bruck linear_sync",
    "gather": "binomial basic_linear linear_sync",
    "scatter": "binomial basic_linear linear_nb",
    "barrier": "recursive_doubling bruck tree linear double_ring",
}
# Components that take a call before coll/tuned sees it, and what turns each off.
_BEFORE_TUNED = {
    "han": Choice("OMPI_MCA_coll_han_priority", "0"),
    "ucc": Choice("OMPI_MCA_coll_ucc_enable", "0"),
    "hcoll": Choice("OMPI_MCA_coll_hcoll_enable", "0"),
}
# MPICH has one algorithm each for gather and scatter.
_MPICH = {
    "allreduce": "recursive_doubling reduce_scatter_allgather smp ring recexch tree",
    "reduce": "binomial reduce_scatter_gather smp",
    "broadcast": "binomial scatter_ring_allgather scatter_recursive_doubling_allgather smp pipelined_tree",
    "allgather": "ring recursive_doubling brucks",
    "reduce-scatter": "recursive_halving pairwise recursive_doubling",
    "alltoall": "pairwise scattered brucks",
    "barrier": "smp recexch k_dissemination",
}
# On one node, and what several nodes add. The other operations are sends and receives, which have no algorithm.
_NCCL = {
    "allreduce": ("Ring Tree NVLS", "NVLSTree CollnetDirect CollnetChain"),
    "allgather": ("Ring NVLS", "PAT"),
    "reduce-scatter": ("Ring NVLS", "PAT"),
    "broadcast": ("", ""),
    "reduce": ("", ""),
}
# Naming LL128 turns it on even where NCCL has turned it off because it corrupts data there.
_NCCL_PROTOCOLS = ("Simple", "LL", "LL,Simple")
_NCCL_EVIDENCE = {"NCCL_ALGO": "algorithm", "NCCL_PROTO": "protocol"}


@dataclass(frozen=True)
class Collective:
    op: str
    path: str
    memory: str
    type: str
    timing: str
    sizes: str
    ranks: int

    metric = "latency"
    sweep_seconds = 20

    @classmethod
    def checked(
        cls, op: str, path: str, memory: str | None, kind: str, timing: str, sizes: str, ranks: int | None
    ) -> "Collective":
        gpus = len(bench.listing()["gpus"])
        memory = ("device" if gpus or path == "nccl" else "pageable") if memory is None else memory
        if path == "kernel":
            raise Refusal("--path kernel has no settings to tune; tune direct, staged or nccl")
        check_choices("collective", op=op, path=path, memory=memory, type=kind, timing=timing)
        check_sizes(sizes)
        if ranks is not None and ranks < 2:
            raise Refusal(f"--ranks: a collective needs at least 2 ranks, not {ranks}")
        ranks = ranks or bench.default_ranks("collective", max(1, gpus) * launch.nodes())
        return cls(op, path, memory, kind, timing, sizes, ranks)

    def arguments(self) -> list[str]:
        axes = {"op": self.op, "path": self.path, "memory": self.memory, "type": self.type, "timing": self.timing}
        return ["collective", *(f"--{name}={value}" for name, value in axes.items()), f"--bytes={self.sizes}"]

    def request(self) -> list[str]:
        return [*self.arguments()[1:], f"--ranks={self.ranks}"]

    def swept(self) -> "Collective":
        return replace(self, sizes=_SWEEP)

    def launch_of(self, job: Job, settings: Settings, pml: str) -> Launch:
        return launch_of(job, settings, pml, self.metric, _ignored(job.cases, settings))

    def caveats(self, settings: Settings) -> list[str]:
        """Of a winner."""
        forced = [name for name, value in settings.items() if value and name.lower().endswith(("algorithm", "algo"))]
        lines = (
            [f"The algorithm applies to every {self.op} of a program, whatever its size and ranks."] if forced else []
        )
        if any(name.startswith("OMPI_") for name in forced) and "reduce" in self.op:
            lines.append("Do not use it in a program whose own reduction operations do not commute.")
        return lines

    def candidates(self, default: Sequence[Case], environment: Mapping[str, str]) -> list[Candidate]:
        """Single changes, from the cases of a launch with none. Each variable's likeliest value comes first."""
        library = default[0].run.mpi.get("library", "")
        if self.path == "nccl":
            rows = _nccl(self.op, default, environment)
        elif library.startswith("Open MPI"):
            rows = _open_mpi(self.op, default, environment)
        else:
            rows = _mpich(self.op, environment) if "MPICH" in library or "MVAPICH" in library else []
        return [candidate for column in zip_longest(*rows) for candidate in column if candidate]


def _row(
    variable: str, values: Sequence[str], environment: Mapping[str, str], implies: tuple[tuple[str, str], ...] = ()
) -> list[Candidate]:
    # A value that the user has set may itself be what is slow, so unsetting it is tried too.
    choices = [Choice(variable, None)] if variable in environment else []
    in_force = all(environment.get(name) == value for name, value in implies)
    choices += [
        Choice(variable, each, implies) for each in values if not (in_force and each == environment.get(variable))
    ]
    return [frozenset({choice}) for choice in choices]


def _seen(cases: Sequence[Case], evidence: str) -> dict[str, str]:
    """Each name by its form in lower case and without underscores, since libraries spell it in several ways."""
    words = (str(case.evidence.get(evidence, UNKNOWN)).replace("+", ",").split(",") for case in cases)
    return {word.lower().replace("_", ""): word for each in words for word in each if word != UNKNOWN}


def _open_mpi(op: str, default: Sequence[Case], environment: Mapping[str, str]) -> list[list[Candidate]]:
    variable = f"OMPI_MCA_coll_tuned_{_MPI_NAMES.get(op, op)}_algorithm"
    algorithms = _row(variable, _OPEN_MPI[op].split(), environment, (("OMPI_MCA_coll_tuned_use_dynamic_rules", "1"),))
    others_off = frozenset(off for name, off in _BEFORE_TUNED.items() if name in _seen(default, "component"))
    return [[others_off], [each | others_off for each in algorithms]]


def _mpich(op: str, environment: Mapping[str, str]) -> list[list[Candidate]]:
    prefix = f"MPIR_CVAR_{_MPI_NAMES.get(op, op).upper()}"
    # Otherwise the device layer may take the call, and choose for itself.
    generic = ((f"{prefix}_DEVICE_COLLECTIVE", "0"),)
    return [_row(f"{prefix}_INTRA_ALGORITHM", _MPICH.get(op, "").split(), environment, generic)]


def _nccl(op: str, default: Sequence[Case], environment: Mapping[str, str]) -> list[list[Candidate]]:
    across_nodes = default[0].shape["nodes"] > 1

    def for_op(variable: str, values: Sequence[str]) -> list[str]:
        """For this operation alone, since a list for all of them makes those fail that lack the algorithm."""
        own = f"{environment[variable]};" if environment.get(variable) else ""
        return [f"{own}{op.replace('-', '')}:{value}" for value in values]

    rows = []
    if op in _NCCL:
        algorithms = " ".join(_NCCL[op][: 1 + across_nodes]).split()
        rows.append(_row("NCCL_ALGO", for_op("NCCL_ALGO", algorithms), environment))
        protocols = _row("NCCL_PROTO", for_op("NCCL_PROTO", _NCCL_PROTOCOLS), environment)
        # A site excludes a protocol because it goes wrong there, so that stays.
        rows.append(protocols[1:] if "^" in environment.get("NCCL_PROTO", "") else protocols)
    # On one card, the ranks' kernels hang unless all fit on it together.
    if not any(map(shares_gpu, default)):
        rows.append(_row("NCCL_MIN_CTAS", ["32", "16"], environment))
    rows.append(_row("NCCL_BUFFSIZE", [str(8 << 20), str(2 << 20)], environment))
    if across_nodes:
        rows.append(_row("NCCL_IB_QPS_PER_CONNECTION", ["2", "4"], environment))
        rows.append(_row("NCCL_CROSS_NIC", ["1", "0"], environment))
    return rows


def _ignored(cases: Sequence[Case], settings: Settings) -> str:
    """Why the evidence shows that a setting had no effect, or nothing."""
    for name, value in settings.items():
        if value and name in _NCCL_EVIDENCE:
            used, wanted = _seen(cases, _NCCL_EVIDENCE[name]), value.rpartition(":")[2]
            if used and not used.keys() & set(wanted.lower().split(",")):
                return f"NCCL used {', '.join(sorted(used.values()))} and not {wanted}"
    forced = any(value and name.startswith("OMPI_MCA_coll_tuned_") for name, value in settings.items())
    if forced and (used := _seen(cases, "component")) and "tuned" not in used:
        return f"MPI used the component {', '.join(sorted(used))} and not tuned"
    return ""

"""The machine and the software behind some results."""

import re
import shlex

from gpupath.base.redaction import redact
from gpupath.base.units import counted
from gpupath.records.model import Run
from gpupath.records.origins import settings_of
from gpupath.records.results import Results
from gpupath.report.summary import describe_mpi

# The variables to show in a command: not those that turn on a log, or that container images set as labels.
_SHOWN_VARIABLE = re.compile(r"(?!UCX_PROTO_INFO|NCCL_DEBUG|(CUDA|NCCL)_VERSION$)\w+", re.ASCII)


def command_of(run: Run) -> str:
    """A command that repeats a launch, without the machine's paths. For an imported run, a comment with its source."""
    if run.imported:
        return f"# {run.source.get('tool')} in {run.source.get('file')}, from line {run.source.get('line')}"
    if not run.command:
        return "# no command was recorded"
    program, *arguments = run.command
    kept: list[str] = []
    for before, word in zip(["", *arguments], arguments, strict=False):
        if word.split("=")[0] not in ("--output", "--suite", "--overwrite") and before not in ("--output", "--suite"):
            kept.append(word)
    ranks, nodes = len(run.ranks), len({rank["host"] for rank in run.ranks})
    launcher = f"srun -N {nodes} -n {ranks} " if nodes > 1 else f"mpirun -np {ranks} " if ranks > 1 else ""
    settings = (
        f"{name}={shlex.quote(value)} "
        for name, value in settings_of(run).items()
        if _SHOWN_VARIABLE.fullmatch(name) and not value.startswith("/")
    )
    return f"{''.join(settings)}{launcher}{redact(shlex.join([program.rpartition('/')[2], *kept]))}"


def _settings(run: Run) -> set[str]:
    return {f"{name}={value}" for name, value in settings_of(run).items()}


def provenance_of(results: Results) -> dict[str, list[str]]:
    """The distinct values of each topic, such as the GPUs or the MPI."""
    facts: dict[str, dict[str, None]] = {}

    def note(topic: str, *values: object) -> None:
        facts.setdefault(topic, {}).update(dict.fromkeys(str(value) for value in values if value))

    own = [run for run in results.runs if not run.imported]
    shared = set.intersection(*map(_settings, own)) if own else set()
    for run in own:
        cards = ((rank["host"], gpu) for rank in run.ranks if (gpu := rank.get("gpu")))
        note("Nodes", *(rank["host"] for rank in run.ranks))
        note("CPU", run.cpu)
        note("GPUs", *(f"{host}: {gpu.get('name')}, {gpu.get('bus')}, {gpu.get('uuid')}" for host, gpu in cards))
        note("CUDA", *(f"{part} {version}" for part, version in run.cuda.items() if version))
        note("MPI", describe_mpi(run))
        note("gpupath", run.version)
        note("Mapped memory", *(case.evidence.get("provider") for case in run.cases))
        note("Slurm job", run.environment.get("SLURM_JOB_ID"))
        note("Environment", *shared)
        note("Environment of some launches", *_settings(run) - shared)
    note("Imported", *(run.source.get("file") for run in results.runs if run.imported))
    return {topic: _first(sorted(values)) for topic, values in facts.items() if values}


def _first(values: list[str], most: int = 64) -> list[str]:
    return values[:most] + ([f"and {counted(len(values) - most, 'other')}"] if len(values) > most else [])

"""Tells apart the runs, machines and MPI builds in a set of results, and names each by what differs."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from os.path import commonpath

from gpupath.base import redaction
from gpupath.base.outputs import printable
from gpupath.base.units import counted
from gpupath.records.identity import identity
from gpupath.records.model import Run
from gpupath.records.results import Results

_INCIDENTAL = re.compile(
    # What launchers set for each launch: Open MPI's, MPICH's and MVAPICH's, Intel's, and the scheduler.
    r"OMPI_MCA_(initial_wdir|num_procs|cpu_type|PREFIXES|orte_|plm|ess|pmix|shmem_RUNTIME)"
    r"|(MPIR_CVAR|MPICH|MVP)_(CH3_)?INTERFACE_HOSTNAME|(MV2|MVP)_(COMM_WORLD_|NODE_ID|NUM_NODES_IN_JOB)"
    r"|I_MPI_(HYDRA_|INFO_|MPIRUN|PIN_INFO|PIN_MAPPING)|CUDA_VISIBLE_DEVICES|NCCL_COMM_ID"
    # What only says where things are, or what to launch.
    r"|GPUPATH_(BENCH|TEST_|NODES|GPUS_PER_NODE|OSU)|CUDA_(CACHE_)?PATH|\w+_(HOME|ROOT|DIR|DIRECTORY|(LOG|DEBUG|INFO)_FILE)$"
)
_LONGEST_LABEL = 60


def _hosts(runs: Iterable[Run]) -> tuple[str, ...]:
    return tuple(sorted({rank["host"] for run in runs for rank in run.ranks}))


def _cards(runs: Iterable[Run], key: str) -> tuple[str, ...]:
    return tuple(sorted({str(gpu.get(key)) for run in runs for rank in run.ranks if (gpu := rank.get("gpu"))}))


def settings_of(run: Run) -> dict[str, str]:
    """The variables that somebody chose, and that can change a figure."""
    chosen = {
        name: value
        for name, value in run.environment.items()
        if name.startswith(redaction.SETTING_PREFIXES) and not _INCIDENTAL.match(name)
    }
    return redaction.without_secrets(chosen)


def _settings(run: Run) -> set[str]:
    return {f"{name}={value}" for name, value in settings_of(run).items()}


def _identities(run: Run) -> set[int]:
    return {hash(identity(case)) for case in run.cases}


def _without_repeats(runs: list[Run]) -> list[list[Run]]:
    """The nth launch of a case belongs to the nth part."""
    parts: list[list[Run]] = []
    seen: Counter[int] = Counter()
    for run in runs:
        own = _identities(run)
        place = max((seen[case] for case in own), default=0)
        for case in own:
            seen[case] = place + 1
        parts += [[]] if place == len(parts) else []
        parts[place].append(run)
    return parts


def _split(runs: Iterable[Run], key: Callable[[Run], Hashable]) -> list[list[Run]]:
    groups: dict[Hashable, list[Run]] = {}
    for run in runs:
        groups.setdefault(key(run), []).append(run)
    return list(groups.values())


def _machine_and_software(run: Run) -> Hashable:
    software = (run.mpi.get("library"), run.mpi.get("path"), run.cuda, run.version)
    return _hosts([run]), _cards([run], "uuid"), str(software), frozenset(_settings(run))


def _groups(runs: list[Run]) -> list[list[Run]]:
    """A suite is one origin, unless it ran a case on several sets of nodes. So are lone launches that are alike."""
    groups = []
    for suite in _split((run for run in runs if run.suite != run.id), lambda run: run.suite):
        places = _split(suite, lambda run: _hosts([run]))
        known = [set[int]().union(*map(_identities, place)) for place in places] if len(places) > 1 else []
        groups += places if sum(map(len, known)) > len(set[int]().union(*known)) else [suite]
    for alike in _split((run for run in runs if run.suite == run.id), _machine_and_software):
        groups += _without_repeats(alike)
    return groups


def _places(groups: list[list[Run]]) -> list[str]:
    """The file or folder that holds each, below the folder that holds them all. Nothing unless each has just one."""
    files = [{file.resolve() for file in {run.file for run in runs}} for runs in groups]
    top = commonpath([file.parent for own in files for file in own])
    names = [{printable(file.relative_to(top).parts[0]) for file in own} for own in files]
    return [own.pop() for own in names] if all(len(own) == 1 for own in names) else [""] * len(groups)


def _facts(runs: list[Run], usual_settings: set[str], place: str) -> list[str]:
    hosts, first = _hosts(runs), min(runs, key=lambda run: run.started)
    settings = set.intersection(*map(_settings, runs)) - usual_settings
    return [
        ", ".join(hosts) if len(hosts) <= 2 else f"{hosts[0]} and {counted(len(hosts) - 1, 'other')}",
        ", ".join(name.removeprefix("NVIDIA ") for name in _cards(runs, "name")) or "no GPU",
        str(first.mpi.get("library", "unknown MPI")).replace(" Version:", ""),
        f"CUDA driver {driver}" if (driver := first.cuda.get("driver")) else "",
        " ".join(sorted(settings)) or "default settings",
        place,
        first.started[:16].replace("T", " "),
    ]


def _labels(groups: list[list[Run]]) -> list[str]:
    usual = set.intersection(*(_settings(run) for runs in groups for run in runs))
    facts = [_facts(runs, usual, place) for runs, place in zip(groups, _places(groups), strict=True)]
    labels = [""] * len(groups)
    # Each fact is added only if it tells more of them apart.
    for column in zip(*facts, strict=True):
        longer = [", ".join(filter(None, pair))[:_LONGEST_LABEL] for pair in zip(labels, column, strict=True)]
        labels = longer if len(set(longer)) > len(set(labels)) else labels
    labels = [label or own[0] for label, own in zip(labels, facts, strict=True)]
    repeats, numbers = Counter(labels), Counter[str]()
    for index, label in enumerate(labels):
        numbers[label] += 1
        labels[index] = label if label and repeats[label] == 1 else f"{label} #{numbers[label]}".strip()
    return labels


def name_origins(results: Results) -> None:
    """Sets each run's `origin`. Cases are compared only within one, and its curves stand beside those of others."""
    if all(run.label for run in results.runs):
        return
    logs = {run: str(run.source.get("file", "imported")) for run in results.runs if run.imported}
    endings = Counter(name[-_LONGEST_LABEL:] for name in set(logs.values()))
    for run in results.runs:
        name = logs.get(run, "")
        # Two logs that only their beginnings tell apart must not become one origin.
        run.label = name if endings[name[-_LONGEST_LABEL:]] > 1 else name[-_LONGEST_LABEL:]
    if groups := _groups([run for run in results.runs if not run.imported]):
        for runs, label in zip(groups, _labels(groups), strict=True):
            for run in runs:
                run.label = label


def by_origin(results: Results) -> dict[str, Results]:
    """Without what was imported."""
    name_origins(results)
    own = _split((run for run in results.runs if not run.imported), lambda run: run.origin)
    return {runs[0].origin: Results(runs) for runs in own}

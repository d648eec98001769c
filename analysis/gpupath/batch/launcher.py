"""Finds by trial how to start ranks on several nodes."""

import os
import re
from collections.abc import Sequence

from gpupath import bench, launch
from gpupath.base import processes
from gpupath.base.redaction import redact
from gpupath.launch import allocation
from gpupath.launch.messages import exit_message

TRIAL_SECONDS = 60
# A short exchange, which passes only if the ranks can reach each other.
_TRIAL = ("halo", "--memory=pageable", "--dimensions=2", "--scaling=weak", "--cells=8", "--precision=100")


def candidates(library: str, offered: str, wanted: str = "") -> list[str]:
    """The plugins worth trying, the likeliest first. `offered` is what srun --mpi=list printed."""
    words = set(re.findall(r"\w+", offered))
    pmix = ["pmix", *sorted((word for word in words if word.startswith("pmix_v")), reverse=True)]
    if "CRAY" in library.upper():
        order = ["cray_shasta", "pmi2", *pmix]
    else:
        order = [*pmix, "pmi2"] if library.startswith("Open MPI") else ["pmi2", *pmix]
    return [name for name in dict.fromkeys([wanted, *order]) if name in words]


def choose(hosts: Sequence[str]) -> None:
    """Sets the variable that gpupath.launch reads, unless the user has."""
    if allocation.SRUN_MPI not in os.environ:
        os.environ[allocation.SRUN_MPI] = _first_that_works(hosts) if len(hosts) > 1 else ""
    plugin = os.environ[allocation.SRUN_MPI]
    how = f"srun --mpi={plugin}" if plugin and len(hosts) > 1 else bench.listing()["mpi"]["launcher"]
    print(f"Ranks are started by {how}", flush=True)


def _first_that_works(hosts: Sequence[str]) -> str:
    library, offered = bench.listing()["mpi"]["library"], processes.answer("srun", "--mpi=list")
    for plugin in candidates(library, offered, os.environ.get("SLURM_MPI_TYPE", "")):
        os.environ[allocation.SRUN_MPI] = plugin
        status, output = processes.run([*launch.command(len(hosts), hosts=hosts), *_TRIAL], TRIAL_SECONDS)
        if status == 0:
            return plugin
        lines = [line for line in redact(output).splitlines() if line.strip("- ") and "cpu binding" not in line]
        error = exit_message(redact(output)) or next(iter(lines), f"status {status}")
        why = f"it hung for {TRIAL_SECONDS} s" if status is None else error
        print(f"srun --mpi={plugin} does not work here: {why}", flush=True)
    return ""

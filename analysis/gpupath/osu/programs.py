"""Finds OSU's programs, the MPI that each was built for, and that MPI's launcher."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from gpupath import bench, launch
from gpupath.base.errors import Refusal
from gpupath.launch import allocation
from gpupath.records.model import Mpi

#: By the `--test` of p2p that has the same definition.
PROGRAMS = {"latency": "osu_latency", "bandwidth": "osu_bw", "bibandwidth": "osu_bibw", "rate": "osu_mbw_mr"}
# From the prefix down, as OSU 5 to 7 install themselves.
_LAYOUT = ("libexec", "osu-micro-benchmarks", "mpi", "pt2pt")
# In a process of its own, since a library that is loaded stays loaded.
_ASK_VERSION = """
import ctypes, sys
text = ctypes.create_string_buffer(1 << 16)
ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL).MPI_Get_library_version(text, ctypes.byref(ctypes.c_int()))
sys.stdout.buffer.write(text.value)
"""


def installed() -> dict[str, Path]:
    """The programs in or below GPUPATH_OSU, or else on PATH, by test."""
    named = os.environ.get("GPUPATH_OSU")
    folders = [str(Path(named, *_LAYOUT[depth:])) for depth in range(len(_LAYOUT), -1, -1)] if named else []
    found = {test: shutil.which(name, path=os.pathsep.join(folders) or None) for test, name in PROGRAMS.items()}
    if named and not any(found.values()):
        raise Refusal(f"GPUPATH_OSU={named} holds none of {', '.join(PROGRAMS.values())}; name their folder")
    return {test: Path(file).absolute() for test, file in found.items() if file}


@dataclass(frozen=True)
class Program:
    file: Path
    #: As in a run record.
    mpi: Mpi
    cuda: bool
    missing_libraries: list[str]

    @property
    def on_our_mpi(self) -> bool:
        return bool(self.mpi.get("path") == bench.listing()["mpi"]["path"])


def _describe_mpi(library: Path) -> Mpi:
    ours = bench.listing()["mpi"]
    if str(library) == ours["path"]:
        return Mpi(library=ours["library"], path=ours["path"], bundled=ours["bundled"])
    output = subprocess.run([sys.executable, "-c", _ASK_VERSION, library], capture_output=True, check=False).stdout
    name = " ".join(re.split("[,\n]", output.decode(errors="replace"))[0].split())
    return {"library": name or "unknown MPI", "path": str(library), "bundled": False}


def inspect(file: Path) -> Program:
    """Asks the dynamic loader, so the answer holds for the modules that are loaded now."""
    listed = subprocess.run(
        ["ldd", file], capture_output=True, text=True, check=False, env=os.environ | {"LC_ALL": "C"}
    )
    libraries = dict(re.findall(r"^\s*(\S+) => (not found|.+(?= \(0x))", listed.stdout, re.MULTILINE))
    missing = [name for name, path in libraries.items() if path == "not found"]
    mpis = [
        Path(path).resolve()
        for name, path in libraries.items()
        if re.match(r"lib(mpi|mpich|mpi_ibm|mpi_(gnu|cray|intel|nvidia)\w*)\.so", name) and name not in missing
    ]
    mpi: Mpi = _describe_mpi(mpis[0]) if mpis else {"library": "unknown MPI", "bundled": False}
    # A CUDA-aware MPI brings CUDA's libraries too, so only the program's own calls tell.
    return Program(file, mpi, b"cuDeviceGet" in file.read_bytes(), missing)


def _own_launcher(program: Program, *, one_node: bool) -> list[str]:
    """The launcher of the program's MPI. Under another, each rank would run as a separate job of one rank."""
    name, library = program.mpi["library"], program.mpi.get("path")
    beside = [folder / "bin/mpiexec" for folder in Path(library).parents[1:3]] if library else []
    mpiexec = next((file for file in beside if file.is_file()), None)
    per_node = 2 if one_node or launch.nodes() == 1 else 1
    binder = [sys.executable, "-m", "gpupath.launch.binding", str(per_node), "1"] if allocation.inside() else []
    binding = "core" if per_node <= launch.cpus() and not binder else "none"
    if mpiexec and name.startswith("Open MPI"):
        options = ["--map-by", f"ppr:{per_node}:node:OVERSUBSCRIBE", "--bind-to", binding]
        options += ["--allow-run-as-root"] if os.geteuid() == 0 else []
        options += [word for variable in sorted(os.environ) if variable.startswith("UCX_") for word in ("-x", variable)]
    elif mpiexec and name.startswith(("MPICH", "MVAPICH")):
        options = ["-bind-to", binding, "-ppn", str(per_node)]
    else:
        raise Refusal(
            f"no launcher is known for {program.file} ({name}); "
            "set GPUPATH_OSU_LAUNCHER to what starts two of its ranks, such as 'srun --mpi=pmi2 -N {nodes} -n 2'"
        )
    return [*allocation.whole_nodes(), str(mpiexec), *options, "-n", "2", *binder]


def launcher(program: Program, ours: str = "", *, one_node: bool = False) -> list[str]:
    """What starts two ranks of the program. `ours` is how a scheduler starts two of gpupath-bench."""
    if given := os.environ.get("GPUPATH_OSU_LAUNCHER"):
        try:
            words = shlex.split(given.replace("{nodes}", "1" if one_node else str(min(2, launch.nodes()))))
        except ValueError as error:
            raise Refusal(f"GPUPATH_OSU_LAUNCHER is not a command: {error}") from None
        if not (words and shutil.which(words[0])):
            raise Refusal(f"GPUPATH_OSU_LAUNCHER={given} does not start with a program that is installed")
        return words
    if program.on_our_mpi:
        words = shlex.split(ours) or launch.command(2, one_node=one_node)[:-1]
    else:
        words = _own_launcher(program, one_node=one_node)
    # gpupath.launch.binding would take what follows it for gpupath-bench, and ask OSU for a list of GPUs.
    return words + (
        ["/usr/bin/env", f"GPUPATH_BENCH={bench.executable()}"] if "gpupath.launch.binding" in words else []
    )

"""python -m gpupath.batch suite|benchmark|halo-scaling|acceptance [ARGUMENT]..., inside a Slurm job."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from gpupath import bench
from gpupath.base import processes
from gpupath.base.errors import Refusal, exit_status
from gpupath.batch import acceptance, launcher, scaling
from gpupath.batch.job import Job, default_folder, ranks_per_node
from gpupath.launch import allocation


def _suite(arguments: Sequence[str]) -> int:
    with processes.exit_on_signals():
        launcher.choose(allocation.hosts())
    # A resumed run has to be told its folder.
    named = any(word.partition("=")[0] in ("--output", "--resume") for word in arguments)
    output = [] if named else [f"--output={default_folder()}"]
    os.execv(sys.executable, [sys.executable, "-m", "gpupath", "run", *output, *arguments])


def _default_ranks(benchmark: str, nodes: int) -> int:
    if benchmark in ("p2p", "record", "playback"):
        return 2
    # sbatch sets this only if it was asked for tasks.
    if tasks := int(os.environ.get("SLURM_NTASKS") or 0):
        return tasks
    return max(2, nodes * ranks_per_node()) if benchmark in ("halo", "pairs") else 1


def _benchmark(given: argparse.Namespace, arguments: Sequence[str]) -> int:
    known = [entry["name"] for entry in bench.listing()["benchmarks"]]
    if not arguments or arguments[0] not in known:
        raise Refusal(f"name a benchmark first; choose from {', '.join(known)}")
    job = Job(given.output)
    ranks = given.ranks or _default_ranks(arguments[0], len(job.hosts))
    hosts = job.hosts[:ranks]
    with job.stoppable():
        launcher.choose(hosts)
        if job.run(arguments[0], arguments, ranks, hosts) == 2 and not any(job.records.iterdir()):
            return 2
    return job.report()


def _from_one(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1 up")
    return int(text)


def _run(script: str, arguments: Sequence[str]) -> int:
    if script not in ("suite", "benchmark", "halo-scaling", "acceptance"):
        raise Refusal(f"usage: {__doc__}")
    if not allocation.inside():
        raise Refusal(f"this is not a Slurm job; submit it, as in sbatch -N 2 slurm/{script}.sbatch")
    if script == "suite":
        return _suite(arguments)
    parser = argparse.ArgumentParser(prog=f"{script}.sbatch", allow_abbrev=False)
    parser.add_argument("--output", type=Path, help="a new or empty folder")
    if script == "acceptance":
        parser.add_argument("--partners", type=_from_one, default=32, help="how many others each node meets at most")
        given = parser.parse_args(arguments)
        return acceptance.run(Job(given.output), given.partners)
    if script == "benchmark":
        parser.add_argument("--ranks", type=_from_one)
        return _benchmark(*parser.parse_known_args(arguments))
    given, axes = parser.parse_known_args(arguments)
    return scaling.run(Job(given.output), axes)


def main() -> int:
    return exit_status(lambda: _run("".join(sys.argv[1:2]), sys.argv[2:]))


if __name__ == "__main__":
    sys.exit(main())

"""Starts gpupath-bench on this machine or in this allocation, alone on the node.

python -m gpupath.launch [--ranks N] [--threads N] -- BENCHMARK [ARGUMENT]...
"""

import argparse
import fcntl
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from gpupath import bench, mps
from gpupath.errors import Refusal


def nodes() -> int:
    return int(os.environ.get("SLURM_JOB_NUM_NODES", "1"))


def cpus() -> int:
    return len(os.sched_getaffinity(0))


def _ranks_per_node(ranks: int) -> int:
    return -(-ranks // nodes())


def command(ranks: int, threads: int = 1) -> list[str]:
    """The launcher of the MPI that gpupath-bench was built with, and the program."""
    mpi = bench.listing()["mpi"]
    if not Path(mpi["launcher"]).is_file():
        raise Refusal(f"the launcher of {mpi['library']} is not at '{mpi['launcher']}'; run make setup again")
    # One rank keeps all CPUs for its threads. Several get a core each, if there are enough.
    bound = ranks > 1 and threads == 1 and _ranks_per_node(ranks) <= cpus()
    options: list[str] = []
    if mpi["library"].startswith("Open MPI"):
        options = ["--map-by", f"{'node' if nodes() > 1 else 'slot'}:OVERSUBSCRIBE"]
        options += ["--bind-to", "core:overload-allowed" if bound else "none"]
        options += ["--allow-run-as-root"] if os.geteuid() == 0 else []
    elif mpi["library"].startswith(("MPICH", "MVAPICH")):
        options = ["-bind-to", "core" if bound else "none", "-ppn", str(_ranks_per_node(ranks))]
    return [mpi["launcher"], *options, "-n", str(ranks), bench.executable()]


@contextmanager
def alone_on_node() -> Iterator[None]:
    """Waits for this user's other launches here, however many ReFrame starts at once."""
    descriptor = os.open(f"/tmp/gpupath-{os.getuid()}.lock", os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def launch(arguments: Sequence[str], ranks: int, threads: int = 1) -> int:
    with ExitStack() as stack:
        # Before anything that touches the GPU.
        stack.enter_context(alone_on_node())
        environment = dict(os.environ)
        uuids = [gpu["uuid"] for gpu in bench.listing()["gpus"]]
        if nodes() == 1 and 0 < len(uuids) < ranks:
            environment |= stack.enter_context(mps.private_daemon(uuids))
        job = stack.enter_context(
            subprocess.Popen([*command(ranks, threads), *arguments], env=environment, stdin=subprocess.DEVNULL)
        )
        stack.callback(job.terminate)
        return job.wait()


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m gpupath.launch", description=__doc__)
    parser.add_argument("--ranks", type=int, default=1)
    parser.add_argument("--threads", type=int, default=1, help="the most that one rank will start")
    parser.add_argument("arguments", nargs="+", help="for gpupath-bench")
    given = parser.parse_args()
    if given.ranks < 1 or given.threads < 1:
        parser.error("--ranks and --threads start at 1")
    # An exception, so that the job and the daemon are stopped.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda number, _: sys.exit(128 + number))
    try:
        return launch(given.arguments, given.ranks, given.threads)
    except Refusal as refusal:
        print(f"gpupath: {refusal}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())

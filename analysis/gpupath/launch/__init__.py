"""Starts gpupath-bench on this machine or in this allocation, alone on the node."""

import fcntl
import os
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from gpupath import bench
from gpupath.base import processes
from gpupath.base.errors import Refusal
from gpupath.base.redaction import SETTING_PREFIXES
from gpupath.launch import allocation, mps

# Open MPI forwards its own variables to other nodes by itself. CUDA's are not forwarded: they name this node's GPUs.
_FORWARDED = tuple(prefix for prefix in SETTING_PREFIXES if prefix not in ("OMPI_MCA_", "CUDA_"))
WAITING = "gpupath: waiting for your other gpupath jobs on this node"


def nodes() -> int:
    return int(os.environ.get("SLURM_JOB_NUM_NODES", "1"))


def cpus() -> int:
    return len(os.sched_getaffinity(0))


def command(
    ranks: int,
    threads: int = 1,
    *,
    variables: Iterable[str] | None = None,
    one_node: bool = False,
    hosts: Sequence[str] = (),
) -> list[str]:
    """The launcher of the MPI that gpupath-bench was built with, or srun, and the program.

    `variables` names the launcher's environment, where that is not this process's.
    `hosts` are the nodes to use, where that is not the whole allocation.
    """
    mpi = bench.listing()["mpi"]
    spread = 1 if one_node else min(ranks, len(hosts) or nodes())
    per_node = -(-ranks // spread)
    # The ranks of a Slurm job bind themselves, since only they know their node.
    binder = (
        [sys.executable, "-m", "gpupath.launch.binding", str(per_node), str(threads)]
        if "SLURM_JOB_ID" in os.environ
        else []
    )
    plugin = os.environ.get(allocation.SRUN_MPI) if allocation.inside() else None
    has_launcher = Path(mpi["launcher"]).is_file()
    # On one node the ranks may need the CUDA_VISIBLE_DEVICES of an MPS daemon, which srun would replace.
    if plugin and (spread > 1 or not has_launcher):
        srun = allocation.srun(plugin, ranks, spread, hosts[:spread])
        return [*srun, "--kill-on-bad-exit", *binder, bench.executable()]
    if not has_launcher:
        raise Refusal(f"the launcher of {mpi['library']} is not at '{mpi['launcher']}'; run make setup again")
    # One rank keeps all CPUs for its threads. Several get a core each, if there are enough.
    bound = not binder and ranks > 1 and threads == 1 and per_node <= cpus()
    options: list[str] = []
    if mpi["library"].startswith("Open MPI"):
        mapping = f"ppr:{per_node}:node" if ranks % spread == 0 else "node"
        options = ["--map-by", f"{mapping if nodes() > 1 else 'slot'}:OVERSUBSCRIBE"]
        options += ["--host", ",".join(hosts)] if hosts else []
        options += ["--bind-to", "core:overload-allowed" if bound else "none"]
        options += ["--allow-run-as-root"] if os.geteuid() == 0 else []
        for name in sorted(os.environ if variables is None else variables):
            options += ["-x", name] if name.startswith(_FORWARDED) else []
    elif mpi["library"].startswith(("MPICH", "MVAPICH")):
        options = ["-bind-to", "core" if bound else "none", "-ppn", str(per_node)]
        options += ["-hosts", ",".join(hosts)] if hosts else []
    return [*allocation.whole_nodes(), mpi["launcher"], *options, "-n", str(ranks), *binder, bench.executable()]


def print_waiting() -> None:
    print(WAITING, file=sys.stderr, flush=True)


@contextmanager
def node_lock(on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Waits for this user's other launches here, however many ReFrame starts at once."""
    descriptor = os.open(f"/tmp/gpupath-{os.getuid()}.lock", os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            on_wait()
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def node_for(
    ranks: int, on_wait: Callable[[], None] = lambda: None, *, one_node: bool = False
) -> Iterator[dict[str, str]]:
    """Holds the node, with MPS if the ranks must share a GPU. Yields the environment to launch in."""
    with ExitStack() as stack:
        # Before anything that touches the GPU.
        stack.enter_context(node_lock(on_wait))
        environment = dict(os.environ)
        uuids = [gpu["uuid"] for gpu in bench.listing()["gpus"]]
        # A batch script runs on the job's first node, which is also where the ranks of one node go.
        here = nodes() == 1 or (one_node and os.environ.get("SLURM_NODEID") == "0")
        if here and 0 < len(uuids) < ranks:
            environment |= stack.enter_context(mps.private_daemon(uuids))
        yield environment


def launch(
    arguments: Sequence[str], ranks: int, threads: int = 1, *, one_node: bool = False, hosts: Sequence[str] = ()
) -> int:
    with ExitStack() as stack:
        environment = stack.enter_context(node_for(ranks, print_waiting, one_node=one_node))
        job = stack.enter_context(
            subprocess.Popen(
                [*command(ranks, threads, one_node=one_node, hosts=hosts), *arguments],
                env=environment,
                stdin=subprocess.DEVNULL,
                preexec_fn=processes.ending_with_parent(),
            )
        )
        stack.callback(job.terminate)
        return job.wait()

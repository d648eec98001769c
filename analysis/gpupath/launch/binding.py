"""Binds a rank to cores near its GPU and that GPU's network card, then executes the program.

python -m gpupath.launch.binding RANKS_ON_NODE THREADS PROGRAM [ARGUMENT]...
"""

import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from gpupath import bench
from gpupath.base.errors import Refusal
from gpupath.launch import pci

# In the order in which gpupath-bench reads them to choose its GPU.
_LOCAL_RANK = (
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "MV2_COMM_WORLD_LOCAL_RANK",
    "MPI_LOCALRANKID",
    "PALS_LOCAL_RANKID",
    "SLURM_LOCALID",
)


def _cpu_list(file: Path) -> set[int]:
    """From text such as 0-3,8."""
    spans = [span.split("-") for span in pci.read(file).split(",") if span]
    return {cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1)}


def _near(root: Path, gpu: str | None, allowed: set[int]) -> set[int]:
    """Where the GPU and its card are on different sockets, the GPU decides."""
    cards = pci.network_cards(root)
    if gpu:
        device = pci.device(root, gpu)
        allowed = allowed & _cpu_list(device.folder / "local_cpulist") or allowed
        names, _ = pci.nearest(device, cards)
        cards = [card for card in cards if card.name in names]
    else:
        cards = [card for card in cards if card.up]
        cards = [card for card in cards if card.rdma] or cards
    return allowed & {cpu for card in cards for cpu in _cpu_list(card.device.folder / "local_cpulist")} or allowed


def _share(root: Path, cpus: set[int], place: int, among: int, threads: int) -> set[int]:
    """Whole cores, or nothing if there are too few."""
    siblings = "sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    cores = sorted({tuple(sorted(cpus & _cpu_list(root / siblings.format(cpu)) or {cpu})) for cpu in cpus})
    each = len(cores) // among
    return {cpu for core in cores[place * each : (place + 1) * each] for cpu in core} if each >= threads else set()


def layout(root: Path, gpus: Sequence[str], allowed: set[int], ranks: int, threads: int) -> list[set[int]]:
    """The CPUs of each rank of a node. `gpus` are PCI addresses, which the ranks take in turn."""
    places = [_near(root, gpu, allowed) for gpu in gpus] or [_near(root, None, allowed)]
    # If the near cores are too few for each rank to have its own, all allowed cores are divided.
    for wanted in ([places[rank % len(places)] for rank in range(ranks)], [allowed] * ranks):
        shares = [
            _share(root, cpus, wanted[:n].count(cpus), wanted.count(cpus), threads) for n, cpus in enumerate(wanted)
        ]
        if all(shares) and sum(map(len, shares)) == len(set().union(*shares)):
            return shares
    return [allowed] * ranks


def main() -> None:
    ranks, threads, program = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]
    rank = next((int(os.environ[name]) for name in _LOCAL_RANK if os.environ.get(name)), 0)
    root = Path("/")
    gpus: list[str] = []
    # If gpupath-bench cannot start, it says why itself.
    with suppress(Refusal):
        gpus = [gpu["bus"] for gpu in bench.listing()["gpus"]] if pci.nvidia_cards(root) else []
    os.sched_setaffinity(0, layout(root, gpus, os.sched_getaffinity(0), max(ranks, rank + 1), threads)[rank])
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execvp(program[0], program)


if __name__ == "__main__":
    main()

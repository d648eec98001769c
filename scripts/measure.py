"""Measures the figures of docs/measurements.md on this machine, and prints them as Markdown tables.

Needs the programs that `make test` builds. `network` and `alarms` also need root, Slurm and, for `network`, iperf3. A
part that cannot be measured says why, and the exit status is then 1.
"""

import argparse
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

from gpupath import bench
from gpupath.base.errors import Refusal
from gpupath.base.processes import exit_on_signals
from gpupath.records import reader
from gpupath.records.codes import spoilers
from measurements import allreduce, control, false_alarms, kernels, network, paths, peers, scale, streams
from measurements.rig import Rig, Table, Unmeasured

Part = Callable[[Rig], Iterator[Table]]
ON_GPU: dict[str, Part] = {
    "links": peers.links,
    "osu": peers.messages,
    "allreduce": allreduce.kernel_beside_nccl,
    "nccl-tests": allreduce.nccl_beside_nccl_tests,
    "kernels": kernels.measure,
    "paths": paths.measure,
    "fused": paths.fused,
    "shared": paths.shared,
    "nvshmem": paths.nvshmem,
    "control": control.measure,
    "streams": streams.on_gpu,
}
ON_HOST: dict[str, Part] = {
    "collectives": peers.collectives,
    "puts": peers.puts,
    "caches": kernels.caches,
    "camera": streams.camera,
    "network": network.measure,
    "alarms": false_alarms.measure,
    "scale": scale.measure,
}
PARTS = ON_GPU | ON_HOST


def measure(name: str, rig: Rig) -> tuple[list[str], bool]:
    """Its tables, and whether they are complete. One part's failure costs no other's figures."""
    texts = []
    try:
        if name in ON_GPU and not bench.listing()["gpus"]:
            raise Unmeasured("no GPU is visible")
        for table in PARTS[name](rig):
            texts.append(table.markdown())
    except (Unmeasured, Refusal, OSError, subprocess.SubprocessError) as reason:
        return [*texts, f"Not measured: {reason}"], False
    if spoiled := sorted(
        {code for case in reader.read(sorted(rig.folder.rglob("*.jsonl"))).cases for code in spoilers(case)}
    ):
        texts.append(f"Some of these figures are spoiled by {' and '.join(spoiled)}.")
    return texts, True


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new or empty one, for the records and figures.md")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS), metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--rounds", type=int, choices=range(1, 21), default=3, metavar="N", help="launches of each")
    parser.add_argument("--runs", type=int, default=120, help="for alarms: runs on one node, and a quarter on two")
    given = parser.parse_args(arguments)
    if given.runs < 25:
        parser.error("--runs starts at 25, which gives five slowed ones")
    if given.folder.exists() and (not given.folder.is_dir() or any(given.folder.iterdir())):
        parser.error(f"{given.folder} is not an empty folder")
    sections, complete = [], True
    for name in dict.fromkeys(given.only):
        (folder := given.folder.absolute() / name).mkdir(parents=True)
        with exit_on_signals(), ExitStack() as stack:
            texts, whole = measure(name, Rig(folder, given.rounds, given.runs, stack))
        sections += [f"## {name}", *texts]
        complete &= whole
        (given.folder / "figures.md").write_text("\n\n".join(sections) + "\n")
    print("", *sections, sep="\n\n")
    return 0 if complete else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

"""Measures the streaming benchmarks beside their ceilings. Exits with 1 if a target is missed or cannot be measured.

Each file stream_targets_PART.py here has, for some of the places below, a function of that name, which takes a Rig and
yields Verdicts. The cluster needs root, Slurm and iperf3.
"""

import argparse
import importlib
import sys
from contextlib import ExitStack
from pathlib import Path

from gpupath import bench
from gpupath.base.processes import exit_on_signals
from stream_rig import Rig, Unmeasured, Verdict

PLACES = ("host", "cluster", "gpu")
PARTS = sorted(file.stem.removeprefix("stream_targets_") for file in Path(__file__).parent.glob("stream_targets_*.py"))


def main(folder: Path, parts: list[str], places: list[str], rounds: int) -> int:
    folder.mkdir(parents=True, exist_ok=True)
    verdicts: list[Verdict] = []
    with exit_on_signals(), ExitStack() as stack:
        rig = Rig(folder.absolute(), rounds, stack)
        for place in places:
            for part in parts:
                measure = getattr(importlib.import_module(f"stream_targets_{part}"), place, lambda _: ())
                try:
                    verdicts.extend(measure(rig))
                except Unmeasured as reason:
                    verdicts.append(Verdict(f"{part}, {place}: not measured: {reason}", met=False))
    print("", *(f"{verdict.line}{'' if verdict.met else ': MISSED'}" for verdict in verdicts), sep="\n")
    return 0 if all(verdict.met for verdict in verdicts) else 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the records")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--on", nargs="+", choices=PLACES, help="host, and gpu if one is visible, else cluster")
    parser.add_argument("--rounds", type=int, choices=range(1, 21), default=3, metavar="N", help="launches of each")
    given = parser.parse_args()
    usual = ["host", "gpu" if bench.listing()["gpus"] else "cluster"]
    sys.exit(main(given.folder, given.only, given.on or usual, given.rounds))

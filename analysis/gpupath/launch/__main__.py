"""Starts gpupath-bench on this machine or in this allocation, alone on the node.

python -m gpupath.launch [--ranks N] [--threads N] [--one-node] -- BENCHMARK [ARGUMENT]...
"""

import argparse
import signal
import sys
from pathlib import Path

from gpupath import bench
from gpupath.base.errors import exit_status
from gpupath.launch import launch


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m gpupath.launch", description=__doc__)
    parser.add_argument("--ranks", type=int, default=1)
    parser.add_argument("--threads", type=int, default=1, help="the most that one rank will start")
    parser.add_argument("--one-node", action="store_true", help="do not spread the ranks over the allocation")
    parser.add_argument("--listing", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("arguments", nargs="+", help="for gpupath-bench")
    given = parser.parse_args()
    if given.ranks < 1 or given.threads < 1:
        parser.error("--ranks and --threads start at 1")
    if given.listing:
        bench.use_saved_listing(given.listing)
    # An exception, so that the job and the daemon are stopped.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda number, _: sys.exit(128 + number))
    return launch(given.arguments, given.ranks, given.threads, one_node=given.one_node)


if __name__ == "__main__":
    sys.exit(exit_status(main))

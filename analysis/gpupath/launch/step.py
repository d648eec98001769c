"""One launch of a ReFrame test. It does what `python -m gpupath.launch` does, but starts sooner without Typer.

python -m gpupath.launch.step RANKS THREADS one-node|spread LISTING BENCHMARK [ARGUMENT]...

LISTING is a file with this node's `gpupath-bench list --json`, or empty.
"""

import sys
from pathlib import Path

from gpupath import bench
from gpupath.base.errors import exit_status
from gpupath.base.processes import exit_on_signals
from gpupath.launch import launch


def main() -> int:
    ranks, threads, placement, listing, *arguments = sys.argv[1:]
    if listing:
        bench.use_saved_listing(Path(listing))
    with exit_on_signals():
        return launch(arguments, int(ranks), int(threads), one_node=placement == "one-node")


if __name__ == "__main__":
    sys.exit(exit_status(main))

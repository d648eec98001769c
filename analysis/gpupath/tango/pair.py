"""python -m gpupath.tango.pair [CLIENT'S OPTION]...: a device on loopback and one client, alone on the node."""

import subprocess
import sys

from gpupath import launch
from gpupath.base.errors import Refusal
from gpupath.base.processes import exit_on_signals
from gpupath.tango.local import local_device


def main() -> int:
    try:
        with exit_on_signals(), launch.alone_on_node(), local_device() as url:
            return subprocess.call([sys.executable, "-m", "gpupath.tango", "client", url, *sys.argv[1:]])
    except Refusal as refusal:
        print(f"gpupath: {refusal}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())

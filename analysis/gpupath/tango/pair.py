"""python -m gpupath.tango.pair [CLIENT'S OPTION]...: a device on loopback and one client, alone on the node."""

import subprocess
import sys

from gpupath import launch
from gpupath.base.errors import exit_status
from gpupath.base.processes import exit_on_signals
from gpupath.tango.local import local_device


def main() -> int:
    with exit_on_signals(), launch.node_lock(), local_device() as url:
        return subprocess.call([sys.executable, "-m", "gpupath.tango", "client", url, *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(exit_status(main))

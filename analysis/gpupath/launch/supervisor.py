"""Runs a command, and ends all that it started once it or its caller is gone, also after SIGKILL.

python -m gpupath.launch.supervisor COMMAND...

SIGINT is passed on. SIGTERM ends everything, and the caller arranges for the kernel to send it when the caller dies.
Inherited descriptors stay open until the last process has ended, so a lock among them is held that long.
"""

import ctypes
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

from gpupath.base.processes import GRACE_SECONDS, ending_with_parent, family_of

_PR_SET_CHILD_SUBREAPER = 36


def _descendants() -> set[int]:
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    return family_of(os.getpid()) - {os.getpid()}


def _send(pids: set[int], stop: signal.Signals) -> None:
    for pid in pids:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, stop)


def _end_descendants() -> None:
    """A launcher needs SIGTERM to end its ranks on other nodes. A process that is stuck in a driver is left."""
    _send(_descendants(), signal.SIGTERM)
    began = time.monotonic()
    while (left := _descendants()) and (waited := time.monotonic() - began) < 5 * GRACE_SECONDS:
        if waited > 2 * GRACE_SECONDS:
            _send(left, signal.SIGKILL)
        time.sleep(0.02)


def main() -> int:
    # Orphans become our children, whichever session they are in.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
    # A shell starts background jobs with SIGINT ignored. The command would inherit that, but not a handler.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    child = subprocess.Popen(sys.argv[1:], preexec_fn=ending_with_parent(signal.SIGKILL))
    signal.signal(signal.SIGINT, lambda number, _: child.send_signal(number))
    signal.signal(signal.SIGTERM, lambda *_: child.kill())
    status = child.wait()
    _end_descendants()
    return status


if __name__ == "__main__":
    sys.exit(main())

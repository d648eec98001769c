"""A private MPS daemon, so that ranks on one GPU run side by side and not in time slices."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gpupath.base.processes import ending_with_parent

CONTROL = "nvidia-cuda-mps-control"
TIMEOUT_SECONDS = 10


def _control(command: str, environment: dict[str, str]) -> bool:
    try:
        done = subprocess.run(
            [CONTROL],
            input=f"{command}\n",
            env=environment,
            text=True,
            capture_output=True,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return False
    return done.returncode == 0


def _wait_until_ready(daemon: subprocess.Popen[bytes], environment: dict[str, str]) -> bool:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while daemon.poll() is None and time.monotonic() < deadline:
        if _control("get_server_list", environment):
            return True
        time.sleep(0.02)
    return False


def _stop(daemon: subprocess.Popen[bytes], environment: dict[str, str]) -> None:
    _control("quit", environment)
    with suppress(subprocess.TimeoutExpired):
        daemon.wait(TIMEOUT_SECONDS)
    daemon.kill()
    daemon.wait()


@contextmanager
def private_daemon(gpu_uuids: list[str]) -> Iterator[dict[str, str]]:
    """Yields the variables that its clients need: none if MPS cannot start, or if the site runs its own."""
    if shutil.which(CONTROL) is None:
        print(f"gpupath: {CONTROL} was not found, so ranks on one GPU will take turns", file=sys.stderr)
        yield {}
        return
    if _control("get_server_list", dict(os.environ)):
        yield {}
        return
    # Not TMPDIR, which may be too long for a socket's name.
    with tempfile.TemporaryDirectory(prefix="gpupath-mps-", dir="/tmp") as folder:
        # The daemon numbers its GPUs afresh, so they are named by UUID.
        variables = {
            "CUDA_MPS_PIPE_DIRECTORY": folder,
            "CUDA_MPS_LOG_DIRECTORY": folder,
            "CUDA_VISIBLE_DEVICES": ",".join(gpu_uuids),
        }
        environment = os.environ | variables
        # In the foreground it stays in this process group, and so ends with a job that is killed.
        with (Path(folder) / "output").open("wb") as log:
            daemon = subprocess.Popen(
                [CONTROL, "-f"],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                preexec_fn=ending_with_parent(),
            )
        try:
            started = _wait_until_ready(daemon, environment)
            if not started:
                print("gpupath: MPS did not start, so ranks on one GPU will take turns", file=sys.stderr)
            yield variables if started else {}
        finally:
            _stop(daemon, environment)

"""Runs the device on loopback for as long as it is needed."""

import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from gpupath.base.errors import Refusal
from gpupath.base.processes import GRACE_SECONDS
from gpupath.tango import url_of


@contextmanager
def local_device(*options: str, environment: Mapping[str, str] | None = None) -> Iterator[str]:
    """Yields its URL."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = url_of("127.0.0.1", port)
    command = [sys.executable, "-m", "gpupath.tango", "device", f"--port={port}", *options]
    with subprocess.Popen(
        command, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
    ) as device:
        try:
            if not any(url in line for line in device.stdout or ()):
                raise Refusal("the TANGO device did not start")
            yield url
        finally:
            device.terminate()
            try:
                device.wait(GRACE_SECONDS)
            except subprocess.TimeoutExpired:
                device.kill()

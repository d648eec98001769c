"""The process of gpupath-bench that makes the device's frames and serves the fast channel."""

import os
import secrets
import subprocess
from contextlib import ExitStack
from dataclasses import dataclass

from gpupath import bench
from gpupath.base.errors import Refusal
from gpupath.tango.frames import Ring

MOST_EDGE = 8192


@dataclass(frozen=True)
class Settings:
    edge: int = 512
    slots: int = 64
    period_us: int = 0


class RunningCamera:
    def __init__(self, settings: Settings, net_device: str) -> None:
        if settings.slots * settings.edge**2 > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2:
            raise Refusal("the ring would take over half of this machine's memory; lower slots or edge")
        self.seed = secrets.randbits(63)
        with ExitStack() as stack:
            ring = os.memfd_create("gpupath-camera")
            stack.callback(os.close, ring)
            axes = [f"--frame={settings.edge}", f"--slots={settings.slots}", f"--period={settings.period_us}us"]
            own = [f"--fresh-process={word}" for word in (ring, self.seed, net_device) if word != ""]
            command = [bench.executable(), "camera", "--source=tango", "--channel=rma", *axes, *own]
            # It ends when its input does, so it cannot outlive this process.
            self._process = stack.enter_context(
                subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, pass_fds=[ring])
            )
            word, _, rest = self._first_status().partition(" ")
            self.fast_channel, self.fast_channel_problem = (rest, "") if word == "ready" else ("", rest)
            self.ring = Ring(ring, settings.edge, settings.slots)
            self._stack = stack.pop_all()

    def _first_status(self) -> str:
        line = "it said nothing"
        # UCX's warnings may come first.
        for line in self._process.stdout or ():
            if line.startswith(("ready ", "without ")):
                return line.strip()
        raise Refusal(f"the camera's process did not start: {line.strip()}")

    def alive(self) -> bool:
        return self._process.poll() is None

    def stop(self) -> None:
        self._stack.close()

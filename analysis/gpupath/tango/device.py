"""The TANGO device. It needs no database."""

import dataclasses
import time

from tango import AttrWriteType, DevState, DevUChar
from tango.server import Device, attribute, command, run

from gpupath.base.errors import Refusal
from gpupath.tango import DEVICE_NAME, url_of
from gpupath.tango.camera import MOST_EDGE, RunningCamera, Settings
from gpupath.tango.frames import Pixels

_TRIES = 1000


def _setting(name: str, least: int, most: int, doc: str) -> attribute:
    def read(device: "Camera") -> int:
        return int(getattr(device.settings, name))

    def write(device: "Camera", value: int) -> None:
        if device.camera and value != read(device):
            raise Refusal(f"{name} cannot change while the camera runs; Stop it first")
        if not least <= value <= most:
            raise Refusal(f"{name} is from {least} to {most}")
        device.settings = dataclasses.replace(device.settings, **{name: value})

    return attribute(dtype=int, access=AttrWriteType.READ_WRITE, fget=read, fset=write, doc=doc)


class Camera(Device):
    """A simulated camera."""

    net_device = ""
    camera: RunningCamera | None = None

    edge = _setting("edge", 16, MOST_EDGE, "Of the square frame, in pixels of one byte")
    slots = _setting("slots", 2, 2**16, "Frames in the ring")
    period_us = _setting("period_us", 0, 10**6, "Between frames; 0 is free-running")

    def init_device(self) -> None:
        super().init_device()
        self.settings = Settings()

    def delete_device(self) -> None:
        self.Stop()

    def dev_state(self) -> DevState:
        if self.camera is None:
            return DevState.STANDBY
        return DevState.RUNNING if self.camera.alive() else DevState.FAULT

    def running(self) -> RunningCamera:
        if self.camera is None or not self.camera.alive():
            raise Refusal("the camera is not running; Start it")
        return self.camera

    @command
    def Start(self) -> None:
        if self.dev_state() != DevState.RUNNING:
            self.Stop()
            self.camera = RunningCamera(self.settings, self.net_device)

    @command
    def Stop(self) -> None:
        if self.camera:
            self.camera.stop()
        self.camera = None

    @attribute(dtype=int, doc="With a frame's number, it gives the frame's noise")
    def seed(self) -> int:
        return self.camera.seed if self.camera else 0

    @attribute(dtype=int, doc="Since Start")
    def frames_made(self) -> int:
        return self.camera.ring.made() if self.camera else 0

    @attribute(dtype=float, doc="That the device has used, without the camera's own process")
    def cpu_seconds(self) -> float:
        return time.process_time()

    @attribute(dtype=str, doc="The UCX address and key of the ring, or nothing")
    def fast_channel(self) -> str:
        return self.camera.fast_channel if self.camera else ""

    @attribute(dtype=str, doc="Why there is no fast channel")
    def fast_channel_problem(self) -> str:
        return self.camera.fast_channel_problem if self.camera else "the camera is not running"

    @attribute(dtype=((DevUChar,),), max_dim_x=MOST_EDGE, max_dim_y=MOST_EDGE, doc="The newest whole frame")
    def frame(self) -> Pixels:
        ring = self.running().ring
        for _ in range(_TRIES):
            if (pixels := ring.newest()) is not None:
                return pixels
        raise Refusal("the camera overwrote every frame before it was read; raise slots or period_us")


def serve(address: str, port: int, net_device: str) -> None:
    """Until SIGINT or SIGTERM."""
    Camera.net_device = net_device
    arguments = ["Camera", "gpupath", "-nodb", "-dlist", DEVICE_NAME, "-ORBendPoint", f"giop:tcp:{address}:{port}"]
    run(
        [Camera],
        arguments,
        msg_stream=None,
        post_init_callback=lambda: print(url_of(address, port), flush=True),
        raises=True,
    )

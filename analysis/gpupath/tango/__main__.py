"""python -m gpupath.tango device|client"""

import importlib.util
import socket
import sys
from enum import Enum
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated

import typer

from gpupath import bench
from gpupath.base import arguments, outputs
from gpupath.base.errors import Refusal, exit_status
from gpupath.base.processes import exit_on_signals
from gpupath.base.programs import new_app
from gpupath.base.units import format_quantity
from gpupath.tango import url_of

LOOPBACK, PORT = "127.0.0.1", 45450
_DEFAULT_URL = url_of(LOOPBACK, PORT)
app = new_app()


class Channel(str, Enum):
    auto = "auto"
    rma = "rma"
    attribute = "attribute"


class Memory(str, Enum):
    pageable = "pageable"
    pinned = "pinned"
    device = "device"


class Fault(str, Enum):
    corrupt = "corrupt"


def _require_pytango() -> None:
    if importlib.util.find_spec("tango") is None:
        raise Refusal("PyTango is not installed; install gpupath's tango extra, as with pip install '.[tango]'")


@app.callback()
def _tango() -> None:
    """A simulated camera as a TANGO device, and a client that measures it."""


@app.command()
def device(
    address: Annotated[str, typer.Option(help="An IPv4 address of this machine, to listen on.")] = LOOPBACK,
    port: Annotated[int, typer.Option(min=1, max=65535)] = PORT,
    net_device: Annotated[
        str | None, typer.Option(help="For the fast channel. [default: lo on loopback, and else all]")
    ] = None,
) -> None:
    """Serve until interrupted."""
    try:
        default_device = "lo" if IPv4Address(address).is_loopback else ""
    except ValueError:
        raise Refusal(f"--address: '{address}' is not an IPv4 address such as {LOOPBACK}") from None
    _require_pytango()
    from gpupath.tango.device import serve

    bench.executable()
    try:
        socket.create_server((address, port)).close()
    except OSError as error:
        raise Refusal(f"cannot listen on {address}:{port}: {error.strerror}") from None
    serve(address, port, default_device if net_device is None else net_device)


@app.command()
def client(
    url: Annotated[str, typer.Argument(help="As the device prints it.")] = _DEFAULT_URL,
    channel: Channel = Channel.auto,
    memory: Annotated[Memory, typer.Option(help="For rma.")] = Memory.pageable,
    frame: Annotated[int | None, typer.Option(help="Set the edge of the frame.")] = None,
    slots: Annotated[int | None, typer.Option(help="Set the number of frames in the ring.")] = None,
    period: Annotated[str | None, typer.Option(help="Set the time between frames; 0 is free-running.")] = None,
    budget: str = "2s",
    suite: str = "",
    output: Annotated[Path | None, typer.Option(help="A new file for the records.")] = None,
    inject: Annotated[Fault | None, typer.Option(help="To see the check fail.")] = None,
) -> None:
    """List the device's properties, and measure."""
    seconds = arguments.seconds("--budget", budget, most=10_000)
    period_us = None if period is None else round(1e6 * arguments.seconds("--period", period, allow_zero=True))
    if channel is Channel.attribute and memory is not Memory.pageable:
        raise Refusal("the attribute arrives in pageable memory")
    _require_pytango()
    from gpupath.records import writer
    from gpupath.tango.client import Request, run_client

    request = Request(url, channel.value, memory.value, seconds, suite, corrupt=inject is not None)
    settings = {"edge": frame, "slots": slots, "period_us": period_us}
    if output:
        outputs.check_records_name(output)
        outputs.check_new(output)
        outputs.check_writable(output)
    with exit_on_signals():
        run = run_client(request, {name: value for name, value in settings.items() if value is not None})
        if output:
            outputs.write_output(output, "".join(writer.lines_of(run)))

    (case,) = run.cases
    if not case.verified:
        print(f"FAILED: {case.reason}")
        raise typer.Exit(1)
    shown = {name: case.metrics[name] for name in ("bandwidth", "latency")}
    figures = (f"{name} {format_quantity(metric.value, metric.unit)}" for name, metric in shown.items())
    print(*figures, f"via {case.evidence['transport']}", sep=", ")


if __name__ == "__main__":
    sys.exit(exit_status(app))

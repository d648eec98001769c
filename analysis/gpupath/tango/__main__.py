"""A simulated camera as a TANGO device, and a client that measures it."""

import argparse
import importlib.util
import ipaddress
import re
import socket
import sys
from pathlib import Path

from gpupath import bench
from gpupath.base import outputs
from gpupath.base.errors import Refusal, exit_status
from gpupath.base.processes import exit_on_signals
from gpupath.base.units import format_quantity
from gpupath.tango import url_of

LOOPBACK, PORT = "127.0.0.1", 45450


def _microseconds(text: str) -> int:
    if not (time := re.fullmatch(r"(\d*\.?\d+)(us|ms|s)|0", text)):
        raise argparse.ArgumentTypeError(f"'{text}' is not a time such as 500ms or 2s")
    return round(float(time[1]) * {"us": 1, "ms": 1e3, "s": 1e6}[time[2]]) if time[1] else 0


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m gpupath.tango", description=__doc__)
    roles = parser.add_subparsers(dest="role", required=True)
    device = roles.add_parser("device", help="serve until interrupted")
    device.add_argument("--address", type=ipaddress.IPv4Address, default=LOOPBACK, help="of this machine, to listen on")
    device.add_argument("--port", type=int, default=PORT)
    device.add_argument("--net-device", help="for the fast channel; by default lo on loopback, and else all")
    client = roles.add_parser("client", help="list the properties, and measure")
    client.add_argument("url", nargs="?", default=url_of(LOOPBACK, PORT), help="as the device prints it")
    client.add_argument("--channel", choices=("auto", "rma", "attribute"), default="auto")
    client.add_argument("--memory", choices=("pageable", "pinned", "device"), default="pageable", help="for rma")
    client.add_argument("--frame", dest="edge", type=int, help="set the edge of the frame")
    client.add_argument("--slots", type=int, help="set the number of frames in the ring")
    client.add_argument("--period", dest="period_us", type=_microseconds, help="set it; 0 is free-running")
    client.add_argument("--budget", type=_microseconds, default="2s")
    client.add_argument("--suite", default="")
    client.add_argument("--output", type=Path, help="a new file for the records")
    client.add_argument("--inject", choices=("corrupt",), help="to see the check fail")
    given = parser.parse_args()
    if given.role == "device" and not 0 < given.port < 2**16:
        parser.error("--port is from 1 to 65535")
    if given.role == "client" and not 0 < given.budget <= 10**10:
        parser.error("--budget is above 0 and at most 10000s")
    if given.role == "client" and given.channel == "attribute" and given.memory != "pageable":
        parser.error("the attribute arrives in pageable memory")
    return given


def _device(given: argparse.Namespace) -> int:
    from gpupath.tango.device import serve

    bench.executable()
    try:
        socket.create_server((str(given.address), given.port)).close()
    except OSError as error:
        raise Refusal(f"cannot listen on {given.address}:{given.port}: {error.strerror}") from None
    usual = "lo" if given.address.is_loopback else ""
    serve(str(given.address), given.port, usual if given.net_device is None else given.net_device)
    return 0


def _client(given: argparse.Namespace) -> int:
    from gpupath.records import writer
    from gpupath.tango.client import Request, pull

    request = Request(given.url, given.channel, given.memory, given.budget / 1e6, given.suite, bool(given.inject))
    settings = {name: value for name in ("edge", "slots", "period_us") if (value := getattr(given, name)) is not None}
    if given.output:
        outputs.check_records_name(given.output)
        outputs.check_new(given.output)
        outputs.check_writable(given.output)
    with exit_on_signals():
        run = pull(request, settings)
        if given.output:
            outputs.write_output(given.output, "".join(writer.lines_of(run)))

    (case,) = run.cases
    if not case.verified:
        print(f"FAILED: {case.reason}")
        return 1
    shown = {name: case.metrics[name] for name in ("bandwidth", "latency")}
    figures = (f"{name} {format_quantity(metric.value, metric.unit)}" for name, metric in shown.items())
    print(*figures, f"via {case.evidence['transport']}", sep=", ")
    return 0


def main() -> int:
    given = _arguments()
    if importlib.util.find_spec("tango") is None:
        raise Refusal("PyTango is not installed; install gpupath's tango extra, as with pip install '.[tango]'")
    return _device(given) if given.role == "device" else _client(given)


if __name__ == "__main__":
    sys.exit(exit_status(main))

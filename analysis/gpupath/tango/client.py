"""The device's client: lists its properties, and measures the fast channel or else the attribute."""

import json
import secrets
import socket
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import tango

from gpupath import __version__, launch, processes, reader
from gpupath.errors import Refusal
from gpupath.tango import attribute

# Starting fills the ring.
_PATIENCE_MS = 60_000


@dataclass(frozen=True)
class Request:
    url: str
    channel: str = "auto"
    memory: str = "pageable"
    budget: float = 2
    suite: str = ""
    corrupt: bool = False


class _NoFastChannel(Exception):
    pass


def _list_properties(device: Any) -> None:
    for info in device.attribute_list_query():
        if info.data_format == tango.AttrDataFormat.SCALAR and info.name != "Status":
            # Whoever has the fast channel's key can read the ring.
            value = device.read_attribute(info.name).value
            print(f"{info.name}: {'announced' if info.name == 'fast_channel' and value else value}")


def _by_fast_channel(device: Any, request: Request) -> str:
    if not (announcement := device.fast_channel):
        raise _NoFastChannel(device.fast_channel_problem)
    with tempfile.TemporaryDirectory() as folder:
        connect, output = Path(folder, "fast-channel"), Path(folder, "camera.jsonl")
        connect.write_text(announcement)
        options = {
            **{"channel": "rma", "source": "tango", "memory": request.memory, "connect": connect, "output": output},
            **{"frame": device.edge, "slots": device.slots, "period": f"{device.period_us}us"},
            **{"budget": f"{request.budget:f}s", "timeout": f"{request.budget + 30:f}s"},
            **({"suite": request.suite} if request.suite else {}),
            **({"inject": "corrupt"} if request.corrupt else {}),
        }
        try:
            command = [*launch.command(1), "camera", *(f"--{name}={value}" for name, value in options.items())]
            _, said = processes.run(command, 10 * request.budget + 120)
            cases = reader.read([output]).cases if output.exists() else []
        except Refusal as refusal:
            raise _NoFastChannel(str(refusal)) from None
        # A channel that connected and then failed is a finding, and no reason to try another way.
        if output.exists() and not any(case.status == "skipped" for case in cases):
            return output.read_text()
        last_words = next(
            (line for line in said.splitlines() if "gpupath-bench" in line), "gpupath-bench gave no result"
        )
        raise _NoFastChannel(cases[0].reason if cases else last_words)


def _by_attribute(device: Any, request: Request, fallback: str) -> str:
    started = datetime.now(timezone.utc)
    run = f"{started:%Y%m%dT%H%M%SZ}-{secrets.token_hex(4)}"
    params = {
        **{"channel": "attribute", "memory": "pageable", "source": "tango", "period": device.period_us},
        **{"slots": device.slots, "window": 1, "frame": device.edge},
    }
    case: dict[str, Any] = {"benchmark": "camera", "shape": {"ranks": 1, "nodes": 1, "gpus": 0}, "params": params}
    try:
        metrics = attribute.measure(device, request.budget, corrupt=request.corrupt)
        case |= {"status": "ok", "verified": True, "metrics": metrics}
    except attribute.WrongData as error:
        case |= {"status": "failed", "reason": str(error), "verified": False, "metrics": {}}
    warnings = attribute.warnings(case["metrics"])
    evidence = {"transport": "corba", "tool": f"PyTango {tango.__version__}", "clients": 1}
    records: dict[str, dict[str, Any]] = {
        "run": {
            **{"suite": request.suite or run, "started": f"{started:%Y-%m-%dT%H:%M:%SZ}", "version": __version__},
            "command": ["python", "-m", "gpupath.tango", *sys.argv[1:]],
            **{"mpi": {"library": "no MPI"}, "ranks": [{"host": socket.gethostname(), "gpu": None}]},
        },
        "plan": {"benchmark": "camera", "cases": [params]},
        "case": case | {"evidence": evidence | ({"fallback": fallback} if fallback else {}), "warnings": warnings},
        "end": {"ok": int(case["verified"]), "skipped": 0, "failed": int(not case["verified"])},
    }
    lines = ({"schema": reader.SCHEMA, "record": kind, "run": run} | fields for kind, fields in records.items())
    return "".join(json.dumps(line) + "\n" for line in lines)


def _measure(device: Any, request: Request) -> str:
    fallback = ""
    if request.channel != "attribute":
        try:
            records = _by_fast_channel(device, request)
            print("Channel: rma, the fast channel")
            return records
        except _NoFastChannel as reason:
            fallback = str(reason)
        if request.channel == "rma" or request.memory != "pageable":
            raise Refusal(f"the fast channel did not connect: {fallback}")
    print(f"Channel: attribute{f', since the fast channel did not connect: {fallback}' if fallback else ''}")
    return _by_attribute(device, request, fallback)


def _placed(records: str, device: Any) -> str:
    """The client is one process, so only the device can say that a network lay between them."""
    if device.info().server_host.split(".")[0] == socket.gethostname().split(".")[0]:
        return records
    lines = [json.loads(line) for line in records.splitlines()]
    for case in (line for line in lines if line["record"] == "case"):
        case["shape"]["nodes"] = 2
    return "".join(json.dumps(line) + "\n" for line in lines)


def pull(request: Request, settings: dict[str, int]) -> str:
    """The records. A camera that this starts, it also stops."""
    try:
        with ExitStack() as stack:
            device = tango.DeviceProxy(request.url)
            device.set_timeout_millis(_PATIENCE_MS)
            for name, value in settings.items():
                device.write_attribute(name, value)
            if device.state() != tango.DevState.RUNNING:
                device.Start()
                stack.callback(device.Stop)
            _list_properties(device)
            return _placed(_measure(device, request), device)
    except tango.DevFailed as failure:
        raise Refusal(f"{request.url}: {failure.args[0].desc.strip().rpartition('Refusal: ')[2]}") from None
    except AttributeError as error:
        raise Refusal(f"{request.url} is not gpupath's camera: it lacks {error}") from None

"""The camera's part of stream_targets.py."""

import importlib.util
import statistics
import subprocess
import sys
from collections.abc import Iterator

from gpupath.records.model import Case
from gpupath.tango.local import local_device
from stream_rig import Rig, Verdict, figure, share

FRAME_BYTES = 512 * 512
ON_CLUSTER = "UCX_NET_DEVICES=eth0 camera --memory pageable"


def _remark(cases: list[Case]) -> str:
    names = {"latency": "us", "server_cpu": "%", "server_total_cpu": "%", "client_cpu": "%", "torn_share": "%"}
    shown = [f"{name} {figure(cases, name):.3g} {unit}" for name, unit in names.items() if name in cases[0].metrics]
    return ", ".join([f"via {cases[0].evidence['transport']}", *shown])


def _of(cases: list[Case], **params: str) -> list[Case]:
    return [case for case in cases if params.items() <= case.params.items()]


def _through_tango(rig: Rig, channel: str) -> list[Case]:
    cases = []
    with local_device() as device:
        for _ in range(rig.rounds):
            file = rig.new_file(f"camera-tango-{channel}")
            command = ["-m", "gpupath.tango", "client", device, f"--channel={channel}", f"--output={file}"]
            subprocess.run([sys.executable, *command], check=False)
            cases += rig.good_cases(file)
    return cases


def host(rig: Rig) -> Iterator[Verdict]:
    arguments = "camera --memory pageable --source shared,pageable"
    cases = [case for _ in range(rig.rounds) for case in rig.here("camera-host", arguments)]
    for channel in ("rma", "request"):
        for source in ("shared", "pageable"):
            own = _of(cases, channel=channel, source=source)
            least = 0.8 if (channel, source) == ("rma", "shared") else None
            title = f"camera on one host, {channel}, {source} ring"
            yield share(title, figure(own, "bandwidth"), "memcpy", figure(own, "memcpy"), least, _remark(own))
    if importlib.util.find_spec("tango") is None:
        yield Verdict("camera on one host, TANGO: not measured, without the tango extra")
        return
    for channel in ("rma", "attribute"):
        own = _through_tango(rig, channel)
        title = f"camera on one host, TANGO device, {channel}"
        yield share(title, figure(own, "bandwidth"), "memcpy", figure(cases, "memcpy"), None, _remark(own))


def cluster(rig: Rig) -> Iterator[Verdict]:
    rig.shape("1gbit")
    cases = rig.on_cluster("camera-1gbit", f"{ON_CLUSTER} --budget 5s")
    for channel, least in (("rma", 0.97), ("request", None)):
        own = _of(cases, channel=channel)
        yield share(
            f"camera at 1 Gbit/s, {channel}", figure(own, "bandwidth"), "iperf3", rig.iperf3(), least, _remark(own)
        )
    own = rig.on_cluster("camera-1gbit-two", f"{ON_CLUSTER} --channel rma --budget 5s", ranks=3, nodes=3)
    title = "camera at 1 Gbit/s, rma, two clients in all"
    yield share(title, figure(own, "total_bandwidth"), "iperf3", rig.iperf3(), None, _remark(own))

    # They take turns, since an unlimited link's rate drifts.
    rig.shape("off")
    turns = [(rig.p2p(FRAME_BYTES), rig.on_cluster("camera-unlimited", ON_CLUSTER)) for _ in range(rig.rounds)]
    p2p = statistics.median(rate for rate, _ in turns)
    for channel, least in (("rma", 0.8), ("request", None)):
        own = _of([case for _, launched in turns for case in launched], channel=channel)
        yield share(
            f"camera on an unlimited link, {channel}", figure(own, "bandwidth"), "p2p", p2p, least, _remark(own)
        )

"""The part of stream_targets.py for record and playback. The disk is the one under TMPDIR."""

import statistics
import tempfile
from collections.abc import Iterator

from gpupath.records.model import Case
from stream_rig import Rig, Verdict, figure, share

BOTH = ("record", "playback")
RAM = "/dev/shm"
PAPERS_RATE = 6.0
RAM_STREAMS = 8


def _remark(cases: list[Case]) -> str:
    stages = ", ".join(f"{stage} {figure(cases, stage):.3g}" for stage in ("fft", "link", "disk"))
    cpus = " + ".join(f"{figure(cases, f'{rank}_cpu'):.0f}%" for rank in ("processor", "recorder"))
    evidence = cases[0].evidence
    return f"alone: {stages}; CPU {cpus}; via {evidence['transport']}, {evidence['io']} on {evidence['file_system']}"


def _on_cluster(rig: Rig, name: str, arguments: str) -> Iterator[tuple[str, list[Case]]]:
    with tempfile.TemporaryDirectory() as store:
        for benchmark in BOTH:
            words = f"{benchmark} --memory pageable --devices eth0,eth1 --store {store} {arguments}"
            yield benchmark, rig.on_cluster(f"{benchmark}-{name}", words)


def cluster(rig: Rig) -> Iterator[Verdict]:
    rig.shape("1gbit")
    for benchmark, (one, two) in _on_cluster(rig, "1gbit", f"--streams 1,2 --budget {4 * rig.rounds}s"):
        single, double = figure([one], "bandwidth"), figure([two], "bandwidth")
        yield share(f"{benchmark} at 1 Gbit/s", single, "iperf3", rig.iperf3(), 0.97, _remark([one]))
        yield share(f"{benchmark} on two such links", double, "one", single, 1.95, _remark([two]))

    # They take turns, since an unlimited link's rate drifts.
    rig.shape("off")
    turns = [(rig.p2p(1 << 20), dict(_on_cluster(rig, "unlimited", "--budget 3s"))) for _ in range(rig.rounds)]
    p2p = statistics.median(rate for rate, _ in turns)
    for benchmark in BOTH:
        cases = [case for _, launched in turns for case in launched[benchmark]]
        yield share(f"{benchmark} on an unlimited link", figure(cases, "bandwidth"), "p2p", p2p, 0.8, _remark(cases))
        yield share(f"{benchmark} on an unlimited link, the link alone", figure(cases, "link"), "p2p", p2p, None)


def gpu(rig: Rig) -> Iterator[Verdict]:
    """Each target is for the faster path."""

    def verdicts(title: str, cases: list[Case], ceiling: str, least: float) -> Iterator[Verdict]:
        for place, case in enumerate(sorted(cases, key=lambda case: -figure([case], "bandwidth"))):
            limit = figure([case], "disk") if ceiling == "the disk alone" else PAPERS_RATE
            name, rate = f"{title}, {case.params['path']}", figure([case], "bandwidth")
            yield share(name, rate, ceiling, limit, None if place else least, _remark([case]))

    on_device = f"--memory device --budget {2 * rig.rounds}s"
    cases = rig.here("record-disk", f"record {on_device} --bytes 512M", threads=2)
    yield from verdicts("record from the GPU to disk", cases, "the disk alone", 0.9)
    with tempfile.TemporaryDirectory(dir=RAM) as store:
        for benchmark in BOTH:
            arguments = f"{benchmark} {on_device} --streams {RAM_STREAMS} --store {store}"
            cases = rig.here(f"{benchmark}-ram", arguments, threads=RAM_STREAMS)
            yield from verdicts(f"{benchmark} with the store in RAM, {RAM_STREAMS} streams", cases, "the paper", 1)

"""The fan-out's part of stream_targets.py."""

import statistics
from collections.abc import Iterator

from gpupath.benchmarks.fanout.table import PUBLISHED_GAIN
from gpupath.records.model import Case
from stream_rig import Rig, Verdict, figure, share

# A quarter of these vertices is 4 MiB.
FRAME_BYTES = 4 * 2**20
MESH = "--vertices 1M --changed 25"
ON_CLUSTER = f"UCX_NET_DEVICES=eth0 fanout --memory pageable {MESH}"


def _remark(cases: list[Case]) -> str:
    cpu, latency = figure(cases, "master_cpu"), figure(cases, "latency")
    return f"via {cases[0].evidence['transport']}, latency {latency:.0f} us, master_cpu {cpu:.0f} %"


def cluster(rig: Rig) -> Iterator[Verdict]:
    rig.shape("1gbit")
    slow = f"{ON_CLUSTER} --window 16 --budget 8s"
    one = rig.on_cluster("fanout-1gbit", slow)
    yield share("fanout at 1 Gbit/s", figure(one, "bandwidth"), "iperf3", rig.iperf3(), 0.97, _remark(one))
    # Sent individually, both copies leave through the master's link. In a broadcast each has a link to itself.
    for case in rig.on_cluster("fanout-1gbit-two", slow, ranks=3, nodes=3):
        send = case.params["send"]
        rate = figure([case], "total_bandwidth" if send == "individual" else "bandwidth")
        title = f"fanout at 1 Gbit/s, two replicas, {send}, on the master's link"
        yield share(title, rate, "iperf3", rig.iperf3(), None, _remark([case]))

    # They take turns, since an unlimited link's rate drifts.
    rig.shape("off")
    turns = [(rig.p2p(FRAME_BYTES), rig.on_cluster("fanout-unlimited", ON_CLUSTER)) for _ in range(rig.rounds)]
    own, p2p = [launched[0] for _, launched in turns], statistics.median(rate for rate, _ in turns)
    yield share("fanout on an unlimited link", figure(own, "bandwidth"), "p2p", p2p, 0.8, _remark(own))


def gpu(rig: Rig) -> Iterator[Verdict]:
    """With the time that staged-copy adds, counted in host copies of one frame, which explains the ratio."""
    copying = f"transfer --direction h2h --memory pinned --method cpu --bytes {FRAME_BYTES}"
    copy = FRAME_BYTES / figure(rig.here("fanout-copy", copying, ranks=1), "bandwidth") / 1e3
    arguments = f"fanout --path staged,staged-copy --memory device --send individual {MESH} --window 16 --budget 1s"
    for ranks in (2, 3):
        cases = [case for _ in range(rig.rounds) for case in rig.here("fanout-gpu", arguments, ranks)]
        staged, copied = ([case for case in cases if case.params["path"] == path] for path in ("staged", "staged-copy"))
        for title, (quick, slow) in {
            "in a stream": [1e6 / figure(own, "frame_rate") for own in (staged, copied)],
            "alone": [figure(own, "latency") for own in (staged, copied)],
        }.items():
            times = f"staged {quick:.0f} us, staged-copy {slow:.0f} us = {slow / quick:.2f}x"
            cause = f"via {staged[0].evidence['transport']}; {(slow - quick) / copy:.1f} copies of {copy:.0f} us more"
            yield Verdict(f"fanout, {ranks} ranks, a frame {title}: {times}, the paper {PUBLISHED_GAIN:.2f}x ({cause})")

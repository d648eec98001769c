from dataclasses import replace

import pytest

from gpupath.records import reader
from gpupath.records.results import Results
from gpupath.report.headlines import headlines
from made_up import launch, p2p, scaled
from support import ROOT

APART = {"shape": {"ranks": 2, "nodes": 2, "gpus": 2}}


def test_a_node_and_the_network_get_a_line_each_at_their_own_largest_size():
    within = [p2p("direct", size, rate, metric="bandwidth") for size, rate in ((2**18, 20), (2**22, 30))]
    between = [p2p("direct", 2**18, 0.117, metric="bandwidth") | APART]
    assert list(headlines(Results([launch(within), launch(between)]))) == [
        "p2p bandwidth, device, 4 MiB (2 ranks on 1 node): direct 30.0 GB/s",
        "p2p bandwidth, device, 256 KiB (2 ranks on 2 nodes): direct 0.117 GB/s",
    ]


def test_a_variant_of_a_case_does_not_displace_the_plain_one():
    variant = p2p("direct", 1, 9)
    variant["params"] |= {"buffers": "single"}
    assert list(headlines(Results([launch([p2p("direct", 8, 2), variant])]))) == [
        "p2p latency, device, 8 B (2 ranks on 1 node): direct 2.00 us"
    ]


def test_a_recording_on_one_node_does_not_hide_the_slower_one_between_nodes():
    results = reader.read([ROOT / "examples/papers/criticalrecord-papers.jsonl"])
    slower = min(results.cases, key=lambda case: case.metrics["bandwidth"].value)
    slower.run.cases[slower.run.cases.index(slower)] = replace(slower, **APART)
    lines = [line.partition(",")[0] for line in headlines(results)]
    assert sorted(lines) == ["Fastest record", "Fastest record between nodes"]


@pytest.mark.parametrize(("share", "tie"), [(0.99, True), (0.1, False)])
def test_the_fastest_recording_names_a_tie(share, tie):
    results = reader.read([ROOT / "examples/papers/criticalrecord-papers.jsonl"])
    best = results.cases[0]
    rate = best.metrics["bandwidth"]
    lower = scaled(rate, share)
    best.run.cases[:] = [best, replace(best, metrics=best.metrics | {"bandwidth": lower})]
    (line,) = headlines(Results([best.run]))
    assert ("(a tie with 1 other case)" in line) == tie

import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpupath.charts.fits import fit
from gpupath.records import reader
from gpupath.records.origins import by_origin
from gpupath.records.results import Results
from gpupath.report.advice import advise
from gpupath.report.summary import summarise
from made_up import case_of, curves, launch, p2p
from support import ROOT

SIZES = [8, 2**16, 2**20, 2**22]


def said(results):
    return [advice.text for advice in advise(results)]


def test_advice_names_the_sizes_where_the_winner_changes():
    results = curves(SIZES, direct=[3.1, 4, 9, 30], kernel=[1, 2, 8, 40], ipc=[3, 3, 5, 20])
    assert [str(advice) for advice in advise(results)] == [
        "Latency, device to device (2 ranks on 1 node): `kernel` up to 64 KiB, then `ipc` from 1 MiB to 4 MiB; "
        "up to 3.1x as fast as `direct`, at 8 B"
    ]


def test_for_a_rate_the_higher_figure_wins():
    cases = [p2p("direct", 8, 10, metric="bandwidth"), p2p("ipc", 8, 25, metric="bandwidth")]
    assert said(Results([launch(cases)])) == ["`ipc` at 8 B; 2.5x as fast as `direct`"]


@pytest.mark.parametrize(("value", "width"), [(1.04, 0.001), (1.3, 0.2)])
def test_close_figures_and_overlapping_intervals_are_a_tie(value, width):
    cases = [p2p("direct", 8, value, width=width), p2p("ipc", 8, 1, width=width)]
    assert said(Results([launch(cases)])) == ["`direct` or `ipc` (a tie) at 8 B"]


@pytest.mark.parametrize(("value", "winner"), [(1.3, "`direct` or `ipc` (a tie) at 8 B"), (2, "`ipc` at 8 B; 2.0x")])
def test_one_sample_each_settles_only_a_large_difference(value, winner):
    cases = [p2p("direct", 8, value, width=0), p2p("ipc", 8, 1, width=0)]
    for case in cases:
        case["metrics"]["latency"] |= {"samples": 1, "statistic": "median"}
    assert said(Results([launch(cases)]))[0].startswith(winner)


def test_a_rival_with_the_better_median_is_named_where_it_ties():
    cases = [p2p("direct", 8, 1), p2p("ipc", 8, 2), p2p("direct", 64, 2.3, width=0.2), p2p("ipc", 64, 2)]
    assert said(Results([launch(cases)])) == ["`direct` from 8 B to 64 B (`ipc` ties at 64 B)"]


def test_nobody_wins_alone_or_by_the_absence_of_the_winner():
    assert said(curves(SIZES, direct=[1, 2, 3, 4])) == []
    (text,) = said(curves(SIZES, direct=[9, 9, 9, 9], ipc=[5, 5, 5, 5], kernel=[1, 1, None, None]))
    assert text.startswith("`kernel` from 8 B to 64 KiB;")
    # One that had already lost is not missed.
    (text,) = said(curves(SIZES, direct=[9, 9, 9, 9], ipc=[5, 5, 5, 5], kernel=[1, 7, None, None]))
    assert text.startswith("`kernel` at 8 B, then `ipc` from 64 KiB to 4 MiB;")


def test_a_path_that_failed_is_not_advised_and_unseen_sizes_are_not_claimed():
    results = curves(SIZES, direct=[9, 9, 9, 9], staged=[5, 5, 5, 5], ipc=[1, 1, 1, 1])
    cases = results.runs[0].cases
    cases[-2] = replace(cases[-2], status="failed", verified=False, metrics={})
    assert said(results)[0].startswith("`staged` from 8 B to 4 MiB;")
    (text,) = said(curves(SIZES, direct=[9, 9, 9, 2], staged=[8, 8, 8, 8], ipc=[None, 1, 1, 9]))
    assert text.startswith("`ipc` from 64 KiB to 1 MiB, then `direct` at 4 MiB;")
    halves = {"kernel": [1, 1, None, None], "ipc": [None, None, 1, 1]}
    assert said(curves(SIZES, direct=[9] * 4, staged=[5] * 4, **halves))[0].startswith("`staged` from 8 B to 4 MiB;")


def test_a_shared_gpu_gives_no_advice_on_transfers_between_gpus():
    def advice(**conditions):
        return summarise(Results([launch([p2p("direct", 8, 9, **conditions), p2p("ipc", 8, 1, **conditions)])])).advice

    (line,) = advice(gpus=1, warnings=["shared-gpu"], mps="on")
    assert line.startswith("Latency, within one GPU's device memory (2 ranks share one GPU): `ipc`")
    assert advice(gpus=1, warnings=["shared-gpu"], mps="off") == []
    assert advice(warnings=["shared-core"]) == advice(warnings=["busy-gpu"]) == []
    mixed = [p2p("direct", 8, 9), p2p("ipc", 8, 1, gpus=1, warnings=["shared-gpu"], mps="on")]
    assert said(Results([launch(mixed)])) == []


@given(st.lists(st.lists(st.floats(1, 20), min_size=4, max_size=4), min_size=2, max_size=4))
def test_what_is_advised_is_never_much_slower_than_the_best(table):
    figures = dict(zip(["direct", "ipc", "kernel", "staged"], table, strict=False))
    (text,) = said(curves([1, 2, 3, 4], **figures))
    covered = []
    for part in text.split(";")[0].split(", then "):
        ends = [int(size) for size in re.findall(r"(\d) B", part)]
        sizes = range(1 if "up to" in part else ends[0], ends[-1] + 1)
        covered += sizes
        for name in re.findall(r"`(\w+)`", part):
            assert all(figures[name][size - 1] <= 1.0501 * min(row[size - 1] for row in table) for size in sizes)
    assert covered == [1, 2, 3, 4]


def test_only_launches_on_one_machine_with_one_stack_are_rivals():
    slow, quick = [p2p("direct", 8, 9)], [p2p("ipc", 8, 1)]
    assert len(summarise(Results([launch(slow), launch(quick, environment={"OMPI_MCA_num_procs": "2"})])).advice) == 1
    for other, names in [
        ({"host": "n2"}, ["n1", "n2"]),
        ({"mpi": "MPICH 4"}, ["Open MPI v5", "MPICH 4"]),
        ({"environment": {"UCX_TLS": "tcp"}}, ["default settings", "UCX_TLS=tcp"]),
    ]:
        results = Results([launch(slow), launch(quick, **other)])
        assert (summarise(results).advice, list(by_origin(results))) == ([], names)


def test_repeats_and_the_nodes_of_one_suite_stand_apart():
    cases = [p2p("direct", 8, 9)]
    assert list(by_origin(Results([launch(cases), launch(cases)]))) == ["n1 #1", "n1 #2"]
    days = [launch(cases, suite=day, started=f"2026-01-0{day}T10:00:00Z") for day in "12"]
    assert list(by_origin(Results(days))) == ["2026-01-01 10:00", "2026-01-02 10:00"]
    assert list(by_origin(Results([launch(cases, suite="s", host=host) for host in ("a", "b")]))) == ["a", "b"]
    other = [p2p("ipc", 8, 1)]
    assert len(by_origin(Results([launch(cases, suite="s", host="a"), launch(other, suite="s", host="b")]))) == 1


@given(st.floats(0.2, 30), st.floats(0.1, 100))
def test_a_fit_gives_back_the_latency_and_the_bandwidth(latency, bandwidth):
    sizes = [4**power for power in range(14)]
    found = fit(sizes, [latency + size / bandwidth / 1e3 for size in sizes])
    assert (found.latency, found.bandwidth, found.error) == pytest.approx((latency, bandwidth, 0), abs=1e-4)


def test_a_fit_claims_only_what_the_sizes_show():
    sizes = [8, 256, 8192, 2**18, 2**22]
    assert fit(sizes, [15, 16, 22, 15, 15.5]).bandwidth is None
    assert fit(sizes[2:], [size / 1e4 for size in sizes[2:]]).latency is None
    # Small messages stay in a cache, and must not flatter the rate of large ones.
    cached = fit(sizes, [0.3, 0.6, 2.3, 17, 1000])
    assert cached.latency == pytest.approx(0.3, rel=0.01)
    assert cached.bandwidth == pytest.approx(4, rel=0.2)
    assert cached.error > 0.5


def test_runs_that_differ_in_nothing_else_are_named_by_their_folders():
    results = reader.read([ROOT / "examples/h200-a", ROOT / "examples/papers/../h200-b"])
    assert list(by_origin(results)) == ["h200-a", "h200-b"]


def test_advice_on_fan_out_is_given_for_each_transport():
    own, tcp = (each for each in advise(reader.read([ROOT / "examples/papers"])) if each.benchmark == "fanout")
    assert str(own) == "Fan-out, memory device, changed 25% (3 ranks share one GPU): `direct` at 1M vertices"
    assert ("over tcp" in tcp.setting, tcp.text.startswith("`direct`"), tcp.usual) == (True, False, True)


def test_overlap_is_not_advised_where_the_step_is_quicker_without():
    def step(path, with_overlap, without):
        return case_of("halo", {"path": path, "overlap": "on", "cells": 128}, step=with_overlap, step_serial=without)

    assert said(Results([launch([step("direct", 90, 100), step("kernel", 40, 25)])])) == [
        "`kernel` at edge 128; 4.0x as fast as `direct`"
    ]
    assert said(Results([launch([step("direct", 90, 100), step("kernel", 20, 25)])])) == [
        "`kernel, overlap on` at edge 128; 5.0x as fast as `direct`"
    ]


def test_a_winner_that_was_not_run_at_a_setting_is_missed():
    times = {(100, "direct"): 2, (100, "kernel"): 1, (25, "direct"): 2, (25, "staged"): 9}
    cases = [case_of("fanout", {"changed": c, "path": p, "vertices": 8}, bandwidth=t) for (c, p), t in times.items()]
    missed = "`direct` at 8 vertices; `kernel`, advised elsewhere, did not run here"
    assert said(Results([launch(cases)]))[1] == missed
    tried = case_of("fanout", {"changed": 25, "path": "kernel", "vertices": 8}) | {"status": "skipped", "reason": "no"}
    assert said(Results([launch([*cases, tried])]))[1] == "`direct` at 8 vertices"


def test_for_rows_on_several_ranks_the_path_is_advised_with_the_scheme():
    times = {("hd", "direct"): 6, ("hd", "ipc"): 5, ("hd-pinned", "direct"): 3, ("hd-pinned", "ipc"): 2}
    rows = {"op": "add", "distribute": "rows", "n": 64}
    cases = [case_of("matrix", rows | {"scheme": s, "path": p}, cycle=time) for (s, p), time in times.items()]
    assert said(Results([launch(cases)])) == ["`hd-pinned, path ipc` at n = 64; 3.0x as fast as `hd, path direct`"]


def test_a_camera_that_held_up_its_server_gives_no_advice():
    def channels(*warnings):
        usual = {"period": 0, "source": "shared", "frame": 512}
        request = case_of("camera", usual | {"channel": "request"}, warnings, bandwidth=4)
        return said(Results([launch([request, case_of("camera", usual | {"channel": "rma"}, bandwidth=2)])]))

    assert (channels(), channels("slow-camera")) == (["`rma` at edge 512; 2.0x as fast as `request`"], [])


def test_every_question_is_answered_once_before_any_is_answered_twice():
    lines = summarise(reader.read([ROOT / "examples/papers"])).advice
    questions = [line.split(", ")[0] for line in lines]
    first = list(dict.fromkeys(questions))
    assert questions[: len(first)] == first != questions
    assert "`dmaph, persistent`" in lines[questions.index("Control loop on the GPU")]


def test_a_warning_says_where_it_came_and_doubt_comes_before_noise():
    cases = [p2p("direct", size, 1, warnings=["noisy"]) for size in (1, 2, 4)]
    cases += [case_of("halo", {"cells": cells}, ["throttled"], step=1) for cells in (8, 16)]
    cases[-1]["warnings"][0]["message"] = "another"
    throttled, noisy = summarise(Results([launch(cases)])).warnings
    assert throttled == "throttled in 2 cases of halo, for example: throttled"
    assert noisy.startswith("noisy in 3 cases of p2p: ")

"""Which metrics compare judges, at which size, and how it allows for rounding."""

import json

import pytest

from comparing import SIZES, compare, compared, curve, p2p, records, write
from gpupath import bench
from gpupath.compare import comparison, sides, text
from gpupath.records import metrics, reader
from gpupath.records.results import Results
from made_up import runs_of
from support import ROOT


def figure(value, unit="GB/s", statistic="median", **fields):
    return {"unit": unit, "statistic": statistic, "value": value, **fields}


def run(**figures):
    return [p2p(1 << 20, metrics={"latency": figure(5, "us")} | figures)]


def slower(found):
    return [change.curve.metric for change in found.of_kind("slower")]


def new_side(main_metrics, runs):
    """Of a benchmark that only its records describe. Each run gives the metrics at each number of rows."""
    axes = [{"name": "bytes", "defaults": [8]}, {"name": "rows", "defaults": [1]}]
    definition = {"name": "new", "axes": axes, "size_axis": "rows", "main_metrics": main_metrics}
    lines = []
    for number, figures in enumerate(runs):
        cases = [p2p(8, benchmark="new", params={"bytes": 8, "rows": rows}, metrics=figures) for rows in (1, 2, 4)]
        first, plan, *rest = records(str(number), cases)
        lines += [first, plan | {"benchmark": "new", "definition": definition}, *rest]
    return sides.side_of(Results(runs_of(lines)))


def new_compared(main_metrics, before, after):
    return comparison.compare(new_side(main_metrics, before), new_side(main_metrics, after))


def test_the_records_say_which_metrics_are_judged_and_which_axis_is_the_size():
    names = ("sorted", "lane_0", "lane_7", "bandwidth", "load")
    before, after = ([{name: figure(value) for name in names}] for value in (10, 5))
    found = new_compared(["sorted", "lane_0", "load"], before, after)
    assert sorted(slower(found)) == ["lane_0", "lane_7", "sorted"]
    assert "is 50% lower from rows=1 to rows=4" in text.as_text(found)


@pytest.mark.parametrize(
    ("benchmark", "name", "unit"),
    [
        *((benchmark, "total_bandwidth", "GB/s") for benchmark in ("transfer", "fanout", "camera")),
        *((benchmark, "frame_rate", "frames/s") for benchmark in ("fanout", "camera")),
        ("matrix", "total_throughput", "Gop/s"),
        ("control", "kernel", "us"),
    ],
)
def test_totals_and_frame_rates_are_judged_in_old_and_new_records(benchmark, name, unit):
    def side(value):
        figures = {"latency": figure(5, "us"), "cycle": figure(5, "us"), name: figure(value, unit)}
        return sides.side_of(Results(runs_of(records("a", [p2p(8, benchmark=benchmark, params={}, metrics=figures)]))))

    assert slower(comparison.compare(side(10), side(100 if unit == "us" else 1))) == [name]
    assert name in bench.benchmark(benchmark)["main_metrics"]


def test_a_metric_that_is_no_longer_main_is_not_lost_and_a_missing_main_one_is():
    both = {"one": figure(1), "other": figure(1)}
    baseline = new_side(["one", "other"], [both])
    assert not comparison.compare(baseline, new_side(["one"], [both])).regressed
    assert comparison.compare(baseline, new_side(["one", "other"], [{"one": figure(1)}])).regressed


@pytest.mark.parametrize(
    ("name", "unit", "good", "noise", "bad", "runs"),
    [
        ("syscalls", "per call", 0, 0, 1, 1),
        ("syscalls", "per call", 0, 0, 0.001, 3),
        ("syscalls", "per call", 2, 2.1, 4, 1),
        ("syscalls", "calls/cycle", 2, 2.1, 4, 1),
        ("first_use", "count", 3, 6, 40, 1),
        ("dropped_share", "%", 0, 5, 60, 1),
        ("torn_share", "%", 0, 5, 60, 1),
        ("server_cpu", "%", 2, 9, 95, 1),
        ("hidden", "%", 90, 80, 0, 1),
        ("p99", "us", 10, 25, 100, 3),
        ("jitter", "us", 10, 25, 100, 3),
        ("misses", "cycles", 0, 4, 500, 3),
        ("shortest_period", "us", 20, 30, 100, 3),
    ],
)
def test_tails_counts_and_percentages_are_judged_coarsely(name, unit, good, noise, bad, runs):
    def compared(before, after):
        return new_compared([name], before, after)

    statistic = {"p99": "percentile", "jitter": "range", "shortest_period": "search"}.get(name, "count")
    better = "higher" if good > bad else "lower"
    before, alike, worse = ([{name: figure(v, unit, statistic, better=better)}] * runs for v in (good, noise, bad))
    assert compared(before, alike).changes == []
    found = compared(before, worse)
    assert slower(found) == [name]
    assert f"{name} is " in text.as_text(found)
    assert [change.kind for change in compared(worse, before).changes] == ["faster"]
    assert not compared(before * 2, [*worse, *before]).regressed
    if runs > 1:
        assert not compared(before[:1], worse[:1]).regressed


def test_real_records_are_judged_in_every_main_metric():
    results = reader.read([ROOT / "examples/papers", ROOT / "examples/h200-a"])
    side = sides.side_of(results)
    found = comparison.compare(side, side)
    assert found.changes == []
    for case in (case for case in results.cases if case.good):
        entry = side.entries[sides.key_of(case)]
        main = case.metrics.keys() & set(bench.benchmark(case.benchmark)["main_metrics"])
        judged = {name for name, _ in [*entry.readings, *entry.coarse_readings]}
        assert [name for name in main - judged if not metrics.is_condition(name)] == []


def test_the_latency_of_pairs_is_that_of_8_bytes():
    def pairs(factor):
        figures = {"latency": figure(factor, "us"), "bandwidth": figure(20 / factor)}
        return [[p2p(4 << 20, benchmark="pairs", metrics=figures)]]

    found = compared(pairs(1), pairs(3))
    assert "latency is 3.0 times as high at 8 B" in text.as_text(found)
    assert "bandwidth is 67% lower at 4 MiB" in text.as_text(found)
    sizes = {change["metric"]: change["figures"][0]["size"] for change in text.as_json(found)["slower"]}
    assert sizes == {"latency": 8, "bandwidth": 4 << 20}


@pytest.mark.parametrize(
    ("before", "after", "kinds"),
    [
        *((before, after, []) for before, after in ((0.02, 0.01), (0.01, 0), (0, 0.01), (0.01, 0.02), (0.1, 0.08))),
        *((before, after, ["slower"]) for before, after in ((0.05, 0.01), (0.2, 0), (1, 0.7))),
    ],
)
def test_a_change_that_rounding_explains_is_none(before, after, kinds):
    found = compared(*([run(bandwidth=figure(value, rounding=0.005))] for value in (before, after)))
    assert [change.kind for change in found.changes] == kinds


def test_a_figure_that_was_nearly_zero_is_not_lost():
    assert not compared([run(bandwidth=figure(0.01, rounding=0.005))], [run()]).regressed
    assert compared([run(bandwidth=figure(1, rounding=0.005))], [run()]).regressed


def test_a_rounded_column_does_not_hide_a_change_in_a_precise_one():
    def table(time, rates):
        return [
            p2p(size, metrics={"latency": figure(time, "us"), "bandwidth": figure(rate, rounding=0.005)})
            for size, rate in zip(SIZES, rates * 6, strict=False)
        ]

    assert slower(compared([table(10, [0.01, 0.02])], [table(13, [0.02, 0.01])])) == ["latency"]


def test_files_that_were_passed_over_are_named_in_the_output(tmp_path):
    for name in ("old", "new"):
        write(tmp_path / name / "run.jsonl", records(name, curve()))
        (tmp_path / name / f"{name}-notes.txt").write_text("nothing of use\n")
    status, output = compare(tmp_path / "old", tmp_path / "new")
    assert status == 0
    assert all(f"{name}-notes.txt" in output.partition("Notices:")[2] for name in ("old", "new"))
    assert len(json.loads(compare(tmp_path / "old", tmp_path / "new", "--json")[1])["notices"]) == 2

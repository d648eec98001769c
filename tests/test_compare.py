"""gpupath compare, on stored records of a real GPU, on changed copies of them, and on generated runs and logs."""

import json
import math
import os
import random
import statistics
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from gpupath import bench, cli, reader
from gpupath.compare import comparison, noise, sides
from gpupath.errors import Refusal
from gpupath.results import Results
from support import STORED, gpupath

SIZES = [8 << 2 * power for power in range(11)]
ON_ONE_NODE, ON_TWO_NODES = {"ranks": 2, "nodes": 1, "gpus": 0}, {"ranks": 2, "nodes": 2, "gpus": 0}


def p2p(size, *, test="latency", path="direct", slower=1.0, shape=ON_ONE_NODE, **more):
    time = (1 + size / 1e4) * slower
    name, unit, value = ("latency", "us", time) if test == "latency" else ("bandwidth", "GB/s", size / time / 1e3)
    params = {"test": test, "path": path, "src": "pageable", "dst": "pageable", "buffers": "per-slot"}
    metric = {"unit": unit, "statistic": "median", "value": value, "mean": value, "batches": 10}
    return {
        "benchmark": "p2p",
        "params": params | {"window": 1 if test == "latency" else 64, "bytes": size},
        "shape": shape,
        "status": "ok",
        "verified": True,
        "metrics": {name: metric | {"ci95": [value * 0.995, value * 1.005]}},
    } | more


def curve(slower=lambda size: 1, **more):
    return [p2p(size, slower=slower(size), **more) for size in SIZES]


def records(identifier, cases, **run):
    plan = {"cases": [case["params"] for case in cases]}
    parts = [("run", run), ("plan", plan), *(("case", case) for case in cases), ("end", {})]
    return [{"schema": 1, "record": kind, "run": identifier} | rest for kind, rest in parts]


def write(file, lines):
    file.parent.mkdir(exist_ok=True)
    file.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return file


def side(runs):
    """Each run is a list of cases."""
    lines = [line for number, cases in enumerate(runs) for line in records(str(number), cases)]
    return sides.side_of(Results(reader.runs_of(Path("runs.jsonl"), lines)))


def compared(baseline, candidate, threshold=None):
    return comparison.compare(side(baseline), side(candidate), threshold)


def ranges(found, kind="slower"):
    return [(change.figures[0].size, change.figures[-1].size) for change in found.of_kind(kind)]


def compare(*words):
    """The exit status and the output. A refusal is raised."""
    done = CliRunner().invoke(cli.app, ["compare", *map(str, words)], catch_exceptions=False)
    return done.exit_code, done.output


@pytest.fixture
def versus(tmp_path):
    def run(baseline, candidate, *flags, **fields):
        before, after = records("a", baseline), records("b", candidate, **fields)
        return compare(write(tmp_path / "a.jsonl", before), write(tmp_path / "b.jsonl", after), *flags)

    return run


def stored(name):
    return [json.loads(line) for line in (STORED / f"{name}.jsonl").read_text().splitlines()]


def test_a_slower_range_of_a_real_run_is_named_with_its_causes_where_there_is_no_gpupath_bench(tmp_path):
    lines = stored("transfer")
    lines[0]["cuda"]["driver"] = "13.1"
    lines[0]["environment"] |= {"UCX_TLS": "tcp", "SLURM_JOB_ID": "7"}
    for case in lines[2:-1]:
        params = case["params"]
        if (params["direction"], params["memory"]) == ("h2d", "pinned") and params["bytes"] >= 2**20:
            metric = case["metrics"]["bandwidth"]
            metric |= {"value": metric["value"] * 0.6, "ci95": [end * 0.6 for end in metric["ci95"]]}
    candidate = write(tmp_path / "new.jsonl", lines)
    done = gpupath("compare", STORED / "transfer.jsonl", candidate, env=os.environ | {"GPUPATH_BENCH": "absent"})
    assert (done.returncode, done.stderr) == (1, "")
    assert done.stdout.startswith("REGRESSION: 1 size range slower\n")
    assert "bandwidth is 40% lower from 1 MiB to 256 MiB" in done.stdout
    assert "What else differs:\n  CUDA driver: 13.0 -> 13.1\n  UCX_TLS: unset -> tcp\n\n" in done.stdout
    assert "One run against one" in done.stdout
    status, output = compare(candidate, STORED / "transfer.jsonl")
    assert (status, output.splitlines()[0]) == (0, "No regression found: 1 size range faster")


@pytest.mark.parametrize("name", ["halo", "matrix", "p2p", "transfer"])
def test_a_stored_record_matches_one_with_the_axes_of_today(tmp_path, name):
    defaults = {axis["name"]: axis["defaults"][0] for axis in bench.benchmark(name)["axes"]}
    lines = stored(name)
    lines[1]["cases"] = [defaults | params for params in lines[1]["cases"]]
    for case in lines[2:-1]:
        case["params"] = defaults | case["params"]
    status, output = compare(STORED / f"{name}.jsonl", write(tmp_path / "new.jsonl", lines), "--json")
    assert (status, json.loads(output)["cases"]) == (0, len(lines) - 3)


def noisy_run(dice, launch, alone, harm=1.0):
    """176 cases in 8 launches. Each launch has a speed of its own, and the intervals show nothing of that."""
    cases = []
    for path in "abcdefgh":
        speed = dice.lognormvariate(0, launch)
        for test in ("latency", "bandwidth"):
            for size in SIZES:
                harmed = harm if path == "a" and size > 2**16 else 1
                slower = speed * dice.lognormvariate(0, alone) * harmed
                cases.append(p2p(size, test=test, path=path, slower=slower))
    return cases


@pytest.mark.parametrize(("runs", "launch", "alone", "harm"), [(1, 0.03, 0.04, 1.5), (3, 0.04, 0.04, 1.4)])
def test_noise_between_runs_raises_few_alarms_and_does_not_hide_harm(runs, launch, alone, harm):
    dice, alarms = random.Random(1), 0
    for trial in range(20):
        baseline, same = (side([noisy_run(dice, launch, alone) for _ in range(runs)]) for _ in range(2))
        alarms += comparison.compare(baseline, same).regressed
        if trial % 4 == 0:
            found = comparison.compare(baseline, side([noisy_run(dice, launch, alone, harm) for _ in range(runs)]))
            assert any(("path", "a") in change.curve.key.params for change in found.of_kind("slower"))
    assert alarms <= 1


def test_more_runs_show_smaller_changes_and_the_threshold_sets_the_least():
    before, after = curve(), curve(lambda size: 1.1)
    assert not compared([before], [after]).regressed
    assert compared([before], [after], threshold=8).regressed
    assert compared([before] * 5, [after] * 5).regressed
    assert not compared([before] * 5, [after] * 5, threshold=12).regressed


def test_a_change_within_the_spread_of_the_runs_is_only_in_doubt():
    before, after = ([curve(lambda size, each=each: each) for each in side] for side in ((1, 1.1, 1.5), (1, 1.4, 1.5)))
    found = compared(before, after)
    assert (found.regressed, ranges(found, "unsure")) == (False, [(SIZES[0], SIZES[-1])])


def test_one_disturbed_run_of_five_neither_hides_a_change_nor_makes_one():
    good, disturbed, worse = curve(), curve(lambda size: 10), curve(lambda size: 1.2)
    assert compared([good] * 4 + [disturbed], [worse] * 5).regressed
    assert compared([good] * 5, [good] * 4 + [disturbed]).changes == []


def test_a_side_that_can_still_reach_the_others_speed_is_not_slower():
    good, disturbed = curve(), curve(lambda size: 3)
    assert not compared([good] * 4 + [disturbed], [disturbed] * 4 + [good]).regressed


def test_single_runs_need_less_on_a_link_and_more_where_ranks_share():
    def slower(factor, **more):
        return ranges(compared([curve(**more)], [curve(lambda size: factor, **more)]))

    assert slower(1.18, shape=ON_TWO_NODES) == [(2**17, SIZES[-1])]
    assert slower(1.18) == []
    sharing = [{"code": "shared-gpu", "message": ""}]
    assert slower(1.4, warnings=sharing) == []
    assert slower(1.6, warnings=sharing) == slower(1.4) == [(SIZES[0], SIZES[-1])]


def test_where_both_sides_waited_for_a_cpu_only_a_links_largest_sizes_count(versus):
    busy = {"warnings": [{"code": "shared-core", "message": ""}], "shape": ON_TWO_NODES}
    short_ones = curve(lambda size: 50 if size < 1000 else 1, **busy)
    status, output = versus(curve(**busy), short_ones)
    assert (status, "1 size range in doubt" in output, "waited for a CPU in 11 cases" in output) == (0, True, True)
    assert versus(curve(**busy), curve(lambda size: 1.25, **busy))[0] == 1
    # As after a mistake in binding.
    assert versus(curve(shape=ON_TWO_NODES), short_ones)[0] == 1


def test_single_runs_are_judged_by_their_intervals_and_by_how_well_sizes_agree():
    slightly = curve(lambda size: 1.5 if size == 2048 else 1)
    assert [compared([curve()], [slightly], threshold).regressed for threshold in (None, 20)] == [False, True]
    one_size = curve(lambda size: 2 if size == 2048 else 1)
    assert ranges(compared([curve()], [one_size])) == [(2048, 2048)]
    one_size[SIZES.index(2048)]["metrics"]["latency"]["ci95"] = [1, 5]
    assert not compared([curve()], [one_size]).regressed
    assert not compared([curve()], [curve(lambda size: [2, 1, 0.6][SIZES.index(size) % 3])]).regressed


def test_a_new_protocol_makes_a_large_change_a_finding_despite_noise(versus):
    def runs(factors, protocol):
        return [[p2p(8, slower=factor, evidence={"protocol": protocol})] for factor in factors]

    before = runs((1, 1, 3), "eager")
    assert not compared(before, runs((2, 4, 9), "eager")).regressed
    assert compared(before, runs((2, 4, 9), "rendezvous")).regressed
    assert "3.0 times as high at 8 B" in (output := versus(before[0], runs([3], "rendezvous")[0])[1])
    assert "      protocol: eager -> rendezvous\n" in output


def with_cores_apart(ns, slower, **evidence):
    return curve(lambda _: slower, evidence={"cache_line_low_ns": ns, "cache_line_high_ns": ns + 2} | evidence)


def test_cores_that_wandered_apart_leave_in_doubt_what_they_can_explain_and_no_more(versus):
    near = with_cores_apart(50, 1)
    status, output = versus(near, with_cores_apart(235, 3))
    assert (status, output.splitlines()[0]) == (0, "No regression found: 1 size range in doubt")
    assert "a cache line between the ranks' cores: 50 ns -> 237 ns" in output
    assert not compared([with_cores_apart(235, 3)], [near]).changes
    for ns, slower in ((235, 8), (55, 3), (20, 3)):
        assert ranges(compared([near], [with_cores_apart(ns, slower)])) == [(SIZES[0], SIZES[-1])]
    assert compared([curve()], [with_cores_apart(235, 3)]).regressed
    assert compared([with_cores_apart(50, 1, protocol="a")], [with_cores_apart(235, 3, protocol="b")]).regressed


@pytest.mark.parametrize("new", [{"cpu": "another"}, {"ranks": [{"host": "n1", "cpus": "64"}]}])
def test_cores_that_were_put_apart_are_a_regression_with_its_cause(tmp_path, new):
    old = {"cpu": "one", "ranks": [{"host": "n1", "cpus": "1"}]}
    before = write(tmp_path / "a.jsonl", records("a", with_cores_apart(50, 1), **old))
    status, output = compare(before, write(tmp_path / "b.jsonl", records("b", with_cores_apart(235, 3), **old | new)))
    assert (status, "cores: 50 ns -> 237 ns" in output) == (1, True)


def test_tails_counts_shares_and_conditions_are_not_compared():
    def control(factor, latency):
        kinds = {"p99": "percentile", "jitter": "range", "worst": "maximum", "host_latency": "median"}
        metrics = {name: {"unit": "us", "statistic": kind, "value": factor} for name, kind in kinds.items()}
        metrics["misses"] = {"unit": "cycles", "statistic": "count", "value": factor}
        metrics["hidden"] = {"unit": "%", "statistic": "median", "value": 1 / factor}
        metrics["load"] = {"unit": "GB/s", "statistic": "mean", "value": 1 / factor}
        metrics["other"] = {"unit": "us", "statistic": "median", "value": latency}
        return [[p2p(8, benchmark="control", metrics=metrics)]]

    assert compared(control(1, 1), control(9, 1)).changes == []
    assert compared(control(1, 1), control(1, 9)).regressed


@pytest.mark.parametrize(
    ("fate", "said"),
    [
        (None, "bytes=8 B window=1 (ranks=2 nodes=1 gpus=0): missing"),
        ({"status": "failed", "reason": "wrong \x1b[2J data"}, "failed\n    wrong  [2J data"),
        ({"status": "skipped", "reason": "no GPU", "shape": ON_ONE_NODE | {"gpus": 1}}, "skipped\n    no GPU"),
        ({"verified": False}, "its data was not verified"),
        ({"metrics": {}}, "it has no latency in us"),
        ({"shape": ON_TWO_NODES}, "it ran with ranks=2 nodes=2 gpus=0, which is not compared"),
    ],
)
def test_a_case_that_is_no_longer_measured_is_a_regression(versus, fate, said):
    status, output = versus(curve(), curve()[1:] + ([p2p(8) | fate] if fate else []))
    assert (status, output.splitlines()[0]) == (1, "REGRESSION: 1 case lost")
    assert said in output


def test_what_is_no_regression(versus):
    skipped = p2p(8, status="skipped", reason="no GPU")
    assert versus([skipped, *curve()[1:]], [skipped, *curve()[1:]])[0] == 0
    assert versus(curve()[1:], curve())[0] == 0
    assert versus(curve(), curve()[1:], "--allow-missing")[0] == 0
    assert versus(curve(), [skipped, *curve()[1:]], "--allow-missing")[0] == 1
    assert not compared([curve(), [skipped]], [[skipped, *curve()[1:]]]).regressed


def test_any_failure_of_the_candidate_fails_the_comparison(versus, tmp_path):
    failed = p2p(8, status="failed", reason="wrong data")
    status, output = versus([failed, *curve()[1:]], [failed, *curve()[1:]])
    assert (status, output.splitlines()[0]) == (1, "FAILED: 1 case failed")
    assert compared([curve()], [curve(), curve(), [failed]]).regressed
    assert versus([p2p(8)], [failed])[0] == 1
    whole, cut = (write(tmp_path / f"{end}.jsonl", records("a", curve())[:end]) for end in (99, -1))
    for pair, expected in (((whole, cut), 1), ((cut, whole), 0)):
        status, output = compare(*pair)
        assert (status, "it has no end record" in output) == (expected, True)


@pytest.mark.parametrize(
    "sharing", [{"shape": {"ranks": 4, "nodes": 1, "gpus": 1}}, {"evidence": {"locality": "same-gpu"}}]
)
def test_a_shared_gpu_is_not_compared_with_two(versus, sharing):
    apart = {"shape": {"ranks": 4, "nodes": 1, "gpus": 2}, "evidence": {"locality": "nvlink"}}
    with pytest.raises(Refusal, match=r"nothing in common.*ranks that share a GPU"):
        versus(curve(**apart), curve(**apart | sharing))


def test_sets_of_runs_are_folders_or_lists_and_no_run_is_on_both_sides(tmp_path):
    old = [write(tmp_path / f"all/{name}.jsonl", records(name, curve())) for name in "abc"]
    new = [write(tmp_path / f"all/new/{name}.jsonl", records(name, curve(lambda size: 1.12))) for name in "def"]
    for words in ([*old, "vs", *new], [tmp_path / "all", tmp_path / "all/new"]):
        status, output = compare(*words)
        assert (status, "Runs of each: 3 against 3." in output) == (1, True)
    assert compare(tmp_path / "all", tmp_path / "all")[0] == 0


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("p2p.jsonl halo.jsonl", "nothing in common"),
        ("p2p.jsonl", "give a BASELINE and a CANDIDATE"),
        ("p2p.jsonl p2p.jsonl p2p.jsonl", "old-1 old-2 vs new-1"),
        ("p2p.jsonl vs", "give a BASELINE and a CANDIDATE"),
        ("p2p.jsonl absent.jsonl", "cannot read absent.jsonl"),
        *((f"p2p.jsonl p2p.jsonl --threshold={bad}", "not a percentage") for bad in ("0", "-5", "nan", "2,5")),
    ],
)
def test_refusals(monkeypatch, words, cause):
    monkeypatch.chdir(STORED)
    with pytest.raises(Refusal, match=cause):
        compare(*words.split())


def osu_log(file, version, slower=lambda size: 1):
    rows = "".join(f"{size:<10}{(1 + size / 1e4) * slower(size):18.2f}\n" for size in (2**n for n in range(24)))
    file.write_text(f"# OSU MPI Latency Test v{version}\n# Size          Latency (us)\n{rows}")
    return file


def test_osu_logs_are_a_baseline_for_newer_ones(tmp_path):
    (history := tmp_path / "history").mkdir()
    for year in range(5):
        osu_log(history / f"slurm-{year}.out", f"5.{year}", lambda size, year=year: 1 + year / 100)
    assert compare(history, osu_log(tmp_path / "same.out", "7.5"))[0] == 0
    status, output = compare(history, osu_log(tmp_path / "new.out", "7.5", lambda size: 2 if size < 100 else 1))
    assert status == 1
    for said in ("from 1 B to 64 B", "5 against 1", "and 1 more -> OSU 7.5", "The logs do not give dst, nodes, src"):
        assert said in output


def test_a_gross_loss_at_large_sizes_is_found_however_jagged_the_small_ones_are(tmp_path):
    def jagged(loss):
        return lambda size: loss if size >= 2**20 else [0.2, 5][size.bit_length() % 2]

    before = osu_log(tmp_path / "before.out", "5.0")
    status, output = compare(before, osu_log(tmp_path / "gross.out", "7.5", jagged(2.2)))
    assert (status, "from 1 MiB to 8 MiB" in output.partition("Seems slower")[0]) == (1, True)
    assert compare(before, osu_log(tmp_path / "less.out", "7.5", jagged(1.8)))[0] == 0


def test_logs_whose_figures_show_other_message_sizes_are_refused(tmp_path):
    def log(name, size, rate):
        header = "iterations,50.0_percentile_lat,avg_lat,overall_lat,avg_bw,overall_bw,avg_mr,overall_mr"
        time, bandwidth = f"{1e6 / rate:.3f}", f"{size * rate / 2**20:.2f}"
        (tmp_path / name).write_text(f"{header}\n2000,{time},{time},{time},{bandwidth},{bandwidth},{rate},{rate}\n")
        return tmp_path / name

    assert compare(log("a", 2**20, 4000), log("slower", 2**20, 1000))[0] == 1
    with pytest.raises(Refusal, match="figures are of about 1 MiB and 4 MiB"):
        compare(tmp_path / "a", log("larger", 2**22, 1000))


def test_the_last_printed_digit_is_no_change(tmp_path):
    before, after = (osu_log(tmp_path / f"{time}", "7.5", lambda size, time=time: time) for time in (0.0349, 0.0351))
    assert compare(before, after, "--threshold=1")[0] == 0


def test_osu_logs_stand_against_the_means_of_p2p_once_their_placement_is_given(tmp_path):
    log, cases = osu_log(tmp_path / "osu.out", "7.5"), curve(shape=ON_TWO_NODES | {"gpus": 2})
    ours = write(tmp_path / "ours.jsonl", records("a", cases))
    with pytest.raises(Refusal, match=r"add --set dst=pageable --set src=pageable --set nodes=2$"):
        compare(log, ours)
    placement = ["--memory=host", "--set=nodes=2"]
    for pair in ((log, ours), (ours, log)):
        status, output = compare(*pair, *placement)
        assert (status, "OSU stands against the means of p2p in 11 cases" in output) == (0, True)
    for case in cases:
        case["metrics"]["latency"]["mean"] *= 2
    assert compare(log, write(ours, records("a", cases)), *placement)[0] == 1
    with pytest.raises(Refusal, match="nothing in common"):
        compare(log, ours, "--memory=host", "--set=nodes=1")


def test_osu_bandwidth_matches_only_p2p_with_one_buffer(tmp_path):
    log = tmp_path / "bw.out"
    log.write_text("# OSU MPI Bandwidth Test v7.5\n# Size      Bandwidth (MB/s)\n8      7.99\n")
    flags = ["--memory=host", "--set=nodes=1", "--set=window=64", "--set=buffers=single"]
    case = p2p(8, test="bandwidth")
    with pytest.raises(Refusal, match="--buffers single"):
        compare(log, write(tmp_path / "ours.jsonl", records("a", [case])), *flags)
    case["params"]["buffers"] = "single"
    assert compare(log, write(tmp_path / "ours.jsonl", records("a", [case])), *flags)[0] == 0


def test_real_launches_match_and_show_the_setting_that_differs(bench):
    request = "p2p --src pageable --test latency --bytes 8,64"
    before, after = bench(2, request), bench(2, request, env={"UCX_RNDV_THRESH": "1"})
    found = json.loads(compare(before.file, after.file, "--json")[1])
    assert (found["cases"], found["lost"]) == (2, [])
    assert {"name": "UCX_RNDV_THRESH", "baseline": ["unset"], "candidate": ["1"]} in found["differences"]
    assert {each["name"] for each in found["differences"]} <= {"UCX_RNDV_THRESH", "protocol", "transport", "lanes"}


@pytest.mark.parametrize(("t", "freedom", "chance"), [(2.920, 2, 0.05), (2.120, 16, 0.025), (4.015, 16, 0.0005)])
def test_students_t_is_as_in_the_tables(t, freedom, chance):
    assert noise.tail(t, freedom) == pytest.approx(chance, rel=2e-3)


@given(st.lists(st.floats(-20, 20), min_size=2, max_size=4))
def test_the_spread_of_few_runs_is_their_variance(values):
    total, freedom = noise.squares(values)
    assert total / freedom == pytest.approx(statistics.variance(values), abs=1e-9)


_RUNS = st.lists(st.lists(st.floats(-40, 40).map(math.exp), min_size=6, max_size=6), min_size=1, max_size=6)


@settings(max_examples=60)
@given(_RUNS, _RUNS)
def test_swapping_the_sides_swaps_slower_and_faster_and_nothing_differs_from_itself(first, second):
    one, other = (
        [[p2p(s, slower=f) for s, f in zip(SIZES, run, strict=False)] for run in side] for side in (first, second)
    )
    assert sorted(ranges(compared(one, other), "slower")) == sorted(ranges(compared(other, one), "faster"))
    assert compared(one, one).changes == []

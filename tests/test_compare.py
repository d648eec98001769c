"""gpupath compare: what it says of stored records of a real GPU, of changed copies of them, and of generated runs."""

import json
import os

import pytest

from comparing import ON_ONE_NODE, ON_TWO_NODES, SIZES, compare, compared, curve, p2p, ranges, records, write
from gpupath import bench
from gpupath.base.errors import Refusal
from support import STORED, gpupath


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


def test_where_both_sides_waited_for_a_cpu_only_a_links_largest_sizes_count(versus):
    busy = {"warnings": [{"code": "shared-core", "message": ""}], "shape": ON_TWO_NODES}
    short_ones = curve(lambda size: 50 if size < 1000 else 1, **busy)
    status, output = versus(curve(**busy), short_ones)
    assert (status, "1 size range in doubt" in output, "waited for a CPU in 11 cases" in output) == (0, True, True)
    assert versus(curve(**busy), curve(lambda size: 1.25, **busy))[0] == 1
    # As after a mistake in binding.
    assert versus(curve(shape=ON_TWO_NODES), short_ones)[0] == 1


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


def test_real_launches_match_and_show_the_setting_that_differs(bench):
    request = "p2p --src pageable --test latency --bytes 8,64"
    before, after = bench(2, request), bench(2, request, env={"UCX_RNDV_THRESH": "1"})
    found = json.loads(compare(before.file, after.file, "--json")[1])
    assert (found["cases"], found["lost"]) == (2, [])
    assert {"name": "UCX_RNDV_THRESH", "baseline": ["unset"], "candidate": ["1"]} in found["differences"]
    assert {each["name"] for each in found["differences"]} <= {"UCX_RNDV_THRESH", "protocol", "transport", "lanes"}

"""Collectives in the report and in gpupath compare, alone and beside the logs of nccl-tests and OSU."""

import json

import pytest

from comparing import compare, records, write
from gpupath import bench, importers
from gpupath.base.errors import Refusal
from gpupath.benchmarks.collective import BUS_BANDWIDTH, TIME
from gpupath.charts.curves import draw_curves
from gpupath.importers import given
from gpupath.importers.collectives import counterparts
from gpupath.judge import baseline
from gpupath.report.advice import advise, main_advice
from gpupath.report.headlines import headlines
from support import ROOT

DEFINITION = bench.benchmark("collective")
FOUR_GPUS = {"ranks": 4, "nodes": 1, "gpus": 4}
SIZES = [1024 << 4 * power for power in range(5)]
BUS_FACTORS = {"allreduce": 1.5, "reduce": 1, "broadcast": 1}
ON_HOST = ["--memory=host", "--set=ranks=4", "--set=nodes=1"]


def time_at(size):
    return 10 + size / 1e4


def case(size, slower=1, *, shape=FOUR_GPUS, moved=None, warnings=(), **axes):
    params = {axis["name"]: axis["defaults"][0] for axis in DEFINITION["axes"]}
    params |= {"path": "nccl", "timing": "queued", "bytes": size} | {k.replace("_", "-"): v for k, v in axes.items()}
    time = time_at(moved or size) * slower
    rate = (moved or size) / time / 1e3
    figures = {
        "latency": time,
        "bandwidth": rate,
        "bus_bandwidth": rate * BUS_FACTORS.get(params["op"], 0.75),
    }
    metrics = {
        name: {"unit": "us" if name == "latency" else "GB/s", "better": "lower" if name == "latency" else "higher"}
        | {"statistic": "median", "value": value, "mean": value, "ci95": [value * 0.99, value * 1.01], "bytes": moved}
        for name, value in figures.items()
        if value
    }
    noted = {"warnings": [{"code": code, "message": code} for code in warnings], "evidence": {"mps": "on"}}
    ran = {"status": "ok", "verified": True, "metrics": metrics}
    return {"benchmark": "collective", "params": params, "shape": shape} | ran | noted


def ours(folder, cases, name="ours"):
    lines = records(name, cases)
    lines[1] |= {"benchmark": "collective", "definition": DEFINITION}
    return write(folder / f"{name}.jsonl", lines)


def nccl_log(folder, test="all_reduce", *, sizes=SIZES, in_place=1, header="agg iters: 1 graph: 0", cards=4):
    lines = [f"# Collective test starting: {test}_perf", f"# nThread 1 nGpus 4 minBytes 8 maxBytes 1 {header}"]
    lines += [f"#  Rank {r} Group 0 Pid 1 on n1 device {r % cards} [0000:0{r % cards}:00] Card" for r in range(4)]
    lines.append("# size count type redop root time algbw busbw #wrong time algbw busbw #wrong")
    for size in sizes:
        times = (time_at(size), time_at(size) * in_place)
        factor = 1.5 if test == "all_reduce" else 0.75
        halves = (f"{time:.2f} {size / time / 1e3:.2f} {factor * size / time / 1e3:.2f} 0" for time in times)
        lines.append(f"{size} {size // 4} float sum -1 {' '.join(halves)}")
    (folder / "nccl.log").write_text("\n".join([*lines, "# Out of bounds values : 0 OK\n"]))
    return folder / "nccl.log"


def osu_log(folder, title, blocks=1, *, version="7.5", datatype="MPI_FLOAT", command=""):
    rows = "".join(f"{size // blocks:<12}{time_at(size):12.2f}\n" for size in (1024, 2048, 4096))
    note = f"# Datatype: {datatype}.\n" if datatype else ""
    text = f"{command}\n# OSU MPI {title} Latency Test v{version}\n{note}# Size       Avg Latency(us)\n{rows}"
    (folder / "osu.log").write_text(text)
    return folder / "osu.log"


def on_host(size, slower=1, **axes):
    return case(size, slower, **{"path": "direct", "timing": "each", "memory": "pageable"} | axes)


def test_paths_are_advised_and_headlined_only_at_equal_timing(tmp_path):
    shared = {"shape": FOUR_GPUS | {"gpus": 1}, "warnings": ["shared-gpu"]}
    cases = [case(size, **shared) for size in SIZES]
    cases += [case(size, 0.5 if size < 1e5 else 2, path="kernel", **shared) for size in SIZES]
    cases += [case(size, 0.01, path="direct", timing="each", **shared) for size in SIZES]
    cases += [case(1024, slower, op="alltoall", path=path, **shared) for path, slower in (("nccl", 1), ("kernel", 3))]
    results = importers.read([ours(tmp_path, cases)])
    (advice,) = main_advice(results)
    assert advice.setting == "allreduce, memory device, timing queued (4 ranks share one GPU)"
    assert advice.text.startswith("`kernel` up to 16 KiB, then `nccl` from 256 KiB to 64 MiB")
    assert [each.text for each in advise(results) if "alltoall" in each.setting] == ["`nccl` at 1 KiB"]
    assert list(headlines(results)) == [
        "Allreduce time, device, queued, 1 KiB (the ranks share one GPU): nccl 10.1 us, kernel 5.05 us",
        "Allreduce bus bandwidth, device, queued, 64 MiB (the ranks share one GPU): nccl 15.0 GB/s, kernel 7.49 GB/s",
    ]


def test_a_log_joins_only_the_panels_that_measure_the_same(tmp_path):
    cases = [case(size, **axes) for size in SIZES for axes in ({}, {"timing": "each"}, {"in_place": "yes"})]
    cases += [case(size, cache="cold") for size in SIZES]
    cases += [on_host(size, op="allgather") for size in (1024, 4096)]
    osu = osu_log(tmp_path, "Allgather", 4, datatype="MPI_CHAR")
    files = [ours(tmp_path, cases), nccl_log(tmp_path, in_place=2), osu]
    results = importers.read(files, given=given.parse("host", None, ["ranks=4", "nodes=1"]))
    logged = {
        TIME.describe_axes(panel[0]): {each.params["bytes"]: each.metrics for each in panel if each.run.imported}
        for panel in BUS_BANDWIDTH.panels(BUS_BANDWIDTH.cases(results)).values()
    }
    assert logged.pop("allreduce, memory device, timing each") == {}
    expected = {
        "allreduce, memory device, timing queued": (SIZES, 1.5),
        "allreduce, memory device, in-place yes, timing queued": (SIZES, 0.75),
        "allreduce, memory device, timing queued, cache cold": (SIZES[:-1], 1.5),
        "allgather, memory pageable, timing each": ([1024, 2048, 4096], 0.75),
    }
    for panel, (sizes, factor) in expected.items():
        rates = {size: metrics["bus_bandwidth"].value for size, metrics in logged[panel].items()}
        assert rates == pytest.approx({size: factor * size / time_at(size) / 1e3 for size in sizes}, rel=1e-3)
    ((_, figure),) = draw_curves(TIME, TIME.cases(results))
    assert "nccl-tests [nccl.log:1]" in figure.axes[0].get_legend_handles_labels()[1]
    assert "nccl-tests" not in "".join(map(str, advise(results)))


def test_nccl_tests_stands_against_the_same_half_timing_and_cards(tmp_path):
    log = nccl_log(tmp_path, in_place=2)
    same = ours(tmp_path, [*(case(size) for size in SIZES), *(case(size, 2, in_place="yes") for size in SIZES)])
    for pair in ((log, same), (same, log)):
        status, output = compare(*pair)
        assert (status, "Logs stand against the means of collective in 10 cases" in output) == (0, True)
    slower = ours(tmp_path, [case(size, 1.6) for size in SIZES], "slower")
    status, output = compare(log, slower)
    assert (status, "from 1 KiB to 64 MiB" in output) == (1, True)
    assert compare(slower, log)[0] == 0

    for other, why in [
        ({"header": "agg iters: 1 graph: 5"}, "--timing graph"),
        ({"header": "agg iters: 4 graph: 0"}, "--timing aggregated"),
        ({"header": "graph: 0\n# Blocking Enabled: wait for completion"}, "--timing blocking"),
        ({"cards": 1}, "4 ranks, 1 node, 1 GPU"),
        ({"test": "sendrecv"}, "no case that measures what nccl-tests"),
    ]:
        with pytest.raises(Refusal, match=why):
            compare(nccl_log(tmp_path, **other), same)
    one_card = ours(tmp_path, [case(size, timing="graph", shape=FOUR_GPUS | {"gpus": 1}) for size in SIZES])
    assert compare(nccl_log(tmp_path, header="graph: 5", cards=1), one_card)[0] == 0


def test_a_warm_cache_neither_hides_nor_makes_a_change_against_nccl_tests(tmp_path):
    log = nccl_log(tmp_path)
    cached = [case(size, 0.6) | {"evidence": {"mps": "on", "in_cache": "yes"}} for size in SIZES[:3]]
    warm = cached + [case(size) for size in SIZES[3:]]
    status, output = compare(ours(tmp_path, warm), log)
    assert (status, "of collective in 2 cases" in output, "3 cases are not compared" in output) == (0, True, True)
    with pytest.raises(Refusal, match="add --cache cold"):
        compare(ours(tmp_path, cached), log)

    for slower, expected in ((1, 0), (1.6, 1)):
        cold = [case(size, slower if size in SIZES[:3] else 9, cache="cold") for size in SIZES]
        status, output = compare(log, ours(tmp_path, warm + cold))
        assert (status, "of collective in 5 cases" in output, "--cache cold" in output) == (expected, True, False)

    # With one size, nccl-tests reuses its buffers too.
    assert "of collective in 1 case" in compare(nccl_log(tmp_path, sizes=SIZES[:1]), ours(tmp_path, cached))[1]


def test_a_rounded_size_matches_the_bytes_that_were_moved(tmp_path):
    cases = [case(1000, op="allgather", moved=960), case(2000, 9, op="allgather", moved=1984)]
    status, output = compare(nccl_log(tmp_path, "all_gather", sizes=[960, 2000]), ours(tmp_path, cases))
    assert (status, "of collective in 1 case" in output) == (0, True)


def test_the_json_of_nccl_tests_gives_its_timing_and_cards(tmp_path):
    run = json.loads((ROOT / "tests/data/import/nccl-tests.json").read_text())
    run["config"] |= {"graph": 3, "ngpus": 1, "blocking_collectives": "false"}
    run["config"]["devices"][1]["hostname"] = "gpu1"
    (tmp_path / "out.json").write_text(json.dumps(run, separators=(",", ":")))
    first = next(counterparts(importers.read([tmp_path / "out.json"]).cases[0]))
    assert (first.params["timing"], first.shape) == ("graph", {"ranks": 2, "nodes": 1, "gpus": 1})


@pytest.mark.parametrize(
    ("title", "blocks", "axes"),
    [
        ("Allreduce", 1, {}),
        ("Non-blocking Reduce", 1, {"op": "reduce", "call": "nonblocking"}),
        ("Broadcast", 1, {"op": "broadcast"}),
        ("Reduce_scatter_block", 1, {"op": "reduce-scatter"}),
        ("Allgather", 4, {"op": "allgather"}),
        ("All-to-All Personalized Exchange", 4, {"op": "alltoall"}),
        ("Gather", 4, {"op": "gather"}),
        ("Scatter", 4, {"op": "scatter"}),
    ],
)
def test_osu_matches_at_the_size_of_all_blocks(tmp_path, title, blocks, axes):
    log = osu_log(tmp_path, title, blocks)
    file = ours(tmp_path, [on_host(size, 1 if size in (1024, 2048, 4096) else 9, **axes) for size in (256, 1024, 4096)])
    status, output = compare(log, file, *ON_HOST)
    assert (status, "of collective in 2 cases" in output) == (0, True)


def test_osu_matches_only_what_it_is_known_to_have_measured(tmp_path):
    file = ours(tmp_path, [on_host(1024), on_host(0, op="barrier", memory="device")])
    with pytest.raises(Refusal, match=r"add --set ranks=\.\.\. --set nodes=\.\.\. --set memory=\.\.\."):
        compare(osu_log(tmp_path, "Allreduce"), file)
    assert compare(osu_log(tmp_path, "Allreduce", version="5.8", datatype=""), file, *ON_HOST)[0] == 0
    for other, why in [
        ({"datatype": "MPI_INT"}, "--type int32"),
        ({"datatype": "MPI_CHAR"}, "--type char"),
        ({"command": "+ mpirun -n 4 osu_allreduce -l"}, "--in-place yes"),
    ]:
        with pytest.raises(Refusal, match=why):
            compare(osu_log(tmp_path, "Allreduce", **other), file, *ON_HOST)
    (tmp_path / "barrier.log").write_text("# OSU MPI Barrier Latency Test v7.5\n# Avg Latency(us)\n  10.00\n")
    assert compare(tmp_path / "barrier.log", file, *ON_HOST[1:])[0] == 0


def test_our_own_runs_are_compared_and_give_references(tmp_path):
    def run(name, slower, algorithm):
        cases = [case(size, slower) | {"evidence": {"algorithm": algorithm}} for size in SIZES]
        return ours(tmp_path, [*cases, case(0, op="barrier", path="direct")], name)

    status, output = compare(run("before", 1, "Ring"), run("after", 1.5, "Tree"))
    assert (status, "1 size range slower" in output, "Ring -> Tree" in output) == (1, True, True)
    references = baseline.make(importers.read([ours(tmp_path, [on_host(1024), on_host(0, op="barrier")])]))
    bounded = [(each.metric, each.upper is not None) for each in references]
    assert bounded == [("latency", True), ("bandwidth", False), ("bus_bandwidth", False), ("latency", True)]

"""Figures whose buffers fit a cache are marked and judge nothing. A cold case never passes for a warm one."""

import json
from dataclasses import replace

import pytest

import gpupath
from asking import gpupath as command
from asking import stored
from gpupath.benchmarks import transfer
from gpupath.benchmarks.registry import REGISTERED
from gpupath.charts.curves import draw_curves
from gpupath.charts.interactive import panels_of
from gpupath.charts.presentation import FigureData
from gpupath.charts.tables import table_of
from gpupath.check import verdict_files
from gpupath.compare.part_figures import figures_of_parts
from gpupath.judge import baseline, limits, verdict
from gpupath.judge.ceilings import Ceilings
from gpupath.judge.nodes.survey import Survey
from gpupath.judge.nodes.verdict import Judge
from gpupath.papers.records import Records
from gpupath.records import reader
from gpupath.records.model import FITS_CACHE
from gpupath.records.origins import by_origin
from gpupath.records.results import Results
from gpupath.records.selection import Where, select
from gpupath.report.advice import advise
from gpupath.report.headlines import headlines
from made_up import copy, launch, p2p, with_params
from simulation.job import verdict_of

M = 2**20
CURVE = [copy(M, 900, in_cache="yes"), copy(16 * M, 2400, in_cache="yes"), copy(256 * M, 1500, in_cache="no")]


def of(*cases):
    return Results([launch(cases)])


def test_a_copy_in_cache_is_no_ceiling_and_no_floor():
    results = of(copy(64 * M, 99, in_cache="yes"), copy(M, 9, in_cache="yes"))
    assert Ceilings(results).copy_rate(results.cases[0], "h2d") == 0
    assert [reference.params["bytes"] for reference in baseline.make(results)] == [M]
    results = of(copy(64 * M, 99, in_cache="yes"), copy(64 * M, 50, cache="cold", in_cache="no"))
    assert Ceilings(results).copy_rate(results.cases[0], "h2d") == 50


@pytest.mark.parametrize(("in_cache", "problems"), [("yes", 0), ("no", 1)])
def test_a_case_in_cache_is_not_held_to_its_ceiling(in_cache, problems):
    basis, found = verdict.judge(of(copy(16 * M, 1, in_cache=in_cache), copy(256 * M, 50)), [], gpus=True, whole=True)
    assert (len(found), FITS_CACHE in basis) == (problems, not problems)


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    faults = [{"node": 0, "gpu": 1, "host_speed": 0.5}, {"node": 2, "allreduce_speed": 0.5}]
    verdict_of({"kind": "pcie-no-peer", "nodes": 4, "faults": faults}, folder := tmp_path_factory.mktemp("job"))
    return folder


@pytest.mark.parametrize(
    ("axis", "values", "spared"), [("test", ("h2d", "d2h", "write", "read"), "n0"), ("op", ("allreduce",), "n2")]
)
def test_a_node_is_not_judged_by_figures_in_cache(job, axis, values, spared):
    runs = reader.read([job]).runs

    def judged():
        chosen = limits.chosen(require=["allreduce=0.001"])
        return json.loads(verdict_files.as_json(Judge(Survey(runs), chosen).verdict()))["nodes"][spared]

    assert judged()["verdict"] == "bad"
    for case in (case for run in runs for case in run.cases if case.params.get(axis) in values):
        case.evidence["in_cache"] = "yes"
    node = judged()
    assert (node["faults"], any(FITS_CACHE in line for line in node["not_judged"])) == ([], True)


def test_the_groups_of_an_older_job_match_those_of_a_newer(job):
    runs = reader.read([job]).runs
    older = set(figures_of_parts(runs).samples)
    for run in runs:
        run.cases = [replace(c, params=c.params | {"cache": "warm"}) if c.groups else c for c in run.cases]
    assert set(figures_of_parts(runs).samples) == older


def test_tables_curves_and_headlines_mark_what_is_in_cache():
    results = of(*CURVE)
    assert [row[-1].text for row in table_of(results.cases, Ceilings(results)).rows] == ["in cache", "in cache", ""]
    ((_, figure),) = draw_curves(transfer.BANDWIDTH, results.cases)
    curve, hollow, key = (trace for trace in panels_of(figure)[0]["data"] if "marker" in trace)
    assert (hollow["y"], hollow["legendgroup"], key["name"]) == ([900, 2400], curve["legendgroup"], "in cache")
    assert list(headlines(of(*CURVE[:2]))) == ["Pinned and device copies, 16 MiB, in cache: h2d 2,400 GB/s"]
    both = of(copy(64 * M, 50, in_cache="yes"), copy(64 * M, 1500, direction="d2d", in_cache="no"))
    assert list(headlines(both)) == ["Pinned and device copies, 64 MiB: h2d 50.0 GB/s (in cache), d2d 1,500 GB/s"]


def test_plot_and_advise_say_what_is_in_cache(tmp_path):
    file, remarks = stored(tmp_path / "a.jsonl", CURVE), []
    gpupath.plot(file, metric="bandwidth", remark=remarks.append)
    assert remarks == ["The buffers fit the cache up to 16 MiB"]
    assert ["in cache" in command("advise", file, "--where", f"bytes={at}")[1] for at in ("1.5M", "256M")] == [
        True,
        False,
    ]


def test_cold_is_a_setting_and_never_the_usual_one():
    warm = [with_params(p2p(path, 8, time), buffers="single") for path, time in (("direct", 4), ("ipc", 2))]
    cold = [with_params(p2p(path, 8, time), cache="cold") for path, time in (("direct", 1), ("ipc", 3))]
    results, present = of(*cold, *warm), REGISTERED["p2p"]
    assert [(each.text[:8], "cache cold" in each.setting) for each in advise(results)] == [
        ("`direct`", True),
        ("`ipc` at", False),
    ]
    assert [figure.value for figure in present.key_figures(results, Ceilings(results))] == [2]
    assert [line.partition(": ")[2] for line in present.headlines(results)] == ["direct 4.00 us, ipc 2.00 us"]
    assert ["cache cold" in line for line in present.headlines(of(*cold))] == [True]
    assert Records(results).select("p2p", {}) == results.cases[2:]


def test_an_older_record_is_warm():
    results = of(p2p("direct", 8, 1), with_params(p2p("direct", 8, 2), cache="cold"))
    assert [case.metrics["latency"].value for case in select(results, Where.parse(["cache=warm"])).cases] == [1]


def test_warm_stands_beside_cold_where_both_ran():
    cold = [with_params(case, cache="cold") | {"evidence": {}} for case in CURVE]
    results = of(*CURVE, *cold, copy(M, 9, memory="pageable"))
    data = FigureData(results, results, list(by_origin(results)), Ceilings(results))
    ((_, figure),) = next(topic for topic in REGISTERED["transfer"].topics(data) if topic.name == "cache").pages
    (axes,) = figure.axes
    lines = {line.get_label(): line for line in axes.lines if line.get_label().startswith("p")}
    assert {name: line.get_linestyle() for name, line in lines.items()} == {
        "pinned, engine": "-",
        "pinned, engine, cache cold": "--",
    }
    assert len({line.get_color() for line in lines.values()}) == 1

"""A benchmark, path or kind of memory that no Python names is reported from its records alone."""

import ast

import pytest

from gpupath.benchmarks import p2p as point_to_point
from gpupath.benchmarks import transfer
from gpupath.benchmarks.registry import REGISTERED
from gpupath.charts import defaults
from gpupath.charts.curves import draw_curves
from gpupath.records.results import Results
from gpupath.report.headlines import headlines
from gpupath.report.page import write_report
from made_up import case_of, launch, p2p, runs_of
from support import ROOT

TIMES = {"radix": [3, 30, 300], "merge": [2, 50, 900]}
SIZES = [16, 256, 4096]


def defined(cases, name="sort", size_axis="keys", main_metrics=("time", "setup")):
    axes = [
        {"name": "order", "defaults": ["random"], "usual": "random"},
        {"name": "method", "defaults": ["radix"]},
        {"name": size_axis, "defaults": [16]},
    ]
    definition = {"name": name, "summary": "Sorts <keys>", "axes": axes, "size_axis": size_axis}
    plan = {"benchmark": name, "definition": definition | {"main_metrics": list(main_metrics)}}
    records = [
        {"record": "run", "ranks": [{"host": "n1"}]},
        {"record": "plan", "cases": [case["params"] for case in cases], **plan},
        *(case | {"benchmark": name, "shape": {"ranks": 1, "nodes": 1, "gpus": 0}} for case in cases),
        {"record": "end"},
    ]
    return Results(runs_of({"schema": 1, "run": "r"} | record for record in records))


def sorts(size_axis="keys", order="random", warnings=()):
    return [
        case_of("", {"order": order, "method": method, size_axis: size}, warnings, time=time, setup=1, minor=7)
        for method, times in TIMES.items()
        for size, time in zip(SIZES, times, strict=True)
    ]


def test_a_definition_gives_a_section_a_table_figures_and_headlines(tmp_path):
    summary = write_report(defined(sorts()), tmp_path)
    assert summary.headlines == [
        "sort time, keys 4096: radix 300 us, merge 900 us",
        "sort setup, keys 4096: radix 1.00 us, merge 1.00 us",
    ]
    assert {file.stem for file in tmp_path.glob("figures/*.svg")} == {"sort-time", "sort-setup"}
    assert "<p>Sorts &lt;keys&gt;</p>" in (tmp_path / "report.html").read_text()
    markdown = (tmp_path / "results.md").read_text()
    assert "## sort\n\nSorts \\<keys\\>\n" in markdown
    assert "| merge | 256 | 50.0 (49.5 to 50.5) |" in markdown


def test_a_curve_for_each_value_of_a_word_axis_and_a_panel_for_each_of_another():
    cases = sorts() + sorts(order="sorted")
    for case in cases:
        case["params"]["path"] = case["params"].pop("method")
    results = defined(cases)
    plot = defaults.plots(results, "sort")[0]
    ((_, figure),) = draw_curves(plot, plot.cases(results))
    assert [axes.get_title("left") for axes in figure.axes] == ["", "order sorted"]
    for axes in figure.axes:
        assert {line.get_label(): list(line.get_ydata()) for line in axes.lines} == TIMES
        assert [label.get_text() for label in axes.get_xticklabels()] == ["4096", "256", "16"]
        assert len({line.get_color() for line in axes.lines}) == 2


def test_a_headline_names_its_setting_and_gives_a_latency_at_the_smallest_message():
    line = next(headlines(defined(sorts("bytes", order="sorted"), size_axis="bytes")))
    assert line == "sort time, order sorted, 16 B: radix 3.00 us, merge 2.00 us"


def test_spoiled_figures_give_no_headline():
    assert list(headlines(defined(sorts(warnings=["throttled"])))) == []


def test_a_metric_with_its_own_size_is_not_drawn_against_the_cases():
    cases = sorts("bytes")
    for case in cases:
        case["metrics"]["time"]["bytes"] = 8
    results = defined(cases, size_axis="bytes")
    assert [len(plot.cases(results)) for plot in defaults.plots(results, "sort")] == [0, 6]
    assert next(headlines(results)).startswith("sort time, 8 B: ")


def test_a_last_axis_of_words_gives_a_headline_of_its_first_value():
    results = defined([case_of("", {"keys": keys}, time=time) for keys, time in (("short", 1), ("long", 2))])
    assert list(headlines(results)) == ["sort time, keys short: 1.00 us"]


def test_names_from_records_make_only_plain_and_distinct_file_names(tmp_path):
    metrics = {"a/b": 1, "a_b": 2}
    cases = [case_of("", {"keys": size}, **metrics) for size in SIZES]
    summary = write_report(defined(cases, name="../{0}", main_metrics=metrics), tmp_path / "out")
    assert summary.headlines[0] == "../{0} a/b, keys 4096: 1.00 us"
    written = {str(file.relative_to(tmp_path)) for file in tmp_path.rglob("*.png")}
    assert written == {"out/figures/----0--a-b.png", "out/figures/----0--a-b-2.png"}


def test_new_paths_get_labels_and_colours_that_no_other_path_has():
    paths = ["direct", "staged", "staged-copy", "pipelined", "ipc", "kernel", "nccl", *(f"new-{n}" for n in range(8))]
    run = launch([p2p(path, size, size) for path in paths for size in SIZES])
    ((_, figure),) = draw_curves(point_to_point.LATENCY, run.cases)
    (axes,) = figure.axes
    assert [text.get_text() for text in axes.get_legend().get_texts()] == paths
    assert len({line.get_color() for line in axes.lines}) == len(paths)


def test_a_new_kind_of_memory_gets_a_label_and_a_colour_of_its_own():
    copies = [{"scheme": "none", "memory": memory, "method": "engine"} for memory in ("managed", "pinned")]
    run = launch([case_of("transfer", copy | {"bytes": size}, latency=size) for copy in copies for size in SIZES])
    ((_, figure),) = draw_curves(transfer.LATENCY, run.cases)
    known, new = figure.axes[0].lines
    assert (known.get_label(), new.get_label()) == ("pinned, engine", "managed, engine")
    assert new.get_color() not in {look.colour for look in transfer.LATENCY.looks.values()}


@pytest.mark.parametrize("folder", ["charts", "report"])
def test_the_shared_code_names_no_benchmark(folder):
    trees = [ast.parse(file.read_text()) for file in (ROOT / "analysis/gpupath" / folder).glob("*.py")]
    strings = {node.value for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant)}
    assert "bytes" in strings
    assert strings & REGISTERED.keys() == set()

"""The report's limits change no conclusion, and its banner, notices, settings and axes say what is so."""

import re
from dataclasses import replace

import pytest
from matplotlib import rc_context
from matplotlib.text import Text

from comparing import curve, records, write
from generated import Cluster
from gpupath import importers
from gpupath.base.redaction import SETTING_PREFIXES
from gpupath.charts import rendering
from gpupath.charts.style import SETTINGS
from gpupath.compare import setup
from gpupath.judge.ceilings import Ceilings
from gpupath.records import reader
from gpupath.records.origins import by_origin
from gpupath.records.results import Results
from gpupath.report import figures, sections
from gpupath.report.page import write_report
from gpupath.report.provenance import command_of, provenance_of
from gpupath.report.summary import summarise
from made_up import case_of, launch, p2p
from support import ROOT


def call(name, repeats, count, warnings=()):
    params = {"call": name, "process": "shared", "repeats": repeats}
    return case_of("syscalls", params, warnings, syscalls=count) | {"evidence": {"repeats": repeats}}


def section_of(results):
    (section,) = sections.sections_of(results, [], Ceilings(results))
    return section


def safety(table):
    return {row[0].text: row[1].text for row in table.rows}


def test_a_call_is_unsafe_however_late_it_shows():
    cases = [call(name, repeats, 0) for repeats in range(1, 201) for name in ("host-memcpy", "host-fwrite")]
    cases += [call("host-memcpy", 100_000, 0), call("host-fwrite", 100_000, 0.02)]
    (table,) = section_of(Results([launch(cases)])).tables
    assert safety(table) == {"host-memcpy": "yes", "host-fwrite": "no"}


def test_a_call_that_is_unsafe_on_the_last_of_many_nodes_is_shown():
    tables = section_of(Results([launch([call("cuInit", 9, n // 19)], host=f"n{n}") for n in range(20)])).tables
    assert [safety(table)["cuInit"] for table in tables] == ["yes"] * 4 + ["no"]


def test_too_few_repeats_do_not_make_a_call_safe():
    results = Results([launch([call("cuInit", 1, 0, ["few-repeats"])])])
    assert safety(section_of(results).tables[0]) == {"cuInit": "not known"}
    assert "1 more had too few repeats" in summarise(results).headlines[0]


def test_the_caption_of_a_cut_table_is_true_of_the_rest():
    cases = [p2p("direct", size, 1) for size in range(1, 401)] + [p2p("ipc", 8, 1)]
    (data,) = section_of(Results([launch(cases)])).launches
    assert (len(data.table.rows), data.rows_left_out) == (400, 1)
    assert "path" in data.table.columns
    assert "path" not in data.table.caption


@pytest.fixture
def texts(monkeypatch):
    """All that is written in the figures of some results."""
    drawn = []

    def render(pages):
        drawn.extend(pages)
        return rendering.render(pages)

    monkeypatch.setattr(figures, "render", render)
    monkeypatch.setattr(rendering, "KINDS", ("svg",))
    monkeypatch.setattr(rendering.os, "sched_getaffinity", lambda _: {0})
    monkeypatch.setattr(figures, "Picture", lambda *_, **__: None)

    def of(results):
        figures.draw_all(results)
        with rc_context(SETTINGS):
            return [text.get_text() for page in drawn for text in page.findobj(Text) if text.get_visible()]

    return of


def test_the_crossing_in_a_figure_is_that_of_all_cases(texts, monkeypatch):
    monkeypatch.setattr(figures, "MOST_CASES", 4)
    times = {"lapack": [1, 4, 4, 64], "cusolver": [2, 2, 8, 32]}
    cases = [
        case_of("matrix", {"op": "invert", "kernel": kernel, "scheme": "hd", "n": 100 * 4**step}, cycle=own[step])
        for step in range(4)
        for kernel, own in times.items()
    ]
    assert [text for text in texts(Results([launch(cases)])) if "cross" in text] == [" they cross near n = 3200"]


@pytest.mark.parametrize("factor", [2, 9, 10**5])
def test_a_heat_map_has_plain_numbers_on_its_colour_bars(texts, tmp_path, factor):
    cluster = Cluster(12)
    for metric in ("latency", "bandwidth"):
        cluster.slow_members([3], metric, min(factor, 10**4))
    written = texts(reader.read([cluster.write(tmp_path / "pairs.jsonl")]))
    assert [text for text in written if "$" in text] == []
    assert sum(bool(re.fullmatch(r"[\d.,]+", text)) for text in written) >= 6


def test_no_axis_of_any_figure_shows_tex(texts):
    written = texts(importers.read([ROOT / "examples/papers", ROOT / "examples/h200-a", ROOT / "tests/data/import"]))
    assert len(written) > 1000
    assert [text for text in written if "$" in text or "\\" in text] == []


def test_the_banner_says_what_failed(tmp_path):
    good, bad = p2p("direct", 8, 1), p2p("direct", 9, 1) | {"status": "failed", "verified": False, "reason": "wrong"}

    def banner(cases, *failures):
        return summarise(Results([launch(cases)], list(failures))).verdict

    assert banner([good]) == "Passed: 1 case verified, 0 skipped, 0 failed"
    assert banner([good, bad]) == "FAILED: 1 case verified, 0 skipped, 1 failed"
    assert banner([good], "n1 is slow") == "FAILED: 1 case verified, 0 skipped, but n1 is slow"
    assert banner([good, bad], "a", "b") == "FAILED: 1 case verified, 0 skipped, 1 failed, and a (and 1 more problem)"
    cut = reader.read([write(tmp_path / "cut.jsonl", records("cut", curve())[:-1])])
    assert summarise(cut).verdict.endswith("but cut.jsonl is incomplete: it has no end record")


def test_remarks_and_the_banner_are_text_in_the_page_and_in_markdown(tmp_path):
    remarks = [f"passed over <b>{number}</b>" for number in range(8)]
    results = Results([launch([call("cuInit", 9, 0)])], ["<i>[a](b)"], remarks=remarks)
    assert "Notice: passed over <b>0</b>" in write_report(results, tmp_path).as_text()
    page, markdown = ((tmp_path / name).read_text() for name in ("report.html", "results.md"))
    for number in range(8):
        assert f"passed over &lt;b&gt;{number}" in page
        assert f"passed over \\<b\\>{number}" in markdown
    assert "<i>" not in page + markdown


def with_variables(*environments):
    return Results([launch([p2p("direct", 8 + n, 1)], environment=each) for n, each in enumerate(environments)])


@pytest.mark.parametrize("name", [*(f"{prefix}CHOICE" for prefix in SETTING_PREFIXES), "UCX_IB_PKEY", "I_MPI_PIN"])
def test_a_setting_of_any_library_tells_runs_apart(name):
    results = with_variables({name: "a"}, {name: "b"})
    assert list(by_origin(results)) == [f"{name}=a", f"{name}=b"]
    first, second = ([setup.of_run(run)] for run in results.runs)
    assert setup.differences(first, second) == [(name, ("a",), ("b",))]
    assert provenance_of(results)["Environment of some launches"] == [f"{name}=a", f"{name}=b"]
    run = results.runs[0]
    assert command_of(replace(run, command=["gpupath-bench"])).startswith(f"{name}=a ")


@pytest.mark.parametrize(
    "name",
    [
        *("MPIR_CVAR_CH3_INTERFACE_HOSTNAME", "MV2_COMM_WORLD_SIZE", "MVP_COMM_WORLD_LOCAL_SIZE", "SLURM_STEP_ID"),
        *("I_MPI_HYDRA_BOOTSTRAP", "I_MPI_INFO_NUMA_NODE_MAP", "I_MPI_PIN_MAPPING", "CUDA_MPS_PIPE_DIRECTORY"),
    ],
)
def test_what_a_launcher_sets_does_not(name):
    results = with_variables({name: "a"}, {name: "b"}, {})
    assert len(by_origin(results)) == 1
    assert len({setup.of_run(run) for run in results.runs}) == 1
    assert name not in str(provenance_of(results))


def test_a_command_is_shown_without_its_secrets():
    for words in (["--url", "tango://me:hunter2@host/x"], ["--token=hunter2"]):
        run = launch([], command=["/opt/gpupath-bench", "camera", *words], environment={"NCCL_PWD": "hunter2"})
        assert "gpupath-bench camera --" in command_of(run)
        assert "hunter2" not in command_of(run) + str(provenance_of(Results([run]))) + str(setup.of_run(run))

"""The tables behind the report's figures."""

from gpupath.charts.tables import Cell, table_of
from gpupath.judge.ceilings import Ceilings
from gpupath.records import reader
from gpupath.records.results import Results
from made_up import launch, p2p
from support import ROOT


def column(results, cases, name):
    table = table_of(cases, Ceilings(results))
    return [row[table.columns.index(name)] for row in table.rows]


def test_figures_in_different_units_each_name_their_own():
    results = reader.read([ROOT / "examples/papers"])
    loaded = [case for case in results.good("control") if "load" in case.metrics]
    units = [cell.text.split()[-1] for cell in column(results, loaded, "load (unit varies)")]
    assert units == [case.metrics["load"].unit for case in loaded]
    assert {"GB/s", "msg/s", "Gop/s"} <= set(units)


def test_a_figure_from_one_sample_says_so():
    cases = [p2p("direct", 8, 2, width=0), p2p("direct", 16, 2, width=0.1)]
    cases[0]["metrics"]["latency"] |= {"samples": 1, "statistic": "median"}
    results = Results([launch(cases)])
    assert column(results, results.cases, "latency (us)") == [Cell("2.00", "one sample"), Cell("2.00", "1.80 to 2.20")]


def test_a_metric_with_a_size_of_its_own_names_it():
    cases = [p2p("direct", size, 2, width=0) for size in (1024, 2048)]
    cases[0]["metrics"]["latency"]["bytes"] = 8
    results = Results([launch(cases)])
    assert column(results, results.cases[:1], "latency at 8 B (us)") == [Cell("2.00")]
    assert column(results, results.cases, "latency (us)") == [Cell("2.00", "at 8 B"), Cell("2.00")]

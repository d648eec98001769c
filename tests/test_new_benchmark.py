"""A benchmark that is one new folder and one line gets all the rest with no Python."""

import csv
import json
import re

import pytest

import extra_benchmark
from gpupath.records import reader
from suites import HOST_ONLY
from support import ROOT, gpupath


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reverse")
    env = HOST_ONLY | {"GPUPATH_BENCH": str(extra_benchmark.build(folder))}
    done = gpupath("run", "--only=reverse", "--no-doctor", "--budget=100ms", "--output", folder / "out", env=env)
    assert done.returncode == 0, done.stdout + done.stderr
    return folder / "out"


def test_no_python_names_it_and_the_guide_shows_it():
    sources = [*(ROOT / "analysis").rglob("*.py"), *(ROOT / "reframe-tests").rglob("*.py")]
    assert [file for file in sources if re.search(rf"[\"']{extra_benchmark.NAME}[\"']", file.read_text())] == []
    guide = (ROOT / "docs/developing.md").read_text()
    assert (extra_benchmark.FOLDER / "reverse.cpp").read_text() in guide
    assert extra_benchmark.LINE in guide


def test_it_has_a_place_in_the_suite_and_a_table_on_the_terminal(suite):
    assert len(reader.read([suite]).good("reverse")) == 10
    assert 'name="defaults reverse"' in (suite / "junit.xml").read_text()
    (printed,) = suite.glob("reframe/output/**/rfm_job.out")
    assert "bandwidth (GB/s)" in printed.read_text()


def test_its_report_has_a_table_and_curves_and_needs_no_binary(suite, tmp_path):
    done = gpupath("report", suite, "--output", tmp_path, env=HOST_ONLY | {"GPUPATH_BENCH": "absent"})
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Reverse an array on the CPU" in (tmp_path / "report.html").read_text()
    assert len(re.findall(r"^\| (loop|library) \|", (tmp_path / "results.md").read_text(), re.MULTILINE)) == 10
    with (tmp_path / "results.csv").open() as table:
        assert {(row["method"], row["unit"]) for row in csv.DictReader(table)} == {
            ("loop", "GB/s"),
            ("library", "GB/s"),
        }
    curves = (tmp_path / "figures/reverse-bandwidth.svg").read_text()
    assert ("loop" in curves, "library" in curves) == (True, True)


def test_compare_finds_where_it_became_slower(suite, tmp_path):
    (file,) = suite.glob("records/*.jsonl")
    for side, speed in (("before", 10), ("after", 1)):
        # The real records with chosen figures, so that the machine's load decides nothing.
        records = [json.loads(line) | {"run": side} for line in file.read_text().splitlines()]
        for case in (record for record in records if record["record"] == "case"):
            value = speed if case["params"]["method"] == "loop" else 10
            case["metrics"]["bandwidth"] |= {"value": value, "mean": value, "ci95": [value, value]}
            case["warnings"] = []
        (tmp_path / f"{side}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    done = gpupath("compare", "before.jsonl", "after.jsonl", cwd=tmp_path)
    assert (done.returncode, "method=loop" in done.stdout, "library" in done.stdout) == (1, True, False), done.stdout
    assert "4 KiB to 64 KiB" in done.stdout

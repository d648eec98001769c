"""A suite that gpupath 0.1.0 began and did not finish, and references that it wrote."""

import json
import shutil
from xml.etree import ElementTree

import pytest

from gpupath import importers
from gpupath.judge import references, verdict
from gpupath.records import reader
from gpupath.suite.journal import Journal
from made_up import scaled
from suites import HOST_ONLY
from support import ROOT, gpupath

SUITE, REFERENCES = ROOT / "tests/data/suite-1", ROOT / "tests/data/references-1.json"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SUITE, tmp_path / "suite")


def test_its_report_has_every_case_and_says_that_it_was_stopped(folder, tmp_path):
    done = gpupath("report", folder, "--output", tmp_path / "report")
    assert done.returncode == 1, done.stdout + done.stderr
    assert "6 cases verified, 66 skipped" in done.stdout
    assert "the suite was stopped before its end" in done.stdout
    assert importers.read([folder]).remarks == []


def test_a_resume_does_only_the_rest(folder):
    done = gpupath("run", "--resume", "--no-doctor", "--output", folder, env=HOST_ONLY)
    assert done.returncode == 0, done.stdout + done.stderr
    assert [line.split()[:3] for line in done.stdout.splitlines() if line.startswith("[")] == [
        ["[4/5]", "transfer", "host"],
        ["[5/5]", "transfer", "processors"],
    ]
    for old in SUITE.glob("records/*.jsonl"):
        kept = folder / "records" / (f"{old.name}.interrupted" if "host" in old.name else old.name)
        assert kept.read_bytes() == old.read_bytes()
    assert [run.suite for run in reader.read([folder]).runs] == [Journal.read(SUITE).suite] * 5
    assert len(ElementTree.parse(folder / "junit.xml").findall(".//testcase")) == 6


def test_a_resume_does_not_repeat_a_path_in_a_shared_launch(folder):
    file = folder / "suite.json"
    ran = {f"P2P %profile=quick %path={path}": {"result": "skip", "seconds": 1} for path in ("direct", "rma", "staged")}
    file.write_text(json.dumps(json.loads(file.read_text()) | {"only": ["p2p"], "launches": ran}))
    gpupath("run", "--resume", "--no-doctor", "--output", folder, env=HOST_ONLY)
    paths = {case.params["path"] for case in reader.read([folder]).cases}
    assert "pipelined" in paths and "staged" not in paths


def test_a_failure_that_it_noted_is_kept(folder):
    file = folder / "suite.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"mishaps": ["doctor: wrong data"]}))
    assert Journal.read(folder).failures == ["doctor: wrong data"]


def test_its_references_match_new_cases_and_can_fail(bench):
    given = references.read(REFERENCES)
    # A resume compares this text with the suite's copy.
    assert references.as_text(given) == REFERENCES.read_text()
    fresh = reader.read([bench(2, "pairs --memory pageable --partners 16", env={"CUDA_VISIBLE_DEVICES": ""}).file])
    assert len(references.matches(given, fresh.cases)) == len(given) == 2

    stored = reader.read([SUITE / "records/pairs-quick.jsonl"])
    assert verdict.judge(stored, given, gpus=False, whole=True)[1] == []
    (case,) = stored.good("pairs")
    case.metrics["bandwidth"] = scaled(case.metrics["bandwidth"], 0.5)
    (problem,) = verdict.judge(stored, given, gpus=False, whole=True)[1]
    assert "below the bound" in problem

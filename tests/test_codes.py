"""What gpupath-bench tells other programs as fields and codes."""

import json
import re

import pytest

from gpupath import bench as program
from support import NO_GPU, ROOT, faulty_mpi

CODES = json.loads((ROOT / "analysis/gpupath/records/codes.json").read_text())
LATENCY = "p2p --test latency --src pageable --bytes 1000"


@pytest.mark.parametrize(
    ("arguments", "status", "code", "cure"),
    [
        ("--src device --bytes 8", "skipped", "no-gpu", ".+"),
        ("--src pageable --bytes 8 --path staged", "skipped", "unsupported", "use --path direct"),
        ("--src pageable --bytes 8 --inject early", "skipped", "not-injected", "--inject early needs.*"),
        ("--src pageable --bytes 8 --inject corrupt", "failed", "wrong-data", ""),
        ("--src pageable --bytes 8 --inject error", "failed", "error", ""),
    ],
)
def test_a_skip_or_failure_has_a_code_a_cause_and_a_cure(bench, arguments, status, code, cure):
    (case,) = bench(2, f"p2p --test latency {arguments}", env=NO_GPU).cases
    assert (case["status"], case["code"], case["needs_gpu"]) == (status, code, "device" in arguments)
    assert code in CODES["skips" if status == "skipped" else "failures"]
    assert re.fullmatch(cure, case["cure"])
    assert case["reason"] == case["cause"] + (cure and f"; {case['cure']}")


def test_a_code_comes_back_from_a_fresh_process(bench):
    (case,) = bench(1, "syscalls --call host-memcpy --repeats 10 --inject corrupt").cases
    assert case["code"] == "wrong-data"
    assert case["cause"].endswith("(in the fresh process)")


def test_a_failure_on_another_rank_keeps_its_cure(bench, tmp_path):
    (case,) = bench(2, f"playback --memory pageable --store {tmp_path}").cases
    assert case["cause"].startswith("rank 1 on ")
    assert case["cure"] == "make one with gpupath-bench record --store"


def test_the_plan_has_the_listed_definition_and_a_metric_names_a_size_of_its_own(bench):
    outcome = bench(2, "pairs --memory pageable --bytes 64")
    definition = outcome.records[1]["definition"]
    assert definition in program.listing()["benchmarks"]
    assert (definition["ranks"], definition["size_axis"]) == ("per-gpu", "bytes")
    metrics = outcome.verified(1)[0]["metrics"]
    assert (metrics["latency"]["bytes"], metrics["bandwidth"].get("bytes")) == (8, None)


@pytest.mark.parametrize(
    ("mode", "lines"),
    [
        ("crash", r"rank 1 crashed in p2p .* \[crashed\]"),
        ("hang", r"rank . made no progress .* \[hung\]\ngpupath-bench: .*raise --timeout \[cure\]"),
    ],
)
def test_the_last_lines_of_a_process_end_in_their_code(bench, mode, lines):
    outcome = bench(2, f"{LATENCY} --timeout {'3s' if mode == 'hang' else '60s'}", env=faulty_mpi(mode, 1000))
    assert re.search(f"^gpupath-bench: {lines}$", outcome.stderr, re.MULTILINE), outcome.stderr

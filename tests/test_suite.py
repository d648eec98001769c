"""The suite under real ReFrame."""

import json
import os
import signal
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest

from gpupath import bench as program
from gpupath import reader
from support import NO_GPU, ROOT, gpupath

HOST_ONLY = os.environ | NO_GPU


def wrapped_bench(tmp_path, body):
    """An environment in which each rank runs `body`, a line of shell with the real program in $real."""
    script = tmp_path / "gpupath-bench"
    script.write_text(f'#!/bin/bash\nreal="{program.executable()}"\n[ "$1" = list ] && exec "$real" "$@"\n{body}\n')
    script.chmod(0o755)
    return HOST_ONLY | {"GPUPATH_BENCH": str(script)}


def plain_reframe(tmp_path, *options, env=HOST_ONLY):
    """ReFrame with its built-in configuration, which runs tests at the same time."""
    command = [Path(sys.executable).with_name("reframe"), "-c", ROOT / "reframe-tests", "--nocolor", *options]
    command += ["-S", "budget=50ms", "--report-file", tmp_path / "report.json", "--run"]
    done = subprocess.run(command, cwd=tmp_path, env=env | {"HOME": str(tmp_path)}, capture_output=True, text=True)
    assert "skipping test file" not in done.stdout
    return done.returncode, json.loads((tmp_path / "report.json").read_text())["runs"][0]["testcases"]


def test_the_quick_suite_without_a_gpu(tmp_path):
    done = gpupath("run", "--budget", "50ms", "--output", "with space", cwd=tmp_path, env=HOST_ONLY)
    assert done.returncode == 0, done.stdout + done.stderr
    results = reader.read([tmp_path / "with space"])
    assert {case.benchmark for case in results.cases} == {entry["name"] for entry in program.listing()["benchmarks"]}
    assert {case.benchmark for case in results.cases if case.good} == {"p2p", "halo", "transfer"}
    assert len({run.suite for run in results.runs}) == 1
    assert f"[{len(results.runs)}/{len(results.runs)}] " in done.stdout
    assert done.stdout.count("no GPU:") == 1
    assert f"MPI: {program.listing()['mpi']['library']}" in done.stdout
    assert done.stdout.endswith("Report: with space/report.html\n")
    assert program.listing()["mpi"]["library"] in (tmp_path / "with space/report.html").read_text()


def test_plain_reframe_runs_every_test_and_never_two_at_once(tmp_path):
    log = tmp_path / "launches"
    body = (
        f'echo "$PPID $(date +%s.%N)" >> "{log}"; "$real" "$@"; s=$?; echo "$PPID $(date +%s.%N)" >> "{log}"; exit $s'
    )
    status, tests = plain_reframe(tmp_path, "--tag", "full", env=wrapped_bench(tmp_path, body))
    assert status == 0
    assert {test["result"] for test in tests} == {"pass", "skip"}
    halo = next(test for test in tests if test["result"] == "pass" and test["display_name"].startswith("Halo"))
    assert any(name.endswith("exchange_memory=pageable_cells=16") for name in halo["perfvalues"])

    times = {}
    for line in log.read_text().splitlines():
        launcher, moment = line.split()
        times.setdefault(launcher, []).append(float(moment))
    spans = sorted((min(moments), max(moments)) for moments in times.values())
    assert len(spans) >= len(tests)
    assert all(earlier[1] <= later[0] for earlier, later in pairwise(spans))


def test_plain_reframe_makes_the_records_folder_and_keeps_earlier_records(tmp_path):
    options = ["-t", "quick", "-n", "study=host", "-S", f"records={tmp_path}/new/records"]
    assert [plain_reframe(tmp_path, *options)[0] for _ in range(2)] == [0, 0]
    assert len(reader.read([tmp_path / "new"]).runs) == 2


OUTPUT = 'out=$(printf "%s\\n" "$@" | sed -n "s/^--output=//p")'


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ('"$real" "$@" --inject corrupt; exit 0', "wrong data"),
        (f'"$real" "$@"; {OUTPUT}; sed -i \'$d\' "$out"', "no end record"),
        (f'"$real" "$@"; {OUTPUT}; sed -i s/:true,/:false,/ "$out"', "not verified"),
        ("exit 0", "it wrote no records"),
        ('"$real" "$@"; exit 3', "it exited with 3"),
    ],
)
def test_only_a_complete_file_of_verified_cases_passes(tmp_path, body, reason):
    status, (test,) = plain_reframe(tmp_path, "-t", "quick", "-n", "study=host", env=wrapped_bench(tmp_path, body))
    assert (status, test["result"]) == (1, "fail")
    assert reason in test["fail_reason"]


def test_a_crash_costs_one_path_and_shows_in_every_later_report(tmp_path):
    env = wrapped_bench(tmp_path, '[[ "$*" == *"--path=staged "* ]] && kill -SEGV $$; exec "$real" "$@"')
    done = gpupath("run", "--only", "halo", "--budget", "50ms", "--output", tmp_path / "out", env=env)
    again = gpupath("report", tmp_path / "out", "--output", tmp_path / "again")
    for each in (done, again):
        assert each.returncode == 1
        assert "FAILED: halo staged: it wrote no records" in each.stdout
        assert "Halo exchange, pageable" in each.stdout


def test_an_interrupted_suite_reports_what_it_has(tmp_path):
    command = [sys.executable, "-m", "gpupath", "run", "--budget", "50ms", "--output", tmp_path / "out"]
    with subprocess.Popen(command, env=HOST_ONLY, stdout=subprocess.PIPE, text=True) as suite:
        next(line for line in suite.stdout if line.startswith("["))
        suite.send_signal(signal.SIGINT)
        output = suite.stdout.read()
    assert suite.returncode == 1
    assert "the suite was stopped before its end" in output
    assert (tmp_path / "out/figures/halo-exchange.png").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--output", "."], "is not empty"),
        (["--output", "precious/out"], "cannot write to --output"),
        (["--only", "p3p"], "unknown benchmark 'p3p'"),
        (["--budget", "0s"], "not a time above zero"),
        (["--profile", "endless"], "'endless' is not one of"),
    ],
)
def test_a_bad_request_is_refused_and_changes_nothing(tmp_path, arguments, message):
    (tmp_path / "precious").write_text("precious")
    done = gpupath("run", *arguments, cwd=tmp_path)
    assert done.returncode == 2
    assert message in done.stderr
    assert [file.name for file in tmp_path.iterdir()] == ["precious"]

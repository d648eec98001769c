"""The suite under real ReFrame."""

import csv
import os
import signal
import subprocess
import sys
import time
from itertools import pairwise
from xml.etree import ElementTree

import pytest

from gpupath import bench as program
from gpupath import importers
from gpupath.records import reader
from gpupath.report.summary import summarise
from gpupath.suite.journal import Journal, Launch
from suites import HOST_ONLY, OUTPUT, plain_reframe, wrapped_bench
from support import gpupath


def test_the_quick_suite_without_a_gpu(tmp_path):
    done = gpupath("run", "--budget", "50ms", "--output", "with space", cwd=tmp_path, env=HOST_ONLY)
    assert done.returncode == 0, done.stdout + done.stderr
    results = reader.read([tmp_path / "with space"])
    assert {case.benchmark for case in results.cases} == {entry["name"] for entry in program.listing()["benchmarks"]}
    assert {case.benchmark for case in results.cases if case.good} == {case.benchmark for case in results.cases} - {
        "links"
    }
    pings = [case.params for case in results.cases if case.benchmark == "p2p" and case.params["test"] == "latency"]
    paths = [params["path"] for params in pings if (params["src"], params["bytes"]) == ("device", 8)]
    assert sorted(paths) == sorted(program.choices("p2p", "path"))
    assert len({run.suite for run in results.runs}) == 1
    assert f"[{len(results.runs)}/{len(results.runs)}] " in done.stdout
    assert done.stdout.count("no GPU:") == 1
    assert "No references: the verdict rests on data checks" in done.stdout
    assert f"MPI: {program.listing()['mpi']['library']}" in done.stdout
    assert done.stdout.endswith("Report: with space/report.html\n")
    assert program.listing()["mpi"]["library"] in (tmp_path / "with space/report.html").read_text()

    junit = ElementTree.parse(tmp_path / "with space/junit.xml")
    assert len(junit.findall(".//testcase")) == len(results.runs) + 1
    assert junit.find(".//failure") is None
    assert "no GPU" in junit.find(".//testcase[@name='p2p built-in']/skipped").text
    with (tmp_path / "with space/perflogs/gpupath/here/P2P.log").open() as log:
        rows = [row for row in csv.DictReader(log, delimiter="|") if "path=direct" in row["display_name"]]
    logged = {row["perf_var"]: float(row["perf_value"]) for row in rows}
    (ping,) = results.good("p2p", path="direct", test="latency", bytes=8)
    assert logged["latency_test=latency_src=pageable_bytes=8"] == ping.metrics["latency"].value


@pytest.mark.slow
def test_a_launch_that_is_never_started_says_why(tmp_path):
    one_cpu = ["taskset", "-c", str(min(os.sched_getaffinity(0))), sys.executable, "-m", "gpupath"]
    request = ["run", "--profile=papers", "--only=camera", "--budget=20ms", "--no-doctor", f"--output={tmp_path}"]
    done = subprocess.run([*one_cpu, *request], capture_output=True, text=True, timeout=240)
    assert " s  4 clients need 5 CPUs\n" in done.stdout
    skipped = ElementTree.parse(tmp_path / "junit.xml").find(".//testcase[@name='dritschlerclients 4']/skipped")
    assert skipped.get("message") == "4 clients need 5 CPUs"
    line = "the launch dritschlerclients 4: 4 clients need 5 CPUs"
    assert line in (tmp_path / "report.html").read_text()
    later = summarise(importers.read([tmp_path]))
    assert (later.skips.count(line), later.problems) == (1, [])


@pytest.mark.slow
def test_plain_reframe_runs_every_test_and_never_two_at_once(tmp_path):
    log = tmp_path / "launches"
    stamp = f'echo "$PPID $(date +%s.%N)" >> "{log}"'
    body = f'{stamp}; "$real" "$@" --precision 100; s=$?; {stamp}; exit $s'
    # Without a GPU, the other paths would only repeat the skips of `staged`.
    others = [f"--exclude=path={path}$" for path in program.choices("p2p", "path") if path not in ("direct", "staged")]
    status, tests = plain_reframe(tmp_path, "--tag", "full", *others, env=wrapped_bench(tmp_path, body))
    assert status == 0
    assert {test["result"] for test in tests} == {"pass", "skip"}
    halo = next(test for test in tests if test["result"] == "pass" and test["display_name"].startswith("Halo"))
    assert any(name.endswith("exchange_memory=pageable_cells=16") for name in halo["perfvalues"])

    times = {}
    for line in log.read_text().splitlines():
        launcher, moment = line.split()
        times.setdefault(launcher, []).append(float(moment))
    spans = sorted((min(moments), max(moments)) for moments in times.values())
    # A test that is skipped in its set-up starts nothing.
    assert len(spans) >= sum(test["jobid"] is not None for test in tests) > 20
    assert all(earlier[1] <= later[0] for earlier, later in pairwise(spans))


@pytest.mark.slow
def test_plain_reframe_makes_the_records_folder_and_keeps_earlier_records(tmp_path):
    options = ["-t", "quick", "-n", "study=host", "-S", f"records={tmp_path}/new/records"]
    assert [plain_reframe(tmp_path, *options)[0] for _ in range(2)] == [0, 0]
    assert len(reader.read([tmp_path / "new"]).runs) == 2


def test_only_a_complete_file_of_verified_cases_passes(tmp_path):
    # Each test of one rank stands for a fault, so that one run of ReFrame shows them all.
    faults = {
        "add": ("measure --inject corrupt; exit 0", "wrong data"),
        "multiply": ("measure; sed -i '$d' \"$out\"", "no end record"),
        "kernels": ('measure; sed -i 4,5d "$out"; kill -KILL $$', "1 of 2 planned cases did not finish"),
        "overlap": ('measure; sed -i s/:true,/:false,/ "$out"', "not verified"),
        "phases": ("echo no luck >&2; exit 0", "it wrote no records (no luck)"),
        "engine": ("measure; exit 3", "it exited with 3"),
        "host": ("""measure; sed -i 's/"nodes":1/"nodes":2/' "$out" """, "on 2 node(s), not 1 on 1"),
    }
    measure = 'measure() { "$real" transfer --direction h2h --memory pageable --bytes 4K,8K --budget 20ms '
    measure += '--output "$out" "$@"; }'
    branches = "".join(f"*-{study}.jsonl) {body};;\n" for study, (body, _) in faults.items())
    env = wrapped_bench(tmp_path, f'{OUTPUT}\n{measure}\ncase "$out" in\n{branches}esac')
    junit = tmp_path / "junit.xml"
    options = ["-t", "quick", "-n", f"study=({'|'.join(faults)})$", "--report-junit", junit]
    status, tests = plain_reframe(tmp_path, *options, env=env)
    assert (status, [test["result"] for test in tests]) == (1, ["fail"] * len(faults))
    for test in tests:
        assert faults[test["display_name"].split("=")[-1]][1] in test["fail_reason"]
        # All but one had to wait for the node, which is not why they failed.
        assert "waiting" not in test["fail_reason"]
    assert len(ElementTree.parse(junit).findall(".//failure")) == len(faults)


def test_a_crash_costs_one_path_and_shows_in_every_later_report(tmp_path):
    env = wrapped_bench(tmp_path, '[[ "$*" == *"--path=nccl "* ]] && kill -SEGV $$; exec "$real" "$@"')
    done = gpupath("run", "--only", "p2p", "--no-doctor", "--budget", "50ms", "--output", tmp_path / "out", env=env)
    again = gpupath("report", tmp_path / "out", "--output", tmp_path / "again")
    others = reader.read([tmp_path / "out"]).good("p2p")
    assert {case.params["path"] for case in others} == {"direct", "rma"}
    for each in (done, again):
        assert each.returncode == 1
        assert "FAILED: p2p nccl: it wrote no records" in each.stdout
        assert f"FAILED: {len(others)} cases verified" in each.stdout


@pytest.mark.slow
def test_a_stopped_suite_reports_what_it_has_and_a_resume_does_only_the_rest(tmp_path):
    out, log, hung = tmp_path / "out", tmp_path / "launches", tmp_path / "hung"
    # The last of the four tests loses its end record and hangs, the first time.
    hang = f"[[ $out == *processors* && ! -e {hung} ]] && sed -i '$d' \"$out\" && touch {hung} && exec sleep 100"
    env = wrapped_bench(tmp_path, f'{OUTPUT}; basename "$out" >> {log}; "$real" "$@"; {hang}; exit 0')
    request = ["run", "--resume", "--no-doctor", "--output", out]
    command = [sys.executable, "-m", "gpupath", *request, "--only", "transfer", "--budget", "50ms"]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as suite:
        while not hung.exists() and suite.poll() is None:
            time.sleep(0.05)
        rival = gpupath(*request, env=env)
        # Were it killed now, the folder would not pass for a whole suite.
        unfinished = reader.read([out]).failures
        suite.send_signal(signal.SIGTERM)
        output = suite.stdout.read()
    assert (rival.returncode, "another gpupath run is writing" in rival.stderr) == (2, True)
    assert "stopped before its end" in unfinished[0]
    assert suite.returncode == 1
    assert "which holds none to resume" in output
    assert "the suite was stopped before its end" in output
    assert "stopped before its end" in (out / "report.html").read_text()
    assert reader.read([out]).good("transfer", direction="h2h")

    other = gpupath(*request, "--profile", "full", env=env)
    assert (other.returncode, "began with --profile quick" in other.stderr) == (2, True)
    log.unlink()
    done = gpupath(*request, env=env)
    assert done.returncode == 0, done.stdout + done.stderr
    assert log.read_text().split() == ["transfer-quick-processors.jsonl"]
    results = reader.read([out])
    assert (len(results.runs), len({run.suite for run in results.runs}), results.problems()) == (4, 1, [])
    assert (out / "records/transfer-quick-processors.jsonl.interrupted").exists()
    assert len(ElementTree.parse(out / "junit.xml").findall(".//testcase")) == 5


def test_a_resume_does_not_forgive_wrong_data(tmp_path, bench):
    (tmp_path / "records").mkdir()
    arguments = "transfer --direction h2h --memory pageable --bytes 4K"
    for name, fault in (("staged", ""), ("staged-copy", "--inject corrupt")):
        bench(1, f"{arguments} {fault}", output=tmp_path / f"records/p2p-quick-{name}.jsonl")
    ended = {"P2P %profile=quick %path=staged": "pass", "P2P %profile=quick %path=staged-copy": "fail"}
    journal = Journal("quick", None, [], launches={name: Launch(result, 1) for name, result in ended.items()})
    journal.drop_interrupted(tmp_path)
    kept = Journal.read(tmp_path)
    assert list(kept.launches) == ["P2P %profile=quick %path=staged"]
    assert [file.name for file in tmp_path.glob("records/*.jsonl")] == ["p2p-quick-staged.jsonl"]
    assert "wrong data" in kept.failures[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--output", "."], "is not empty"),
        (["--output", "precious/out"], "cannot write to --output"),
        (["--resume"], "--resume needs --output"),
        (["--resume", "--output", "."], "holds no suite that gpupath run began"),
        (["--references", "precious"], "precious is not JSON"),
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

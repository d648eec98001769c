"""The suite with odd names, after kill -9, and with too little time."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from gpupath.judge import always_measure
from gpupath.judge.references import Reference
from gpupath.records import reader
from suites import HOST_ONLY, OUTPUT, wrapped_bench
from support import gpupath

SLOW_COPY = "transfer --direction h2h --memory pageable --threads 1 --bytes 16M,32M,64M --budget 1us"


def test_a_folder_s_name_stays_a_name(tmp_path):
    name = f"a$(touch X)`touch Y`b 50% %(x)s {{0}} $HOME '\";,=*\\\n{os.fsdecode(b'caf' + bytes([0xE9]))}"
    done = gpupath("run", "--only=pairs", "--budget=20ms", "--output", name, cwd=tmp_path, env=HOST_ONLY)
    assert done.returncode == 0, done.stdout + done.stderr
    assert [file.name for file in tmp_path.iterdir()] == [name]
    assert reader.read([tmp_path / name]).good("pairs")
    assert list((tmp_path / name).glob("perflogs/*/*/*.log"))
    assert [file for file in (tmp_path / name).rglob("*") if file.name in "XY" or file.is_symlink()] == []


def test_reframe_can_be_interrupted_in_a_shell_s_background_job():
    probe = [sys.executable, "-c", "import signal; print(signal.getsignal(signal.SIGINT) == signal.SIG_IGN)"]
    ignoring = ["sh", "-c", 'trap "" INT; exec "$@"', "sh"]
    for wrapper, ignored in (([], "True"), ([sys.executable, "-m", "gpupath.launch.supervisor"], "False")):
        assert (
            subprocess.check_output([*ignoring, *wrapper, *probe], text=True, start_new_session=True).strip() == ignored
        )


def alive(pid):
    status = Path(f"/proc/{pid}/stat")
    return status.exists() and status.read_text().rpartition(")")[2].split()[0] != "Z"


def test_after_kill_9_nothing_lives_on_and_a_resume_counts_each_launch_once(tmp_path):
    out, log, hung = tmp_path / "out", tmp_path / "launches", tmp_path / "hung"
    # The second of four launches waits, the first time, with a rank that ignores SIGTERM.
    hang = f"[[ $out == *engine* && ! -e {hung} ]] && trap '' TERM && echo $$ >{hung}.new && mv {hung}.new {hung}"
    env = wrapped_bench(tmp_path, f'{OUTPUT}; echo "$out" >>{log}; {hang} && sleep 100; exec "$real" "$@"')
    request = ["run", "--resume", "--no-doctor", "--only=transfer", "--budget=20ms", "--output", out]
    with subprocess.Popen([sys.executable, "-m", "gpupath", *request], env=env, stdout=subprocess.DEVNULL) as suite:
        while not hung.exists() and suite.poll() is None:
            time.sleep(0.05)
        family = [int(hung.read_text())]
        while family[-1] != suite.pid:
            family.append(int(Path(f"/proc/{family[-1]}/stat").read_text().rpartition(")")[2].split()[1]))
        suite.send_signal(signal.SIGKILL)
    done = gpupath(*request, env=env)
    assert done.returncode == 0, done.stdout + done.stderr
    assert (len(family) > 4, list(filter(alive, family))) == (True, [])
    assert len(log.read_text().split()) == 5
    assert len(reader.read([out]).runs) == len(list(out.glob("records/*.jsonl"))) == 4


@pytest.mark.parametrize(
    ("filters", "measured"),
    [([], [16]), (["all"], [16, 32, 64]), (["direction=h2h bytes=64M", "direction=h2d"], [16, 64])],
)
def test_the_budget_skips_no_case_that_must_be_measured(bench, filters, measured):
    outcome = bench(1, SLOW_COPY.split() + [f"--always-measure={each}" for each in filters])
    assert [case["params"]["bytes"] >> 20 for case in outcome.cases if case["verified"]] == measured


@pytest.mark.parametrize("text", ["", "size=4", "direction=up", "bytes"])
def test_a_wrong_filter_is_refused(bench, text):
    outcome = bench(1, [*SLOW_COPY.split(), "--always-measure", text])
    assert (outcome.status, "--always-measure" in outcome.stderr) == (2, True)


@pytest.mark.slow
def test_a_case_with_a_reference_or_a_share_to_meet_is_measured_whatever_the_budget(tmp_path):
    gpupath("run", "--only=p2p", "--no-doctor", "--budget=1us", "--output", tmp_path / "a", env=HOST_ONLY)
    before = reader.read([tmp_path / "a"])
    skipped = next(case for case in before.cases if case.status == "skipped" and "raise --budget" in case.reason)
    assert len(before.good("p2p", path="direct", test="bandwidth")) == 5

    metric, unit, bound = (
        ("latency", "us", "upper") if skipped.params["test"] == "latency" else ("bandwidth", "GB/s", "lower")
    )
    reference = {"benchmark": "p2p", "params": skipped.params, "shape": skipped.shape, "metric": metric, "unit": unit}
    reference |= {"value": 1, bound: 1e9 if bound == "upper" else 1e-9}
    (tmp_path / "references.json").write_text(json.dumps({"schema": 1, "references": [reference]}))
    request = ["--references", tmp_path / "references.json", "--output", tmp_path / "b"]
    done = gpupath("run", "--only=p2p", "--no-doctor", "--budget=1us", *request, env=HOST_ONLY)
    assert done.returncode == 0, done.stdout + done.stderr
    assert reader.read([tmp_path / "b"]).good("p2p", **skipped.params)


def test_the_filters_of_a_launch_hold_only_its_own_sound_references():
    def reference(ranks=2, **params):
        shape = {"ranks": ranks, "nodes": 1, "gpus": 0}
        return Reference("p2p", {"test": "latency", "path": "ipc", **params}, shape, "latency", "us", 1, None, 2)

    given = [reference(bytes=8), reference(bytes=64), reference(bytes=1, path="nccl"), reference(4, bytes=2)]
    given += [reference(bytes=4, src="$(reboot)"), reference(bytes="many")]
    asked = {"test": "latency", "path": "ipc", "src": "device", "bytes": "8:4M"}
    assert always_measure.filters("p2p", asked, given, 2) == ["test=latency path=ipc bytes=8,64"]

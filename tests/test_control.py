import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace

import pytest

from gpupath import bench as program
from gpupath.benchmarks.control import latencies as control
from gpupath.judge.baseline import make
from gpupath.records import reader
from gpupath.report.figures import draw_all
from support import NO_GPU, ROOT, Outcome, value, verified_here, warnings

CPU = "--scheme cpu --miss-ppm 0"
STORED = ROOT / "tests/data/h200-control.jsonl"
two_cpus = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")


def command_for(arguments, file):
    words = arguments.split()
    budget = [] if "--budget" in words else ["--budget", "0.1s"]
    return [program.executable(), "control", *words, *budget, "--output", file]


@pytest.fixture
def run(tmp_path):
    """With no launcher, as users start it."""

    def run(arguments, *, wrap=(), env=None):
        file = tmp_path / f"{len(list(tmp_path.glob('*.jsonl')))}.jsonl"
        command = [*wrap, *command_for(arguments, file)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120, env=os.environ | (env or {}))
        lines = file.read_text().splitlines() if file.exists() else []
        return Outcome(done.returncode, done.stdout, done.stderr, file, [json.loads(line) for line in lines])

    return run


def assert_consistent(case, cycles):
    metrics = case["metrics"]
    for prefix in ("", "host_"):
        latency = metrics[f"{prefix}latency"]
        assert latency["samples"] == sum(latency["histogram"]["counts"]) == cycles
        assert sum(latency["by_batch"]["cycles"]) == cycles
        assert len(latency["trace"]["values"]) == min(cycles, 500)
        rising = [
            metrics[prefix + name]["value"] for name in ("p50", "p90", "p99", "worst") if prefix + name in metrics
        ]
        assert rising == sorted(rising)
        assert value(case, f"{prefix}jitter") == pytest.approx(latency["max"] - latency["min"])
        assert (f"{prefix}p99" in metrics) == ("p99" in latency) == (cycles >= 1000)
        assert (f"{prefix}misses" in metrics) == (case["params"]["period"] > 0)
    assert {"input", "execution", "output"} <= metrics.keys()
    if value(case, "p50") < 300:
        assert value(case, "phase_delay") == pytest.approx(value(case, "p50"), abs=0.1, rel=0.03)


@two_cpus
def test_every_cycle_is_counted_beside_the_hosts_noise(run):
    for case in run(f"{CPU} --period 0,20us --threads 1,2 --inputs 96,216 --cycles 1200").verified(8):
        assert_consistent(case, 1200)
        assert case["evidence"]["pinned"] == "yes"
        if "syscalls" in case["metrics"]:
            assert (value(case, "syscalls"), case["evidence"]["syscalls"]) == (0, "none")


def test_a_period_that_cannot_hold_is_an_overrun(run):
    (case,) = run(f"{CPU} --period 10us --inputs 8192 --outputs 8192 --modes 64 --cycles 24").verified(1)
    assert value(case, "misses") == case["metrics"]["misses"]["of"] == 24
    assert "overrun" in warnings(case)


def test_the_shortest_period_is_one_that_held_or_none(run):
    outcome = run("--scheme cpu --miss-ppm 500000,1 --budget 0.6s --cycles 100")
    held, hopeless = outcome.verified(2)
    assert ("shortest_period" in held["metrics"]) != ("no-period" in warnings(held))
    if found := held["metrics"].get("shortest_period"):
        assert found["value"] > found["too_short"]
        assert found["cycles"] * found["value"] > 49_000
    # Twenty million cycles cannot fit.
    assert "shortest_period" not in hopeless["metrics"]
    assert "--miss-ppm" in warnings(hopeless)["no-period"]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("corrupt", "CPU twin gives"),
        ("stale", "CPU twin gives"),
        ("error", "injected"),
        ("corrupt --inject-at 1", "CPU twin gives"),
        ("stale --inject-at 1", "never arrived"),
    ],
)
def test_a_fault_fails_the_case(run, fault, reason):
    run(f"{CPU} --period 0,10us --cycles 100 --inject {fault}").failed(2, reason)


@two_cpus
def test_each_load_reports_what_it_did_and_leaves_nothing(run, tmp_path):
    (folder := tmp_path / "load").mkdir()
    outcome = run(f"--scheme cpu --period 50us --load io,net,gpu,cpu --load-folder {folder} --cycles 200", env=NO_GPU)
    io, net, gpu, cpu = outcome.cases
    assert [case["metrics"]["load"]["unit"] for case in (io, net, cpu)] == ["GB/s", "msg/s", "GB/s"]
    assert all(value(case, "load") > 0 for case in (io, net, cpu))
    assert io["evidence"]["load_cpus"] != io["evidence"]["cpus"]
    assert (gpu["status"], list(folder.iterdir())) == ("skipped", [])

    (case,) = run(f"{CPU} --load io --load-folder {folder / 'absent'}").cases
    assert case["status"] == "skipped"
    assert "No such file" in case["reason"] and "--load-folder" in case["reason"]


@pytest.mark.skipif(os.getuid() != 0 or not shutil.which("setpriv"), reason="needs root, to give up capabilities")
def test_refused_privileges_are_recorded_and_a_load_needs_its_own_cpu(run):
    cpu = str(min(os.sched_getaffinity(0)))
    bare = [
        "prlimit",
        "--rtprio=0",
        "--memlock=65536",
        "setpriv",
        "--bounding-set=-sys_nice,-ipc_lock",
        "taskset",
        "-c",
    ]
    plain, loaded = run(f"{CPU} --load none,cpu --cycles 100", wrap=[*bare, cpu]).cases
    evidence = plain["evidence"]
    assert (evidence["cpus"], evidence["sched_fifo"][:4], evidence["memory_locked"][:4]) == (cpu, "no (", "no (")
    assert "ulimit -r" in warnings(plain)["not-real-time"]
    assert "2 threads need 2 CPUs" in loaded["reason"]


def test_memory_does_not_grow_with_the_run(tmp_path):
    def peak(cycles):
        # A child's peak starts at its parent's, so a small parent stands between.
        parent = "import os, sys; print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"
        command = command_for(f"{CPU} --cycles {cycles}", tmp_path / f"{cycles}.jsonl")
        *table, size = subprocess.check_output([sys.executable, "-Sc", parent, *command], text=True).splitlines()
        assert table[-1] == "1 ok, 0 skipped, 0 failed"
        return int(size)

    # In KiB, so under 3 bytes a cycle. The tags also wrap around many times.
    assert peak(1_000_000) - peak(140_000) < 2500


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--period 16", "such as 500us"),
        ("--period 5us", "from 10us to 10ms"),
        ("--period 1s", "outside 0 to 10ms"),
        ("--modes 40", "at least 81 inputs and outputs"),
        ("--scheme hpin --driver none", "only --scheme cpu"),
    ],
)
def test_a_bad_request_is_refused(run, arguments, cause):
    outcome = run(arguments)
    assert (outcome.status, outcome.records) == (2, [])
    assert cause in outcome.stderr


def test_several_ranks_are_refused(bench):
    outcome = bench(2, "control --scheme cpu")
    assert outcome.status == 2
    assert "one process" in outcome.stderr


def test_real_records_give_headlines_and_every_plot():
    results = reader.read([STORED])
    best, *crossings = control.headlines(results)
    assert best == "Control loop, 96 inputs, 64 outputs: dmaph, persistent 2.65 us (p99 3.25 us)"
    assert crossings == [
        "Control loop, 256 outputs, 4 modes: the GPU beats one CPU core from 8192 inputs, and not at 2048"
    ]
    names = {picture.name for picture in draw_all(results)}
    assert {f"control-{topic}" for topic in ("latency", "size", "cycles", "tail", "jitter")} <= names
    assert {reference.metric for reference in make(results)} == {"latency", "kernel"}


def test_a_tail_counts_down_from_all_cycles_and_ignores_a_damaged_histogram():
    latency = control.measured(reader.read([STORED]))[0].metrics["latency"]
    whole = replace(latency, histogram={"upper": [1, 2, 9.5], "counts": [6, 3, 1]})
    assert control.tail_of(whole) == [(1, 1), (2, 0.4), (9.5, 0.1)]
    for damaged in (
        None,
        {"upper": [1], "counts": [1, 2]},
        {"upper": [-1], "counts": [1]},
        {"upper": [1], "counts": [0]},
    ):
        assert control.tail_of(replace(latency, histogram=damaged)) == []


@pytest.mark.gpu
class TestOnGpu:
    BRIEF = "--miss-ppm 0 --budget 0.02s"

    def test_every_scheme_driver_and_wait(self, run):
        for case in verified_here(run(f"{self.BRIEF} --wait spin,block,poll --cycles 200"), 36):
            assert_consistent(case, 200)
            assert ("kernel" in case["metrics"]) == (case["params"]["scheme"] != "cpu")

    def test_many_blocks_on_two_threads(self, run):
        sizes = "--inputs 129,8192 --outputs 130,8191 --modes 64 --threads 2"
        verified_here(run(f"{self.BRIEF} --scheme hd,dmaph --driver graph,persistent {sizes} --cycles 40"), 16)

    @pytest.mark.parametrize(("fault", "reason"), [("corrupt", "twin"), ("stale", "twin"), ("error", "injected")])
    def test_a_fault_fails_the_case_and_ends_the_kernel(self, run, fault, reason):
        run(f"{self.BRIEF} --scheme hd-pinned,hpin --cycles 50 --inject {fault}").failed(6, reason)

    def test_the_gpu_load_names_its_card(self, run):
        (case,) = run(f"{self.BRIEF} --scheme hpin --driver persistent --period 100us --load gpu").verified(1)
        assert case["evidence"]["load_card"] == ("second" if len(program.listing()["gpus"]) > 1 else "same")
        assert value(case, "load") > 0

    def test_a_signal_ends_a_persistent_kernel_and_frees_the_gpu(self, run, tmp_path):
        file, loop = tmp_path / "ended.txt", "--scheme hpin --driver persistent --miss-ppm 0"
        with subprocess.Popen(command_for(f"{loop} --budget 30s", file)) as process:
            while process.poll() is None and not (file.exists() and file.stat().st_size):
                time.sleep(0.05)
            time.sleep(0.3)
            process.terminate()
            assert process.wait(20) == -signal.SIGTERM
        (case,) = run(f"{loop} --cycles 70000").verified(1)
        assert "busy-gpu" not in warnings(case)


def test_a_wide_interval_of_the_latency_is_warned_of(run):
    # A loop that rests between its cycles differs from turn to turn.
    cases = run("--scheme cpu --inputs 96,512,1K --period 100us,1ms").verified(6)
    latencies = [(case, case["metrics"]["latency"]) for case in cases]
    wide = [case for case, m in latencies if max(abs(end / m["value"] - 1) for end in m["ci95"]) > 0.051]
    if not wide:
        pytest.skip("no interval came out wide")
    for case in wide:
        assert re.search("the median latency was still uncertain|too few turns", warnings(case)["noisy"])

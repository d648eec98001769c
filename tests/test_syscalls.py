"""The syscalls benchmark. tests/cpp/syscall_counter_test.cpp tests the counter itself."""

import shutil
from dataclasses import replace

import pytest

from gpupath import bench as program
from gpupath.benchmarks import syscalls
from gpupath.records import reader
from gpupath.report.page import write_report
from support import NO_GPU, value, warnings

CALLS = program.choices("syscalls", "call")
CUDA = [call for call in CALLS if call.startswith("cu")]
ON_HOST = [call for call in CALLS if call.startswith("host-") or call == "loop-cpu"]


def by_call(cases):
    return {case["params"]["call"]: case for case in cases}


def names(case, stage):
    return {key.split(".")[1]: count for key, count in case["evidence"].items() if key.startswith(f"{stage}.")}


def test_the_controls_give_their_known_counts_in_the_table_the_records_and_the_report(bench, tmp_path):
    outcome = bench(2, "syscalls --repeats 3072", env=NO_GPU)
    cases = by_call(case for case in outcome.cases if case["verified"])
    assert (outcome.status, list(cases), len(CUDA) >= 40) == (0, ON_HOST, True)
    assert {case["reason"][:7] for case in outcome.cases if not case["verified"]} == {"no GPU:"}
    always, seldom, never = (cases[f"host-{name}"] for name in ("getppid", "fwrite", "memcpy"))
    assert (names(always, "first"), names(always, "steady")) == ({"getppid": 1}, {"getppid": 3072})
    assert (value(always, "first_use"), value(always, "syscalls")) == (1, 1)
    assert (names(seldom, "first"), names(seldom, "steady")) == ({}, {"write": 3})
    assert value(seldom, "syscalls") == pytest.approx(1 / 1024)
    assert (value(never, "syscalls"), never["evidence"]["verdict"]) == (0, "safe")
    # A loop reads the clock, and does nothing else that could enter the kernel.
    assert names(cases["loop-cpu"], "steady").keys() == names(cases["host-clock_gettime"], "steady").keys()
    assert "enters the kernel  (write 3 in 3072 repeats)" in outcome.stdout
    assert " of 4 host calls" in outcome.stdout

    results = reader.read([outcome.file])
    rows = {row[0].text: row for row in syscalls.table_of_calls(results.good("syscalls")).rows}
    assert [cell.text for cell in rows["host-getppid"][1:5]] == ["no", "1.00", "3072", "1"]
    assert list(rows).index("host-memcpy") < list(rows).index("host-fwrite")
    write_report(results, tmp_path / "report")
    assert "<small>getppid 3,072</small>" in (tmp_path / "report/report.html").read_text()

    # A call that ran twice has one row, and a safe look does not outweigh a system call that was seen.
    safe = next(case for case in results.cases if case.params["call"] == "host-memcpy")
    again = replace(safe, params=safe.params | {"call": "host-getppid"}, evidence={"repeats": 10**6})
    table = syscalls.table_of_calls([again, *results.cases])
    assert [row[1].text for row in table.rows if row[0].text == "host-getppid"] == ["no"]

    # The same records, as if they were of CUDA calls.
    renamed = tmp_path / "renamed.jsonl"
    renamed.write_text(outcome.file.read_text().replace("host-getppid", "cuA").replace("host-memcpy", "cuB"))
    assert "1 of 2 CUDA calls enter the kernel" in next(syscalls.headlines(reader.read([renamed])))


def test_the_budget_ends_only_a_call_that_was_seen_to_enter(bench):
    arguments = "syscalls --call host-getppid,host-memcpy --process shared --repeats 500 --budget 1us"
    always, never = bench(1, arguments).verified(2)
    assert always["evidence"]["repeats"] == always["evidence"]["steady.getppid"] < 500
    assert never["evidence"]["repeats"] == 500
    assert ("few-repeats" in warnings(always), "few-repeats" in warnings(never)) == (False, True)
    assert "first_use" not in always["metrics"]


@pytest.mark.parametrize(
    ("fault", "reason"), [("corrupt", "wrong data"), ("stale", "wrong data"), ("error", "injected")]
)
def test_an_injected_fault_fails_every_call_on_the_host(bench, fault, reason):
    arguments = f"syscalls --call {','.join(ON_HOST)} --process fresh,shared --repeats 20 --inject {fault}"
    bench(1, arguments).failed(2 * len(ON_HOST), reason)


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_under_another_tracer_it_is_skipped_and_not_miscounted(bench):
    outcome = bench(1, "syscalls --call host-getppid", wrap=["strace", "-f", "-o", "/dev/null", "-e", "trace=none"])
    assert [case["status"] for case in outcome.cases] == ["skipped"]
    assert "outside any debugger or strace" in outcome.cases[0]["reason"]


@pytest.mark.gpu
def test_every_call_has_its_effect_and_the_persistent_loop_never_enters(bench):
    cases = by_call(bench(1, "syscalls --process shared --repeats 300 --budget 10ms").verified(len(CALLS)))
    assert "ioctl" in names(cases["cudaHostRegister"], "steady")
    assert names(cases["loop-persistent"], "steady").keys() == names(cases["host-clock_gettime"], "steady").keys()


@pytest.mark.gpu
def test_an_earlier_case_does_not_warm_a_first_use(bench):
    first, second = bench(1, "syscalls --call cudaMalloc --repeats 1,2").verified(2)
    assert names(first, "first")["ioctl"] == names(second, "first")["ioctl"] > 0


@pytest.mark.gpu
@pytest.mark.parametrize("fault", ["corrupt", "stale"])
def test_an_injected_fault_fails_every_call(bench, fault):
    bench(1, f"syscalls --process shared --repeats 20 --inject {fault}").failed(len(CALLS), "wrong data")

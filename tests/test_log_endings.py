"""Whether a table is whole, and what is said where it is not."""

import pytest

from importing import FAULTS, TEXTS, fault, figures, imported_text, osu, read, remarks
from support import gpupath

CANCELLED = "slurmstepd: error: *** JOB 7 ON kiln01 CANCELLED AT 2025-01-02T03:04:05 DUE TO TIME LIMIT ***\n"
WHOLE = {name: TEXTS[name] for name in ("gdrcopy.txt", "imb.txt", "nccl-tests.txt", "p2p-sample.txt", "perftest.txt")}
WHOLE |= {"osu": osu(2**22), "barrier": fault("osu-ibarrier-full"), "ucx": fault("ucx-server-and-client")}
WHOLE |= {"nvbandwidth": TEXTS["nvbandwidth.txt"] + "NOTE: The reported results may not reflect\n"}


def test_an_epilog_leaves_a_table_complete():
    results = read(fault("osu-then-epilog"))
    assert (len(results.cases), results.problems(), remarks(results)) == (6, [], [])


def test_the_error_of_the_next_launch_is_a_remark():
    results = read(fault("osu-next-launch-warns"))
    assert ([len(run.cases) for run in results.runs], results.problems()) == ([6, 6], [])
    (remark,) = remarks(results)
    assert remark.startswith("log:9: ")
    assert remark.endswith("TL_CUDA ERROR failed to initialize tl_cuda_topo")


@pytest.mark.parametrize("name", WHOLE)
@pytest.mark.parametrize(
    ("after", "quoted"),
    [
        (CANCELLED, True),
        ("Segmentation fault (core dumped)\n", True),
        ("ERROR: could not copy the results\n", True),
        ("0\n1725003835\n12.5 seconds\nDevice : eth0\n", False),
        ("Another Benchmark 1.0\nsize time\n1 2.50\n2 2.60\n", False),
        ("# bytes usec\n8388608 2.50\n", False),
    ],
)
def test_a_whole_table_stays_whole_whatever_follows(name, after, quoted):
    results = read(WHOLE[name] + after)
    assert (figures(WHOLE[name] + after), results.problems()) == (figures(WHOLE[name]), [])
    assert any(after.strip() in remark for remark in remarks(results)) == quoted


@pytest.mark.parametrize(
    "stop",
    [
        CANCELLED,
        "=>> PBS: job killed: walltime 61 exceeded limit 60\n",
        "TERM_RUNLIMIT: job killed\n",
        "State: TIMEOUT\n",
    ],
)
@pytest.mark.parametrize("label", ["", "0: "])
def test_a_cancellation_cuts_the_last_table_wherever_it_stands(stop, label):
    lines = [label + line for line in (osu(2**22, 2**20) + osu(8)).splitlines(keepends=True)]
    for place in range(len(lines) + 1):
        first, second = read("".join([*lines[:place], stop, *lines[place:]])).runs
        assert (first.gap(), len(second.cases)) == ("", 4)
        assert stop.strip() in second.gap()
        assert "its last size is 8 B" in second.gap()


def test_a_cancellation_cuts_the_table_of_each_host():
    text = "".join(f"{host}: {line}\n" for line in osu(8).splitlines() for host in ("a1", "b2")) + CANCELLED
    assert [problem[-11:] for problem in read(text).problems()] == ["(run on a1)", "(run on b2)"]


def test_one_hosts_failure_is_not_held_against_another():
    text = "".join(f"{host}: {line}\n" for host in ("alpha", "beta") for line in osu(8).splitlines())
    results = read(f"{text}gamma: Segmentation fault\npdsh@login: alpha: ssh exited with exit code 139\n")
    assert ["exit code 139" in run.gap() for run in results.runs] == [True, False]
    assert results.runs[1].gap() == ""
    assert "gamma: Segmentation fault" in remarks(results)[-1]


def test_a_cancellation_is_not_held_against_other_launches():
    assert [bool(run.gap()) for run in read(osu(8) + CANCELLED + osu(16)).runs] == [True, False]
    assert read(osu(8) + "+ sleep 900\n" + CANCELLED).problems() == []
    assert "CANCELLED" in read(osu(8) + "real 60.01\n" + CANCELLED).problems()[0]
    assert "TIMEOUT" in read(osu(8) + "Job finished\nState: TIMEOUT\n").problems()[0]


def test_a_table_with_no_sign_of_its_end_says_its_last_size():
    results = read(osu(2**20))
    assert results.problems() == []
    assert remarks(results) == [
        "log:23: the log does not show whether this run of OSU 7.4 came to its end: its last size is 1 MiB"
    ]
    assert remarks(read(osu(2**22) + osu(2**20, title="Allreduce Latency"))) == []


def test_the_command_shows_where_a_table_should_end():
    assert remarks(read("+ mpirun -n 2 osu_latency -m 1:32\n" + osu(32))) == []
    (problem,) = read("+ mpirun -n 2 osu_latency -m 1:8388608\n" + osu(2**22)).problems()
    assert "asks for sizes up to 8 MiB, and it ends at 4 MiB" in problem


def test_an_error_cuts_a_table_that_is_shorter_than_its_repeat():
    assert [bool(run.gap()) for run in read(osu(8) + "UCX ERROR link down\n" + osu(64)).runs] == [True, False]


@pytest.mark.parametrize(
    ("name", "line", "said"),
    [
        ("nccl-error-before-table", 8, ["kiln02: Test NCCL failure common.cu:958", "No route to host"]),
        ("nccl-ib-error-mid-row", 13, ["kiln02: Test NCCL failure", "from peer 192.0.2.11<40001> with status=12"]),
        ("nccl-built-without-mpi", 1, ["each process is rank 0 of its own run, so nothing crossed the network"]),
        ("nccl-below-its-own-minimum", 15, ["failed: its average bus bandwidth, 2.5 GB/s", "FAILED"]),
        ("osu-failed-row", 5, ["wrong data, by OSU's own validation"]),
    ],
)
def test_a_failure_is_quoted_with_its_host_and_cause(tmp_path, name, line, said):
    (problem,) = read(fault(name)).problems()
    assert [words for words in (f"log:{line}: ", *said) if words not in problem] == []
    done = gpupath("import", FAULTS / f"{name}.txt", "--output", tmp_path / "out.jsonl")
    assert done.returncode != 0
    assert said[0] in done.stdout + done.stderr


def test_runs_without_mpi_are_never_validated_together():
    assert read(fault("nccl-built-without-mpi")).cases == []


def test_labelled_runs_without_mpi_are_read_as_runs_of_one_node():
    text = fault("nccl-rounding-after").replace("5200 on     kiln02", "4100 on     kiln01")
    results = read("".join(f"0: {line}\n1: {line.replace('kiln01', 'kiln02')}\n" for line in text.splitlines()))
    assert [case.shape["nodes"] for case in results.cases] == [1] * 4
    assert "nothing crossed the network" in remarks(results)[0]


def test_a_labelled_error_keeps_its_host():
    text = fault("perftest-host").split(" 65536")[0] + " Completion with error at client\n Failed status 12: wr_id 0\n"
    (problem,) = read("".join(f"kiln03: {line}\n" for line in text.splitlines())).problems()
    assert "kiln03: Completion with error at client; line 14: kiln03: Failed status 12" in problem


@pytest.mark.parametrize(
    "text",
    [
        "+ mpirun -x HF_TOKEN=hunter2 -n 2 osu_latency\n" + osu(8),
        osu(8) + "error: cannot reach https://me:hunter2" + "x" * 400 + "@example.org/\n",
        osu(2**22) + "fatal: sshpass -p hunter2 ssh n1\n",
        osu(8) + "16 1.2 API_KEY=hunter2\n",
        TEXTS["nvbandwidth.txt"].replace("memory latency", "ERROR: NCCL_PWD=hunter2\n"),
        TEXTS["nccl-tests.json"].replace('"-g"', '"--token","hunter2"'),
    ],
    ids=["command", "long error", "remark", "damaged row", "failed case", "arguments"],
)
def test_no_secret_is_quoted(text):
    written = imported_text(text)
    assert ("hunter2" in written, "(withheld)" in written) == (False, True)

"""Whatever stands before the lines of a log, its tables are read, and those of different hosts stay apart."""

import json
import random

import pytest

from importing import TEXTS, fault, figures, only, osu, read

# nccl-tests writes its JSON to a file of its own.
LOGS = {name: text for name, text in TEXTS.items() if name != "nccl-tests.json"}
LOGS |= {name: fault(name) for name in ("osu-ibarrier-full", "ucx-server-and-client", "perftest-use-cuda")}
HOSTS = ["DGX02", "alpha", "beta", "node-01.cluster.example", "10.0.0.7", "10.0.0.12", "4gpu-a", "gpu_7", "x3000c0s1"]
# Each is given a host, a rank and the number of the line.
LABELS = [
    lambda host, rank, n: f"{host}: ",
    lambda host, rank, n: f"{host}\t",
    lambda host, rank, n: f"\x1b[1;32m{host:<26}|\x1b[0m ",
    lambda host, rank, n: f"[pod/{host}/worker] ",
    lambda host, rank, n: f"{host} job[{4100 + rank}]: ",
    lambda host, rank, n: f"{rank:>3}: ",
    lambda host, rank, n: f"[{rank}] ",
    lambda host, rank, n: f"[1,{rank}]<stdout>:",
    lambda host, rank, n: f"[1,{rank}][{host}:{19947 + rank}]<stdout>: ",
]
OTHERS = [
    lambda host, rank, n: f"{1725144296 + n * 0.37:.6f} ",
    lambda host, rank, n: f"{1725144296 + n // 5} ",
    lambda host, rank, n: f"[{n * 0.9:10.3f}] ",
    lambda host, rank, n: f"2025-01-02T03:{n // 60:02}:{n % 60:02}{'.125'[: n % 3 * 2]}Z stdout F ",
    lambda host, rank, n: f"Dec 31 23:59:{n + 53} " if n < 7 else f"Jan  1 00:00:{(n - 7) % 60:02} ",
    lambda host, rank, n: f"2025/01/02 03:04:{n % 60:02},{n:03} - INFO - ",
    lambda host, rank, n: f"{n:6}\t",
    lambda host, rank, n: f"slurm-7.out:{n}:",
    lambda host, rank, n: "> > ",
    lambda host, rank, n: "\x1b[2m|\x1b(B\x1b[m ",
]


def wrapped(lines, parts):
    return "".join(
        "".join(part(host, rank, n) for part in parts) + line + "\n" for n, (host, rank, line) in enumerate(lines)
    )


def each_run(text):
    return sorted(
        repr([(c.params, c.status, {n: m.value for n, m in c.metrics.items()}) for c in run.cases])
        + str(bool(run.gap()))
        for run in read(text).runs
    )


@pytest.mark.parametrize("seed", range(150))
def test_random_prefixes_change_nothing(seed):
    chance = random.Random(seed)
    text = chance.choice(list(LOGS.values()))
    parts = chance.sample([*LABELS, *OTHERS], chance.randint(1, 3))
    host, rank = chance.choice(HOSTS), chance.randrange(200)
    assert each_run(wrapped([(host, rank, line) for line in text.splitlines()], parts)) == each_run(text)


@pytest.mark.parametrize("seed", range(150))
def test_hosts_that_print_at_once_keep_their_own_tables(seed):
    chance = random.Random(seed)
    texts = chance.choices(list(LOGS.values()), k=3)
    parts = [chance.choice(LABELS), *chance.sample(OTHERS, chance.randint(0, 2))]
    chance.shuffle(parts)
    speakers = zip(chance.sample(HOSTS, 3), chance.sample(range(200), 3), texts, strict=True)
    queues = [[(host, rank, line) for line in text.splitlines()] for host, rank, text in speakers]
    turns = [queue for queue in queues for _ in queue]
    chance.shuffle(turns)
    mixed = wrapped([queue.pop(0) for queue in turns], parts)
    assert each_run(mixed) == sorted(run for text in texts for run in each_run(text))


@pytest.mark.parametrize(
    "save",
    [
        lambda text: json.dumps({"stdout_lines": text.splitlines()}, indent=4),
        lambda text: json.dumps({"stdout": text, "stdout_lines": text.splitlines()}, indent=4),
        lambda text: json.dumps({"rc": 0, "stdout": text}),
        lambda text: "\n".join(json.dumps({"log": line + "\n", "stream": "stdout"}) for line in text.splitlines()),
        lambda text: "\n".join(f"- '{line}'" for line in text.splitlines()),
    ],
)
def test_quoted_lines_are_read(save):
    for name, text in LOGS.items():
        if name.endswith(".txt"):
            assert each_run(save(text)) == each_run(text), name


def test_each_host_of_pdsh_has_its_run():
    runs = read(fault("osu-two-hosts-pdsh")).runs
    found = [(run.source["hosts"], only(run, bytes=8).metrics["latency"].value, run.gap()) for run in runs]
    assert found == [(["DGX02"], 9.83, ""), (["node01"], 1.83, "")]


def test_epoch_stamps_are_no_sizes():
    results = read(fault("osu-epoch-stamps"))
    assert (only(results, bytes=8).metrics["latency"].value, len(results.cases), results.problems()) == (1.83, 6, [])


def test_open_mpi_5s_detailed_tags():
    results = read(fault("ompi5-tag-detailed"))
    assert [(c.params["test"], c.metrics["bandwidth"].value) for c in results.cases] == [
        ("alltoall", 5),
        ("alltoall", 9),
    ]
    assert results.problems() == []


def test_lines_that_mpirun_joined_are_parted():
    text = "".join(f"n1: [1,0]<stdout>:{line}\n" for line in osu(8).splitlines())
    assert figures(text.replace("1.50\nn1: ", "1.50", 1)) == figures(osu(8))


def test_a_prefix_of_one_table_takes_nothing_from_the_next():
    numbered = "".join(f"{n} {line}\n" for n, line in enumerate(osu(8).splitlines()))
    assert figures(osu(4) + numbered + osu(16)) == figures(osu(4) + osu(8) + osu(16))


def test_stray_words_before_a_title_do_not_lose_it():
    assert figures(osu(4) + "rank 0 has GPU 0" + osu(8, title="Allreduce Latency")) == figures(
        osu(4) + osu(8, title="Allreduce Latency")
    )


@pytest.mark.parametrize("line", ["+ grep '# OSU MPI Latency Test' out", 'if line.startswith("# Size Latency"):'])
def test_a_script_that_mentions_a_header_is_no_log(line):
    assert read(f"#!/bin/sh\n{line}\nexit 0\n").runs == []

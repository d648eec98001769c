"""Binding, the choice of --mpi and the verdicts, for hardware that the test cluster does not have."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from gpupath.batch import job, launcher, scaling, verdicts
from gpupath.batch.node import Findings
from gpupath.launch import binding
from gpupath.records import reader
from gpupath.records.results import Results
from support import NO_GPU, STORED

# Two sockets of four cores, on which CPU n and n + 8 are one core.
ALL = set(range(16))
NEAR_FIRST, NEAR_SECOND = "0000:03:00.0", "0000:83:00.0"


@pytest.fixture
def root(tmp_path):
    def device(bus, cpus):
        folder = tmp_path / f"sys/devices/pci0000:{bus[5]}0/0000:{bus[5]}0:01.0" / bus
        folder.mkdir(parents=True)
        (folder / "local_cpulist").write_text(f"{cpus}\n")
        (tmp_path / "sys/bus/pci/devices" / bus).symlink_to(folder)
        return folder

    (tmp_path / "sys/bus/pci/devices").mkdir(parents=True)
    device(NEAR_FIRST, "0-3,8-11")
    device(NEAR_SECOND, "4-7,12-15")
    card = tmp_path / "sys/class/infiniband/mlx5_0"
    (card / "ports/1").mkdir(parents=True)
    (card / "ports/1/state").write_text("4: ACTIVE\n")
    (card / "device").symlink_to(device("0000:84:00.0", "6-7,14-15"))
    for cpu in ALL:
        topology = tmp_path / f"sys/devices/system/cpu/cpu{cpu}/topology"
        topology.mkdir(parents=True)
        (topology / "thread_siblings_list").write_text(f"{cpu % 8},{cpu % 8 + 8}\n")
    return tmp_path


def cores(*numbers):
    return {cpu for number in numbers for cpu in (number, number + 8)}


@pytest.mark.parametrize(
    ("gpus", "allowed", "threads", "expected"),
    [
        ([NEAR_SECOND, NEAR_FIRST], ALL, 1, [cores(6, 7), cores(0, 1, 2, 3)]),
        ([NEAR_FIRST, NEAR_SECOND], ALL, 1, [cores(0, 1), cores(6), cores(2, 3), cores(7)]),
        ([], ALL, 1, [cores(6), cores(7)]),
        ([NEAR_SECOND], cores(0, 1), 1, [cores(0), cores(1)]),
        ([NEAR_FIRST], ALL, 4, [cores(0, 1, 2, 3), cores(4, 5, 6, 7)]),
        ([NEAR_FIRST], {0}, 1, [{0}, {0}]),
    ],
    ids=["by GPU", "GPUs shared", "by network card", "none near", "many threads", "too few"],
)
def test_ranks_get_cores_of_their_own_near_their_devices(root, gpus, allowed, threads, expected):
    assert binding.layout(root, gpus, allowed, len(expected), threads) == expected


def test_the_binding_reaches_the_program():
    def cpus(rank):
        program = [sys.executable, "-c", "import os; print(*os.sched_getaffinity(0))"]
        command = [sys.executable, "-m", "gpupath.launch.binding", "2", "1", *program]
        return set(
            map(int, subprocess.check_output(command, env=os.environ | NO_GPU | {"SLURM_LOCALID": rank}).split())
        )

    expected = binding.layout(Path("/"), [], os.sched_getaffinity(0), 2, 1)
    if expected[0] == expected[1]:
        pytest.skip("needs two cores")
    assert [cpus("0"), cpus("1")] == expected


@pytest.mark.parametrize(
    ("library", "wanted", "expected"),
    [
        ("Open MPI v5.0.10", "", ["pmix", "pmix_v4", "pmix_v3", "pmi2"]),
        ("MPICH Version: 4.2", "pmix_v3", ["pmix_v3", "pmi2", "pmix", "pmix_v4"]),
        ("MPI VERSION : CRAY MPICH version 8.1", "", ["cray_shasta", "pmi2", "pmix", "pmix_v4", "pmix_v3"]),
    ],
)
def test_plugins_are_tried_in_the_order_that_suits_the_mpi(library, wanted, expected):
    offered = "MPI plugin types are...\n\tpmix\n\tcray_shasta\n\tpmi2\nspecific pmix versions: pmix_v3,pmix_v4\n"
    assert launcher.candidates(library, offered, wanted) == expected
    assert launcher.candidates(library, "none\n", wanted) == []


@pytest.mark.parametrize(
    ("name", "nodes", "tasks", "ranks"),
    [
        *(("fanout", 1, 0, 2), ("fanout", 3, 0, 3), ("halo", 3, 0, 3), ("pairs", 3, 6, 6)),
        *(("p2p", 3, 0, 2), ("p2p", 3, 6, 2), ("camera", 3, 6, 6), ("transfer", 3, 0, 1), ("transfer", 3, 6, 6)),
    ],
)
def test_a_job_starts_the_ranks_that_the_benchmark_asks_for(monkeypatch, name, nodes, tasks, ranks):
    monkeypatch.setenv("SLURM_NTASKS_PER_NODE", "1")
    monkeypatch.setenv("SLURM_NTASKS", str(tasks or ""))
    assert job.default_ranks(name, nodes) == ranks


def test_node_counts_double_and_end_with_all():
    assert [scaling.node_counts(count) for count in (1, 2, 6, 8)] == [[1], [1, 2], [1, 2, 4, 6], [1, 2, 4, 8]]


@pytest.mark.parametrize(("kind", "efficiency"), [("strong", "50%"), ("weak", "200%")])
def test_efficiency_follows_the_kind_of_scaling(kind, efficiency):
    (run,) = reader.read_file(STORED / "halo.jsonl")
    case = next(case for case in run.cases if case.good)

    def on(nodes, step):
        metrics = {"step": replace(case.metrics["step"], value=step)}
        shape = {"nodes": nodes, "ranks": 2 * nodes}
        return replace(case, shape=shape, metrics=metrics, params=case.params | {"scaling": kind}, warnings={})

    run.cases = [on(4, 50), on(1, 100)]
    assert [line.split()[-1] for line in scaling.table(Results([run]))][2:] == ["100%", efficiency]


def gpu_node(speed=1.0, granted=1):
    found = reader.read([STORED / "transfer.jsonl", STORED / "halo.jsonl"])
    for case in found.good("transfer", direction="h2d"):
        case.metrics["bandwidth"] = replace(case.metrics["bandwidth"], value=speed * case.metrics["bandwidth"].value)
    return verdicts.Node(Findings("host", granted, 1), found)


def test_each_fault_of_a_node_is_named():
    nodes = {"a": gpu_node(), "b": gpu_node(0.9), "narrow": gpu_node(0.5), "short": gpu_node(granted=2)}
    nodes |= {"silent": verdicts.Node(None, Results()), "idle": verdicts.Node(Findings("host", 1, 1), Results())}
    a, b, narrow, short, silent, idle, last = verdicts.lines(verdicts.own_faults(nodes, expects_gpus=False), "")
    assert (a.split(), b.split()) == (["a", "ok"], ["b", "ok"])
    assert "copies h2d at" in narrow
    assert "CUDA finds 1 of the 2 GPUs" in short
    assert "did not finish" in silent
    assert "skipped" in idle
    assert last == "--exclude=narrow,short,silent,idle"


def test_no_node_passes_while_its_links_are_in_doubt():
    assert verdicts.lines({"a": []}, "the job was stopped") == ["a  undecided: the job was stopped"]

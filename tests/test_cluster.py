"""Real jobs on the three Slurm nodes of the test cluster."""

import json
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from cluster import SLURM, obstacle, running, wait_for
from gpupath import bench
from gpupath.records import reader
from support import ROOT, built, bundled_mpi, gpupath

pytestmark = bundled_mpi
BRIEF = "--budget=10s --precision=100"
PING = f"p2p --test=latency --src=pageable {BRIEF}"


@pytest.fixture(scope="module")
def cluster():
    if why := obstacle():
        pytest.skip(why)
    if bench.listing()["gpus"]:
        pytest.skip("the nodes would find other GPUs than Slurm gives them")
    with running(links=2) as started:
        yield started


def results(cluster, folder):
    return reader.read([cluster.work / folder / "records"])


def hosts(run):
    return [rank["host"] for rank in run.ranks]


@pytest.mark.slow
def test_a_cancelled_suite_leaves_a_report_and_is_resumed(cluster):
    arguments = "--only=p2p --budget=10ms --no-doctor --output=suite"
    job = cluster.submit("-N2", "suite.sbatch", arguments)
    records = cluster.work / "suite/records"
    wait_for(lambda: len(list(records.glob("*.jsonl"))) >= 3)
    cluster.call("run", "scancel", job)
    stopped = cluster.wait(job)
    assert stopped.state == "CANCELLED"
    assert "stopped before its end" in (cluster.work / "suite/report.html").read_text(), stopped.output
    finished = {case.run.id for case in results(cluster, "suite").good("p2p", path="direct") if case.run.ended}
    assert finished

    resumed = cluster.sbatch("-N2", "suite.sbatch", f"{arguments} --resume")
    assert (resumed.state, resumed.status) == ("COMPLETED", 0), resumed.output
    assert "srun --mpi=pmix" in resumed.output
    cases = results(cluster, "suite").good("p2p", path="direct")
    within, between = ([case for case in cases if case.shape["nodes"] == count] for count in (1, 2))
    assert {case.run.id for case in within} == finished
    assert {case.evidence["transport"] for case in between} == {"tcp"}
    assert {name for case in within for name in case.evidence["transport"].split("+")} <= {"sysv", "posix", "cma"}


@pytest.mark.slow
def test_two_jobs_at_once_keep_apart_and_a_failed_case_fails_its_job(cluster):
    jobs = [cluster.submit("-N1", "benchmark.sbatch", f"{PING} --bytes=8 {more}") for more in ("", "--inject=corrupt")]
    good, bad = map(cluster.wait, jobs)
    assert [(good.state, good.status), (bad.state, bad.status)] == [("COMPLETED", 0), ("FAILED", 1)], good.output
    folders = [next(cluster.work.glob(f"results/*-job{job}")) for job in jobs]
    assert [[case.status for case in results(cluster, folder).cases] for folder in folders] == [["ok"], ["failed"]]
    assert "wrong data" in (folders[1] / "report.html").read_text()


def test_a_benchmark_of_several_ranks_gets_them_unasked(cluster):
    job = cluster.sbatch("-N1", "benchmark.sbatch", f"fanout --memory=pageable --vertices=1K {BRIEF} --output=fanout")
    assert job.state == "COMPLETED", job.output
    assert {case.shape["ranks"] for case in results(cluster, "fanout").good("fanout")} == {2}


def test_collectives_run_in_groups_of_nodes_and_a_stopped_rank_is_named_from_another_node(cluster):
    (cluster.work / "groups.json").write_text('[["n3", "n1"]]')
    # Rank 4 stops in the first allreduce, which comes after all other operations.
    settings = (
        f"LD_PRELOAD={built('libgpupath-faulty-mpi.so')} OMPI_MCA_mpi_yield_when_idle=1 FAULTY_COLLECTIVE=stopped"
    )
    settings += " FAULTY_COLLECTIVE_RANK=4 FAULTY_COLLECTIVE_BYTES=400"
    operations = "barrier,reduce,broadcast,allgather,reduce-scatter,alltoall,gather,scatter,allreduce"
    arguments = f"collective --path=direct --memory=pageable --op={operations} --group=listed,all,node,rail --bytes=400"
    arguments += " --groups=groups.json --budget=1ms --timeout=8s --output=collective.jsonl"
    srun = "srun --mpi=pmix --kill-on-bad-exit --overcommit -N3 -n6 --ntasks-per-node=2 env"
    job = cluster.call("run", *f"{srun} {settings} {bench.executable()} {arguments}".split(), check=False)
    *good, hung = reader.read([cluster.work / "collective.jsonl"]).cases
    assert (len(good), all(case.good for case in good)) == (32, True), job.stdout + job.stderr
    assert {case.params["group"]: case.evidence["groups"] for case in good} == {
        "listed": 1,
        "all": 1,
        "node": 3,
        "rail": 2,
    }
    assert [time is None for time in good[0].metrics["latency"].per_rank] == [False, False, True, True, False, False]
    assert (hung.code, hung.ranks) == ("hung", [4])
    assert "rank 4 on n3 never arrived (the process does not answer)" in hung.cause


@pytest.mark.slow
def test_a_plugin_that_does_not_work_is_passed_over_and_the_second_link_carries_data(cluster):
    before = {link: cluster.sent("n1", link) for link in ("eth0", "eth1")}
    arguments = f"{PING} --bytes=4M --output=second"
    job = cluster.sbatch("-w n1,n2", "benchmark.sbatch", arguments, UCX_NET_DEVICES="eth1", SLURM_MPI_TYPE="none")
    assert job.state == "COMPLETED", job.output
    assert "srun --mpi=none does not work here" in job.output
    assert "Ranks are started by srun --mpi=pmix" in job.output
    assert cluster.sent("n1", "eth0") - before["eth0"] < 4 << 20 < cluster.sent("n1", "eth1") - before["eth1"]


@pytest.mark.parametrize(
    ("flags", "plugin"), [("--ntasks=4 --gpus-per-task=1", "pmix"), ("--gpus=4", ""), ("--exclusive", "pmix")]
)
def test_every_rank_sees_all_gpus_of_its_node(cluster, flags, plugin):
    script = cluster.work / "visible.sbatch"
    launch = f"{sys.executable} -m gpupath.launch --ranks=2 --"
    script.write_text(f"#!/bin/sh\n{launch} {PING} --bytes=8 --output=visible-$SLURM_JOB_ID.jsonl\n")
    number = cluster.submit(f"-N2 {flags}", script, GPUPATH_SRUN_MPI=plugin, GPUPATH_BENCH=str(_witness(cluster)))
    job = cluster.wait(number)
    assert job.state == "COMPLETED", job.output
    assert sorted(line for line in job.output.splitlines() if " sees " in line) == ["n1 sees 0,1", "n2 sees 0,1"]


def _witness(cluster):
    """gpupath-bench, after a word on what Slurm shows it. The GPUs are not real, so its records cannot tell."""
    file = cluster.work / "witness"
    say = '[ "$1" = list ] || echo "$(hostname) sees $CUDA_VISIBLE_DEVICES"'
    file.write_text(f'#!/bin/sh\n{say}\nexec {Path(sys.executable).parent}/gpupath-bench "$@"\n')
    file.chmod(0o755)
    return file


def test_ranks_start_on_nodes_that_are_not_the_first_of_the_job(cluster):
    script = cluster.work / "subset.sbatch"
    code = "import sys; from gpupath import launch; sys.exit(launch.launch(sys.argv[1:], 2, hosts=['n3', 'n2']))"
    script.write_text(f'#!/bin/sh\ntimeout 60 {sys.executable} -c "{code}" {PING} --bytes=8 --output=subset.jsonl\n')
    # With early connections, PMIx's mix-up of the nodes' positions is a hang every time, and not only by chance.
    job = cluster.sbatch("-N3", script, GPUPATH_SRUN_MPI="pmix", SLURM_PMIX_DIRECT_CONN_EARLY="true")
    assert job.state == "COMPLETED", job.output
    (run,) = reader.read_file(cluster.work / "subset.jsonl")
    assert (hosts(run), run.environment["SLURM_JOB_NODELIST"]) == (["n2", "n3"], "n[1-3]")


@pytest.mark.slow
def test_halo_scales_over_one_two_and_three_nodes_under_mpirun(cluster):
    arguments = f"--cells=8 --scaling=weak {BRIEF} --output=scaling"
    job = cluster.sbatch("-N3", "halo-scaling.sbatch", arguments, GPUPATH_SRUN_MPI="")
    assert job.state == "COMPLETED", job.output
    cases = results(cluster, "scaling").good("halo")
    assert [hosts(case.run) for case in cases] == [["n1"], ["n1", "n2"], ["n1", "n2", "n3"]]
    rows = [line.split() for line in (cluster.work / "scaling/scaling.txt").read_text().splitlines()[2:]]
    assert [row[0] for row in rows] == ["1", "2", "3"]


@contextmanager
def shaped(cluster, *limits):
    try:
        for limit in limits:
            cluster.call("shape", *limit.split())
        yield
    finally:
        cluster.call("shape", "off")


def test_acceptance_names_the_port_whose_link_is_limited(cluster):
    with shaped(cluster, "1gbit", "500mbit n2 eth1"):
        job = cluster.sbatch("-N3", "acceptance.sbatch", "--output=slow")
    assert (job.state, job.status) == ("FAILED", 1), job.output
    folder = cluster.work / "slow"
    verdict = json.loads((folder / "verdict.json").read_text())
    parts = {name: [fault["part"] for fault in node["faults"]] for name, node in verdict["nodes"].items()}
    assert parts == {"n1": [], "n2": ["nic1"], "n3": []}, job.output
    assert "again, alone" in job.output
    assert job.output.endswith((folder / "verdict.txt").read_text())
    assert json.loads(gpupath("verdict", folder, "--json").stdout) == verdict
    assert cluster.call("run", "srun", job.output.splitlines()[-1], "hostname").stdout in ("n1\n", "n3\n")
    assert cluster.call("run", "srun", "-N2", f"--exclude={folder}/exclude.txt", "hostname").stdout.count("n2") == 0
    assert cluster.call("run", "srun", "-N3", "--exclude=", "hostname").stdout.count("\n") == 3


def test_acceptance_fails_a_node_whose_gpus_are_missing(cluster):
    job = cluster.sbatch("-w n3 --gpus-per-node=2", "acceptance.sbatch")
    assert job.state == "FAILED"
    assert "n3  BAD: The node lacks GPUs: CUDA finds 0 of its 2 GPUs" in job.output
    assert job.output.endswith("\n--exclude=n3\n"), job.output


@pytest.mark.slow
def test_reframe_submits_jobs_from_the_head_node(cluster):
    checks = ROOT / "reframe-tests"
    command = [Path(sys.executable).parent / "reframe", "-C", checks / "config/slurm.py", "-c", checks, "--run"]
    command += ["-t", "^quick$", "-t", "^2_nodes$", "-n", "^P2P.*path=direct", "-S", "budget=10ms"]
    cluster.call("run", *command, "-S", f"records={cluster.work}/head/records", GPUPATH_GPUS_PER_NODE="0")
    found = results(cluster, "head")
    (run,) = found.runs
    assert len(set(hosts(run)) - {"head"}) == 2
    assert {case.evidence["transport"] for case in found.good("p2p")} == {"tcp"}
    report = json.loads((cluster.work / "reframe-runs/report.json").read_text())
    assert [test["jobid"] for test in report["runs"][0]["testcases"]] == [run.environment["SLURM_JOB_ID"]]


def test_bad_requests_are_refused_with_the_cause(cluster):
    copy = shutil.copy(SLURM / "suite.sbatch", cluster.work)
    refused = {
        "pigeon": cluster.submit("-N1", "benchmark.sbatch", "p2p --path=pigeon"),
        "is not CLASS=GB/s": cluster.submit("-N1", "acceptance.sbatch", "--require=wifi=1"),
        "name a benchmark": cluster.submit("-N1", "benchmark.sbatch"),
        "gpupath was not found": cluster.submit("-N1", copy),
    }
    for cause, number in refused.items():
        job = cluster.wait(number)
        assert (job.status, cause in job.output) == (2, True), job.output
    for words, cause in {"shape fast": "'fast'", "shape 1gbit n9": "no node 'n9'", "up": "up already"}.items():
        done = cluster.call(*words.split(), check=False)
        assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
    assert cluster.call("down", check=False, CLUSTER_DIR=str(cluster.work)).returncode == 2
    assert cluster.call("run", "hostname").stdout == "head\n"

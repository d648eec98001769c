"""gpupath tune --op."""

import subprocess
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from gpupath.base.errors import Refusal
from gpupath.cli import main as cli
from gpupath.launch import jobs
from gpupath.tune import collective
from gpupath.tune.candidates import name_of, settings_of
from gpupath.tune.collective import Collective
from support import NO_GPU, bundled_mpi


def default(library="Open MPI v5", nodes=1, warnings=(), **evidence):
    run = SimpleNamespace(mpi={"library": library})
    return [SimpleNamespace(run=run, shape={"nodes": nodes}, warnings=warnings, evidence=evidence)]


def tried(op, path, cases, **environment):
    found = Collective(op, path, "device", "float32", "each", "8", 2).candidates(cases, environment)
    return [settings_of(candidate) for candidate in found]


def test_nccls_settings_are_for_one_operation_and_never_turn_on_ll128():
    def values(name, *arguments, **environment):
        return [each[name] for each in tried(*arguments, **environment) if name in each]

    assert values("NCCL_ALGO", "allreduce", "nccl", default()) == ["allreduce:Ring", "allreduce:Tree", "allreduce:NVLS"]
    assert "reducescatter:PAT" in values("NCCL_ALGO", "reduce-scatter", "nccl", default(nodes=2))
    assert values("NCCL_PROTO", "alltoall", "nccl", default()) == []
    assert "LL128" not in str(tried("allreduce", "nccl", default(nodes=2)))
    kept = values("NCCL_PROTO", "broadcast", "nccl", default(), NCCL_PROTO="^LL128")
    assert kept == [f"^LL128;broadcast:{name}" for name in ("Simple", "LL", "LL,Simple")]
    assert values("NCCL_MIN_CTAS", "allreduce", "nccl", default())
    assert not values("NCCL_MIN_CTAS", "allreduce", "nccl", default(warnings=["shared-gpu"]))


def test_an_mpi_algorithm_comes_with_what_makes_it_apply():
    on_its_own, first, *_ = tried("broadcast", "direct", default(nodes=2, component="cuda+han"))
    assert on_its_own == {"OMPI_MCA_coll_han_priority": "0"}
    forced = {"OMPI_MCA_coll_tuned_bcast_algorithm": "binomial", "OMPI_MCA_coll_tuned_use_dynamic_rules": "1"}
    assert first == on_its_own | forced
    mpich = {"MPIR_CVAR_ALLGATHER_INTRA_ALGORITHM": "ring", "MPIR_CVAR_ALLGATHER_DEVICE_COLLECTIVE": "0"}
    assert tried("allgather", "staged", default("MPICH Version: 4.2"))[0] == mpich


def test_a_setting_that_the_evidence_contradicts_had_no_effect():
    forced = {"NCCL_ALGO": "ring;allreduce:NVLSTree"}
    assert collective._ignored(default(algorithm="RING"), forced) == "NCCL used RING and not NVLSTree"
    assert not collective._ignored(default(algorithm="NVLS_TREE"), forced)
    assert not collective._ignored(default(algorithm="unknown"), forced)
    assert "ucc and not tuned" in collective._ignored(default(component="ucc"), {"OMPI_MCA_coll_tuned_x": "ring"})


@bundled_mpi
def test_open_mpi_knows_every_algorithm_that_is_tried():
    command = ["ompi_info", "--param", "coll", "tuned", "--level", "9", "--parsable"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    known = {(f"OMPI_MCA_{words[4]}", words[-1]) for line in lines if "enumerator" in (words := line.split(":"))}
    for op in collective._OPEN_MPI:
        for settings in tried(op, "direct", default()):
            assert {item for item in settings.items() if item[0].endswith("algorithm")} <= known


@bundled_mpi
def test_a_candidate_changes_the_algorithm_of_three_real_ranks():
    workload = Collective("allreduce", "direct", "pageable", "float32", "each", "4K", 3)
    candidates = {name_of(each): settings_of(each) for each in workload.candidates(default(), {})}
    settings = candidates["OMPI_MCA_coll_tuned_allreduce_algorithm=ring"]
    with jobs.session(ranks=1) as session:
        job = session.run([*workload.arguments(), "--budget=1ms"], settings | NO_GPU, 60, ranks=3)
    launch = workload.launch_of(job, settings, "unknown")
    assert launch.problem == ""
    assert (launch.cases[4096].evidence["algorithm"], launch.cases[4096].shape["ranks"]) == ("ring", 3)
    assert "do not commute" in workload.caveats(settings)[-1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--op allreduce,reduce", "--op: unknown value"),
        ("--op allreduce --path kernel", "no settings to tune"),
        ("--op allreduce --src device", "--src is for p2p"),
        ("--ranks 4", "--ranks is for a collective"),
        ("--op allreduce --ranks 1", "at least 2 ranks"),
    ],
)
def test_a_bad_request_is_refused(tmp_path, arguments, message):
    with pytest.raises(Refusal, match=message):
        CliRunner().invoke(cli.app, ["tune", f"--output={tmp_path}/a.sh", *arguments.split()], catch_exceptions=False)
    assert list(tmp_path.iterdir()) == []

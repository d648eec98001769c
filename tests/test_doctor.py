"""The doctor against real bad settings, and against known faults of a stand-in."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

import stand_in
from gpupath import bench as program
from gpupath import launch
from gpupath.doctor import operations
from gpupath.doctor.cures import CureFinder
from gpupath.doctor.trials import TrialRunner
from gpupath.launch import jobs
from gpupath.records import reader
from support import NO_GPU, gpupath

CLEAN = {name: value for name, value in os.environ.items() if not name.startswith(("UCX_", "OMPI_MCA_"))}
HOST_ONLY = CLEAN | NO_GPU
DEVICE_POINTER = "('device' in args or 'async' in args) and '=ipc' not in args"


@pytest.fixture
def bundled():
    if not program.listing()["mpi"]["bundled"]:
        pytest.skip("needs the bundled Open MPI and UCX")


def doctor(env, *options):
    done = gpupath("doctor", "--json", *options, env=env)
    assert done.returncode in (0, 1), done.stderr
    found = json.loads(done.stdout)
    assert done.returncode == (0 if found["healthy"] else 1)
    return found


def outcomes(found):
    return {trial["name"]: trial["outcome"] for trial in found["trials"]}


def faults(found):
    """Leaves out the fault of hiding this machine's GPU, if it has one."""
    return {f["code"]: f for f in found["findings"] if f["severity"] == "fault" and f["code"] != "unusable-gpu"}


def alive(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def test_without_a_gpu_the_host_operations_are_tried_and_no_others():
    found = doctor(HOST_ONLY | {"UCX_SECRET_TOKEN": "hunter2", "UCX_WARN_UNUSED_ENV_VARS": "n"})
    assert outcomes(found) == {op.name: "works" for op in operations.ON_HOST} | {
        op.name: "not-tried" for op in operations.ON_GPU
    }
    assert (faults(found), found["variables"]) == ({}, {})
    assert found["healthy"] == (not found["nvidia_cards"])
    assert found["versions"]["mpi"] == program.listing()["mpi"]["library"]
    assert found["environment"]["UCX_WARN_UNUSED_ENV_VARS"] == "n"
    assert "hunter2" not in json.dumps(found)


def test_the_program_accepts_every_operation():
    with jobs.session() as session:
        trials = [TrialRunner(session, 60).attempt(operation, NO_GPU) for operation in operations.ON_GPU]
    assert [(trial.outcome, trial.detail[:6]) for trial in trials] == [("skipped", "no GPU")] * len(trials)


@pytest.mark.parametrize(
    ("settings", "causes"),
    [
        ({"UCX_TLS": "nonesuch", "UCX_RNDV_THRESH": "8K"}, ["UCX_TLS"]),
        ({"UCX_TLS": "self", "UCX_RNDV_SCHEME": "bad", "UCX_RNDV_THRESH": "8K"}, ["UCX_RNDV_SCHEME", "UCX_TLS"]),
    ],
)
def test_settings_that_mpi_cannot_start_with_are_told_from_harmless_ones(bundled, settings, causes):
    found = doctor(HOST_ONLY | settings)
    (fault,) = faults(found).values()
    assert (fault["code"], fault["confirmed"], fault["settings"]) == ("host-send", True, dict.fromkeys(causes))
    assert "UCX" in fault["detail"]
    assert outcomes(found)["host-datatype"] == "not-tried"


def test_the_text_gives_cause_and_cure(bundled):
    done = gpupath("doctor", env=HOST_ONLY | {"UCX_TLS": "nonesuch"})
    assert done.returncode == 1
    assert "Cause: MPI does not work here with UCX_TLS=nonesuch\n  Cure:  unset UCX_TLS\n  Confirmed" in done.stdout


def test_ucx_asked_for_and_another_pml_used(bundled):
    fault = faults(doctor(HOST_ONLY | {"UCX_TLS": "sm,self", "OMPI_MCA_pml": "^cm", "OMPI_MCA_pml_ucx_tls": "x"}))
    assert fault["wrong-pml"]["confirmed"]
    assert fault["wrong-pml"]["settings"]["OMPI_MCA_pml_ucx_tls"] == "any"


def test_a_device_that_ucx_lacks_is_a_warning_while_the_send_works(bundled):
    found = doctor(HOST_ONLY | {"UCX_NET_DEVICES": "nonesuch:1"})
    (warning,) = [finding for finding in found["findings"] if finding["code"] == "ucx-setting"]
    assert (warning["severity"], warning["cure"]) == ("warning", "correct or unset UCX_NET_DEVICES")
    assert faults(found) == {}


def test_an_mpirun_on_path_that_starts_lone_ranks(tmp_path):
    mpirun = tmp_path / "mpirun"
    mpirun.write_text(
        '#!/bin/sh\n[ "$1" = --version ] && exec echo HYDRA 4\nshift 2\nPMI_SIZE=2 PMI_RANK=0 exec "$@"\n'
    )
    mpirun.chmod(0o755)
    found = doctor(HOST_ONLY | {"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    (warning,) = [finding for finding in found["findings"] if finding["code"] == "mpirun"]
    assert warning["cause"].startswith(f"{mpirun} does not belong to")
    assert warning["cure"] == f"start jobs with {program.listing()['mpi']['launcher']}"


def test_an_srun_that_needs_pmix(bundled, tmp_path):
    srun = tmp_path / "srun"
    srun.write_text(f"""#!/bin/sh
        while [ "$1" != -n ]; do shift; done
        [ "$SLURM_MPI_TYPE" = pmix ] && exec {shlex.join(launch.command(2)[:-3])} "$@"
        shift 2; SLURM_NTASKS=2 SLURM_PROCID=0 exec "$@"
    """)
    srun.chmod(0o755)
    with jobs.session() as session:
        runner = TrialRunner(session, 60)
        trial = runner.attempt(replace(operations.HOST_SEND, name="srun", launcher=(str(srun),)))
        finding = CureFinder(runner, [trial]).explain(trial)
    assert trial.outcome == "refused"
    assert (finding.severity, finding.confirmed, finding.cure) == ("warning", True, "export SLURM_MPI_TYPE=pmix")


def test_the_text_shows_the_gpu_and_says_what_is_unknown(tmp_path):
    done = gpupath("doctor", env=stand_in.environment(tmp_path, "None", gpu=True))
    assert "GPU 00fe:00:00.0: Stand-in\n  PCIe link             generation unknown of unknown" in done.stdout
    assert done.stdout.endswith("8 of 8 operations tried worked; no fault found.\n")
    # A job takes seconds to start on a GPU, and every gpupath run waits for them.
    assert sum(rank["first"] for rank in stand_in.launches(tmp_path)) == 6


@pytest.mark.slow
def test_ucx_tls_without_cuda_copy_is_found_and_its_cure_confirmed(bundled, tmp_path):
    rules = f"'crash' if {DEVICE_POINTER} and 'cuda_copy' not in env['UCX_TLS'] else None"
    found = doctor(stand_in.environment(tmp_path, rules, gpu=True) | {"UCX_TLS": "sm,self"})
    assert list(faults(found)) == ["send", "async", "datatype", "collective"]
    for fault in faults(found).values():
        assert (fault["confirmed"], fault["cure"]) == (True, "export UCX_TLS=sm,self,cuda_copy,cuda_ipc")
    assert set(found["variables"]) == {operation.skip_variable for operation in operations.THROUGH_MPI}
    assert outcomes(found)["ipc"] == "works"


def run_after_doctor(tmp_path, crashes, **variables):
    rules = f"'crash' if 'GPUPATH_TRY_ANYWAY' in env and 'datatype' in args and {crashes} else None"
    # Only the doctor is to believe in the stand-in's GPU.
    env = stand_in.environment(tmp_path, rules, gpu=True, cuda_aware="OMPI_MCA_opal_cuda_support" not in variables)
    env |= {"GPUPATH_GPUS_PER_NODE": "0", **variables}
    done = gpupath("run", "--only", "pairs", "--budget", "20ms", "--output", tmp_path / "out", env=env)
    return done, [run.environment for run in reader.read([tmp_path / "out"]).runs]


def test_run_applies_and_records_a_confirmed_cure_and_runs_what_mpi_only_disowns(bundled, tmp_path):
    done, settings = run_after_doctor(
        tmp_path, "env['OMPI_MCA_opal_cuda_support'] == '0'", OMPI_MCA_opal_cuda_support="0"
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Applying the cure to this suite: export OMPI_MCA_opal_cuda_support=1\n" in done.stdout
    assert "the suite ran with the cure" in (tmp_path / "out/report.html").read_text()
    ours = [{name: value for name, value in own.items() if name.startswith("GPUPATH_")} for own in settings]
    assert {own["OMPI_MCA_opal_cuda_support"] for own in settings} == {"1"}
    assert all(own.get("GPUPATH_CUDA_AWARE") == "1" and "GPUPATH_SKIP_DATATYPE" not in own for own in ours)
    assert not any("GPUPATH_TRY_ANYWAY" in own for own in ours)


def test_run_fails_where_the_cure_would_change_the_other_figures(bundled, tmp_path):
    done, settings = run_after_doctor(tmp_path, "'UCX_MEMTYPE_CACHE' not in env")
    assert done.returncode == 1
    assert "so its cases were skipped; the cure is: export UCX_MEMTYPE_CACHE=n" in " ".join(done.stdout.split())
    assert all("GPUPATH_SKIP_DATATYPE" in own and "UCX_MEMTYPE_CACHE" not in own for own in settings)


def test_wrong_data_is_never_a_skip_and_fails_the_run(tmp_path):
    env = stand_in.environment(tmp_path, "'corrupt' if '=ipc' in args else None", gpu=True)
    env |= {"GPUPATH_GPUS_PER_NODE": "0"}
    done = gpupath("run", "--only", "pairs", "--budget", "20ms", "--output", tmp_path / "out", env=env)
    assert done.returncode == 1
    assert json.loads((tmp_path / "out/doctor.json").read_text())["variables"] == {}
    assert "doctor: CUDA IPC delivered wrong data" in reader.read([tmp_path / "out"]).problems()[0]


def test_run_can_leave_the_doctor_out(tmp_path):
    env = stand_in.environment(tmp_path, "None")
    done = gpupath("run", "--no-doctor", "--only", "pairs", "--budget", "20ms", "--output", tmp_path / "o", env=env)
    assert done.returncode == 0
    assert {rank["args"].split()[0] for rank in stand_in.launches(tmp_path)} == {"pairs"}
    assert not (tmp_path / "o/doctor.json").exists()


def test_an_mpi_that_cannot_put_into_device_memory_is_sound_and_its_puts_are_skipped(tmp_path):
    found = doctor(stand_in.environment(tmp_path, "'crash' if '=rma' in args else None", gpu=True))
    assert (outcomes(found)["put"], faults(found), list(found["variables"])) == ("crashed", {}, ["GPUPATH_SKIP_PUT"])
    assert "one-sided put into device memory crashed" in found["variables"]["GPUPATH_SKIP_PUT"]


def test_an_mpi_without_cuda_is_named_and_no_cure_is_claimed(tmp_path):
    found = doctor(stand_in.environment(tmp_path, f"'crash' if {DEVICE_POINTER} else None", gpu=True, cuda_aware=False))
    assert outcomes(found)["send"] == "crashed"
    assert "CUDA support" in faults(found)["send"]["cause"]
    assert "--path staged" in found["variables"]["GPUPATH_SKIP_SEND"]
    assert not any(fault["confirmed"] for fault in faults(found).values())
    assert "GPUPATH_CUDA_AWARE" not in found["variables"]


@pytest.mark.slow
def test_where_no_cure_works_the_programs_own_guard_names_the_cause(tmp_path):
    rules = "None if 'async' not in args else 'crash' if env['GPUPATH_TRY_ANYWAY'] == '1' else 'skip'"
    (fault,) = faults(doctor(stand_in.environment(tmp_path, rules, gpu=True))).values()
    assert (fault["code"], fault["confirmed"]) == ("async", False)
    assert fault["cause"].startswith("no GPU")


@pytest.mark.parametrize(("where", "code"), [("collective", "collective"), ("pageable,device", "sends")])
def test_a_crash_that_does_not_come_again_gets_no_cure(bundled, tmp_path, where, code):
    mark = f"Path('{tmp_path}/once')"
    rules = f"'crash' if '{where}' in args and not {mark}.exists() and not {mark}.touch() else None"
    (fault,) = faults(doctor(stand_in.environment(tmp_path, rules, gpu=True))).values()
    assert (fault["code"], fault["confirmed"], fault["settings"]) == (code, False, {})
    assert fault["cause"].startswith("unknown")


@pytest.mark.slow
def test_a_hang_and_an_error_are_skipped_and_leave_nothing_behind(tmp_path):
    env = stand_in.environment(
        tmp_path, "'hang' if '=ipc' in args else 'error' if 'mapped' in args else None", gpu=True
    )
    found = doctor(env, "--timeout", "5s")
    assert (outcomes(found)["ipc"], outcomes(found)["mapping"]) == ("hung", "error")
    assert "stopped after 5 s" in found["variables"]["GPUPATH_SKIP_IPC"]
    assert "an error was injected" in found["variables"]["GPUPATH_SKIP_MAPPING"]
    assert eventually(lambda: not any(alive(rank["pid"]) for rank in stand_in.launches(tmp_path)))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_ends_the_ranks_and_they_dump_no_core(tmp_path, number):
    env = stand_in.environment(tmp_path, "'hang'") | {"TMPDIR": str(tmp_path)}
    command = ["sh", "-c", 'ulimit -c "$(ulimit -Hc)"; exec "$@"', "sh", sys.executable, "-m", "gpupath", "doctor"]
    with subprocess.Popen(command, env=env) as process:
        assert eventually(lambda: len(stand_in.launches(tmp_path)) == 2)
        pids = [rank["pid"] for rank in stand_in.launches(tmp_path)]
        limits = Path(f"/proc/{pids[0]}/limits").read_text()
        process.send_signal(number)
    assert process.returncode == 128 + number
    assert " ".join(limits.split()).count("Max core file size 0 0") == 1
    assert eventually(lambda: not any(map(alive, pids)))
    assert list(tmp_path.glob(".gpupath-jobs-*")) == []


def test_open_mpi_is_told_to_take_the_variables_to_other_nodes(bundled):
    assert "-x GPUPATH_SKIP_IPC -x UCX_TLS -n" in " ".join(
        launch.command(2, variables=["UCX_TLS", "HOME", "GPUPATH_SKIP_IPC"])
    )


def test_a_bad_time_out_is_refused():
    done = gpupath("doctor", "--timeout", "soon")
    assert (done.returncode, done.stdout) == (2, "")
    assert "--timeout: 'soon' is not a time" in done.stderr


@pytest.mark.gpu
def test_a_real_gpu_is_healthy(bundled):
    found = doctor(CLEAN)
    assert (found["healthy"], found["variables"]) == (True, {}), found["findings"]
    assert {outcomes(found)[operation.name] for operation in (*operations.THROUGH_MPI, operations.PUT)} == {"works"}
    assert [gpu["uuid"] for gpu in found["gpus"]] == [gpu["uuid"] for gpu in program.listing()["gpus"]]
    if shutil.which("nvidia-smi"):
        assert found["versions"]["driver"][0].isdigit()
        link = found["gpus"][0]["pcie"]
        # A virtual machine does not show what its slot can do.
        assert link["width"] > 0 and link["max_width"] in (link["width"], "unknown")


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("settings", "broken", "cure"),
    [
        ({"UCX_TLS": "sm,self"}, "send", {"UCX_TLS": "sm,self,cuda_copy,cuda_ipc"}),
        ({"OMPI_MCA_opal_cuda_support": "0"}, "collective", {"OMPI_MCA_opal_cuda_support": "1"}),
    ],
)
def test_real_crashes_on_a_gpu_get_a_confirmed_cure(bundled, settings, broken, cure):
    found = doctor(CLEAN | settings)
    # Where UCX copies with process_vm_readv, a device pointer gives an MPI error in place of a segmentation fault.
    assert outcomes(found)[broken] in ("crashed", "error"), found["trials"]
    assert all((fault["confirmed"], fault["settings"]) == (True, cure) for fault in faults(found).values())
    assert f"GPUPATH_SKIP_{broken.upper()}" in found["variables"]
    assert ("GPUPATH_CUDA_AWARE" in found["variables"]) == (broken != "send")


@pytest.mark.gpu
def test_a_hidden_gpu_is_a_fault_with_its_cause():
    found = doctor(HOST_ONLY)
    if not found["nvidia_cards"]:
        pytest.skip("sysfs shows no PCI devices")
    assert found["findings"][0]["code"] == "unusable-gpu"
    assert "CUDA_VISIBLE_DEVICES" in found["findings"][0]["cause"]

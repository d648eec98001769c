"""gpupath tune on real launches."""

import os
import subprocess

import pytest
from typer.testing import CliRunner

import stand_in
from gpupath import bench as program
from gpupath.cli import main as cli
from gpupath.tune import decision, search
from support import NO_GPU, gpupath

CLEAN = {name: value for name, value in os.environ.items() if not name.startswith(("UCX_", "OMPI_MCA_"))}


@pytest.fixture(autouse=True)
def bundled():
    if not program.listing()["mpi"]["bundled"]:
        pytest.skip("needs the bundled Open MPI and UCX")


def tune(folder, env, *options):
    """The budget is one that the search cannot use up."""
    done = gpupath("tune", "--output", folder / "tuned.sh", "--budget", "280s", *options, env=env)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def tune_stand_in(tmp_path, monkeypatch):
    """In this process, so that it can take fewer launches: the stand-in's figures have no noise."""
    monkeypatch.setattr(search, "MOST_PAIRS", decision.FEWEST_PAIRS)
    monkeypatch.setattr(search, "_FINAL_ROUNDS", 0)

    def run(rules, *options, **variables):
        env = dict.fromkeys(os.environ.keys() - CLEAN.keys())
        env |= {name: value for name, value in stand_in.environment(tmp_path, rules).items() if name not in env}
        arguments = ["tune", f"--output={tmp_path}/tuned.sh", "--budget=280s", "--src=pageable", *options]
        done = CliRunner().invoke(cli.app, arguments, env=env | variables, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.output

    return run


def sourced(folder, **before):
    """What sh makes of the file."""
    command = ["sh", "-euc", '. "$0"; env -u PWD -u SHLVL -u _', folder / "tuned.sh"]
    done = subprocess.run(command, env=before, capture_output=True, text=True, check=True)
    return dict(line.split("=", 1) for line in done.stdout.splitlines())


@pytest.mark.slow
def test_a_real_slow_setting_is_undone(tmp_path):
    # Rendezvous for 8 bytes takes several times as long.
    slow = {"UCX_RNDV_THRESH": "0"}
    output = tune(tmp_path, CLEAN | NO_GPU | slow, "--bytes", "8")
    assert "Winner: " in output
    after = sourced(tmp_path, **slow)
    assert after.get("UCX_RNDV_THRESH") != "0" or after["OMPI_MCA_pml"] == "ob1"


@pytest.mark.slow
def test_faulty_candidates_lose_and_the_winners_cost_is_told(tmp_path, tune_stand_in):
    rules = """(
        'other-pml' if env.get('UCX_MM_SEG_SIZE') == '32K'
        else 'crash' if env.get('UCX_RNDV_SCHEME') == 'put_zcopy' or env.get('OMPI_MCA_pml') == 'ob1'
        else 'corrupt' if env.get('UCX_RNDV_SCHEME') == 'get_zcopy'
        else 'error' if env.get('UCX_RNDV_SCHEME') == 'am'
        else ('crash' if '16M' in args else 1) if env.get('UCX_RNDV_THRESH') == '16K' and 'UCX_MM_SEG_SIZE' not in env
        else 900 if 'UCX_RNDV_THRESH' in env
        else (150 if size == 8 else 10) if 'UCX_MM_SEG_SIZE' in env
        else 100)"""
    output = tune_stand_in(rules, "--bytes", "8,16K")
    for line in [
        "Rejected UCX_RNDV_SCHEME=put_zcopy: crashed",
        "Rejected UCX_RNDV_SCHEME=get_zcopy: wrong data",
        "Rejected UCX_RNDV_SCHEME=am: failed",
        "Rejected UCX_MM_SEG_SIZE=32K: no effect: MPI used the PML ob1 and not ucx",
        "Rejected UCX_RNDV_THRESH=16K: at other sizes: crashed",
        "Winner: UCX_MM_SEG_SIZE=60K, with 2.58x",
        "It slows messages of 8 B, to 0.67x",
    ]:
        assert line in output
    assert sourced(tmp_path) == {"UCX_MM_SEG_SIZE": "60K"}


@pytest.mark.slow
def test_a_gain_that_fresh_launches_do_not_repeat_sets_nothing(tmp_path, tune_stand_in):
    # The sweep over all sizes comes between the search and the confirmation.
    mark = f"Path('{tmp_path}/swept')"
    rules = f"{mark}.touch() or 9 if '16M' in args else 9 if {mark}.exists() or 'UCX_RNDV_THRESH' not in env else 3"
    (tmp_path / "tuned.sh").write_text("export OLD=1\n")
    output = tune_stand_in(rules, "--bytes", "8", "--overwrite", UCX_ODD="x\nexport LEAK=1\n$(false)")
    assert "Nothing beats the default beyond noise. The best candidate, UCX_RNDV_THRESH=16K, gave 1.00x" in output
    assert sourced(tmp_path) == {}
    assert all(line.startswith("#") for line in (tmp_path / "tuned.sh").read_text().splitlines())


def test_a_default_that_fails_is_a_failure(tmp_path):
    done = gpupath("tune", cwd=tmp_path, env=CLEAN | NO_GPU | {"UCX_TLS": "nonesuch"})
    assert done.returncode == 1
    assert "fails with the default settings" in done.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--output precious", "exists; choose another name, or add --overwrite"),
        ("--output precious/file", "cannot write to --output"),
        ("--output . --overwrite", "is a folder"),
        ("--budget 5", "not a time above zero"),
        ("--budget 1s", "too short"),
        ("--test latency,rate", "--test: unknown value"),
        ("--path kernel", "has no settings to tune"),
        ("--bytes 4Q", "'4Q' is not a whole number"),
        ("--bytes 0 --test bandwidth", "have no bandwidth"),
        ("--src device --output precious --overwrite", "no GPU"),
    ],
)
def test_a_bad_request_is_refused_and_changes_nothing(tmp_path, arguments, message):
    (tmp_path / "precious").write_text("precious")
    done = gpupath("tune", *arguments.split(), cwd=tmp_path, env=CLEAN | NO_GPU)
    assert done.returncode == 2
    assert message in done.stderr
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"precious": "precious"}


@pytest.mark.gpu
def test_a_slow_chunk_size_is_undone(tmp_path):
    options = ["--path", "pipelined", "--bytes", "16M", "--budget", "60s"]
    assert "Winner: " in tune(tmp_path, CLEAN | {"GPUPATH_CHUNK": "4K"}, *options)
    assert sourced(tmp_path, GPUPATH_CHUNK="4K").get("GPUPATH_CHUNK") != "4K"

"""A benchmark with no test of its own in the suite. Here that is pairs under another name."""

import csv

import pytest

from gpupath import bench
from gpupath.records import reader
from suites import HOST_ONLY, OUTPUT, plain_reframe
from support import gpupath


@pytest.fixture
def env(tmp_path):
    rename = r"""-E 's/("(name|benchmark)": ?)"pairs"/\1"novel"/g'"""
    script = tmp_path / "gpupath-bench"
    script.write_text(f"""#!/bin/bash
        [ "$1" = list ] && {{ "{bench.executable()}" "$@" | sed {rename}; exit; }}
        {OUTPUT}
        "{bench.executable()}" pairs "${{@:2}}" || exit
        [ "${{OMPI_COMM_WORLD_RANK:-$PMI_RANK}}" != 0 ] || sed -i {rename} "$out"
    """)
    script.chmod(0o755)
    return HOST_ONLY | {"GPUPATH_BENCH": str(script)}


def test_it_runs_with_its_default_axes_and_ranks(tmp_path, env):
    done = gpupath("run", "--only=novel", "--no-doctor", "--budget=20ms", "--output", tmp_path / "out", env=env)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "[1/1] defaults novel" in done.stdout
    results = reader.read([tmp_path / "out"])
    assert {(case.params["memory"], case.shape["ranks"]) for case in results.cases} == {("pageable", 2), ("device", 2)}
    with (tmp_path / "out/perflogs/gpupath/here/Defaults.log").open() as log:
        logged = {row["perf_var"] for row in csv.DictReader(log, delimiter="|")}
    assert logged == {"latency_memory=pageable", "bandwidth_memory=pageable"}


def test_only_it_gets_such_tests_in_both_profiles_and_across_nodes(tmp_path, env):
    _, tests = plain_reframe(tmp_path, "-n", "^Defaults", env=env | {"SLURM_JOB_NUM_NODES": "3"}, action="--dry-run")
    assert sorted((sorted(test["tags"]), test["num_tasks"]) for test in tests) == sorted(
        (sorted(["gpupath", "novel", profile, scale]), ranks)
        for profile in ("quick", "full")
        for scale, ranks in (("1_node", 2), ("all_nodes", 3))
    )

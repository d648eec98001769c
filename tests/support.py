import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from gpupath import bench

ROOT = Path(__file__).resolve().parents[1]
# Records from a run on a real GPU, in format version 1.
STORED = ROOT / "tests/data/schema-1"
# Hides the GPUs, so that a test means the same on every machine.
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


def built(name):
    return Path(bench.executable()).resolve().parent / "tests/cpp" / name


def gpupath(*arguments, **options):
    command = [sys.executable, "-m", "gpupath", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str
    file: Path
    records: list

    @property
    def cases(self):
        return [record for record in self.records if record["record"] == "case"]

    def verified(self, count):
        """The cases of a run in which all were verified."""
        assert self.status == 0, self.stdout + self.stderr
        assert [case.get("reason") for case in self.cases if not case["verified"]] == []
        assert len(self.cases) == self.records[-1]["ok"] == count
        return self.cases

    def failed(self, count, reason):
        """The cases of a run in which all failed for one reason, and which still came to its end."""
        assert self.status == 1, self.stdout + self.stderr
        assert len(self.cases) == self.records[-1]["failed"] == count
        for case in self.cases:
            assert (case["status"], case["verified"], case["metrics"]) == ("failed", False, {})
            assert reason in case["reason"]
        return self.cases


def verified_here(outcome, count):
    """As `verified`, but skips where this machine lacks a BAR mapping, a CUDA-aware MPI or CPUs."""
    lacks = ("cannot be mapped", "reports no CUDA support", "threads need", "libcublas", "libcusolver", "libnccl")
    lacks += ("needs a GPU for each rank", "this build has no NVSHMEM")
    reasons = {case["reason"] for case in outcome.cases if case["status"] == "skipped"}
    if outcome.status == 0 and reasons and all(any(lack in reason for lack in lacks) for reason in reasons):
        pytest.skip("; ".join(reasons))
    return outcome.verified(count)


def faulty_mpi(mode, size):
    return {"LD_PRELOAD": built("libgpupath-faulty-mpi.so"), "FAULTY_MPI_MODE": mode, "FAULTY_MPI_BYTES": size}


def in_nodes_of(ranks):
    """Variables that make MPI claim that each so many ranks are a node."""
    return {"LD_PRELOAD": built("libgpupath-faulty-mpi.so"), "FAULTY_MPI_RANKS_PER_NODE": ranks}


def sanitized(tool):
    """For `bench`'s `wrap`."""
    return ["compute-sanitizer", "--tool", tool, "--error-exitcode=9", "--report-api-errors=no"]


needs_sanitizer = pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer")
bundled_mpi = pytest.mark.skipif(not bench.listing()["mpi"]["bundled"], reason="needs the bundled Open MPI and UCX")


def value(case, metric):
    return case["metrics"][metric]["value"]


def warnings(case):
    return {warning["code"]: warning["message"] for warning in case["warnings"]}

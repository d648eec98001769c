import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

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


def value(case, metric):
    return case["metrics"][metric]["value"]


def warnings(case):
    return {warning["code"]: warning["message"] for warning in case["warnings"]}

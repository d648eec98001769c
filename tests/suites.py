"""Ways to run the suite in tests."""

import json
import os
import subprocess
import sys

from gpupath import bench
from support import NO_GPU, ROOT

HOST_ONLY = {name: value for name, value in os.environ.items() if name != "GPUPATH_OSU"} | NO_GPU
OUTPUT = 'out=$(printf "%s\\n" "$@" | sed -n "s/^--output=//p")'


def wrapped_bench(tmp_path, body):
    """An environment in which each rank runs `body`, a line of shell with the real program in $real."""
    script = tmp_path / "gpupath-bench"
    script.write_text(f'#!/bin/bash\nreal="{bench.executable()}"\n[ "$1" = list ] && exec "$real" "$@"\n{body}\n')
    script.chmod(0o755)
    return HOST_ONLY | {"GPUPATH_BENCH": str(script)}


def plain_reframe(tmp_path, *options, env=HOST_ONLY, action="--run"):
    """ReFrame, by default with its built-in configuration, which runs tests at the same time."""
    command = [sys.executable, "-c", "from reframe.frontend.cli import main; main()", "-c", ROOT / "reframe-tests"]
    command += ["--nocolor", *options, "-S", "budget=50ms", "--report-file", tmp_path / "report.json", action]
    done = subprocess.run(command, cwd=tmp_path, env=env | {"HOME": str(tmp_path)}, capture_output=True, text=True)
    assert "skipping test" not in done.stdout
    assert (tmp_path / "report.json").exists(), done.stdout + done.stderr
    return done.returncode, json.loads((tmp_path / "report.json").read_text())["runs"][0]["testcases"]

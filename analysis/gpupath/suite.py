"""Runs the suite through ReFrame."""

import json
import os
import re
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from gpupath import bench, reader, sites
from gpupath.errors import Refusal
from gpupath.results import Results

# A shell starts background jobs with SIGINT ignored, and ReFrame would inherit that.
_REFRAME = """
import signal
from reframe.frontend.cli import main
signal.signal(signal.SIGINT, signal.default_int_handler)
main()
"""
_FINISHED = re.compile(r"\[\s*(OK|FAIL|SKIP|ABORT)\s*\] \(\s*(\d+)/(\d+)\)")
_STARTED = re.compile(r"\[ RUN\s*\] (.*?) /[0-9a-f]+ @")


def new_folder(output: Path | None) -> Path:
    """An empty folder for one suite's results."""
    folder = output or Path("results") / f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise Refusal(f"--output {folder} is not empty; choose a new folder")
        (folder / "records").mkdir()
    except OSError as error:
        raise Refusal(f"cannot write to --output {folder}: {error.strerror}") from None
    return folder


def configuration(prefix: Path) -> dict[str, Any]:
    """This machine, or this allocation, as one partition that runs one job at a time."""
    return sites.here(prefix)


def _reframe_command(folder: Path, prefix: Path, profile: str, budget: str | None, only: list[str]) -> list[str]:
    (prefix / "config.json").write_text(json.dumps(configuration(prefix), indent=2))
    variables = {"records": folder / "records", "suite": f"{datetime.now():%Y%m%dT%H%M%S}-{secrets.token_hex(4)}"}
    variables |= {"budget": budget} if budget else {}
    command = [sys.executable, "-c", _REFRAME]
    command += [
        "-C",
        str(prefix / "config.json"),
        "--system",
        "gpupath",
        "-c",
        str(bench.shared_folder("reframe-tests")),
    ]
    command += ["--tag", f"^{profile}$"]
    command += ["--tag", f"^({'|'.join(only)})$"] if only else []
    command += [f"--setvar={name}={value}" for name, value in variables.items()]
    return [*command, "--exec-policy", "serial", "--exec-order", "name", "--nocolor", "--run"]


def _plain_name(name: str) -> str:
    return " ".join(re.sub(r"%profile=\S+|%\w+=", "", name).lower().split())


def _show_progress(lines: Iterable[str], progress: Callable[[str], None]) -> Iterator[str]:
    name, began = "", time.monotonic()
    for line in lines:
        if started := _STARTED.match(line):
            name, began = _plain_name(started[1]), time.monotonic()
        elif finished := _FINISHED.match(line):
            outcome = {"OK": "ok", "SKIP": "skipped", "FAIL": "FAILED", "ABORT": "stopped"}[finished[1]]
            count = f"[{finished[2]:>{len(finished[3])}}/{finished[3]}]"
            progress(f"{count} {name:<24}{outcome:<8}{time.monotonic() - began:5.1f} s")
        yield line


def _follow(command: list[str], prefix: Path, progress: Callable[[str], None], variables: Mapping[str, str]) -> int:
    # A site's own ReFrame settings are for its own configuration.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RFM_")}
    environment |= {**variables, "PYTHONUNBUFFERED": "1", "GPUPATH_BENCH": bench.executable()}
    reframe = subprocess.Popen(
        command,
        cwd=prefix,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )

    # On SIGINT ReFrame ends its job and writes its report, so that what has finished is still reported.
    # It would lose a SIGTERM that came while it was logging.
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    heeded = [signal.SIGINT, signal.SIGTERM] + ([] if under_nohup else [signal.SIGHUP])
    before = {number: signal.signal(number, lambda *_: reframe.send_signal(signal.SIGINT)) for number in heeded}
    with reframe, (prefix / "output.txt").open("w") as log:
        log.writelines(_show_progress(reframe.stdout or (), progress))
    for number, handler in before.items():
        signal.signal(number, handler)
    return reframe.returncode


def _failed_launches(folder: Path, status: int) -> list[str]:
    report = folder / "reframe/report.json"
    tests = (
        [test for run in json.loads(report.read_text())["runs"] for test in run["testcases"]] if report.exists() else []
    )
    failures = [
        f"{_plain_name(test['display_name'])}: {str(test['fail_reason']).removeprefix('sanity error: ')}"
        for test in tests
        if test["result"] == "fail"
    ]
    # ReFrame only warns of a file that it cannot load, and runs the rest.
    failures += re.findall(r"skipping test.*", (folder / "reframe/output.txt").read_text())
    if not tests or any(test["result"] not in ("pass", "skip", "fail") for test in tests) or (status and not failures):
        failures.append(f"the suite was stopped before its end; see {folder / 'reframe/output.txt'}")
    return failures


def run(
    folder: Path,
    profile: str,
    budget: str | None,
    only: list[str],
    progress: Callable[[str], None],
    variables: Mapping[str, str] | None = None,
    mishaps: Sequence[str] = (),
) -> Results:
    """`variables` go to every launch. `mishaps` are failures already known, which the results keep."""
    folder = folder.resolve()
    # ReFrame cannot run a job from a path with a space in it, so it works elsewhere and its logs are copied.
    with tempfile.TemporaryDirectory(prefix="gpupath-reframe-", dir="/tmp") as name:
        prefix = Path(name)
        status = _follow(_reframe_command(folder, prefix, profile, budget, only), prefix, progress, variables or {})
        shutil.copytree(prefix, folder / "reframe")
    results = Results(mishaps=[*mishaps, *_failed_launches(folder, status)])
    for file in sorted((folder / "records").glob("*.jsonl")):
        try:
            results.runs += reader.read_file(file)
        except Refusal as refusal:
            results.mishaps.append(str(refusal))
    if results.mishaps:
        (folder / "records" / reader.MISHAPS_FILE).write_text(
            "".join(f"{' '.join(m.split())}\n" for m in results.mishaps)
        )
    return results

"""Runs the suite through ReFrame."""

import json
import os
import re
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from gpupath import bench
from gpupath.base import outputs, processes, terminal
from gpupath.base.errors import Refusal
from gpupath.base.redaction import redact
from gpupath.judge import references, verdict
from gpupath.records import reader
from gpupath.records.results import Results
from gpupath.suite import hardware, junit, sites
from gpupath.suite.journal import FILE, Journal, Launch, plain_name, records_stem, unused_name

# ReFrame writes its report only at its end, so a suite's progress is read from these lines of its output.
# What the reframe command runs. That need not be on PATH, or belong to the Python that has this gpupath.
_REFRAME = "from reframe.frontend.cli import main; main()"
_FINISHED = re.compile(r"\[\s*(OK|FAIL|SKIP|ABORT)\s*\] \(\s*(\d+)/(\d+)\)(?:.*? @\S+ \[(.*)\])?")
_RESULTS = {"OK": "pass", "SKIP": "skip", "FAIL": "fail"}
# The suite keeps its own copy, for a resume and for the reader.
REFERENCES = "references.json"
_STOPPED = "the suite was stopped before its end; gpupath run --resume --output with its folder does the rest"
_STARTED = re.compile(r"\[ RUN\s*\] (.*?) /[0-9a-f]+ @")


def new_folder(output: Path | None) -> Path:
    """An empty folder for one suite's results."""
    folder = output or Path("results") / f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
    with outputs.refusing_errors(folder):
        return outputs.new_results_folder(folder, "add --resume to finish its suite, or " * (folder / FILE).exists())


@contextmanager
def resumable(folder: Path) -> Iterator[None]:
    """Turns an error of the system, such as a full disk, into a refusal that says how to go on."""
    try:
        yield
    except OSError as error:
        again = "add --resume" if (folder / FILE).exists() else "try again"
        raise Refusal(f"the suite in {folder} cannot go on: {error}; mend that, and {again}") from None


def _reframe_command(folder: Path, prefix: Path, journal: Journal) -> list[str]:
    # ReFrame runs the $(...) in a path and expands its % signs, so it gets the user's folders only through links.
    (folder / "perflogs").mkdir(exist_ok=True)
    (prefix / "checks").symlink_to(bench.shared_folder("reframe-tests"))
    for name in ("records", "perflogs", REFERENCES):
        (prefix / name).symlink_to(folder / name)
    (prefix / "config.json").write_text(json.dumps(sites.here(prefix), indent=2))
    (prefix / "listing.json").write_text(json.dumps(bench.listing()))
    # ReFrame does not see the launches from before a resume, so `_judge` looks for unmatched references instead.
    variables = {"records": prefix / "records", "suite": journal.suite, "match_all_references": "false"}
    variables |= {"saved_listing": prefix / "listing.json", "share_launches": str(journal.share_launches)}
    variables |= {"budget": journal.budget} if journal.budget else {}
    variables |= {"references": prefix / REFERENCES} if (folder / REFERENCES).exists() else {}
    command = [sys.executable, "-c", _REFRAME, "-C", str(prefix / "config.json"), "--system", "gpupath"]
    command += ["-c", str(prefix / "checks"), "--perflogdir", str(prefix / "perflogs")]
    command += ["--tag", f"^{journal.profile}$"]
    command += ["--tag", f"^({'|'.join(journal.only)})$"] if journal.only else []
    command += [f"--exclude=^{re.escape(name.replace(' ', ''))}$" for name in journal.launches]
    command += [f"--setvar={name}={value}" for name, value in variables.items()]
    return [*command, "--exec-policy", "serial", "--exec-order", "name", "--nocolor", "--run"]


def _copy_logs(prefix: Path, logs: Path) -> None:
    """Without the links, and without any secret that a launcher printed."""
    with outputs.drafts() as pending:
        for place, _, names in os.walk(prefix):
            for file in (Path(place, name) for name in names if not Path(place, name).is_symlink()):
                copy = logs / file.relative_to(prefix)
                copy.parent.mkdir(parents=True, exist_ok=True)
                text = file.read_text(errors="replace")
                pending.of(copy).write_text(redact(text) if file.suffix in (".txt", ".out", ".err") else text)


class _Session:
    """One run of ReFrame, over the tests that the journal does not have yet."""

    def __init__(self, folder: Path, journal: Journal, progress: Callable[[str], None]) -> None:
        self.folder, self.journal, self.progress = folder, journal, progress
        self.reframe: subprocess.Popen[str] | None = None
        self.stopped = False

    def stop(self) -> None:
        # On SIGINT ReFrame ends its job and writes its report. It would lose a SIGTERM that came while it was logging.
        self.stopped = True
        if self.reframe:
            self.reframe.send_signal(signal.SIGINT)

    def _follow_progress(self, lines: Iterable[str]) -> Iterator[str]:
        name, began, before = "", time.monotonic(), len(self.journal.launches)
        for line in lines:
            if started := _STARTED.match(line):
                name, began = started[1], time.monotonic()
                if self.stopped:
                    self.stop()
            elif finished := _FINISHED.match(line):
                word = "ABORT" if self.stopped and finished[1] == "FAIL" else finished[1]
                number, total, seconds = before + int(finished[2]), before + int(finished[3]), time.monotonic() - began
                # A launch that was never started has no records to say why.
                unstarted = word == "SKIP" and not (self.folder / f"records/{records_stem(name)}.jsonl").exists()
                reason = (finished[4] or "") if unstarted else ""
                if word == "FAIL":
                    # A launch that failed for a full disk is left for the resume.
                    outputs.check_room(self.folder)
                if word in _RESULTS:
                    self.journal.launches[name] = Launch(_RESULTS[word], round(seconds, 1), reason)
                    self.journal.finished = len(self.journal.launches) == total
                    self.journal.write(self.folder)
                terminal.advance(number, total)
                outcome = {"OK": "ok", "SKIP": "skipped", "FAIL": "FAILED", "ABORT": "stopped"}[word]
                self.progress(
                    f"[{number:>{len(str(total))}}/{total}] {plain_name(name):<31} {outcome:<8}{seconds:5.1f} s"
                    + (f"  {reason}" if reason else "")
                )
            yield line

    def _add_reasons(self, report: Path) -> None:
        try:
            tests = [test for run in json.loads(report.read_text())["runs"] for test in run["testcases"]]
        except (OSError, ValueError):
            return
        for test in tests:
            if (launch := self.journal.launches.get(test["display_name"])) and launch.result != "skip":
                reason = str(test.get("fail_reason") or "").removeprefix("sanity error: ")
                launch.reason = redact(reason).replace(f"{report.parent}/", "")

    def run(self, variables: Mapping[str, str], lock: int) -> list[str]:
        """Returns the failures of ReFrame itself."""
        # A site's own ReFrame settings are for its own configuration.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("RFM_")}
        environment |= {**variables, "PYTHONUNBUFFERED": "1", "GPUPATH_BENCH": bench.executable()}
        logs = unused_name(self.folder / "reframe")
        # ReFrame cannot run a job from a path with a space in it, so it works elsewhere and its logs are copied.
        with tempfile.TemporaryDirectory(prefix="gpupath-reframe-", dir="/tmp") as name:
            prefix = Path(name)
            self.reframe = subprocess.Popen(
                [
                    sys.executable,
                    "-m",
                    "gpupath.launch.supervisor",
                    *_reframe_command(self.folder, prefix, self.journal),
                ],
                cwd=prefix,
                env=environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
                start_new_session=True,
                pass_fds=[lock],
                preexec_fn=processes.ending_with_parent(),
            )
            with self.reframe, (prefix / "output.txt").open("w") as log:
                try:
                    log.writelines(self._follow_progress(self.reframe.stdout or ()))
                except OSError:
                    self.reframe.terminate()
                    raise
            self._add_reasons(prefix / "report.json")
            _copy_logs(prefix, logs)
        if self.stopped and any(launch.result == "fail" for launch in list(self.journal.launches.values())[-1:]):
            self.journal.finished = False
        # ReFrame only warns of a file that it cannot load, and runs the rest.
        unloaded = re.findall(r"skipping test.*", (logs / "output.txt").read_text())
        self.journal.finished &= not unloaded
        self.journal.write(self.folder)
        if self.journal.finished or unloaded:
            return unloaded
        if not self.journal.launches and not self.stopped and self.reframe.returncode == 0:
            cure = "; name OSU's folder in GPUPATH_OSU" if "osu" in self.journal.only else ""
            which = f" for --only {','.join(self.journal.only)}" if self.journal.only else ""
            return [f"there was no test to run: the {self.journal.profile} profile has none here{which}{cure}"]
        return [_STOPPED if self.stopped else f"{_STOPPED}; see {logs / 'output.txt'}"]


def write_lines(folder: Path, name: str, lines: Sequence[str]) -> None:
    """Beside the records, where `reader.read` finds them again."""
    file = folder / "records" / name
    if lines:
        outputs.write_text(file, "".join(f"{' '.join(line.split())}\n" for line in lines))
    else:
        file.unlink(missing_ok=True)


def _read(folder: Path, results: Results, failures: list[str], known: set[Path]) -> None:
    for file in sorted(set((folder / "records").rglob("*.jsonl")) - known):
        known.add(file)
        try:
            results.runs += reader.read_file(file)
        except Refusal as refusal:
            failures.append(str(refusal))


def _judge(
    folder: Path, journal: Journal, failures: list[str], progress: Callable[[str], None] | None
) -> tuple[Results, str]:
    """With `progress`, slow links are measured again."""
    results, known = Results(failures=list(journal.failures)), set[Path]()
    _read(folder, results, failures, known)
    faults = hardware.faults(folder, journal.suite, results.runs, progress)
    _read(folder, results, failures, known)
    given = references.read(folder / REFERENCES) if (folder / REFERENCES).exists() else []
    given = [reference for reference in given if not journal.only or reference.benchmark in journal.only]
    basis, problems = verdict.judge(results, given, gpus=sites.gpus_here() > 0, whole=journal.finished)
    for name, launch in journal.launches.items():
        if launch.result == "skip":
            if theirs := [case.reason for case in results.cases if case.run.file.stem == records_stem(name)]:
                launch.reason = "; ".join(dict.fromkeys(theirs))
            else:
                results.unstarted.append(f"{plain_name(name)}: {launch.reason or 'it gave no reason'}")
        # A failure that the verdict reports is not repeated for its launch.
        in_verdict = problems and launch.reason.startswith(("performance error", *problems))
        if launch.result == "fail" and not in_verdict:
            results.failures.append(f"{plain_name(name)}: {launch.reason or 'it failed'}")
    results.failures += failures + faults + problems
    return results, basis


def begin(folder: Path, journal: Journal, given: Sequence[references.Reference] = ()) -> None:
    """From here on the folder can be resumed, and reads as unfinished even if this process is killed."""
    if not (folder / FILE).exists():
        journal.write(folder)
    if given:
        copy, text = folder / REFERENCES, references.as_text(given)
        if copy.exists() and copy.read_text() != text:
            raise Refusal(f"--resume: this suite began with other references, which are in {copy}")
        outputs.write_text(copy, text)
    if not journal.finished:
        journal.drop_interrupted(folder)
        write_lines(folder, reader.FAILED_LAUNCHES_FILE, [_STOPPED])


def run_remaining(
    folder: Path,
    journal: Journal,
    progress: Callable[[str], None],
    variables: Mapping[str, str],
    lock: int,
    *,
    stopped: bool = False,
) -> tuple[Results, str]:
    """Runs what is left, unless already `stopped`. Gives all the results, and what their verdict rests on."""
    folder = folder.resolve()
    session = _Session(folder, journal, progress)
    with processes.on_stop(lambda _: session.stop()):
        failures = [] if journal.finished else [_STOPPED] if stopped else session.run(variables, lock)
        results, basis = _judge(
            folder, journal, failures, progress if journal.finished and not session.stopped else None
        )
        write_lines(folder, reader.FAILED_LAUNCHES_FILE, results.failures)
        write_lines(folder, reader.SKIPPED_LAUNCHES_FILE, results.unstarted)
        junit.write(folder / "junit.xml", journal.launches, basis, results.problems())
    return results, basis

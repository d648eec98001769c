"""What a suite was asked to do and how far it came, kept in its folder so that it can be resumed."""

import fcntl
import itertools
import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from gpupath import launch
from gpupath.base import outputs
from gpupath.base.errors import Refusal
from gpupath.records import reader
from gpupath.records.writer import new_suite_id

FILE = "suite.json"
_LAUNCHES_END_SECONDS = 30


def plain_name(name: str) -> str:
    """From ReFrame's `P2P %profile=quick %path=ipc` to `p2p ipc`."""
    return " ".join(re.sub(r"%profile=\S+|%\w+=", "", name).lower().split())


def records_stem(name: str) -> str:
    return "-".join(word.split("=")[-1] for word in name.lower().split())


@dataclass
class Launch:
    #: pass, skip or fail
    result: str
    seconds: float
    reason: str = ""


@dataclass
class Journal:
    profile: str
    budget: str | None
    only: list[str]
    suite: str = field(default_factory=new_suite_id)
    nodes: int = field(default_factory=launch.nodes)
    #: Whether the built-in paths share a launch. A resume must divide the cases as the first run did.
    share_launches: bool = False
    #: By ReFrame's name, in the order in which they ended.
    launches: dict[str, Launch] = field(default_factory=dict)
    #: Failures that belong to no launch, and that no later success undoes.
    failures: list[str] = field(default_factory=list)
    finished: bool = False

    @classmethod
    def new(cls, profile: str, budget: str | None, only: list[str]) -> "Journal":
        return cls(profile, budget, only, share_launches=profile == "quick")

    @classmethod
    def read(cls, folder: Path) -> "Journal":
        try:
            content = json.loads((folder / FILE).read_text())
            # The name that gpupath 0.1.0 gave them.
            if "mishaps" in content:
                content["failures"] = content.pop("mishaps")
            journal = cls(**content)
            journal.launches = {name: Launch(**entry) for name, entry in content["launches"].items()}
        except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
            raise Refusal(f"--resume: {folder} holds no suite that gpupath run began ({error})") from None
        return journal

    def write(self, folder: Path) -> None:
        outputs.write_text(folder / FILE, json.dumps(asdict(self), indent=2) + "\n")

    def check_request(self, profile: str | None, budget: str | None, only: list[str]) -> None:
        """What is not given is taken from the first request."""
        asked = {"--profile": profile, "--budget": budget, "--only": ",".join(sorted(only))}
        began = {"--profile": self.profile, "--budget": self.budget, "--only": ",".join(sorted(self.only))}
        for flag, value in asked.items():
            if value and value != began[flag]:
                first = f"{flag} {began[flag]}" if began[flag] else f"no {flag}"
                raise Refusal(f"--resume: this suite began with {first}, and cannot go on with {flag} {value}")
        if not self.finished and self.nodes != launch.nodes():
            raise Refusal(f"--resume: this suite began on {self.nodes} node(s), and this is {launch.nodes()}")

    def drop_interrupted(self, folder: Path) -> None:
        """Marks the last failed launches as not done, since a scheduler may have killed them. Renames their records."""
        while self.launches and next(reversed(self.launches.values())).result == "fail":
            self.launches.popitem()
        kept = set(map(records_stem, self.launches))
        stale = [file for file in sorted((folder / "records").glob("*.jsonl")) if file.stem not in kept]
        for file in stale:
            with suppress(Refusal):
                # Wrong data stays a failure, however the second try goes.
                cases = [case for run in reader.read_file(file) for case in run.cases]
                self.failures += [f"before it was resumed: {case.complaint()}" for case in cases if case.bad]
        self.write(folder)
        for file in stale:
            file.rename(unused_name(file.with_name(f"{file.name}.interrupted")))


def unused_name(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}-{number}") if number > 1 else path for number in itertools.count(1))
    return next(name for name in names if not name.exists())


@contextmanager
def _lock_file(folder: Path, name: str) -> Iterator[int]:
    with outputs.refusing_errors(folder):
        descriptor = os.open(folder / "records" / name, os.O_WRONLY | os.O_CREAT, 0o666)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        # Some shared file systems have no locks.
        return not isinstance(error, BlockingIOError)
    return True


@contextmanager
def locked(folder: Path) -> Iterator[int]:
    """Keeps other runs out of the folder. Yields a second lock, which the supervisor holds while launches live."""
    with _lock_file(folder, ".lock") as own, _lock_file(folder, ".launches.lock") as launches:
        if not _try_lock(own):
            raise Refusal(f"another gpupath run is writing to {folder}")
        deadline = time.monotonic() + _LAUNCHES_END_SECONDS
        while not _try_lock(launches):
            if time.monotonic() > deadline:
                raise Refusal(f"the launches of a gpupath run that was killed are still writing to {folder}")
            time.sleep(0.05)
        yield launches

"""Running the steps of the set-up, and remembering which are done."""

import json
import re
import shlex
import subprocess
import sys
from collections import deque
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENV = ROOT / ".env"
LOG = ENV / "setup.log"


class SetupError(Exception):
    pass


def say(message: str) -> None:
    print(f"[setup] {message}", flush=True)


def is_current(step: str, inputs: object) -> bool:
    stamp = ENV / "state" / step
    return stamp.exists() and stamp.read_text() == json.dumps(inputs)


def mark_current(step: str, inputs: object) -> None:
    (ENV / "state").mkdir(exist_ok=True)
    (ENV / "state" / step).write_text(json.dumps(inputs))


def run_logged(title: str, command: Sequence[str | Path], *, check: bool = True) -> bool:
    """Keeps the output in the log, and shows only Ninja's count and the end of a failure."""
    say(title)
    tail: deque[str] = deque(maxlen=30)
    words = [str(word) for word in command]
    with (
        LOG.open("a") as log,
        subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace") as child,
    ):
        log.write(f"\n$ {shlex.join(words)}\n")
        for line in child.stdout or ():
            log.write(line)
            tail.append(line)
            if (count := re.match(r"\[(\d+0)/(\d+)\]", line)) is not None:
                say(f"{title}: {count[1]} of {count[2]}")
    if child.returncode != 0 and check:
        sys.stderr.writelines(tail)
        raise SetupError(f"{title[0].lower()}{title[1:]} failed; the whole output is in {LOG}")
    return child.returncode == 0

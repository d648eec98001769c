"""The lines of a program's output, and which of them tell of a failure."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gpupath.base.redaction import redact

# A terminal's codes, also as syslog, cat -v and JSON spell them.
_ESCAPE = re.compile(
    r"(?:\x1b|#033|\^\[|\\u001[bB])(?:\[[0-9;:?]{0,40}[A-Za-z]|\(B|\][^\x07\x1b]{0,300}(?:\x07|\x1b\\))"
    r"|[\x00\ufeff\u200b]|(?:\^M|#015)$"
)
# Of mpirun --tag-output, which also tags what it joins to an unfinished line.
_TAG = re.compile(r"((?:\w{3} \w{3} [ \d]\d [\d:]{8} \d{4})?(?:\[[^\[\] ]{1,200}\]){1,3}<std(?:out|err)>:)")
#: How Slurm's accounting sums up a job that was stopped.
STOPPED_STATE = re.compile(r"\bState ?[:=] ?(CANCELLED|TIMEOUT|NODE_FAIL|OUT_OF_MEMORY|PREEMPTED)")
#: Slurm, PBS, LSF, Flux or Kubernetes stopped the job.
CANCELLATION = re.compile(
    r"\bCANCELLED\b|Job step aborted|[Ff]orce Terminated|PBS: job killed|\bjob\.exception|\bOOMKilled|oom[-_]kill"
    rf"|\bTERM_(RUNLIMIT|MEMLIMIT|CPULIMIT|OWNER|ADMIN|PREEMPT|FORCE_\w+)\b|{STOPPED_STATE.pattern}"
)
_FATAL = re.compile(
    r"\b(fatal|(MPI_)?abort(ed|ing)?|segmentation fault|bus error|signal|killed|cancell?ed|bad termination|terminated"
    r"|core dumped|(exited with )?exit (code|status):? [1-9]\d*|non-zero (exit|status)"
    r"|Test (\w+ )?(failure|timeout)|Cuda failure)\b|^\^C",
    re.IGNORECASE,
)
_ERROR = re.compile(r"(?<![-/.])\berrors?\b(?![-/=]|\.\w)", re.IGNORECASE)
_NO_ERROR = re.compile(
    r"\b(no|0|without( any)?) errors?\b|\berrors?( count| code)? ?[:=] ?(0|none)(?![\w.:])|\berror (file|path)\b",
    re.IGNORECASE,
)
# The last two are how Open MPI sums up the repeats of a message, whose first copy is judged by itself.
_WARNING = re.compile(
    r"\bwarn(ing)?\b|(NCCL|UCX) (INFO|DIAG|DEBUG|TRACE)|sent help message|_base_help_aggregate", re.IGNORECASE
)
#: A line of `set -x`, or one that was typed at a prompt.
COMMAND = re.compile(r"(?:\++|\$|(?:\(\S+\) )?\[?[\w.-]+@[\w.-]+[: ]\S{0,200} ?[$#%]) (?=\S)")
_LONGEST_QUOTE = 300


class Line(NamedTuple):
    number: int
    text: str
    #: The same for the lines of one rank or host, where a prefix tells them apart.
    speaker: str = ""
    #: Where the line's prefix names one.
    host: str = ""


def _parts(line: str) -> list[str]:
    before, *tagged = _TAG.split(line) if line.count("<std") > 1 else [line]
    return [before + tag + text for tag, text in zip(tagged[::2], tagged[1::2], strict=True)] or [line]


def cleaned(lines: Iterable[str]) -> Iterator[Line]:
    """Those that are not empty, without colours, and with single spaces between their words."""
    for number, line in enumerate(lines, start=1):
        # syslog writes a tab as #011.
        for part in _parts(_ESCAPE.sub("", line).replace("#011", " ")):
            if text := " ".join(part.split()):
                yield Line(number, text)


def _tells_of(pattern: re.Pattern[str], text: str) -> bool:
    """A warning, a command or a table's heading that mentions a failure is none."""
    # Most lines of a large log are NCCL's, and searching them all is slow.
    found = pattern.search(text.partition(" NCCL INFO ")[0])
    if not found or COMMAND.match(text) or (text.startswith("#") and not text.startswith("# error")):
        return False
    return not _WARNING.search(text[: found.start()])


def is_cancellation(text: str) -> bool:
    return _tells_of(CANCELLATION, text)


def is_fatal(text: str) -> bool:
    """Whether it says that a process has ended badly. After other errors a program may go on."""
    return _tells_of(_FATAL, text) or is_cancellation(text)


def is_error(text: str) -> bool:
    return is_fatal(text) or (_tells_of(_ERROR, text) and _tells_of(_ERROR, _NO_ERROR.sub("", text)))


def quoted(text: str) -> str:
    """Secrets go first, since a cut could take away what shows them to be secrets."""
    return redact(text)[:_LONGEST_QUOTE]


def quoted_with_host(line: Line) -> str:
    text = quoted(line.text)
    return text if line.host in text else f"{line.host}: {text}"

"""The lines of a program's output, without what launchers and terminals add."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_ESCAPE = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]|[\x00\ufeff\u200b]")
# Of mpirun --tag-output. One in the middle of a line means that the launcher joined two.
_TAG = re.compile(r"(?:\w{3} \w{3} [ \d]\d [\d:]{8} \d{4})?\[([\w@.-]{1,200},\d+)\]<std(?:out|err)>: ?")
# Of mpirun --timestamp-output, ts, kubectl logs and CI services.
_TIME = re.compile(
    r"\[?(?:\d{4}-\d\d-\d\d[T ]|(\w{3} )?\w{3} \d\d? )?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z| ?[+-]\d\d:?\d\d)?"
    # Only the form with a weekday ends in a year, and 2048 is a row's size.
    r"(?(1)(?: 20[0-3]\d\b)?)\]?(?:<std(?:out|err)>)?:?"
)
# Of srun --label, mpiexec -prepend-rank, and pdsh or clush.
_LABEL = re.compile(r"(?:(\d+|[a-z][a-z_.-]*\d[\w.-]*):|\[(\d+)\])(?:\s|$)")
_ERROR = re.compile(
    r"\b(errors?|fatal|(MPI_)?abort(ed|ing)?|segmentation fault|signal|killed|cancelled|bad termination)\b|^\^C",
    re.IGNORECASE,
)
# The last two are how Open MPI sums up the repeats of a message, whose first copy is judged by itself.
_WARNING = re.compile(r"\bwarn(ing)?\b|sent help message|_base_help_aggregate", re.IGNORECASE)


class Line(NamedTuple):
    number: int
    text: str
    #: The rank or host that printed it, where a launcher says so.
    speaker: str = ""


def _parts(line: str) -> Iterator[tuple[str, str]]:
    first, *tagged = _TAG.split(line) if "<std" in line else [line]
    yield "", first
    yield from zip(tagged[::2], tagged[1::2], strict=True)


def cleaned(lines: Iterable[str]) -> Iterator[Line]:
    """Those that are not empty, with single spaces between their words."""
    for number, line in enumerate(lines, start=1):
        for speaker, part in _parts(_ESCAPE.sub("", line)):
            text = " ".join(part.split())
            if time := _TIME.match(text):
                text = text[time.end() :].lstrip()
            if label := _LABEL.match(text):
                speaker, text = speaker or label[1] or label[2], text[label.end() :]
            if text:
                yield Line(number, text, speaker)


def is_error(text: str) -> bool:
    """A warning that mentions an error is none."""
    error = _ERROR.search(text)
    return bool(error and not _WARNING.search(text[: error.start()]))

"""Reads what OSU prints, line by line, so that a run that dies keeps its finished rows."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

# What mpirun --tag-output, srun --label and mpiexec -prepend-rank put before a line.
_TAG = re.compile(r"(?:\w{3} \w{3} [ \d]\d [\d:]{8} \d{4})?(?:\[\d+,\d+\]|\[[\w@.-]+,\d+\])<std(?:out|err)>: ?")
_LABEL = re.compile(r"^\s*(?:\d+:|\[\d+\]) ")
_TITLE = re.compile(r"# OSU (?P<name>.+?)(?: v(?P<version>\d\S*))?$")
_COLUMN = re.compile(r"Size|MB/s|Messages/s|Validation|Iterations|\w[^()]*\([^()]*\)")
_NUMBER = re.compile(r"[0-9]+\.[0-9]{2,}")
_COUNT = re.compile(r"[0-9]{1,18}")
_ERROR = re.compile(
    r"\b(errors?|fatal|abort(ed|ing)?|segmentation fault|signal|killed|cancelled|bad termination)\b", re.IGNORECASE
)
_WARNING = re.compile(r"\bwarn(ing)?\b", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Table:
    #: Such as "MPI-CUDA Bandwidth Test" and "7.5". Empty where the title is missing.
    name: str
    version: str
    #: The other comments above the columns, such as "Datatype: MPI_CHAR."
    notes: tuple[str, ...]
    columns: tuple[str, ...]


@dataclass(frozen=True)
class Row:
    table: Table
    line: int
    #: None in a table without sizes.
    size: int | None
    #: By column, in OSU's units.
    figures: dict[str, float]
    #: None where OSU did not look at the data.
    valid: bool | None


@dataclass(frozen=True)
class Trouble:
    """An error message or a damaged row, after a table has begun."""

    table: Table
    line: int
    text: str


def _row(table: Table, number: int, words: list[str]) -> Row | None:
    if len(words) != len(table.columns):
        return None
    cells = dict(zip(table.columns, words, strict=True))
    size, verdict = cells.pop("Size", None), cells.pop("Validation", None)
    if verdict not in (None, "Pass", "Fail") or not (size is None or _COUNT.fullmatch(size)):
        return None
    # OSU always prints two decimals, so a figure with fewer was cut short.
    if not all((_COUNT if column == "Iterations" else _NUMBER).fullmatch(word) for column, word in cells.items()):
        return None
    figures = {column: float(word) for column, word in cells.items()}
    return Row(table, number, None if size is None else int(size), figures, verdict == "Pass" if verdict else None)


def _untagged(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(lines, start=1):
        # A tag in the middle means that the launcher joined two lines.
        for part in _TAG.split(line.lstrip("\ufeff")):
            if text := _LABEL.sub("", part).strip():
                yield number, text


def read(lines: Iterable[str]) -> Iterator[Row | Trouble]:
    """The rows of every table. Warnings and other programs' lines are passed over."""
    name, version = "", ""
    notes: list[str] = []
    table: Table | None = None
    for number, text in _untagged(lines):
        words = text.split()
        if title := _TITLE.match(text):
            name, version, notes, table = title["name"], title["version"] or "", [], None
        elif text.startswith(("# Size", "# Avg Latency")):
            table = Table(name, version, tuple(notes), tuple(_COLUMN.findall(text)))
        elif text.startswith("#"):
            notes.append(text.lstrip("# "))
        elif table is None:
            continue
        elif row := _row(table, number, words):
            yield row
        elif _COUNT.fullmatch(words[0]) and (len(words) == 1 or re.match(r"[-\d.]|nan|inf", words[1])):
            yield Trouble(table, number, f"a damaged row, '{' '.join(words)}'")
        elif (error := _ERROR.search(text)) and not _WARNING.search(text[: error.start()]):
            yield Trouble(table, number, " ".join(words))


def metrics(row: Row) -> dict[str, dict[str, object]]:
    """A row's main figures as the metrics of a record. OSU's MB is 10^6 bytes."""
    found: dict[str, dict[str, object]] = {}
    for column, figure in row.figures.items():
        if re.fullmatch(r"(Avg )?Latency ?\(us\)", column):
            name, unit, value = "latency", "us", figure
        elif re.fullmatch(r"(Bi-)?Bandwidth ?\(MB/s\)|MB/s", column):
            name, unit, value = "bandwidth", "GB/s", round(figure / 1000, 9)
        elif column == "Messages/s":
            name, unit, value = "rate", "msg/s", figure
        else:
            continue
        better = "lower" if name == "latency" else "higher"
        found[name] = {"unit": unit, "better": better, "value": value, "statistic": "mean", "mean": value}
    return found

"""Reads what OSU prints, line by line, so that a run that dies keeps its finished rows."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from gpupath.importers import logs, prefixes
from gpupath.importers.model import Figure, Metrics, metric

TITLE = re.compile(r"# OSU (?P<name>.+?)(?: v(?P<version>\d\S*))?$")
# In some versions, the long header of osu_ibarrier is no comment.
HEADER = re.compile(r"# ?(Size|Avg Latency|Overall ?\(us\))|Overall ?\(us\) Compute")
#: The lines that only OSU prints above its rows.
SIGNS = (
    r"# OSU .{0,200}(?:Test| v\d)",
    r"# ?(?:Size (?:Avg |Bi-)?(?:Latency|Bandwidth|MB/s|Overall)|Avg Latency ?\(us|Overall ?\(us\))",
    r"Overall ?\(us\) Compute",
)
_COLUMN = re.compile(r"(?:Transmit )?Size|MB/s|Messages/s|Validation|Iterations|\w[^()]{0,40}\([^()]{0,20}\)")
_NUMBER = re.compile(r"[0-9]{1,18}\.[0-9]{2,18}")
_COUNT = re.compile(r"[0-9]{1,18}")
_COUNTED = ("Iterations", "Transmit Size")
# The one-sided programs have the second pair.
_VERDICTS = {"Pass": True, "Fail": False, "passed": True, "failed": False}
_LOOKS_LIKE_A_ROW = re.compile(r"[0-9][0-9,.]*($|[ ;](-?[0-9.]|-?nan|inf))")
# A main figure's column: its metric, its unit and the factor to that. OSU's MB is 10^6 bytes.
_MAIN = {
    r"(Avg )?Latency ?\(us\)|Pure Comm\. ?\(us\)": ("latency", "us", 1),
    r"(Bi-)?Bandwidth ?\(MB/s\)|MB/s": ("bandwidth", "GB/s", 1e-3),
    r"Messages/s": ("rate", "msg/s", 1),
    r"Overall ?\(us\)": ("overall", "us", 1),
    r"Overlap ?\(%\)": ("overlap", "%", 1),
}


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
    #: By column, half of the last digit that was printed.
    rounding: dict[str, float]


@dataclass(frozen=True)
class Trouble:
    """An error message or a damaged row, after a table has begun."""

    table: Table
    line: int
    text: str
    #: Of a damaged row: its words, from where its size should be.
    row: tuple[str, ...] = ()


def _row(table: Table, number: int, words: list[str]) -> Row | None:
    if len(words) != len(table.columns):
        return None
    cells = dict(zip(table.columns, words, strict=True))
    size, verdict = cells.pop("Size", None), cells.pop("Validation", None)
    if not (verdict is None or verdict in _VERDICTS) or not (size is None or _COUNT.fullmatch(size)) or not cells:
        return None
    # OSU always prints two decimals, so a figure with fewer was cut short.
    if not all((_COUNT if column in _COUNTED else _NUMBER).fullmatch(word) for column, word in cells.items()):
        return None
    figures = {column: float(word) for column, word in cells.items()}
    rounding = {column: 0.5 / 10 ** len(word.partition(".")[2]) for column, word in cells.items()}
    return Row(table, number, None if size is None else int(size), figures, _VERDICTS.get(verdict or ""), rounding)


def _trouble(table: Table, number: int, text: str) -> Trouble | None:
    words = text.split()
    # Another program's words can land in front of a row.
    behind_words = "Size" in table.columns and _row(table, number, words[-len(table.columns) :])
    if behind_words or _LOOKS_LIKE_A_ROW.match(text):
        row = words[-len(table.columns) :] if behind_words else words
        return Trouble(table, number, f"a damaged row, '{logs.quoted(text)}'", tuple(row))
    return Trouble(table, number, logs.quoted(text)) if logs.is_error(text) or text.startswith("FAILED: ") else None


def _noted(notes: list[str], note: str) -> list[str]:
    """A note takes the place of an earlier one on its subject, such as the datatype."""
    subject, colon, _ = note.partition(":")
    return [*(old for old in notes[-20:] if not (colon and old.startswith(subject + colon))), note]


def parse(lines: Iterable[logs.Line]) -> Iterator[Row | Trouble]:
    """As `read`, for lines that are cleaned already."""
    name, version = "", ""
    notes: list[str] = []
    table: Table | None = None
    after_row = False
    for number, text, *_ in lines:
        if title := TITLE.match(text):
            name, version, notes, table, after_row = title["name"], title["version"] or "", [], None, False
        elif HEADER.match(text):
            columns = tuple(_COLUMN.findall(text))
            if table and (after_row or columns != table.columns):  # another program's, whose title is missing
                name, version, notes = "", "", []
            table, after_row = Table(name, version, tuple(notes), columns), False
        elif text.startswith("#"):
            notes = _noted(notes, text.lstrip("# "))
            # 7.0 and 7.1 name each datatype below the one header.
            if table and text.startswith("# Datatype"):
                table, after_row = Table(name, version, tuple(notes), table.columns), False
        elif table and (item := _row(table, number, text.split()) or _trouble(table, number, text)):
            after_row = after_row or isinstance(item, Row)
            yield item


def read(lines: Iterable[str]) -> Iterator[Row | Trouble]:
    """The rows of every table. Warnings and other programs' lines are passed over."""
    return parse(prefixes.as_they_come(logs.cleaned(lines), re.compile("|".join(SIGNS))))


def _statistics(row: Row, factor: float) -> dict[str, Any]:
    """Min and max are over the ranks. A tail of bandwidth is the fast end, so it is no `p99`."""
    found: dict[str, Any] = {}
    tails = {}
    for column, figure in row.figures.items():
        if column.startswith(("Min ", "Max ")):
            found[column[:3].lower()] = figure
        elif column == "Iterations":
            found["samples"] = int(figure)
        elif tail := re.match(r"P(\d+) Tail", column):
            tails[tail[1]] = round(figure * factor, 9)
    return found | ({"percentiles": tails} if tails else {})


def metrics(row: Row) -> Metrics:
    """A row's main figures as the metrics of a record."""
    found: Metrics = {}
    for column, figure in row.figures.items():
        for pattern, (name, unit, factor) in _MAIN.items():
            if re.fullmatch(pattern, column):
                value, more = (
                    round(figure * factor, 9),
                    _statistics(row, factor) if name in ("latency", "bandwidth") else {},
                )
                found[name] = metric(Figure(value, row.rounding[column] * factor), unit, "mean", mean=value, **more)
    # A non-blocking collective's tails are of its overall time.
    if "overall" in found and "latency" in found and found["latency"].percentiles:
        found["overall"] = replace(found["overall"], percentiles=found["latency"].percentiles)
        found["latency"] = replace(found["latency"], percentiles=None)
    return found

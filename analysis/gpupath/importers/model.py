"""What every tool's parser gives."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from gpupath.importers.logs import Line, quoted
from gpupath.records.definition import Params
from gpupath.records.model import UNKNOWN, Metric

GB_IN_A_MIB = 2**20 / 1e9
COUNT = r"[0-9]{1,18}"
Metrics = dict[str, Metric]
# A figure whose last digit leaves more than this share of it open is taken from another column, if one does better.
_COARSE = 1.001e-3


@dataclass
class Row:
    line: int
    params: Params
    metrics: Metrics = field(default_factory=dict)
    #: Whether the tool says that it found the data right.
    validated: bool = False
    status: Literal["ok", "skipped", "failed"] = "ok"
    reason: str = ""
    evidence: dict[str, object] = field(default_factory=dict)

    def fail(self, reason: str) -> None:
        self.status, self.reason, self.validated = "failed", reason, False


@dataclass
class Table:
    """One run of a tool."""

    benchmark: str
    #: With its version, where it prints one.
    tool: str
    line: int
    rows: list[Row] = field(default_factory=list)
    #: What is known of `ranks`, `nodes` and `gpus`.
    shape: dict[str, int] = field(default_factory=dict)
    #: What else the tool says of the run.
    notes: dict[str, object] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)
    #: The first line that shows the run to be incomplete, and how.
    trouble: tuple[int, str] | None = None
    #: Where the tool itself fails a run whose rows are sound, and why.
    failure: tuple[int, str] | None = None
    #: What a reader should know and is no failure, each with its line.
    remarks: list[tuple[int, str]] = field(default_factory=list)
    #: Whether the output shows that it came to its end, and the line of its footer if it has one.
    ended: bool = False
    footer: int = 0
    #: The largest size that other runs of the same test reach in this log.
    others_reach: int | None = None

    @property
    def last_line(self) -> int:
        return max(self.line, self.footer, self.rows[-1].line if self.rows else 0)

    def note_trouble(self, line: int, cause: str) -> None:
        self.trouble = self.trouble or (line, cause)

    def note_damage(self, line: Line) -> None:
        self.note_trouble(line.number, f"a damaged row, '{quoted(line.text)}'")

    def fill(self, **params: int | str) -> None:
        """Only what the rows leave unknown."""
        for row in self.rows:
            row.params |= {name: value for name, value in params.items() if row.params.get(name) == UNKNOWN}


@dataclass(frozen=True)
class Tool:
    name: str
    #: Patterns for the start of lines that only this tool prints, above its rows. What precedes one is a prefix.
    signs: tuple[str, ...]
    parse: Callable[[list[Line]], Iterator[Table]]
    #: A pattern for the names of its programs.
    programs: str = ""
    #: Learns from the lines above a table's first row, and from the program and arguments if they are among them.
    learn: Callable[[Table, list[Line], list[str]], None] | None = None
    #: Patterns for other lines that can begin its output, and in which a prefix's end cannot be seen.
    openings: tuple[str, ...] = ()


class Figure(NamedTuple):
    value: float
    #: Half of the last digit that was printed.
    rounding: float

    def times(self, factor: float) -> "Figure":
        return Figure(self.value * factor, self.rounding * factor)

    def inverse(self, numerator: float) -> "Figure | None":
        if self.value <= self.rounding:
            return None
        return Figure(numerator / self.value, numerator / (self.value - self.rounding) - numerator / self.value)

    def fits(self, other: "Figure") -> bool:
        return abs(self.value - other.value) <= 1.001 * (self.rounding + other.rounding)

    def refined(self, derived: "Figure | None") -> "Figure":
        """The same quantity from another column, if this one is coarse and the two agree."""
        better = derived and self.rounding > max(_COARSE * self.value, 2 * derived.rounding) and self.fits(derived)
        return derived if derived and better else self


def printed(text: str) -> Figure:
    return Figure(float(text), 0.5 * 10.0 ** int(Decimal(text).as_tuple().exponent))


def metric(figure: Figure, unit: str, statistic: str, **more: Any) -> Metric:
    value, rounding = float(f"{figure.value:.12g}"), float(f"{figure.rounding:.3g}")
    return Metric(value, unit, "lower" if unit == "us" else "higher", statistic, rounding=rounding, **more)


def figure_of(found: Metric) -> Figure:
    return Figure(found.value, found.rounding or 0)


def slug(words: str) -> str:
    return "_".join(re.findall(r"[a-z0-9]+", words.lower()))


def option(words: list[str], *names: str) -> str:
    """The value of the last of these options in a command, or nothing."""
    value = ""
    for word, following in zip(words, [*words[1:], ""], strict=False):
        name, equals, attached = word.partition("=")
        if name in names:
            value = attached if equals else following
        elif word[:2] in names and word[2:3].isdecimal():
            value = word[2:]
    return value


def runs_in(lines: list[Line], begins: Callable[[Line, list[Line]], bool]) -> Iterator[list[Line]]:
    """Splits before each line that `begins` a run, which is told the lines of the run so far."""
    run: list[Line] = []
    for line in lines:
        if run and begins(line, run):
            yield run
            run = []
        run.append(line)
    yield run

"""What every tool's parser gives."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from gpupath.logs import Line, is_error
from gpupath.results import Params

GB_IN_A_MIB = 2**20 / 1e9
COUNT = r"[0-9]{1,18}"
Metrics = dict[str, dict[str, object]]


@dataclass
class Row:
    line: int
    params: Params
    metrics: Metrics = field(default_factory=dict)
    #: Whether the tool says that it found the data right.
    validated: bool = False
    status: str = "ok"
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
    #: The first line that shows the run to be incomplete, and how.
    trouble: tuple[int, str] | None = None

    def note_trouble(self, line: int, cause: str) -> None:
        self.trouble = self.trouble or (line, cause[:300])

    def note_damage(self, line: Line) -> None:
        self.note_trouble(line.number, f"a damaged row, '{line.text}'")

    def note_if_error(self, line: Line) -> None:
        if is_error(line.text):
            self.note_trouble(line.number, line.text)


@dataclass(frozen=True)
class Tool:
    name: str
    #: Matches a line that only this tool prints, and that comes before its rows.
    sign: re.Pattern[str]
    parse: Callable[[list[Line]], Iterator[Table]]


def metric(value: float, unit: str, statistic: str, **more: object) -> dict[str, object]:
    better = "lower" if unit == "us" else "higher"
    return {"unit": unit, "better": better, "value": float(f"{value:.12g}"), "statistic": statistic, **more}


def slug(words: str) -> str:
    return "_".join(re.findall(r"[a-z0-9]+", words.lower()))


def runs_in(lines: list[Line], begins: Callable[[Line, list[Line]], bool]) -> Iterator[list[Line]]:
    """Splits before each line that `begins` a run, which is told the lines of the run so far."""
    run: list[Line] = []
    for line in lines:
        if run and begins(line, run):
            yield run
            run = []
        run.append(line)
    yield run

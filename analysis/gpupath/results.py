"""The records of docs/results.md as objects."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpupath.units import counted, format_param

Params = dict[str, int | str]
# The value of a setting that an imported file does not give.
UNKNOWN = "unknown"
# One sample shows no spread, so it is allowed this factor either way.
_LONE_SAMPLE = 1.25


@dataclass(frozen=True, slots=True)
class Metric:
    value: float
    unit: str
    low: float
    high: float
    # The whole object, with the statistics that are not named above. Histograms and traces hold arrays.
    fields: dict[str, Any]

    @property
    def ends(self) -> tuple[float, float]:
        """The interval to judge by."""
        if self.fields.get("samples") == 1 and self.fields.get("statistic") == "median":
            return min(self.low, self.value / _LONE_SAMPLE), max(self.high, self.value * _LONE_SAMPLE)
        return self.low, self.high

    def overlaps(self, other: "Metric") -> bool:
        (low, high), (other_low, other_high) = self.ends, other.ends
        return low <= other_high and other_low <= high


@dataclass(frozen=True, eq=False, slots=True)
class Case:
    run: "Run" = field(repr=False)
    benchmark: str
    params: Params
    shape: dict[str, int]
    status: str
    verified: bool
    reason: str
    metrics: dict[str, Metric]
    evidence: dict[str, Any]
    warnings: dict[str, str]
    # Whose figures the metrics' per_pair are.
    pairs: dict[str, Any] = field(default_factory=dict, repr=False)

    @property
    def good(self) -> bool:
        return self.status == "ok" and self.verified

    @property
    def unchecked(self) -> bool:
        """Another tool's figure, whose data nobody is known to have looked at. It is neither good nor bad."""
        return self.status == "ok" and not self.verified and self.run.imported

    @property
    def measured(self) -> bool:
        """Whether it has figures to show."""
        return self.good or self.unchecked

    @property
    def bad(self) -> bool:
        return not self.measured and self.status != "skipped"

    def complaint(self) -> str:
        values = " ".join(f"{name}={format_param(name, value)}" for name, value in self.params.items())
        return f"{self.benchmark} {values}: {self.reason or 'its data was not verified'}"


@dataclass(eq=False)
class Run:
    """One launch of gpupath-bench, or one table of another tool."""

    file: Path
    id: str
    suite: str
    mpi: dict[str, Any]
    ranks: list[dict[str, Any]]
    environment: dict[str, str]
    # The whole record, with the provenance that is not named above.
    fields: dict[str, Any]
    planned: list[Params] = field(default_factory=list)
    cases: list[Case] = field(default_factory=list)
    ended: bool = False
    # Where it was imported from: the `tool`, `file` and `line`, and any `trouble` there.
    source: dict[str, Any] = field(default_factory=dict)

    # The number of a last line that was cut short.
    cut_at: int = 0
    # Given by `origins.name_origins`.
    label: str = ""

    @property
    def origin(self) -> str:
        """The same for runs whose cases can be compared on equal terms."""
        return self.label or f"suite {self.suite[-8:]}"

    @property
    def imported(self) -> bool:
        return bool(self.source)

    def gap(self) -> str:
        """Why the run is incomplete, or nothing."""
        if trouble := self.source.get("trouble"):
            return str(trouble)
        done = {frozenset(case.params.items()) for case in self.cases}
        missing = sum(frozenset(params.items()) not in done for params in self.planned)
        if self.ended and self.planned and not missing:
            return ""
        causes = [] if self.ended else ["it has no end record"]
        causes += [f"line {self.cut_at} is cut short"] if self.cut_at else []
        causes += [f"{missing} of {counted(len(self.planned), 'planned case')} did not finish"] if missing else []
        return f"{self.file.name} is incomplete: {', and '.join(causes) or 'it has no plan'}"


@dataclass
class Results:
    runs: list[Run] = field(default_factory=list)
    # What went wrong outside any run's records, such as a launch that wrote none.
    mishaps: list[str] = field(default_factory=list)
    # Launches that were skipped before they could write a record, each with its reason.
    unstarted: list[str] = field(default_factory=list)
    # What the reader should know and is no failure: files that were passed over, and what a log leaves open.
    remarks: list[str] = field(default_factory=list)

    @property
    def cases(self) -> list[Case]:
        return [case for run in self.runs for case in run.cases]

    def good(self, benchmark: str, **params: int | str) -> list[Case]:
        return [
            case
            for run in self.runs
            for case in run.cases
            if case.benchmark == benchmark and case.good and params.items() <= case.params.items()
        ]

    def imported(self) -> list[Case]:
        """Other tools' figures, checked or not."""
        return [case for run in self.runs if run.imported for case in run.cases if case.measured]

    def problems(self) -> list[str]:
        """Everything that keeps these results from passing."""
        gaps = [gap for run in self.runs if (gap := run.gap())]
        return self.mishaps + gaps + [case.complaint() for case in self.cases if case.bad]

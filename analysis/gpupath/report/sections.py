"""What the report says of each benchmark."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from gpupath import papers
from gpupath.base.units import counted, format_figure
from gpupath.benchmarks.syscalls import table_of_calls
from gpupath.charts.advice import advise
from gpupath.charts.fits import Fit, fits_of
from gpupath.charts.plots import grouped
from gpupath.charts.tables import Cell, Table, table_of
from gpupath.judge.ceilings import Ceilings
from gpupath.records.model import Case
from gpupath.records.origins import by_origin
from gpupath.records.results import Results
from gpupath.report.figures import Picture
from gpupath.report.provenance import command_of
from gpupath.report.summary import MOST_ORIGINS, skips_of

# A browser and a reader can take only so much. These cut what is shown, after every conclusion is drawn.
MOST_ROWS = 400
MOST_LAUNCHES = 40
MOST_SECTIONS = 40
POOR_FIT = 0.5
_ORDER = ("matrix", "transfer", "p2p", "osu", "halo", "pairs", "control", "syscalls", "fanout", "camera", "record")


@dataclass(frozen=True)
class Data:
    """A table, and the commands that measured it."""

    table: Table
    commands: list[str]
    rows_left_out: int


@dataclass(frozen=True)
class Section:
    name: str
    advice: list[str]
    pictures: list[tuple[Picture, Data]]
    # Those that are an answer in themselves.
    tables: list[Table]
    launches: list[Data]
    skips: list[str]
    # What the figures leave out, and what the tables do.
    remarks: list[str]
    omissions: list[str]


def _data(cases: list[Case], ceilings: Ceilings, metrics: tuple[str, ...] = ()) -> Data:
    commands = list(dict.fromkeys(command_of(run) for run in dict.fromkeys(case.run for case in cases)))
    if (rest := len(commands) - MOST_LAUNCHES) > 0:
        commands[MOST_LAUNCHES:] = [f"# and {rest} more"]
    return Data(table_of(cases, ceilings, metrics, MOST_ROWS), commands, max(0, len(cases) - MOST_ROWS))


def _fits(benchmark: str, origins: dict[str, Results], several: bool) -> Iterator[Table]:
    def figures(fit: Fit) -> list[Cell]:
        reached = ("not reached" if value is None else format_figure(value) for value in (fit.latency, fit.bandwidth))
        return [*map(Cell, reached), Cell(f"{fit.error:.0%}", "only the ends fit" if fit.error > POOR_FIT else "")]

    found = (
        [Cell(f"[{name}] {topic}" if several else topic), Cell(path), *figures(fit)]
        for name, part in origins.items()
        for topic, path, fit in sorted(fits_of(part, benchmark), key=lambda found: found[0])
    )
    if rows := list(found):
        some = f" (the first {MOST_ROWS} of {len(rows):,})" if len(rows) > MOST_ROWS else ""
        columns = ["of", "path", "latency (us)", "bandwidth (GB/s)", "worst error"]
        yield Table(f"Fitted as time = latency + size / bandwidth{some}", columns, rows[:MOST_ROWS])


def _safe_calls(origins: dict[str, Results]) -> Iterator[Table]:
    """The origins that get no table of their own share one, so that no unsafe call goes unseen."""
    found = [(name, cases) for name, part in origins.items() if (cases := part.good("syscalls"))]
    if len(rest := found[MOST_ORIGINS:]) > 1:
        found[MOST_ORIGINS:] = [(f"the other {len(rest)} together", [case for _, cases in rest for case in cases])]
    for name, cases in found:
        table = table_of_calls(cases)
        yield replace(table, caption=f"[{name}] {table.caption}") if len(origins) > 1 else table


def claims_of(results: Results) -> list[Table]:
    """A table for each paper and origin. None for an origin that measured nothing of any paper."""
    origins = by_origin(results)
    tables: dict[str, Table] = {}
    for name, part in islice(origins.items(), MOST_ORIGINS):
        claims = papers.claims(part)
        for claim in claims if any(claim.measured for claim in claims) else []:
            title = f"{claim.paper} [{name}]" if len(origins) > 1 else claim.paper
            row = [Cell(claim.claim), Cell(claim.published), Cell(claim.measured), Cell(claim.verdict, claim.why)]
            tables.setdefault(title, Table(title, ["claim", "published", "here", "verdict"], [])).rows.append(row)
    return list(tables.values())


def _remarks(cases: list[Case], pictures: list[Picture]) -> Iterator[str]:
    if pictures and (left := len(set(cases) - {case for picture in pictures for case in picture.cases})):
        yield f"The figures leave out {left:,} of {len(cases):,} cases."


def _omissions(launches: int, later: list[str]) -> Iterator[str]:
    if launches > MOST_LAUNCHES:
        yield f"{counted(launches - MOST_LAUNCHES, 'launch', 'launches')} more are only in results.csv."
    if later:
        yield f"{counted(len(later), 'benchmark')} more, from {later[0]} on, are only in results.csv."


def sections_of(results: Results, pictures: list[Picture], ceilings: Ceilings) -> list[Section]:
    all_origins = by_origin(results)
    origins, several = dict(islice(all_origins.items(), MOST_ORIGINS)), len(all_origins) > 1
    advice = [(name, each) for name, part in origins.items() for each in advise(part)]
    benchmarks = grouped((case for case in results.cases if not case.bad), lambda case: case.benchmark)
    # The suite's OSU is drawn under p2p, even where that did not run.
    benchmarks |= {picture.benchmark: [] for picture in pictures if picture.benchmark not in benchmarks}
    sections = []
    names = sorted(benchmarks, key=lambda name: _ORDER.index(name) if name in _ORDER else len(_ORDER))
    for number, name in enumerate(names[:MOST_SECTIONS], start=1):
        cases = [case for case in benchmarks[name] if case.measured]
        own = [picture for picture in pictures if picture.benchmark == name]
        launches = list(grouped(cases, lambda case: case.run).values())
        lines = [f"[{origin}] {each}" if several else str(each) for origin, each in advice if each.benchmark == name]
        safe = list(_safe_calls(all_origins)) if name == "syscalls" else []
        sections.append(
            Section(
                name=name,
                advice=lines,
                pictures=[(picture, _data(picture.cases, ceilings, picture.metrics)) for picture in own],
                tables=[*safe, *_fits(name, origins, several)],
                launches=[_data(each, ceilings) for each in launches[:MOST_LAUNCHES]],
                skips=skips_of([case for case in benchmarks[name] if not case.measured]),
                remarks=list(_remarks(cases, own)),
                omissions=list(_omissions(len(launches), names[number:] if number == MOST_SECTIONS else [])),
            )
        )
    return sections

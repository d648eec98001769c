"""What the report says of each benchmark."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from gpupath import papers
from gpupath.advice import advise
from gpupath.ceilings import Ceilings
from gpupath.figures import Picture
from gpupath.fits import Fit, fits_of
from gpupath.origins import by_origin
from gpupath.plots import grouped
from gpupath.provenance import command_of
from gpupath.results import Case, Results
from gpupath.summary import MOST_ORIGINS, skips_of
from gpupath.syscalls import table_of_calls
from gpupath.tables import Cell, Table, table_of
from gpupath.units import counted, format_figure

# A browser and a reader can take only so much. results.csv has every figure.
MOST_ROWS = 400
MOST_LAUNCHES = 40
MOST_LINES = 40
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
    remarks: list[str]


def _data(cases: list[Case], ceilings: Ceilings, metrics: tuple[str, ...] = ()) -> Data:
    commands = dict.fromkeys(command_of(run) for run in dict.fromkeys(case.run for case in cases))
    table = table_of(cases[:MOST_ROWS], ceilings, metrics)
    return Data(table, list(commands)[:MOST_LAUNCHES], max(0, len(cases) - MOST_ROWS))


def _fits(benchmark: str, origins: dict[str, Results], several: bool) -> Iterator[Table]:
    def figures(fit: Fit) -> list[Cell]:
        reached = ("not reached" if value is None else format_figure(value) for value in (fit.latency, fit.bandwidth))
        return [*map(Cell, reached), Cell(f"{fit.error:.0%}", "only the ends fit" if fit.error > POOR_FIT else "")]

    found = (
        [Cell(f"[{name}] {topic}" if several else topic), Cell(path), *figures(fit)]
        for name, part in origins.items()
        for topic, path, fit in sorted(fits_of(part, benchmark), key=lambda found: found[0])
    )
    if rows := list(islice(found, MOST_ROWS)):
        columns = ["of", "path", "latency (us)", "bandwidth (GB/s)", "worst error"]
        yield Table("Fitted as time = latency + size / bandwidth", columns, rows)


def _safe_calls(origins: dict[str, Results], several: bool) -> Iterator[Table]:
    for name, part in origins.items():
        if cases := part.good("syscalls")[:MOST_ROWS]:
            table = table_of_calls(cases)
            yield replace(table, caption=f"[{name}] {table.caption}") if several else table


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


def _remarks(cases: list[Case], pictures: list[Picture], launches: int) -> Iterator[str]:
    if pictures and (left := len(set(cases) - {case for picture in pictures for case in picture.cases})):
        yield f"The figures leave out {left:,} of {len(cases):,} cases."
    if launches > MOST_LAUNCHES:
        yield f"{counted(launches - MOST_LAUNCHES, 'launch', 'launches')} more are only in results.csv."


def sections_of(results: Results, pictures: list[Picture], ceilings: Ceilings) -> list[Section]:
    all_origins = by_origin(results)
    origins, several = dict(islice(all_origins.items(), MOST_ORIGINS)), len(all_origins) > 1
    advice = [(name, each) for name, part in origins.items() for each in advise(part)]
    benchmarks = grouped((case for case in results.cases if not case.bad), lambda case: case.benchmark)
    # The suite's OSU is drawn under p2p, even where that did not run.
    benchmarks |= {picture.benchmark: [] for picture in pictures if picture.benchmark not in benchmarks}
    sections = []
    for name in sorted(benchmarks, key=lambda name: _ORDER.index(name) if name in _ORDER else len(_ORDER))[:MOST_LINES]:
        cases = [case for case in benchmarks[name] if case.measured]
        own = [picture for picture in pictures if picture.benchmark == name]
        launches = list(grouped(cases, lambda case: case.run).values())
        lines = [f"[{origin}] {each}" if several else str(each) for origin, each in advice if each.benchmark == name]
        safe = list(_safe_calls(origins, several)) if name == "syscalls" else []
        sections.append(
            Section(
                name=name,
                advice=lines[:MOST_LINES],
                pictures=[(picture, _data(picture.cases, ceilings, picture.metrics)) for picture in own],
                tables=[*safe, *_fits(name, origins, several)],
                launches=[_data(each, ceilings) for each in launches[:MOST_LAUNCHES]],
                skips=skips_of([case for case in benchmarks[name] if not case.measured])[:MOST_LINES],
                remarks=list(_remarks(cases, own, len(launches))),
            )
        )
    return sections

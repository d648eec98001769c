"""The OSU Micro-Benchmarks, from the rows of gpupath.osu.output."""

import re
from collections.abc import Iterator
from itertools import pairwise

from gpupath.importers.model import Row, Table, Tool, runs_in, slug
from gpupath.logs import Line
from gpupath.osu import output
from gpupath.results import UNKNOWN, Params

# The tests that p2p has too, by their titles.
_AS_IN_P2P = {
    "latency": "latency",
    "bandwidth": "bandwidth",
    "bi_directional_bandwidth": "bibandwidth",
    "multiple_bandwidth_message_rate": "rate",
}
_ACCELERATOR = re.compile(r"-(CUDA|ROCM|OPENACC|MANAGED|SYCL)\b")
_ONE_SIDED = re.compile(r"MPI_|One Sided")
_COLLECTIVE = re.compile(r"all_to_all|alltoall|gather|scatter|reduce|barrier|broadcast|collect")
_PLACES = re.compile(r"(?:Send Buffer|Rank 0 Memory) on (\w+).* (?:Receive Buffer|Rank 1 Memory) on (\w+)")
_MEMORIES = {"HOST": "pageable", "DEVICE": "device"}
_NOTES = {"Window creation": "window_creation", "Synchronization": "sync", "Datatype": "datatype"}


def _identity(table: output.Table) -> tuple[str, str]:
    """The benchmark and the test."""
    name = _ACCELERATOR.sub("", table.name)
    test = slug(re.sub(r"\b(MPI[_ ]|One Sided|Personalized Exchange|Test$)", "", name))
    if not test:
        return "osu", UNKNOWN
    if _ONE_SIDED.search(name):
        return "osu-one-sided", test
    if test in _AS_IN_P2P:
        return "osu", _AS_IN_P2P[test]
    return "osu-collective" if _COLLECTIVE.search(test) else "osu-other", test


def _begin(theirs: output.Table, line: int) -> tuple[Table, Params]:
    benchmark, test = _identity(theirs)
    notes = "\n".join(theirs.notes)
    table = Table(benchmark, f"OSU {theirs.version}".strip(), line, notes={"title": theirs.name} if theirs.name else {})
    params: Params = {"test": test, "memory": UNKNOWN}
    if benchmark != "osu-collective":
        places = found.groups() if (found := _PLACES.search(notes)) else (UNKNOWN, UNKNOWN)
        source, target = (_MEMORIES.get(place, place.lower()) for place in places)
        params = {"test": test, "path": "direct", "src": source, "dst": target}
    if benchmark == "osu":
        params |= {"window": 1, "buffers": "single"} if test == "latency" else {"window": UNKNOWN, "buffers": UNKNOWN}
    if pairs := re.search(r"pairs: (\d{1,9}) \] \[ window size: (\d{1,9})", notes):
        table.shape["ranks"], params["window"] = 2 * int(pairs[1]), int(pairs[2])
    elif benchmark == "osu" and test in ("latency", "bandwidth", "bibandwidth"):
        table.shape["ranks"] = 2
    for subject, _, value in (note.partition(": ") for note in theirs.notes):
        # Versions that name no datatype send MPI_CHAR.
        if subject in _NOTES and value != "MPI_CHAR.":
            params[_NOTES[subject]] = value.rstrip(".")
    return table, params


def _row(theirs: output.Row, params: Params) -> Row:
    row = Row(theirs.line, params | {"bytes": theirs.size or 0}, output.metrics(theirs), theirs.valid is True)
    if "Transmit Size" in theirs.figures:
        row.params["transmitted"] = int(theirs.figures["Transmit Size"])
    if theirs.valid is False:
        row.fail("wrong data, by OSU's own validation")
    return row


def _check_sizes(table: Table) -> None:
    steps = [(int(a.params["bytes"]), int(b.params["bytes"]), b.line) for a, b in pairwise(table.rows)]
    # From 7.5 on, the factor between sizes need not be 2.
    factor = min((size // before for before, size, _ in steps if size > before > 0), default=2)
    for before, size, line in steps:
        if size <= before:
            table.trouble = line, f"size {size} follows {before}, so several runs are mixed, and none of them is read"
            table.rows = []
            return
        if factor > 1 and size > factor * before > 0:
            table.note_trouble(line, f"the rows between sizes {before} and {size} are missing or damaged")


def _tables(lines: list[Line]) -> list[Table]:
    begun: dict[output.Table, tuple[Table, Params]] = {}
    for item in output.parse(lines):
        if item.table not in begun:
            begun[item.table] = _begin(item.table, item.line if begun else lines[0].number)
        table, params = begun[item.table]
        if isinstance(item, output.Trouble) and item.text.startswith("FAILED: "):
            # The other rank's verdict on an atomic operation comes after a row that says "passed".
            for row in (row for each, _ in begun.values() for row in each.rows):
                row.fail(f"wrong data, by OSU's own validation on line {item.line}")
        elif isinstance(item, output.Trouble):
            table.note_trouble(item.line, item.text)
        elif (row := _row(item, params)).metrics:
            table.rows.append(row)
    return [table for table, _ in begun.values()]


def _parse(lines: list[Line]) -> Iterator[Table]:
    for run in runs_in(lines, lambda line, _: bool(output.TITLE.match(line.text))):
        tables = _tables(run)
        for table in tables:
            _check_sizes(table)
        # The start-up tests have no table.
        if not tables and not re.search("Hello World|Init Test", run[0].text):
            tables = [Table("osu", "OSU", run[0].number)]
            for line in run:
                tables[0].note_if_error(line)
        yield from tables


TOOL = Tool("OSU", re.compile(r"# OSU |# ?(Size (?!count)|Avg Latency|Overall ?\(us\))"), _parse)

"""The OSU Micro-Benchmarks, from the rows of osu_output."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from gpupath.base.units import format_bytes
from gpupath.importers import osu_output
from gpupath.importers.logs import COMMAND, Line
from gpupath.importers.model import Row, Table, Tool, figure_of, metric, option, runs_in, slug
from gpupath.records.definition import Params
from gpupath.records.model import UNKNOWN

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
_PLACE_ARGUMENTS = {"H": "pageable", "D": "device", "M": "managed", "MD": "managed", "MH": "managed"}
# The sizes at which the programs stop unless -m says otherwise.
_LAST_SIZES = {"osu": 2**22, "osu-one-sided": 2**22, "osu-other": 2**22, "osu-collective": 2**20}
_OF_ONE_SIZE = re.compile(r"barrier|fetch_and_op|compare_and_swap")
_NOTES = {"Window creation": "window_creation", "Synchronization": "sync", "Datatype": "datatype"}


def _identity(table: osu_output.Table) -> tuple[str, str]:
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


def _begin(theirs: osu_output.Table, line: int) -> tuple[Table, Params]:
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


def _row(theirs: osu_output.Row, params: Params) -> Row:
    row = Row(theirs.line, params | {"bytes": theirs.size or 0}, osu_output.metrics(theirs), theirs.valid is True)
    if "Transmit Size" in theirs.figures:
        row.params["transmitted"] = int(theirs.figures["Transmit Size"])
    if {"bandwidth", "rate"} <= row.metrics.keys() and theirs.size:
        bandwidth = figure_of(row.metrics["bandwidth"]).refined(figure_of(row.metrics["rate"]).times(theirs.size / 1e9))
        refined = metric(bandwidth, "GB/s", "mean")
        row.metrics["bandwidth"] = replace(
            row.metrics["bandwidth"], value=refined.value, mean=refined.value, rounding=refined.rounding
        )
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


def _size(row: Row) -> int:
    return int(row.params["bytes"])


def _is_cut_row(table: Table, words: tuple[str, ...], *, last: bool) -> bool:
    """Below a table, a line of numbers is its own only if it begins with the next size."""
    sizes = [_size(row) for row in table.rows[-2:]]
    if not sizes:
        return True
    factor = sizes[1] // sizes[0] if len(sizes) == 2 and sizes[0] else 2
    following = str(sizes[-1] * factor or 1)
    size = re.sub(r"[,.]|;.*", "", words[0])
    return not table.ended and (size == following or (last and len(words) == 1 and following.startswith(size)))


def _is_foreign(table: Table, row: Row, between: list[Line]) -> bool:
    """Whether a row that other lines part from the table belongs to some other program."""
    if not table.rows or not between:
        return False
    if any(line.text.startswith("#") for line in between):
        return True
    launched = any(COMMAND.match(line.text) or line.text.startswith("real ") for line in between)
    last = _size(table.rows[-1])
    return _size(row) <= last or ((launched or table.ended) and _size(row) != 2 * last)


def _reached_default(table: Table) -> bool:
    last = table.rows[-1]
    return _size(last) == _LAST_SIZES[table.benchmark] or bool(_OF_ONE_SIZE.search(str(last.params["test"])))


def _tables(lines: list[Line]) -> list[Table]:
    begun: dict[osu_output.Table, tuple[Table, Params]] = {}
    places = {line.number: at for at, line in enumerate(lines)}
    closed: set[osu_output.Table] = set()
    for item in osu_output.parse(lines):
        if item.table not in begun:
            begun[item.table] = _begin(item.table, item.line if begun else lines[0].number)
        table, params = begun[item.table]
        if item.table in closed:
            continue
        if isinstance(item, osu_output.Trouble):
            if item.text.startswith("FAILED: ") and "Validation" in item.table.columns:
                # The other rank's verdict on an atomic operation comes after a row that says "passed".
                for row in (row for each, _ in begun.values() for row in each.rows):
                    row.fail(f"wrong data, by OSU's own validation on line {item.line}")
            elif item.row and _is_cut_row(table, item.row, last=item.line == lines[-1].number):
                table.note_trouble(item.line, item.text)
        elif (row := _row(item, params)).metrics:
            if table.rows and _is_foreign(table, row, lines[places[table.rows[-1].line] + 1 : places[row.line]]):
                table.remarks.append((row.line, "the rows from here on are under no header that gpupath knows"))
                closed.add(item.table)
            else:
                table.rows.append(row)
                table.ended = _reached_default(table)
    return [table for table, _ in begun.values()]


def _compare_lengths(tables: list[Table]) -> None:
    tests: dict[tuple[str, object], list[Table]] = {}
    for table in tables:
        if table.rows:
            tests.setdefault((table.benchmark, table.rows[0].params["test"]), []).append(table)
    for same in tests.values():
        longest = sorted(same, key=lambda table: _size(table.rows[-1]))[-2:]
        for table in same:
            table.others_reach = max((_size(other.rows[-1]) for other in longest if other is not table), default=None)


def _parse(lines: list[Line]) -> Iterator[Table]:
    found: list[Table] = []
    for run in runs_in(lines, lambda line, _: bool(osu_output.TITLE.match(line.text))):
        tables = _tables(run)
        for table in tables:
            _check_sizes(table)
        # One launch went on to its next datatype.
        for table, following in pairwise(tables):
            table.ended |= "title" in following.notes
        # The start-up tests have no table.
        if not tables and not re.search("Hello World|Init Test", run[0].text):
            tables = [Table("osu", "OSU", run[0].number)]
        found += tables
    _compare_lengths(found)
    yield from found


def _learn(table: Table, _above: list[Line], command: list[str]) -> None:
    places = [_PLACE_ARGUMENTS[word] for word in command if word in _PLACE_ARGUMENTS]
    if len(places) == 2:
        table.fill(src=places[0], dst=places[1])
    if accelerator := option(command, "-d", "--accelerator"):
        table.fill(memory="managed" if accelerator == "managed" else "device")
    limit = re.fullmatch(r"(?:[0-9]*:)?([0-9]{1,18})", option(command, "-m", "--message-size"))
    if limit and table.rows and not _OF_ONE_SIZE.search(str(table.rows[-1].params["test"])):
        sizes = [_size(row) for row in table.rows[-2:]]
        table.ended = sizes[-1] * max(2, sizes[-1] // (sizes[0] or 1)) > int(limit[1])
        # A collective also stops at its limit of memory, and says so.
        if not table.ended and table.benchmark != "osu-collective":
            asked, reached = format_bytes(int(limit[1])), format_bytes(sizes[-1])
            table.note_trouble(table.last_line, f"its command asks for sizes up to {asked}, and it ends at {reached}")


TOOL = Tool("OSU", osu_output.SIGNS, _parse, r"osu_\w+", _learn)

"""Intel MPI Benchmarks. Each benchmark, at each count of processes, is a run."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from gpupath.importers.logs import Line, quoted
from gpupath.importers.model import COUNT, Figure, Metrics, Row, Table, Tool, metric, printed, runs_in, slug
from gpupath.records.definition import Params
from gpupath.records.model import UNKNOWN

_BANNER = re.compile(r"# Intel ?\(R\) MPI Benchmarks?(?: Suite)? V?([0-9][^,]{0,30})")
_BENCHMARK = re.compile(r"# Benchmarking ([\w-]{1,100})")
_HEADER = re.compile(r"(?:Group )?(?:#bytes )?#repetitions ")
_PROCESSES = re.compile(r"(?:#processes =|\(processes) ([0-9]{1,9})")
_GROUPS = re.compile(r"# \( ([0-9]{1,9}) groups of ([0-9]{1,9}) processes")
_UNMEASURED = re.compile(rf"({COUNT}) (time-out|out-of-mem|int-overflow)")
_FOOTER = "# All processes entering MPI_Finalize"
_COUNTED = ("Group", "#bytes", "#repetitions", "Msg/sec")
_MEMORIES = {"cpu": "pageable", "device": "device", "host": "pinned", "shared": "managed"}
# Older versions have the second.
_MEGABYTES = (1e6, 2.0**20)


@dataclass
class _Printed:
    """A table as it stands in the log."""

    table: Table
    params: Params
    columns: list[str]
    rows: list[tuple[Row, dict[str, Figure]]] = field(default_factory=list)


def _volume(cells: dict[str, Figure]) -> tuple[Figure, tuple[int, ...]] | None:
    """The bytes of one message per second, and how many messages the bandwidth may count in that time."""
    size = cells["#bytes"].value if "#bytes" in cells else 0
    if "Msg/sec" in cells and size:
        return cells["Msg/sec"].times(size), (1,)
    time = cells.get("t[usec]") or cells.get("t_max[usec]")
    return (rate, (1, 2, 4)) if time and size and (rate := time.inverse(size * 1e6)) else None


def _megabyte(tables: list[_Printed], version: str) -> float:
    """The rows show it. Where they are too coarse for that, the version does."""
    fitting = set(_MEGABYTES)
    for cells in (cells for each in tables for _, cells in each.rows):
        if "Mbytes/sec" in cells and (volume := _volume(cells)):
            rate, counts = volume
            own = {mb for mb in _MEGABYTES for n in counts if cells["Mbytes/sec"].times(mb).fits(rate.times(n))}
            fitting &= own or fitting
    return fitting.pop() if len(fitting) == 1 else _MEGABYTES[bool(re.match(r"[0-9]\.", version))]


def _metrics(cells: dict[str, Figure], megabyte: float, test: object) -> Metrics:
    found: Metrics = {}
    more: dict[str, object] = {"samples": int(cells["#repetitions"].value)}
    more |= {end: cells[f"t_{end}[usec]"].value for end in ("min", "max") if f"t_{end}[usec]" in cells}
    time = next((cells[name] for name in ("t[usec]", "t_avg[usec]", "t_pure[usec]") if name in cells), None)
    bandwidth = cells["Mbytes/sec"].times(megabyte / 1e9) if "Mbytes/sec" in cells else None
    if bandwidth and (volume := _volume(cells)):
        derived = [each for n in volume[1] if bandwidth.fits(each := volume[0].times(n / 1e9))]
        if time and test == "pingpong" and "t[usec]" in cells:
            time = time.refined(bandwidth.inverse(cells["#bytes"].value / 1e3))
        bandwidth = bandwidth.refined(derived[0] if len(derived) == 1 else None)
    if time:
        found["latency"] = metric(time, "us", "mean", **more)
    # An empty message has none.
    if bandwidth and bandwidth.value:
        found["bandwidth"] = metric(bandwidth, "GB/s", "mean")
    for column, name, unit in (
        ("Msg/sec", "rate", "msg/s"),
        ("t_ovrl[usec]", "overall", "us"),
        ("overlap[%]", "overlap", "%"),
    ):
        if column in cells:
            found[name] = metric(cells[column], unit, "mean")
    return found


def _take_row(own: _Printed, line: Line) -> None:
    pattern = " ".join(COUNT if column in _COUNTED else rf"{COUNT}\.[0-9]{{2}}" for column in own.columns)
    if unmeasured := _UNMEASURED.match(line.text):
        reason = f"Intel MPI Benchmarks says: {quoted(line.text.partition(' ')[2])}"
        own.table.rows.append(
            Row(line.number, own.params | {"bytes": int(unmeasured[1])}, status="skipped", reason=reason)
        )
    elif re.fullmatch(pattern, line.text):
        cells = dict(zip(own.columns, map(printed, line.text.split()), strict=True))
        group: Params = {"group": int(cells["Group"].value)} if "Group" in cells else {}
        row = Row(
            line.number,
            own.params
            | group
            | {"bytes": int(line.text.split()[own.columns.index("#bytes")]) if "#bytes" in cells else 0},
        )
        row.validated = "defects" in cells
        if row.validated and cells["defects"].value:
            row.fail(f"wrong data, by Intel MPI Benchmarks' own check: {cells['defects'].value:g} in defects")
        own.table.rows.append(row)
        own.rows.append((row, cells))
    elif re.match(r"[0-9]+($| [0-9])", line.text) or re.search(f" {pattern}$", line.text[-400:]):
        own.table.note_damage(line)


def _begun(heading: list[Line], header: Line, tool: str, memory: str) -> _Printed:
    """`heading` are the comments from the benchmark's name on. Without them, the test is unknown."""
    text = "\n".join(line.text for line in heading)
    name, grouped, processes = _BENCHMARK.match(text), _GROUPS.search(text), _PROCESSES.search(text)
    params: Params = {"test": slug(name[1]) if name else UNKNOWN, "memory": memory}
    if modes := re.findall(r"# MODE: (.*)", text):
        params["mode"] = slug(modes[-1])
    table = Table("imb", tool, heading[0].number if heading else header.number)
    if grouped:
        params["groups"], table.shape["ranks"] = int(grouped[1]), int(grouped[1]) * int(grouped[2])
    elif processes:
        table.shape["ranks"] = int(processes[1])
    return _Printed(table, params, header.text.split())


def _tables(lines: list[Line], tool: str, memory: str) -> Iterator[_Printed]:
    heading: list[Line] = []
    used: list[Line] = []
    own: _Printed | None = None
    for line in lines:
        if _HEADER.match(line.text):
            own = _begun(heading, line, tool, memory)
            heading, used = [], heading
            yield own
        elif line.text.startswith("#"):
            if own and (_BENCHMARK.match(line.text) or line.text == _FOOTER or line.text.startswith("#---")):
                own.table.ended, own = True, None
            if _BENCHMARK.match(line.text):
                heading = [line]
            elif heading:
                heading.append(line)
            elif line.text.startswith("# MODE: "):
                heading = [each._replace(number=line.number) for each in (*used, line)]
        elif own:
            _take_row(own, line)
    if heading and not any(line.text == _FOOTER for line in heading):
        yield _Printed(Table("imb", tool, heading[0].number), {}, [])


def _check_order(table: Table) -> None:
    seen = set()
    for row in table.rows:
        if (place := (row.params.get("group"), row.params["bytes"])) in seen:
            table.trouble = (
                row.line,
                f"size {place[1]} comes twice, so several runs are mixed, and none of them is read",
            )
            table.rows = []
            return
        seen.add(place)


def _run(lines: list[Line]) -> list[Table]:
    banner = _BANNER.match(lines[0].text)
    version = banner[1].strip() if banner else ""
    comments = " ".join(line.text.lstrip("# ") for line in lines if line.text.startswith("#"))
    chosen = re.search(r"-mem_alloc_type (\w+)", comments)
    tool = f"Intel MPI Benchmarks {version}".strip()
    found = list(_tables(lines, tool, _MEMORIES.get(chosen[1], UNKNOWN) if chosen else UNKNOWN))
    # Nothing shows whether a whole number at the end of a file was cut short.
    if found and found[-1].columns[-1:] == ["Msg/sec"] and found[-1].table.last_line == lines[-1].number:
        found[-1].table.rows, found[-1].rows = found[-1].table.rows[:-1], found[-1].rows[:-1]
    megabyte = _megabyte(found, version)
    for each in found:
        for row, cells in each.rows:
            row.metrics = _metrics(cells, megabyte, row.params["test"])
        each.table.rows = [row for row in each.table.rows if row.metrics or row.status != "ok"]
        _check_order(each.table)
    tables = [each.table for each in found] or [Table("imb", tool, lines[0].number)]
    if banner and tables[-1].rows and not tables[-1].ended:
        tables[-1].note_trouble(tables[-1].last_line, f"its output ends here, before '{_FOOTER.lstrip('# ')}'")
    # A script's comment can look like a benchmark's name.
    return tables if banner or any(each.columns for each in found) else []


def _parse(lines: list[Line]) -> Iterator[Table]:
    for run in runs_in(lines, lambda line, _: bool(_BANNER.match(line.text))):
        yield from _run(run)


_SIGNS = (
    r"# Intel ?\(R\) MPI Benchmark",
    r"# #processes = \d",
    "Group #bytes #repetitions ",
    "#bytes #repetitions ",
    "#repetitions t_",
)
TOOL = Tool("Intel MPI Benchmarks", _SIGNS, _parse, r"IMB-[\w-]+", openings=(r"# Benchmarking [A-Z][\w-]+(?: \(.*)?$",))

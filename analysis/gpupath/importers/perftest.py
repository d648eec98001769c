"""perftest: ib_write_bw, ib_send_lat and their kin."""

import re
from collections.abc import Iterator

from gpupath.importers.logs import Line, quoted_with_host
from gpupath.importers.model import COUNT, GB_IN_A_MIB, Figure, Metrics, Row, Table, Tool, metric, printed, slug
from gpupath.importers.prefixes import END
from gpupath.records.definition import Params
from gpupath.records.model import UNKNOWN

_VERBS = ("Send", "RDMA_", "Atomic")
_KIND = r"[\w ]{0,60}(?:BW|Latency)[\w ]{0,30}"
_TITLE = re.compile(rf"((?:{'|'.join(_VERBS)}){_KIND}) Test$")
_HEADER = re.compile(r"#bytes (?:#sl )?#iterations")
_COLUMN = re.compile(r"#\w+|tps average|[^ \[#][^\[]{0,30}\[[^\]]{1,12}\]")
_SETTING = re.compile(r"(Device|Number of qps|Connection type|Link type|Mtu|TX depth) ?: (\S+)")
_LOOKS_LIKE_A_ROW = re.compile(r"^[0-9]+($| [0-9])|[0-9] [0-9]+( [0-9]+\.[0-9]{2}){2}")
_FAILURE = re.compile(r"Completion with error|Failed (status|to)|Couldn't|Unable to")
_ALLOCATION = re.compile(r"\ballocated .*(GPU|MLU|MUSA) buffer|cuMemAlloc\(\) of|Use (CUDA|ROCm|MUSA) memory ?: ON")
_CUDA_TYPES = {"MANAGED": "managed", "HOSTALLOC": "pinned", "HOSTREGISTER": "pinned", "MALLOC": "pageable"}
# Its MB has always been 2^20 bytes, and newer versions call it MiB.
_TO_GB = {"MB/sec": GB_IN_A_MIB, "MiB/sec": GB_IN_A_MIB, "Gb/sec": 1 / 8}
_LATENCIES = {"t_avg": "mean", "t_stdev": "sd", "t_min": "min", "t_max": "max", "99% percentile": "p99"}


def _bandwidth(figures: dict[str, Figure], unit: str, **more: object) -> Metrics:
    size, bandwidth = figures["#bytes"].value, figures[f"BW average[{unit}]"].times(_TO_GB[unit])
    # A peak of zero was not measured.
    if (peak := figures.get(f"BW peak[{unit}]")) and peak.value:
        more["max"] = round(peak.value * _TO_GB[unit], 9)
    if "MsgRate[Mpps]" not in figures or not size:
        return {"bandwidth": metric(bandwidth, "GB/s", "mean", **more)}
    rate = figures["MsgRate[Mpps]"].times(1e6)
    return {
        "bandwidth": metric(bandwidth.refined(rate.times(size / 1e9)), "GB/s", "mean", **more),
        "rate": metric(rate.refined(bandwidth.times(1e9 / size)), "msg/s", "mean"),
    }


def _metrics(figures: dict[str, Figure]) -> Metrics:
    cells = {column: figure.value for column, figure in figures.items()}
    more: dict[str, object] = {"samples": int(cells["#iterations"])} if "#iterations" in cells else {}
    for unit in _TO_GB:
        if f"BW average[{unit}]" in cells:
            return _bandwidth(figures, unit, **more)
    more |= {key: cells[f"{name}[usec]"] for name, key in _LATENCIES.items() if f"{name}[usec]" in cells}
    more |= {"percentiles": {"99.9": cells[tail]}} if (tail := "99.9% percentile[usec]") in cells else {}
    for column, statistic in (("t_typical[usec]", "median"), ("t_avg[usec]", "mean")):
        if column in cells:
            return {"latency": metric(figures[column], "us", statistic, **more)}
    return {}


def _pattern(column: str) -> str:
    """A figure with fewer decimals was cut short."""
    return COUNT if column.startswith("#") else rf"{COUNT}\.[0-9]{{{6 if 'Mpps' in column else 2},9}}"


def _row(columns: list[str], line: Line, params: Params) -> Row | None:
    if not re.fullmatch(" ".join(map(_pattern, columns)), line.text):
        return None
    words = line.text.split()
    metrics = _metrics(dict(zip(columns, map(printed, words), strict=True)))
    return Row(line.number, params | {"bytes": int(words[0])}, metrics) if metrics else None


def _params(test: str, settings: dict[str, object]) -> Params:
    queues = str(settings.get("number_of_qps"))
    connection = str(settings.get("connection_type", UNKNOWN))
    qps = int(queues) if re.fullmatch(COUNT, queues) else UNKNOWN
    return {"test": test, "memory": UNKNOWN, "connection": connection, "qps": qps}


class _Parser:
    """Server and client often share a file. Then the title and the header come twice, and so does the last row."""

    def __init__(self) -> None:
        self.tables: list[Table] = []
        self._test = UNKNOWN
        self._columns: list[str] = []
        self._last_row = ""
        self._ruled = False
        # A header below rows is the other side's, or that of a test whose title is missing.
        self._second_header: Line | None = None

    def _begin(self, line: Line, test: str) -> None:
        self._second_header = None
        if not self.tables or self.tables[-1].rows or self.tables[-1].trouble or test != self._test:
            self.tables.append(Table("perftest", "perftest", line.number, shape={"ranks": 2}))
            self._test, self._columns, self._last_row = test, [], ""

    def _take_header(self, line: Line) -> None:
        columns = _COLUMN.findall(line.text)
        if not self.tables or self._columns not in ([], columns):
            self._test = ""
            self._begin(line, UNKNOWN)
        elif self.tables[-1].ended:
            self._second_header = line
        self._columns, self._ruled = columns, True

    def _take_row(self, line: Line) -> None:
        if self._ruled and line.text == self._last_row:
            return
        if self._second_header:
            columns = self._columns
            self._begin(self._second_header, UNKNOWN)
            self._columns = columns
        table = self.tables[-1]
        if row := _row(self._columns, line, _params(self._test, table.notes)):
            table.rows.append(row)
            self._last_row, self._ruled, table.ended = line.text, False, False
        elif not table.ended:
            table.note_damage(line)

    def take(self, line: Line) -> None:
        if title := _TITLE.match(line.text):
            self._begin(line, slug(title[1]))
        elif _HEADER.match(line.text):
            self._take_header(line)
        elif not self.tables:
            return
        elif line.text.startswith("---"):
            self._ruled = True
            if (table := self.tables[-1]).rows and not table.ended:
                table.ended, table.footer = True, line.number
        elif self._columns and _LOOKS_LIKE_A_ROW.search(line.text):
            self._take_row(line)
        elif self.tables[-1].ended:
            return
        elif settings := _SETTING.findall(line.text):
            self.tables[-1].notes |= {slug(name): value for name, value in settings}
        elif _FAILURE.search(line.text):
            self.tables[-1].note_trouble(line.number, quoted_with_host(line))


def _parse(lines: list[Line]) -> Iterator[Table]:
    parser = _Parser()
    for line in lines:
        parser.take(line)
    yield from parser.tables


def _learn(table: Table, above: list[Line], command: list[str]) -> None:
    """It says nothing of host memory, so silence may also mean that its first lines were not kept."""
    said = " ".join(line.text for line in above if _ALLOCATION.search(line.text))
    if said:
        kind = re.search(r"for type CUDA_MEM_(\w+)", said)
        table.fill(memory=_CUDA_TYPES.get(kind[1], "device") if kind else "device")
    elif any(re.match("--use_(cuda|rocm)", word) for word in command) and "--cuda_mem_type" not in " ".join(command):
        table.fill(memory="device")
    if gpus := [found[1] for line in above if (found := re.search(r"device name = \[(.{1,100})\]$", line.text))]:
        table.notes["gpus"] = sorted(set(gpus))


_SIGNS = (*(f"{verb}{_KIND} Test{END}" for verb in _VERBS), _HEADER.pattern)
TOOL = Tool("perftest", _SIGNS, _parse, r"ib_(?:send|write|read|atomic)_(?:bw|lat)", _learn)

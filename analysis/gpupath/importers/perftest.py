"""perftest: ib_write_bw, ib_send_lat and their kin."""

import re
from collections.abc import Iterator

from gpupath.importers.model import COUNT, GB_IN_A_MIB, Metrics, Row, Table, Tool, metric, slug
from gpupath.logs import Line
from gpupath.results import UNKNOWN, Params

_TITLE = re.compile(r"((?:Send|RDMA_|Atomic)[\w ]{0,60}(?:BW|Latency)[\w ]{0,30}) Test$")
_HEADER = re.compile(r"#bytes ")
_COLUMN = re.compile(r"#\w+|tps average|[^ \[#][^\[]{0,30}\[[^\]]{1,12}\]")
_SETTING = re.compile(r"(Device|Number of qps|Connection type|Link type|Mtu|TX depth) ?: (\S+)")
_LOOKS_LIKE_A_ROW = re.compile(r"^[0-9]+($| [0-9])|[0-9] [0-9]+( [0-9]+\.[0-9]{2}){2}")
_FAILURE = re.compile(r"Completion with error|Failed (status|to)|Couldn't|Unable to")
# Its MB has always been 2^20 bytes, and newer versions call it MiB.
_TO_GB = {"MB/sec": GB_IN_A_MIB, "MiB/sec": GB_IN_A_MIB, "Gb/sec": 1 / 8}
_LATENCIES = {"t_avg": "mean", "t_stdev": "sd", "t_min": "min", "t_max": "max", "99% percentile": "p99"}


def _metrics(cells: dict[str, float]) -> Metrics:
    more: dict[str, object] = {"samples": int(cells["#iterations"])} if "#iterations" in cells else {}
    for unit, factor in _TO_GB.items():
        if (average := cells.get(f"BW average[{unit}]")) is not None:
            # A peak of zero was not measured.
            peak = {"max": round(top * factor, 9)} if (top := cells.get(f"BW peak[{unit}]")) else {}
            rate = {"rate": metric(cells["MsgRate[Mpps]"] * 1e6, "msg/s", "mean")} if "MsgRate[Mpps]" in cells else {}
            return {"bandwidth": metric(average * factor, "GB/s", "mean", **more, **peak), **rate}
    more |= {key: cells[f"{name}[usec]"] for name, key in _LATENCIES.items() if f"{name}[usec]" in cells}
    more |= {"percentiles": {"99.9": cells[tail]}} if (tail := "99.9% percentile[usec]") in cells else {}
    for column, statistic in (("t_typical[usec]", "median"), ("t_avg[usec]", "mean")):
        if column in cells:
            return {"latency": metric(cells[column], "us", statistic, **more)}
    return {}


def _pattern(column: str) -> str:
    """A figure with fewer decimals was cut short."""
    return COUNT if column.startswith("#") else rf"{COUNT}\.[0-9]{{{6 if 'Mpps' in column else 2},9}}"


def _row(columns: list[str], line: Line, params: Params) -> Row | None:
    if not re.fullmatch(" ".join(map(_pattern, columns)), line.text):
        return None
    words = line.text.split()
    metrics = _metrics(dict(zip(columns, map(float, words), strict=True)))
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

    def _begin(self, line: Line, test: str) -> None:
        if not self.tables or self.tables[-1].rows or self.tables[-1].trouble or test != self._test:
            self.tables.append(Table("perftest", "perftest", line.number, shape={"ranks": 2}))
            self._test, self._columns, self._last_row = test, [], ""

    def _take_row(self, table: Table, line: Line) -> None:
        if self._ruled and line.text == self._last_row:
            return
        if row := _row(self._columns, line, _params(self._test, table.notes)):
            table.rows.append(row)
            self._last_row, self._ruled = line.text, False
        else:
            table.note_damage(line)

    def take(self, line: Line) -> None:
        if title := _TITLE.match(line.text):
            self._begin(line, slug(title[1]))
        elif _HEADER.match(line.text):
            columns = _COLUMN.findall(line.text)
            if not self.tables or self._columns not in ([], columns):
                self._test = ""
                self._begin(line, UNKNOWN)
            self._columns, self._ruled = columns, True
        elif line.text.startswith("---"):
            self._ruled = True
        elif self._columns and _LOOKS_LIKE_A_ROW.search(line.text):
            self._take_row(self.tables[-1], line)
        elif settings := _SETTING.findall(line.text):
            self.tables[-1].notes |= {slug(name): value for name, value in settings}
        elif _FAILURE.search(line.text):
            self.tables[-1].note_trouble(line.number, line.text)
        elif not self._ruled:
            self.tables[-1].note_if_error(line)


def _parse(lines: list[Line]) -> Iterator[Table]:
    parser = _Parser()
    for line in lines:
        parser.take(line)
    yield from parser.tables


TOOL = Tool("perftest", re.compile(f"{_TITLE.pattern}|{_HEADER.pattern}"), _parse)

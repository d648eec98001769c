"""GDRCopy's gdrcopy_copylat and gdrcopy_copybw."""

import re
from collections.abc import Iterator

from gpupath.importers.logs import Line
from gpupath.importers.model import COUNT, GB_IN_A_MIB, Row, Table, Tool, metric, printed, runs_in

_HEADER = re.compile(r"Test Size\(B\) (Avg|Median)")
_TEST = r"gdr_copy_(?:to|from)_mapping|cuMemcpy_(?:H2D|D2H)"
_TIME = rf"({COUNT}\.[0-9]{{4}})"
_ANNOUNCEMENT = re.compile(rf"(writ|read)ing test, size=({COUNT}) ")
_BANDWIDTH = re.compile(rf"(write|read) BW: ({COUNT}(?:\.[0-9]{{1,9}})?(?:e[+-][0-9]{{2}})?) ?MB/s$")
_BEGINNING = re.compile(r"GPU id: ?0; name|selecting device \d")
_FOOTER = "closing gdrdrv"
_OF_OTHERS = re.compile(r"pin\.Time|[Pp]ing-pong|Round-trip latency")
_UNDER_WAY = re.compile(f"selecting device|{_HEADER.pattern}|{_ANNOUNCEMENT.pattern}")


def _read_latencies(table: Table, lines: list[Line]) -> None:
    statistic = ""
    for line in lines:
        if line.text == _FOOTER:
            statistic = ""
        elif header := _HEADER.match(line.text):
            statistic = "mean" if header[1] == "Avg" else "median"
        elif re.match(rf"({_TEST})($| [0-9])", line.text):
            # With the median comes the least time.
            row = re.fullmatch(
                rf"({_TEST}) ({COUNT}) {_TIME}" + (f" {_TIME}" if statistic == "median" else "()"), line.text
            )
            if row and statistic:
                latency = metric(printed(row[3]), "us", statistic, **({"min": float(row[4])} if row[4] else {}))
                table.rows.append(Row(line.number, {"test": row[1], "bytes": int(row[2])}, {"latency": latency}))
            else:
                table.note_damage(line)


def _read_bandwidths(table: Table, lines: list[Line]) -> None:
    announced: re.Match[str] | None = None
    for line in lines:
        if announcement := _ANNOUNCEMENT.match(line.text):
            announced = announcement
        elif re.match("(write|read) BW", line.text):
            result = _BANDWIDTH.match(line.text)
            if result and announced and result[1].startswith(announced[1]):
                # Its MB is 2^20 bytes.
                bandwidth = metric(printed(result[2]).times(GB_IN_A_MIB), "GB/s", "mean")
                table.rows.append(
                    Row(line.number, {"test": result[1], "bytes": int(announced[2])}, {"bandwidth": bandwidth})
                )
            else:
                table.note_damage(line)
            announced = None


def _begins(line: Line, run: list[Line]) -> bool:
    return bool(_BEGINNING.match(line.text)) and any(_UNDER_WAY.match(earlier.text) for earlier in run)


def _parse(lines: list[Line]) -> Iterator[Table]:
    for run in runs_in(lines, _begins):
        table = Table("gdrcopy", "GDRCopy", run[0].number, shape={"ranks": 1, "nodes": 1, "gpus": 1})
        _read_latencies(table, run)
        _read_bandwidths(table, run)
        text = "\n".join(line.text for line in run)
        table.footer = next((line.number for line in run if line.text == _FOOTER), 0)
        table.ended = bool(table.footer)
        if chosen := re.search(r"^selecting device (\d+)$", text, re.MULTILINE):
            table.notes["gpus"] = re.findall(rf"^GPU id: ?{chosen[1][:9]}; name: ([^;]*)", text, re.MULTILINE)
            if not table.ended:
                table.note_trouble(table.last_line, f"its output ends here, before '{_FOOTER}'")
        # GDRCopy's other programs begin in the same way.
        if _HEADER.search(text) or _ANNOUNCEMENT.search(text) or not (table.ended or _OF_OTHERS.search(text)):
            yield table


_SIGNS = (r"GPU id: ?0; name", _HEADER.pattern, r"writing test, size=\d", r"reading test, size=\d")
TOOL = Tool("GDRCopy", _SIGNS, _parse, r"(?:gdrcopy_)?copy(?:lat|bw)")

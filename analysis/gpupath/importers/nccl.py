"""nccl-tests. A row is one case: its main figures are the out-of-place ones."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from gpupath.importers.model import COUNT, Metrics, Row, Table, Tool, metric, runs_in
from gpupath.logs import Line
from gpupath.results import UNKNOWN, Params

# The lines that can begin a run, in the order in which they come.
_OPENINGS = ("# nccl-tests version", "# Collective test starting", "# nThread", "# size count")
_RANK = re.compile(r"# Rank (\d{1,9}) (?:Group (\d+) )?Pid \d+ on (\S+) device \d+ \[\S*\] ?(.*)")
_FIGURE = re.compile(r"[0-9]{1,18}(\.[0-9]{1,9})?(e[+-][0-9]{2})?")
_ROW_START = re.compile(r"[0-9]+ [0-9]+( [a-z]|$)")
_TIMESTAMP = re.compile(r" ?\d{4}-\d\d-\d\d \d\d:\d\d:\d\d$")
_WRONG = "wrong data, by nccl-tests' own check"


@dataclass(frozen=True)
class _Columns:
    #: From size to root.
    leading: list[str]
    #: From time on. They come twice: out of place, then in place.
    each: list[str]


def _columns(text: str) -> _Columns | None:
    names = [name for name in text.split()[1:] if name != "timestamp"]
    first = next((at for at, name in enumerate(names) if name in ("time", "cputime")), len(names))
    each = names[first : first + (len(names) - first) // 2]
    whole = names[first:] == 2 * each and each[1:3] == ["algbw", "busbw"] and each[3:4] in (["#wrong"], ["error"])
    return _Columns(names[:first], each) if whole and names[2] == "type" else None


def _params(columns: _Columns, words: list[str]) -> Params | None:
    # Some versions leave redop blank where there is no reduction.
    names = [name for name in columns.leading if name != "redop" or len(words) == len(columns.leading)]
    cells = dict(zip(names, words, strict=False))
    redop, root = cells.get("redop", "none"), cells.get("root", "-1")
    if len(names) != len(words) or not re.fullmatch(f"{COUNT} -?{COUNT} [a-z]+", f"{cells['size']} {root} {redop}"):
        return None
    rooted: Params = {"root": int(root)} if int(root) >= 0 else {}
    return {"type": cells["type"], "redop": redop, **rooted, "bytes": int(cells["size"])}


def _metrics(cells: dict[str, str], suffix: str) -> Metrics:
    figures = {name: float(text) for name, text in cells.items() if text != "N/A"}
    spread = {name[2:]: figures[name] for name in ("i_min", "i_max", "i_p99") if name in figures}
    time, name = ("time", "latency") if "time" in figures else ("cputime", "cpu_time")
    found = {name + suffix: metric(figures[time], "us", "mean", **spread)}
    for column, name in (("busbw", "bandwidth"), ("algbw", "algorithm_bandwidth")):
        # 0.00 says only that the message was short.
        if figures[column] > 0:
            found[name + suffix] = metric(figures[column], "GB/s", "mean")
    return found


def _row(columns: _Columns, line: int, words: list[str]) -> Row | None:
    width = len(columns.each)
    params = _params(columns, words[: -2 * width])
    if params is None:
        return None
    apart, in_place = (
        dict(zip(columns.each, half, strict=True)) for half in (words[-2 * width : -width], words[-width:])
    )
    check = columns.each[3]
    for name, text in (*apart.items(), *in_place.items()):
        if not (_FIGURE.fullmatch(text) or (name == check and text == "N/A")):
            return None
    # Where only the first half is checked, as in alltoall, the operation has no in-place form.
    halves = {"": apart} | ({"_in_place": in_place} if in_place[check] != "N/A" or apart[check] == "N/A" else {})
    row = Row(line, params, {k: v for suffix, half in halves.items() for k, v in _metrics(half, suffix).items()})
    errors = [float(half[check]) for half in halves.values() if half[check] != "N/A"]
    row.validated = len(errors) == len(halves)
    if any(errors):
        row.evidence[check] = max(errors)
        if check == "#wrong":
            row.fail(f"{_WRONG}: {apart[check]} wrong out of place, {in_place[check]} in place")
    return row


def _describe(table: Table, comments: list[str]) -> Params:
    text = "\n".join(comments)
    if version := re.search(r"nccl-tests version (\S+).*nccl-library=(\d+)", text):
        table.tool, table.notes["nccl"] = f"nccl-tests {version[1]}", version[2]
    ranks = {int(rank[1]): rank for comment in comments if (rank := _RANK.match(comment))}
    if ranks and len(ranks) == max(ranks) + 1:
        table.shape = {"ranks": len(ranks), "nodes": len({rank[3] for rank in ranks.values()}), "gpus": len(ranks)}
    table.notes["hosts"] = sorted({rank[3] for rank in ranks.values()})
    table.notes["gpus"] = sorted({rank[4] for rank in ranks.values()})
    program = re.search(r"Collective test (?:starting|concluded): (?:\S*/)?(\w+?)(?:_perf\w*)?$", text, re.MULTILINE)
    groups = len({rank[2] for rank in ranks.values()})
    return {"test": program[1] if program else UNKNOWN, "memory": "device"} | ({"groups": groups} if groups > 1 else {})


def _without_log(text: str, hosts: list[str]) -> str:
    """A row is printed in parts, and NCCL's log lines land between them, with no space before the host's name."""
    log = re.search(r":\d+:\d+ \[\d+\] (\S+ )?NCCL (INFO|WARN|TRACE)", text) if " NCCL " in text else None
    if not log:
        return _TIMESTAMP.sub("", text)
    before = text[: log.start()]
    host = max((host for host in hosts if before.endswith(host)), key=len, default="")
    return before.removesuffix(host) if host else before.rpartition(" ")[0]


def _read_rows(table: Table, columns: _Columns, lines: list[Line], hosts: list[str]) -> None:
    begun: Line | None = None
    for line in lines:
        text = _without_log(line.text, hosts).strip()
        if _ROW_START.match(text):
            if begun:
                table.note_damage(begun)
            begun = Line(line.number, text)
        elif begun and re.fullmatch(r"[0-9][0-9.e+ NA/-]*", text):
            begun = Line(begun.number, f"{begun.text} {text}")
        elif re.search(r"Test (\w+ )?(failure|timeout)", text):
            table.note_trouble(line.number, text)
        elif re.search(r"[0-9] [a-z]\w+ .*[0-9]\.[0-9]{2} [0-9]+\.[0-9]{2} ", text[:400]):
            table.note_damage(line)
        if begun and (row := _row(columns, begun.number, begun.text.split())):
            table.rows.append(row)
            begun = None
    if begun:
        table.note_damage(begun)


def _judge(table: Table, columns: _Columns, run: list[Line]) -> None:
    """The older `error` column is a rounding error, which only the footer judges."""
    footer = next((line for line in run if re.match(r"# Out of bounds values : \d+ (OK|FAILED)", line.text)), None)
    failed = footer is not None and "FAILED" in footer.text
    if columns.each[3] == "error":
        for row in table.rows:
            row.validated &= footer is not None
            if footer and failed and "error" in row.evidence:
                row.fail(f"{_WRONG} on line {footer.number}, which does not say in which row")
    if footer and failed and all(row.status == "ok" for row in table.rows):
        for row in table.rows:
            row.fail(f"{_WRONG} on line {footer.number}, which does not say in which row")
    last = f"maxBytes {table.rows[-1].params['bytes']} " if table.rows else None
    if not footer and not (last and any(last in line.text for line in run)):
        table.note_trouble(run[-1].number, "its output ends here, without the footer")


def _opening(line: Line) -> int:
    return next((at for at, words in enumerate(_OPENINGS) if line.text.startswith(words)), -1)


def _begins(line: Line, run: list[Line]) -> bool:
    return (own := _opening(line)) >= 0 and any(_opening(earlier) >= own for earlier in run)


def _parse(lines: list[Line]) -> Iterator[Table]:
    for run in runs_in(lines, _begins):
        table = Table("nccl-tests", "nccl-tests", run[0].number)
        comments = [line.text for line in run if line.text.startswith("#")]
        params = _describe(table, comments)
        hosts = list({rank[3] for comment in comments if (rank := _RANK.match(comment))})
        header = next((at for at, line in enumerate(run) if line.text.startswith(_OPENINGS[-1])), None)
        if header is not None and (columns := _columns(run[header].text)):
            _read_rows(table, columns, [line for line in run[header:] if not line.text.startswith("#")], hosts)
            _judge(table, columns, run)
        for row in table.rows:
            row.params = params | row.params
        yield table


TOOL = Tool("nccl-tests", re.compile("|".join(_OPENINGS)), _parse)

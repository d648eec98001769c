"""ucx_perftest, as a table or as CSV. Its rows before the final one only show progress."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from gpupath.importers.model import COUNT, GB_IN_A_MIB, Metrics, Row, Table, Tool, metric, runs_in, slug
from gpupath.logs import Line
from gpupath.results import UNKNOWN, Params

_FACT = re.compile(r"\| (API|Test|Send memory|Recv memory|Message size): (.{1,200}?) \|$")
_HEADING = re.compile(r"\|[ |]*(\w+) \(usec\) \| bandwidth \(MB/s\)")
_HEADER = re.compile(r"\| (?:(Stage|Test) \| )?# iterations \| (typical|[\d.]+%ile)")
_CSV = re.compile(r"(?:[^,]{0,200},){0,9}iterations,(typical|[\d.]+_percentile)_lat,")
_BATCH_NAME = re.compile(r"\+([^+-][^+]*?)[+-]{2}")
_WHOLE, _TIME, _RATE = r"([0-9][0-9,]{0,24})", rf"({COUNT}\.[0-9]{{3}})", rf"({COUNT}\.[0-9]{{2}})"
_ROW = re.compile(
    rf"(?:(.{{0,200}}?) ??)??{_WHOLE} {_TIME} {_TIME} {_TIME} {_RATE} {_RATE} {_WHOLE} {_WHOLE}( [a-z].*)?"
)
# The sum over several threads has only the overall columns.
_THREADS = re.compile(rf"(?:(.{{0,200}}?) ??)??{_WHOLE} {_TIME} {_RATE} {_WHOLE}")
_MEMORIES = {"host": "pageable", "cuda": "device"}


@dataclass
class _Form:
    #: Of its times: latency, or in a streaming test overhead.
    time: str = "overhead"
    percentile: str = "50"
    csv: bool = False
    marks_final: bool = False


def _figures(form: _Form, text: str) -> tuple[str, Metrics] | None:
    """The row's label and metrics. Its MB is 2^20 bytes."""
    if form.csv:
        text = " ".join(text.replace(",", " ").split())
    if row := _ROW.fullmatch(text):
        iterations, typical, _, time, _, bandwidth, _, rate = (
            float(cell.replace(",", "")) for cell in row.groups()[1:9]
        )
        # A whole number that was cut short shows only in this.
        if abs(rate * time - 1e6) > 0.3e6 + rate * 0.001 + time:
            return None
        more, extra = {"percentiles": {form.percentile: typical}}, {"rate": metric(rate, "msg/s", "mean")}
    elif row := _THREADS.fullmatch(text):
        iterations, time, bandwidth = (float(cell.replace(",", "")) for cell in row.groups()[1:4])
        more, extra = {}, {}
    else:
        return None
    return (row[1] or "").strip(), {
        form.time: metric(time, "us", "mean", samples=int(iterations), **more),
        "bandwidth": metric(bandwidth * GB_IN_A_MIB, "GB/s", "mean"),
        **extra,
    }


def _params(facts: dict[str, str], name: str) -> Params:
    size = facts.get("Message size", "")
    source, target = (facts.get(f"{end} memory", UNKNOWN) for end in ("Send", "Recv"))
    layer = "uct " if facts.get("API") == "transport layer" else ""
    return {
        "test": name or (slug(layer + facts["Test"]) if "Test" in facts else UNKNOWN),
        "src": _MEMORIES.get(source, source),
        "dst": _MEMORIES.get(target, target),
        # A batch file can change the size for each test.
        "bytes": int(size) if re.fullmatch(COUNT, size) and not name else UNKNOWN,
    }


def _learn(form: _Form, text: str) -> bool:
    """Whether the line is a part of the header."""
    if heading := _HEADING.match(text):
        form.time = "latency" if heading[1] == "latency" else "overhead"
    elif header := _HEADER.match(text) or _CSV.match(text):
        rank = re.match(r"\d{1,3}(\.\d)?", header[header.re.groups])
        form.percentile = f"{float(rank[0]):g}" if rank else "50"
        form.csv, form.marks_final = header.re is _CSV, header[1] == "Stage"
    return bool(heading or header)


def _table(lines: list[Line]) -> Table:
    table = Table("ucx_perftest", "ucx_perftest", lines[0].number)
    form, facts, batch = _Form(), dict[str, str](), ""
    rows: dict[str, Row] = {}
    unfinished: Line | None = None
    for line in lines:
        if fact := _FACT.match(line.text):
            facts[fact[1]] = fact[2]
        elif name := _BATCH_NAME.match(line.text):
            batch = name[1]
        elif _learn(form, line.text):
            continue
        elif found := _figures(form, line.text[:1000]):
            label, metrics = found
            if "[thread" in label or (form.marks_final and not label.endswith("Final:")):
                unfinished = line
            else:
                test = batch or label.removesuffix("Final:").strip()
                rows[test], unfinished = Row(line.number, _params(facts, test), metrics), None
        elif re.match(r"Final:|[0-9][0-9,]*[ ,]+[0-9]+[.,][0-9]", line.text):
            table.note_damage(line)
        elif not rows or unfinished or batch:
            table.note_if_error(line)
    if unfinished:
        table.note_trouble(unfinished.number, "its output ends here, before the final row")
    table.rows = list(rows.values())
    return table


def _begins(line: Line, run: list[Line]) -> bool:
    if line.text.startswith("| API:"):
        return True
    if _HEADING.match(line.text) or _CSV.match(line.text):
        return any(_HEADER.match(earlier.text) or _CSV.match(earlier.text) for earlier in run)
    return False


def _parse(lines: list[Line]) -> Iterator[Table]:
    for run in runs_in(lines, _begins):
        # A server prints what the test is, and no figures.
        if any(_HEADER.match(line.text) or _CSV.match(line.text) or _HEADING.match(line.text) for line in run):
            yield _table(run)


TOOL = Tool("ucx_perftest", re.compile(rf"\| API: |{_HEADING.pattern}|{_CSV.pattern}"), _parse)

"""ucx_perftest, as a table or as CSV. Its rows before the final one only show progress."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from gpupath.importers.logs import Line
from gpupath.importers.model import (
    COUNT,
    GB_IN_A_MIB,
    Metrics,
    Row,
    Table,
    Tool,
    figure_of,
    metric,
    option,
    printed,
    runs_in,
    slug,
)
from gpupath.records.definition import Params
from gpupath.records.model import UNKNOWN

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
_MEMORIES = {"host": "pageable", "cuda": "device", "cuda-managed": "managed"}


@dataclass
class _Form:
    #: Of its times: latency, or in a streaming test overhead.
    time: str = "overhead"
    percentile: str = "50"
    csv: bool = False
    marks_final: bool = False
    only_final: bool = False


def _figures(form: _Form, text: str) -> tuple[str, Metrics] | None:
    """The row's label and metrics. Its MB is 2^20 bytes."""
    if form.csv:
        text = " ".join(text.replace(",", " ").split())
    if row := _ROW.fullmatch(text):
        iterations, typical, _, time, _, bandwidth, _, rate = (printed(c.replace(",", "")) for c in row.groups()[1:9])
        # A whole number that was cut short shows only in this.
        if abs(rate.value * time.value - 1e6) > 0.3e6 + rate.value * 0.001 + time.value:
            return None
        time, rate = time.refined(rate.inverse(1e6)), rate.refined(time.inverse(1e6))
        more, extra = {"percentiles": {form.percentile: typical.value}}, {"rate": metric(rate, "msg/s", "mean")}
    elif row := _THREADS.fullmatch(text):
        iterations, time, bandwidth = (printed(cell.replace(",", "")) for cell in row.groups()[1:4])
        more, extra = {}, {}
    else:
        return None
    return (row[1] or "").strip(), {
        form.time: metric(time, "us", "mean", samples=int(iterations.value), **more),
        "bandwidth": metric(bandwidth.times(GB_IN_A_MIB), "GB/s", "mean"),
        **extra,
    }


def _fits(metrics: Metrics, size: str) -> bool:
    """Whether a row can be of this size, which the server or a command gave."""
    if "rate" not in metrics or not re.fullmatch(COUNT, size):
        return True
    bandwidth, derived = figure_of(metrics["bandwidth"]), figure_of(metrics["rate"]).times(int(size) / 1e9)
    return abs(bandwidth.value - derived.value) <= 0.02 * bandwidth.value + bandwidth.rounding + 2 * derived.rounding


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


def _read_header(form: _Form, text: str) -> bool:
    """Whether the line is a part of the header."""
    if heading := _HEADING.match(text):
        form.time = "latency" if heading[1] == "latency" else "overhead"
    elif header := _HEADER.match(text) or _CSV.match(text):
        rank = re.match(r"\d{1,3}(\.\d)?", header[header.re.groups])
        form.percentile = f"{float(rank[0]):g}" if rank else "50"
        form.csv, form.marks_final = header.re is _CSV, header[1] == "Stage"
        form.only_final = header[1] == "Test"
    return bool(heading or header)


def _facts(lines: list[Line]) -> dict[str, str]:
    return {fact[1]: fact[2] for line in lines if (fact := _FACT.match(line.text))}


def _table(lines: list[Line], facts: dict[str, str]) -> Table:
    table = Table("ucx_perftest", "ucx_perftest", lines[0].number)
    form, batch = _Form(), ""
    rows: dict[str, Row] = {}
    unfinished: Line | None = None
    for line in lines:
        if name := _BATCH_NAME.match(line.text):
            batch = name[1]
        elif _read_header(form, line.text):
            continue
        elif found := _figures(form, line.text[:1000]):
            label, metrics = found
            if "[thread" in label or (form.marks_final and not label.endswith("Final:")):
                unfinished = unfinished if table.ended else line
            elif (test := batch or label.removesuffix("Final:").strip()) or not table.ended:
                own = facts if test or _fits(metrics, facts.get("Message size", "")) else {}
                rows[test], unfinished = Row(line.number, _params(own, test), metrics), None
                # Nothing shows how many tests a batch has.
                table.ended = (form.marks_final or form.only_final) and not test
        elif not table.ended and re.match(r"Final:|[0-9][0-9,]*[ ,]+[0-9]+[.,][0-9]", line.text):
            table.note_damage(line)
    if unfinished:
        table.note_trouble(unfinished.number, "its output ends here, before the final row")
    table.rows = list(rows.values())
    return table


def _has_header(run: list[Line]) -> bool:
    return any(_HEADER.match(line.text) or _CSV.match(line.text) for line in run)


def _begins(line: Line, run: list[Line]) -> bool:
    if line.text.startswith("| API:"):
        # In a file that both write, the server's facts can stand between the client's header and its rows.
        return bool(_facts(run)) or any(re.match(r"Final:|(\S+[ ,])?[0-9,]+[ ,][0-9]+\.", each.text) for each in run)
    return bool(_HEADING.match(line.text) or _CSV.match(line.text)) and _has_header(run)


def _parse(lines: list[Line]) -> Iterator[Table]:
    runs = list(runs_in(lines, _begins))
    facts = [_facts(run) for run in runs]
    # A server prints what the test is, and no figures. With its output buffered, that follows the client's.
    if not facts[0] and not _has_header(runs[-1]):
        facts = [*facts[1:], {}]
    for run, own in zip(runs, facts, strict=True):
        if _has_header(run) or any(_HEADING.match(line.text) for line in run):
            yield _table(run, own)


def _learn(table: Table, _above: list[Line], command: list[str]) -> None:
    if command and not option(command, "-b"):
        if memories := [_MEMORIES.get(name, name) for name in re.findall(r"[a-z-]+", option(command, "-m"))]:
            table.fill(src=memories[0], dst=memories[-1])
        if re.fullmatch(COUNT, size := option(command, "-s")) and all(_fits(row.metrics, size) for row in table.rows):
            table.fill(bytes=int(size))
    for row in table.rows:
        if isinstance(known := row.params["bytes"], int) and known and "rate" in row.metrics:
            derived = figure_of(row.metrics["rate"]).times(known / 1e9)
            row.metrics["bandwidth"] = metric(figure_of(row.metrics["bandwidth"]).refined(derived), "GB/s", "mean")


_SIGNS = (
    r"\| API: ",
    r"\| (?:(?:Stage|Test) \| )?# iterations \| ",
    r"(?<![\w.,-])(?:[\w.-]{1,200},){0,9}iterations,(?:typical|[\d.]+_percentile)_lat,",
)
TOOL = Tool("ucx_perftest", _SIGNS, _parse, "ucx_perftest", _learn, (_HEADING.pattern, _CSV.pattern))

"""Finds the tools' tables in a text, and makes each a run in gpupath's format."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gpupath import logs, reader
from gpupath.errors import Refusal
from gpupath.importers import gdrcopy, nccl, nvbandwidth, osu, perftest, ucx
from gpupath.importers.given import Given
from gpupath.importers.model import Row, Table, Tool
from gpupath.results import UNKNOWN, Params
from gpupath.units import format_bytes

Record = dict[str, Any]
TOOLS = [osu.TOOL, nccl.TOOL, nvbandwidth.TOOL, perftest.TOOL, ucx.TOOL, gdrcopy.TOOL]
_UNCHECKED = {"code": "unchecked", "message": "another tool measured it, and does not say that it checked the data"}


def _tool_of(line: logs.Line) -> Tool | None:
    return next((tool for tool in TOOLS if tool.sign.match(line.text)), None)


def _sections(lines: list[logs.Line]) -> Iterator[tuple[Tool, list[logs.Line]]]:
    """A tool's lines last until another tool's begin. Labelled ranks or hosts that each print tables are kept apart."""
    signs = [_tool_of(line) for line in lines]
    speakers = {line.speaker for line, tool in zip(lines, signs, strict=True) if tool}
    current: dict[str, tuple[Tool, list[logs.Line]]] = {}
    latest = ""
    for line, tool in zip(lines, signs, strict=True):
        speaker = line.speaker if line.speaker in speakers else latest
        if tool and (speaker not in current or current[speaker][0] is not tool):
            if speaker in current:
                yield current[speaker]
            current[speaker] = tool, []
        latest = speaker if tool else latest
        if speaker in current:
            current[speaker][1].append(line)
    yield from current.values()


def tables_in(text: str) -> list[Table]:
    lines = list(logs.cleaned(reader.lines_of(text)))
    tables = sorted((table for tool, own in _sections(lines) for table in tool.parse(own)), key=lambda each: each.line)
    for table in tables:
        if not table.rows:
            table.note_trouble(table.line, "what begins here has no row in a form that gpupath reads")
    return tables


def _check_size(file: Path, row: Row, params: Params) -> None:
    """A size that the user gives must fit the row's own bandwidth and message rate."""
    if row.params["bytes"] != UNKNOWN or params["bytes"] == UNKNOWN or not {"bandwidth", "rate"} <= row.metrics.keys():
        return
    bandwidth, rate = (float(str(row.metrics[name]["value"])) for name in ("bandwidth", "rate"))
    size = int(params["bytes"])
    # Both figures are rounded.
    if rate > 0 and abs(size * rate - bandwidth * 1e9) > 0.02 * bandwidth * 1e9 + size + 1e4:
        fitting = format_bytes(bandwidth * 1e9 / rate)
        raise Refusal(f"{file}:{row.line}: --bytes {size} does not fit this row, whose figures are of about {fitting}")


def _case(file: Path, table: Table, row: Row, given: Given) -> Record:
    params = given.params_of(row)
    _check_size(file, row, params)
    evidence = {"tool": table.tool, "line": row.line, "transport": UNKNOWN, **row.evidence}
    if row.status == "failed" and row.metrics:
        evidence["printed"] = {name: figure["value"] for name, figure in row.metrics.items()}
    ok = row.status == "ok"
    return {
        "benchmark": table.benchmark,
        "shape": given.shape_of(table),
        "params": params,
        "status": row.status,
        **({} if ok else {"reason": f"{file}:{row.line}: {row.reason}" if row.status == "failed" else row.reason}),
        "verified": row.validated,
        "metrics": row.metrics if ok else {},
        "evidence": evidence | ({"checked_by": table.tool} if row.validated else {}),
        "warnings": [_UNCHECKED] if ok and not row.validated else [],
    }


def _run(file: Path, table: Table, given: Given) -> Iterator[tuple[str, Record]]:
    source = {"tool": table.tool, "file": str(file), "line": table.line, **table.notes}
    if table.trouble:
        line, cause = table.trouble
        if re.match(r"a damaged row, .* \d+,\d{2}\b", cause):
            cause += "; if those are decimal commas, run the tool with LC_ALL=C"
        source["trouble"] = f"{file}:{line}: this run of {table.tool} is incomplete: {cause}"
    cases = [_case(file, table, row, given) for row in table.rows]
    yield "run", {"source": source}
    yield "plan", {"benchmark": table.benchmark, "cases": [case["params"] for case in cases]}
    yield from (("case", case) for case in cases)
    if not table.trouble:
        counts = Counter(row.status for row in table.rows)
        yield "end", {status: counts[status] for status in ("ok", "skipped", "failed")}


def records_of(file: Path, text: str, given: Given) -> list[Record]:
    """None if no tool's output is in the text. The same text always gives the same run ids."""
    digest = hashlib.sha256(text.encode()).hexdigest()[:16]
    return [
        {"schema": reader.SCHEMA, "record": kind, "run": f"import-{digest}-{number}", **fields}
        for number, table in enumerate(tables_in(text), start=1)
        for kind, fields in _run(file, table, given)
    ]

"""Finds the tools' tables in a text."""

import re
from bisect import bisect_left
from collections.abc import Iterator

from gpupath.base import inputs
from gpupath.importers import (
    endings,
    gdrcopy,
    imb,
    launches,
    logs,
    nccl,
    nccl_json,
    nvbandwidth,
    osu,
    p2p_sample,
    perftest,
    prefixes,
    ucx,
)
from gpupath.importers.logs import Line
from gpupath.importers.model import Table, Tool

TOOLS = [osu.TOOL, nccl.TOOL, nvbandwidth.TOOL, perftest.TOOL, ucx.TOOL, gdrcopy.TOOL, imb.TOOL, p2p_sample.TOOL]
_HEADERS = [re.compile(sign, re.MULTILINE) for tool in TOOLS for sign in tool.signs]
_BEGINNING = re.compile(
    "|".join(f"(?P<tool{at}>{'|'.join(tool.signs + tool.openings)})" for at, tool in enumerate(TOOLS))
)
_Found = list[tuple[Tool, Table]]


def _sections(lines: list[Line]) -> Iterator[tuple[Tool, list[Line]]]:
    """A tool's lines last until another tool's begin."""
    current: Tool | None = None
    own: list[Line] = []
    for line in lines:
        found = _BEGINNING.match(line.text)
        if found and (tool := TOOLS[int(str(found.lastgroup).removeprefix("tool"))]) is not current:
            yield from [(current, own)] if current else []
            current, own = tool, []
        own.append(line)
    yield from [(current, own)] if current else []


def _between(lines: list[Line], first: int, end: float) -> list[Line]:
    start, stop = (bisect_left(lines, number, key=lambda line: line.number) for number in (first, end))
    return lines[start:stop]


def _describe(found: _Found, lines: list[Line]) -> None:
    after = 0
    for tool, table in found:
        launches.learn(tool, table, _between(lines, after + 1, table.rows[0].line if table.rows else table.line))
        host = next((line.host for line in _between(lines, table.line, table.line + 1)), "")
        if host and not table.notes.get("hosts"):
            table.notes["hosts"] = [host]
        after = table.last_line


def _judge(tables: list[Table], lines: list[Line], cancellations: list[Line]) -> None:
    """Standard output is buffered, so a cancellation may stand above the table that it cut, or under another label."""
    if tables:
        endings.remark_on(tables[0], _between(lines, 0, tables[0].line), "before")
    for table, following in zip(tables, [*tables[1:], None], strict=False):
        own = _between(lines, table.line, following.line if following else float("inf"))
        endings.judge(table, own, [] if following else cancellations, followed=following is not None)
        if table.trouble and following:
            cancellations = [line for line in cancellations if line.number >= following.line]


def tables_in(text: str) -> list[Table]:
    lines = prefixes.without_prefixes(list(logs.cleaned(inputs.lines_of(text))), _HEADERS)
    cancellations = [line for line in lines if logs.is_cancellation(line.text)][:100]
    speakers: dict[str, list[Line]] = {}
    for line in lines:
        speakers.setdefault(line.speaker, []).append(line)
    tables = list(nccl_json.tables_in(text))
    for own in speakers.values():
        found = [(tool, table) for tool, section in _sections(own) for table in tool.parse(section)]
        _describe(found, own)
        _judge([table for _, table in found], own, cancellations)
        tables += (table for _, table in found)
    tables.sort(key=lambda table: table.line)
    nccl.remark_on_lone_processes(tables)
    for table in tables:
        if not table.rows:
            table.note_trouble(table.line, "what begins here has no row in a form that gpupath reads")
    return tables

"""The verdict, the advice and the tables as Markdown."""

import re
from collections.abc import Iterable, Iterator

from gpupath.charts.tables import Cell, Table
from gpupath.report.sections import Section
from gpupath.report.summary import Summary


def _plain(text: str) -> str:
    """Escapes text from a file, so that it cannot make a link, a tag or a column."""
    return re.sub(r"([\\`*\[\]<>|&~#$]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(text.split()))


def _with_code(line: str) -> str:
    """As `_plain`, but a plain name between backticks stays code."""
    return re.sub(r"\\`([\w, -]+)\\`", r"`\1`", _plain(line))


def _list(title: str, lines: Iterable[str]) -> Iterator[str]:
    if items := "\n".join(f"- {_with_code(line)}" for line in lines):
        yield from (title, items)


def _table(table: Table) -> Iterator[str]:
    def text(cell: Cell) -> str:
        return _plain(f"{cell.text} ({cell.note})" if cell.note else cell.text)

    rows = [map(_plain, table.columns), ["---"] * len(table.columns), *(map(text, row) for row in table.rows)]
    yield _plain(table.caption)
    yield "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _blocks(summary: Summary, claims: list[Table], sections: list[Section]) -> Iterator[str]:
    yield from ("# gpupath report", f"**{_plain(summary.verdict)}**", *map(_plain, [summary.basis, *summary.machine]))
    yield from _list("## Notices", summary.notices)
    yield from _list("## What failed", summary.problems)
    yield from _list("## What is suspect", [*summary.suspects, *summary.findings, *summary.warnings])
    yield from _list("## What to use", summary.advice)
    yield from _list("## At a glance", summary.headlines)
    yield from ["## The papers"] if claims else []
    for table in claims:
        yield from _table(table)
    for section in sections:
        yield f"## {_plain(section.name)}"
        yield _plain(section.summary)
        for table in section.tables:
            yield from _table(table)
        for data in section.launches:
            yield from _table(data.table)
            yield f"{data.rows_left_out:,} more rows are in results.csv." if data.rows_left_out else ""
            yield "Measured by:"
            yield "\n".join(f"    {' '.join(command.split())}" for command in data.commands)
        yield from _list("Skipped:", section.skips)
        yield from map(_plain, section.omissions)


def as_markdown(summary: Summary, claims: list[Table], sections: list[Section]) -> str:
    return "\n\n".join(filter(None, _blocks(summary, claims, sections))) + "\n"

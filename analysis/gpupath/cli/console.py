"""What several commands print."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import typer

if TYPE_CHECKING:
    from gpupath.records.results import Results


def progress(line: str) -> None:
    print(line, flush=True)


def remark(line: str) -> None:
    print(f"gpupath: {line}", file=sys.stderr)


def exit_with_report(results: "Results", folder: Path, basis: str = "") -> NoReturn:
    from gpupath.report.page import write_report

    summary = write_report(results, folder, basis)
    progress(f"\n{summary.as_text()}\nReport: {folder / 'report.html'}")
    raise typer.Exit(1 if summary.problems else 0)

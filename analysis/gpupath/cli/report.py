"""gpupath report."""

from pathlib import Path
from typing import Annotated

import typer

from gpupath.base import outputs
from gpupath.cli.console import exit_with_report


def command(
    results: Annotated[list[Path], typer.Argument(help="Result files or other tools' output, or folders of them.")],
    output: Annotated[Path, typer.Option(help="The folder for report.html, figures/ and results.csv.")],
) -> None:
    """Write a report from stored results."""
    from gpupath import importers

    outputs.check_folder(output)
    exit_with_report(importers.read(results), output)

"""gpupath suspects."""

from pathlib import Path
from typing import Annotated

import typer

from gpupath.base import terminal
from gpupath.base.errors import Refusal


def command(results: Annotated[list[Path], typer.Argument(help="Result files, or folders that hold them.")]) -> None:
    """Name the slow nodes, GPUs and links that the pairs benchmark found. Exits with 1 if there are any."""
    from gpupath.judge.pair_verdict import verdict_on
    from gpupath.records import reader

    found = reader.read(results)
    problems = found.problems()
    if not found.good("pairs") and not problems:
        raise Refusal("these results hold no measured case of gpupath-bench pairs")
    verdict = verdict_on(found)
    nothing = "Nothing is slower than its like." if verdict.judged else "Nothing was compared; that takes three alike."
    notices = (f"Notice: {remark}" for remark in found.remarks)
    terminal.show(*notices, *(f"FAILED: {problem}" for problem in problems), *(verdict.lines() or [nothing]))
    raise typer.Exit(1 if verdict.suspects or problems else 0)

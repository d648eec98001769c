"""The gpupath command."""

import re
import sys
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from gpupath import __version__, bench, launch, reader, suite
from gpupath.errors import Refusal
from gpupath.results import Results

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


class Profile(str, Enum):
    quick = "quick"
    full = "full"


def _print_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


@app.callback()
def _gpupath(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Measures the paths that data takes into, out of and between GPUs.

    Exit status: 0 all well, 1 something failed, 2 the request was refused.
    """


def _finish(results: Results, folder: Path) -> None:
    # Matplotlib takes a second to import, which a refusal should not wait for.
    from gpupath.report import write_report

    summary = write_report(results, folder)
    print(f"\n{summary.as_text()}\nReport: {folder / 'report.html'}")
    raise typer.Exit(1 if summary.problems else 0)


@app.command()
def run(
    profile: Annotated[Profile, typer.Option(help="How many sizes and combinations.")] = Profile.quick,
    output: Annotated[Path | None, typer.Option(help="A new or empty folder. [default: results/<run>]")] = None,
    only: Annotated[str | None, typer.Option(help="Only these benchmarks, as in p2p,halo.")] = None,
    budget: Annotated[str | None, typer.Option(help="Time for each case, as in 2s. [default: the profile's]")] = None,
) -> None:
    """Run the suite through ReFrame, then write the report."""
    known = [entry["name"] for entry in bench.listing()["benchmarks"]]
    chosen = [] if only is None else only.split(",")
    if unknown := [name for name in chosen if name not in known]:
        raise Refusal(f"--only: unknown benchmark '{unknown[0]}'; choose from {', '.join(known)}")
    if budget is not None and not re.fullmatch(r"(?=.*[1-9])\d*\.?\d+(us|ms|s)", budget):
        raise Refusal(f"--budget: '{budget}' is not a time above zero such as 500ms or 1.5s")
    launch.command(1)  # refuses now, and not in every test, if the launcher is gone
    folder = suite.new_folder(output)
    print(f"Running the {profile.value} suite into {folder}", flush=True)
    _finish(suite.run(folder, profile.value, budget, chosen, lambda line: print(line, flush=True)), folder)


@app.command()
def report(
    results: Annotated[list[Path], typer.Argument(help="Result files, or folders that hold them.")],
    output: Annotated[Path, typer.Option(help="The folder for report.html, figures/ and results.csv.")],
) -> None:
    """Write a report from stored results."""
    _finish(reader.read(results), output)


def main() -> None:
    try:
        app()
    except Refusal as refusal:
        print(f"gpupath: {refusal}", file=sys.stderr)
        sys.exit(2)

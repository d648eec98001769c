"""gpupath baseline."""

from pathlib import Path
from typing import Annotated

import typer

from gpupath.base import outputs
from gpupath.base.errors import Refusal
from gpupath.base.units import counted
from gpupath.cli.console import remark


def command(
    results: Annotated[list[Path], typer.Argument(help="Good runs: result files, or folders that hold them.")],
    output: Annotated[Path, typer.Option(help="The JSON file to write, for gpupath run --references.")],
    tolerance: Annotated[
        float | None, typer.Option(help="The least margin, in percent. [default: 10, or 25 from one run]")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the output file if it exists.")] = False,
) -> None:
    """Write references from good runs, with bounds from the spread between them."""
    from gpupath.judge import baseline, references
    from gpupath.records import reader

    if output.suffix == ".jsonl":
        raise Refusal(f"--output {output} would be taken for results; end its name in .json")
    outputs.check_format(output, "JSON, so end its name in .json", ".json")
    found = reader.read(results)
    for line in found.remarks:
        remark(line)
    omissions: list[str] = []
    made = baseline.make(found, tolerance, omissions.append)
    outputs.write_output(output, references.as_text(made), overwrite=overwrite)
    print(f"Wrote {counted(len(made), 'reference')} to {output}", *omissions, *baseline.remarks(made), sep="\n")

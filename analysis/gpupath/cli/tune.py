"""gpupath tune."""

from pathlib import Path
from typing import Annotated

import typer

from gpupath.base import arguments, outputs
from gpupath.cli.console import progress, remark


def command(
    output: Annotated[Path, typer.Option(help="The file to write, for a shell to source.")] = Path("gpupath-tuned.sh"),
    test: Annotated[str, typer.Option(help="One test of gpupath-bench p2p.")] = "latency",
    path: Annotated[str, typer.Option(help="How bytes go between the ranks.")] = "direct",
    src: Annotated[str | None, typer.Option(help="The first rank's memory. [default: device, or pageable]")] = None,
    dst: Annotated[str, typer.Option(help="The second rank's memory.")] = "same",
    sizes: Annotated[str, typer.Option("--bytes", help="Your message sizes, as in 8,1M or 4K:4M.")] = "8,64K,4M",
    budget: Annotated[str, typer.Option(help="Time for the search and the confirmation together.")] = "180s",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the output file if it exists.")] = False,
) -> None:
    """Find the settings that make your messages fastest, confirm them, and write them to a file."""
    from gpupath.tune.workload import Workload

    seconds = arguments.seconds("--budget", budget)
    # Before the budget is spent.
    outputs.check_format(output, "a script for a shell, so end its name in .sh")
    outputs.check_new(output, overwrite=overwrite)
    outputs.check_writable(output)
    workload = Workload.checked(test, path, src, dst, sizes)

    # Only now, so that a bad request does not wait for SciPy.
    from gpupath.tune.output import script, summary
    from gpupath.tune.search import Failure
    from gpupath.tune.tuning import tune

    try:
        result = tune(workload, seconds, progress)
    except Failure as failure:
        remark(str(failure))
        raise typer.Exit(1) from None
    progress(f"\n{summary(result)}")
    outputs.write_output(output, script(result), overwrite=overwrite)
    print(f"Wrote {output}" + ("; source it before you start MPI." if result.settings else ", which sets nothing."))

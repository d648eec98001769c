"""gpupath run."""

import threading
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from gpupath.base import arguments, outputs, processes, terminal
from gpupath.base.errors import Refusal
from gpupath.cli.console import exit_with_report, progress


class Profile(str, Enum):
    quick = "quick"
    full = "full"
    papers = "papers"


def command(
    profile: Annotated[Profile | None, typer.Option(help="How many sizes and combinations. [default: quick]")] = None,
    output: Annotated[Path | None, typer.Option(help="A new or empty folder. [default: results/<run>]")] = None,
    only: Annotated[str | None, typer.Option(help="Only these benchmarks, as in p2p,halo.")] = None,
    budget: Annotated[str | None, typer.Option(help="Time for each case, as in 2s. [default: the profile's]")] = None,
    no_doctor: Annotated[bool, typer.Option("--no-doctor", help="Do not first try what might crash.")] = False,
    resume: Annotated[bool, typer.Option("--resume", help="Do what is left of the suite in --output.")] = False,
    references_file: Annotated[
        Path | None, typer.Option("--references", help="A file from gpupath baseline, whose bounds must be met.")
    ] = None,
) -> None:
    """Run the suite through ReFrame, then write the report."""
    from gpupath import launch
    from gpupath.judge import limits, references
    from gpupath.launch import allocation, trial
    from gpupath.suite import journal, preflight, session, sites

    known = references.benchmarks()
    chosen = [] if only is None else only.split(",")
    if unknown := [name for name in chosen if name not in known]:
        raise Refusal(f"--only: unknown benchmark '{unknown[0]}'; choose from {', '.join(known)}")
    if budget is not None:
        arguments.seconds("--budget", budget)
    if resume and output is None:
        raise Refusal("--resume needs --output, the folder of the suite to finish")
    given = references.read(references_file) if references_file else []
    if given and chosen and not any(reference.benchmark in chosen for reference in given):
        raise Refusal(f"--references: {references_file} matches no test of --only {only}")
    # A missing launcher or a bad variable is refused here, once, and not in every test.
    launch.command(1)
    sites.gpus_here()
    limits.chosen()
    # --resume in a new folder starts afresh, so that a job script can always pass it.
    resumed = output if resume and output and outputs.is_used(output) else None
    if resumed:
        journal.Journal.read(resumed).check_request(profile.value if profile else None, budget, chosen)
    folder = resumed or session.new_folder(output)
    with session.resumable(folder), journal.locked(folder) as lock:
        record = (
            journal.Journal.read(folder)
            if resumed
            else journal.Journal.new((profile or Profile.quick).value, budget, chosen)
        )
        session.begin(folder, record, given)
        progress(
            f"Resuming the {record.profile} suite in {folder}"
            if resumed
            else f"Running the {record.profile} suite into {folder}{', which holds none to resume' * resume}"
        )
        # However often and whenever a scheduler sends its signal, the report must still be written.
        stop = threading.Event()
        with processes.on_stop(lambda _: stop.set()):
            try:
                if allocation.inside() and not record.finished:
                    with processes.exit_on_signals():
                        trial.choose_for_job(folder)
                variables = {} if no_doctor or record.finished else preflight.run(folder, record, progress)
            except SystemExit:  # a signal arrived while the doctor ran
                variables = {}
                stop.set()
            with terminal.progress_bar("Launches"):
                results, basis = session.run_remaining(folder, record, progress, variables, lock, stopped=stop.is_set())
            exit_with_report(results, folder, basis)

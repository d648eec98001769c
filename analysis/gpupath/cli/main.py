"""The gpupath command."""

import gc
import json
import re
import sys
import threading
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from gpupath import __version__, compare, doctor, launch, tune
from gpupath.base import outputs, processes
from gpupath.base.errors import Refusal, exit_status
from gpupath.base.units import counted
from gpupath.cli import suspects as pairs
from gpupath.judge import baseline, references
from gpupath.records import reader
from gpupath.records.results import Results
from gpupath.suite import journal, session, sites

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


class Profile(str, Enum):
    quick = "quick"
    full = "full"
    papers = "papers"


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


def _seconds(flag: str, text: str) -> float:
    if not (time := re.fullmatch(r"(?=.*[1-9])(\d*\.?\d+)(us|ms|s)", text)):
        raise Refusal(f"{flag}: '{text}' is not a time above zero such as 500ms or 1.5s")
    return float(time[1]) * {"us": 1e-6, "ms": 1e-3, "s": 1}[time[2]]


def _say(line: str) -> None:
    print(line, flush=True)


def _remark(line: str) -> None:
    print(f"gpupath: {line}", file=sys.stderr)


def _finish(results: Results, folder: Path, basis: str = "") -> None:
    # Matplotlib takes a second to import, which a refusal should not wait for.
    from gpupath.report.page import write_report

    summary = write_report(results, folder, basis)
    _say(f"\n{summary.as_text()}\nReport: {folder / 'report.html'}")
    raise typer.Exit(1 if summary.problems else 0)


def _see_doctor(folder: Path, record: journal.Journal) -> dict[str, str]:
    diagnosis = doctor.examine(other_launchers=False, scratch=folder)
    outputs.write_text(journal.unused_name(folder / "doctor.json"), json.dumps(diagnosis.as_json(), indent=2) + "\n")
    _say(doctor.brief_text(diagnosis))
    record.failures += diagnosis.wrong_data()
    record.write(folder)
    return diagnosis.variables()


@app.command()
def run(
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
    known = references.benchmarks()
    chosen = [] if only is None else only.split(",")
    if unknown := [name for name in chosen if name not in known]:
        raise Refusal(f"--only: unknown benchmark '{unknown[0]}'; choose from {', '.join(known)}")
    if budget is not None:
        _seconds("--budget", budget)
    if resume and output is None:
        raise Refusal("--resume needs --output, the folder of the suite to finish")
    given = references.read(references_file) if references_file else []
    if given and chosen and not any(reference.benchmark in chosen for reference in given):
        raise Refusal(f"--references: {references_file} matches no test of --only {only}")
    # These refuse now, and not in every test.
    launch.command(1)
    sites.gpus_here()
    # A job script can say --resume from its first start.
    resumed = output if resume and output and session.is_used(output) else None
    if resumed:
        journal.Journal.read(resumed).check_request(profile.value if profile else None, budget, chosen)
    folder = resumed or session.new_folder(output)
    with session.resumable(folder), journal.sole_writer(folder) as lock:
        record = (
            journal.Journal.read(folder)
            if resumed
            else journal.Journal((profile or Profile.quick).value, budget, chosen)
        )
        session.begin(folder, record, given)
        _say(
            f"Resuming the {record.profile} suite in {folder}"
            if resumed
            else f"Running the {record.profile} suite into {folder}{', which holds none to resume' * resume}"
        )
        # However often and whenever a scheduler sends its signal, the report must still be written.
        stop = threading.Event()
        with processes.on_stop(lambda _: stop.set()):
            try:
                variables = {} if no_doctor or record.finished else _see_doctor(folder, record)
            except SystemExit:  # the doctor's answer to a signal
                variables = {}
                stop.set()
            results, basis = session.carry_out(folder, record, _say, variables, lock, stopped=stop.is_set())
            _finish(results, folder, basis)


@app.command("baseline")
def baseline_command(
    results: Annotated[list[Path], typer.Argument(help="Good runs: result files, or folders that hold them.")],
    output: Annotated[Path, typer.Option(help="The JSON file to write, for gpupath run --references.")],
    tolerance: Annotated[
        float | None, typer.Option(help="The least margin, in percent. [default: 10, or 25 from one run]")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the output file if it exists.")] = False,
) -> None:
    """Write references from good runs, with bounds from the spread between them."""
    if output.suffix == ".jsonl":
        raise Refusal(f"--output {output} would be taken for results; end its name in .json")
    outputs.check_format(output, "JSON, so end its name in .json", ".json")
    found = reader.read(results)
    for line in found.remarks:
        _remark(line)
    omissions: list[str] = []
    made = baseline.make(found, tolerance, omissions.append)
    outputs.write_output(output, references.as_text(made), overwrite=overwrite)
    print(f"Wrote {counted(len(made), 'reference')} to {output}", *omissions, *baseline.remarks(made), sep="\n")


app.command("compare")(compare.command)
app.command("suspects")(pairs.command)


@app.command("doctor")
def doctor_command(
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of text.")] = False,
    timeout: Annotated[str, typer.Option(help="A job that takes longer has hung.")] = f"{doctor.TIMEOUT_SECONDS}s",
) -> None:
    """Try real operations, and say what works here, what does not, and the cure."""
    diagnosis = doctor.examine(_seconds("--timeout", timeout))
    print(json.dumps(diagnosis.as_json(), indent=2) if as_json else doctor.full_text(diagnosis))
    raise typer.Exit(1 if diagnosis.faults else 0)


@app.command("tune")
def tune_command(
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
    seconds = _seconds("--budget", budget)
    tune.check_output(output, overwrite)
    workload = tune.Workload.checked(test, path, src, dst, sizes)
    try:
        result = tune.tune(workload, seconds, _say)
    except tune.Failure as failure:
        print(f"gpupath: {failure}", file=sys.stderr)
        raise typer.Exit(1) from None
    _say(f"\n{tune.summary(result)}")
    outputs.write_output(output, tune.script(result), overwrite=overwrite)
    print(f"Wrote {output}" + ("; source it before you start MPI." if result.settings else ", which sets nothing."))


@app.command()
def report(
    results: Annotated[list[Path], typer.Argument(help="Result files or other tools' output, or folders of them.")],
    output: Annotated[Path, typer.Option(help="The folder for report.html, figures/ and results.csv.")],
) -> None:
    """Write a report from stored results."""
    from gpupath import importers

    outputs.check_folder(output)
    _finish(importers.read(results), output)


@app.command("import")
def import_command(
    files: Annotated[list[Path], typer.Argument(help="The tools' output, or folders of it.")],
    output: Annotated[Path, typer.Option(help="The .jsonl file to write.")],
    memory: Annotated[str | None, typer.Option(help="Where the buffers were, if a file does not say.")] = None,
    size: Annotated[str | None, typer.Option("--bytes", help="The message size, if a file does not say.")] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", help="Anything else that is unknown, as in nodes=2 or src=device.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the output file if it exists.")] = False,
) -> None:
    """Turn the output of OSU, nccl-tests, nvbandwidth, perftest and other tools into records."""
    from gpupath.cli import importing as command
    from gpupath.importers import given

    results = command.run(files, output, given.parse(memory, size, settings or []), _remark, overwrite=overwrite)
    print(*command.summary(results, output), sep="\n")
    raise typer.Exit(1 if results.problems() else 0)


def main() -> None:
    try:
        sys.exit(exit_status(app))
    finally:
        # Python would spend seconds on freeing many records one by one before it exits.
        gc.freeze()

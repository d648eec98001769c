"""gpupath import."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from gpupath.base import outputs
from gpupath.base.errors import Refusal
from gpupath.base.units import counted
from gpupath.importers import Remark, convert
from gpupath.importers.given import SHAPE, Given
from gpupath.records import reader, writer
from gpupath.records.model import UNKNOWN
from gpupath.records.results import Results

_MOST_PROBLEMS = 10


def run(paths: list[Path], output: Path, given: Given, remark: Remark, *, overwrite: bool) -> Results:
    if output.suffix != ".jsonl":
        raise Refusal(f"--output {output} would not be taken for results; end its name in .jsonl")
    outputs.check_new(output, overwrite=overwrite)
    # A copy of a file has the same runs.
    damaged: list[str] = []
    runs = reader.distinct(convert(paths, given, remark, damaged))
    if output.exists() and any(output.samefile(run.file) for run in runs):
        raise Refusal(f"--output {output} is one of the files to import")
    for name in sorted(given.values.keys() - given.used):
        remark(f"{name} was not used: the files give it themselves, or it does not fit their tests")
    outputs.write_output(output, "".join(line for run in runs for line in writer.lines_of(run)), overwrite=overwrite)
    return Results(runs, damaged)


def summary(results: Results, output: Path) -> Iterator[str]:
    cases = results.cases
    tools = ", ".join(dict.fromkeys(str(run.source["tool"]) for run in results.runs))
    yield f"Wrote {counted(len(cases), 'case')} to {output}, from {counted(len(results.runs), 'run')} of {tools}"
    states = Counter("validated by their tool" if c.good else "unchecked" if c.unchecked else c.status for c in cases)
    yield from [", ".join(f"{count} {state}" for state, count in states.items())] if cases else []
    unknown = {name: None for case in cases for name, value in case.params.items() if value == UNKNOWN}
    unknown |= {name: None for case in cases for name in SHAPE if not case.shape[name] and not case.shape["nodes"]}
    if unknown:
        yield f"Not in the files: {', '.join(unknown)}; give them with --memory, --bytes or --set NAME=VALUE"
    problems = results.problems()
    yield from (f"FAILED: {problem}" for problem in problems[:_MOST_PROBLEMS])
    if len(problems) > _MOST_PROBLEMS:
        yield f"FAILED: {len(problems) - _MOST_PROBLEMS} more, which gpupath report lists"

"""Other tools' output as gpupath's records. See docs/import.md.

`read` is for every command that takes results.
"""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from gpupath.base import inputs
from gpupath.base.errors import Refusal
from gpupath.base.units import format_bytes
from gpupath.importers.given import Given
from gpupath.importers.records import runs_in
from gpupath.importers.tables import TOOLS
from gpupath.records import reader
from gpupath.records.folders import Folder
from gpupath.records.model import Run
from gpupath.records.results import Results

MOST_BYTES = 64 * 2**20
Remark = Callable[[str], None]
_TOOLS = f"{', '.join(tool.name for tool in TOOLS[:-1])} or {TOOLS[-1].name}"


def _whole(file: Path, text: str) -> str:
    if len(text) > MOST_BYTES:
        raise Refusal(
            f"{file} is larger than the {format_bytes(MOST_BYTES)} that are read of a log or a pipe; split it"
        )
    return text


def _converted(file: Path, text: str, given: Given) -> list[Run]:
    """A file with nothing to show is refused, with the cause where there is one."""
    if reader.holds_records(file, _whole(file, text)):
        raise Refusal(f"{file} holds gpupath's records already")
    runs = runs_in(file, text, given)
    if not any(run.cases for run in runs):
        raise Refusal(runs[0].gap() if runs else f"{file} holds no records, and no output of {_TOOLS}")
    return runs


def _in_folder(file: Path, head: str, folder: Folder, given: Given) -> list[Run]:
    text = inputs.text_of(file, MOST_BYTES + 1) if len(head) == reader.HEAD else head
    runs = runs_in(file, head if len(text) > MOST_BYTES else text, given)
    if runs:
        # A log that is too long may hide a failure.
        _whole(file, text)
    elif len(text) > MOST_BYTES:
        folder.pass_over(file, f"over {format_bytes(MOST_BYTES)}")
    else:
        folder.pass_over(file, "with no records and no tool's output")
    return runs


def _convert_folder(path: Path, given: Given, remark: Remark, problems: list[str]) -> Iterator[Run]:
    folder, any_found = Folder(path), False
    for file in folder.files():
        try:
            if reader.holds_records(file, head := inputs.text_of(file, reader.HEAD)):
                folder.pass_over(file, "with gpupath's records already")
            elif runs := _in_folder(file, head, folder, given):
                any_found = True
                yield from runs
        except Refusal as refusal:
            folder.problems.append(str(refusal))
    for line in folder.remarks():
        remark(line)
    if not any_found:
        raise Refusal(folder.problems[0] if folder.problems else f"{path} holds no output of {_TOOLS}")
    problems += folder.problems


def convert(paths: Iterable[Path], given: Given, remark: Remark, problems: list[str]) -> Iterator[Run]:
    """The runs in logs. `remark` is told what was passed over in a folder, and `problems` the damage."""
    for path in paths:
        if path.is_dir():
            yield from _convert_folder(path, given, remark, problems)
        else:
            yield from _converted(path, inputs.text_of(path, MOST_BYTES + 1), given)


def read(paths: Iterable[Path | str], remark: Remark = lambda _: None, given: Given | None = None) -> Results:
    """As `reader.read`, and other tools' files too. `remark` is told each of the results' remarks."""
    given, collector = given or Given(), reader.Collector()

    def log(file: Path, head: str, folder: Folder) -> list[Run]:
        return _in_folder(file, head, folder, given)

    for path in map(Path, paths):
        if path.is_dir():
            collector.add_folder(path, log, f", and no output of {_TOOLS}")
        elif reader.named_as_records(path):
            collector.found.runs += collector.runs_in(path)
        # Read once, since it may be a pipe.
        elif not reader.holds_records(path, text := inputs.text_of(path, MOST_BYTES + 1)):
            collector.found.runs += _converted(path, text, given)
        elif path.is_file():
            collector.found.runs += collector.runs_in(path)
        else:
            collector.found.runs += reader.read_text(path, _whole(path, text))
    results = collector.results()
    for line in results.remarks:
        remark(line)
    return results

"""Other tools' output as gpupath's records. See docs/import.md.

`read` is for every command that takes results.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from gpupath import reader
from gpupath.errors import Refusal
from gpupath.importers.given import Given
from gpupath.importers.records import TOOLS, Record, records_of
from gpupath.results import Results, Run
from gpupath.units import counted, format_bytes

MOST_BYTES = 64 * 2**20
Remark = Callable[[str], None]
_TOOLS = f"{', '.join(tool.name for tool in TOOLS[:-1])} or {TOOLS[-1].name}"


def _is_ours(text: str) -> bool:
    return bool(re.match(r'\s*\{[^\n]*"schema"', text))


def _too_large(file: Path) -> bool:
    return file.is_file() and file.stat().st_size > MOST_BYTES


def _whole(file: Path, text: str) -> str:
    if len(text) > MOST_BYTES:
        raise Refusal(
            f"{file} is larger than the {format_bytes(MOST_BYTES)} that are read of a log or a pipe; split it"
        )
    return text


def _converted(file: Path, text: str, given: Given) -> list[Record]:
    """A file with nothing to show is refused, with the cause where there is one."""
    if _is_ours(_whole(file, text)):
        raise Refusal(f"{file} holds gpupath's records already")
    records = records_of(file, text, given)
    if not records and file.suffix in (".gz", ".tgz", ".xz", ".bz2", ".zst", ".zip"):
        raise Refusal(f"{file} is compressed; unpack it first")
    if not any(record["record"] == "case" for record in records):
        raise Refusal(
            records[0]["source"]["trouble"] if records else f"{file} holds no records, and no output of {_TOOLS}"
        )
    return records


def _in_folder(folder: Path, given: Given, remark: Remark) -> Iterator[tuple[Path, list[Record]]]:
    visible = (file for file in folder.rglob("*") if not any(p.startswith(".") for p in file.relative_to(folder).parts))
    files = sorted(file for file in visible if file.is_file())
    others = []
    for file in files:
        if not _too_large(file) and (records := records_of(file, reader.text_of(file), given)):
            yield file, records
        else:
            others.append(str(file.relative_to(folder)))
    if len(others) == len(files):
        raise Refusal(f"{folder} holds no .jsonl files, and no output of {_TOOLS}")
    if others:
        some = ", ".join(others[:3]) + (" ..." if len(others) > 3 else "")
        why = f"with no tool's output or over {format_bytes(MOST_BYTES)}"
        remark(f"passed over {counted(len(others), 'file')} in {folder}, {why}: {some}")


def convert(paths: Iterable[Path], given: Given, remark: Remark) -> Iterator[tuple[Path, list[Record]]]:
    """Each file with its records. In a folder, files of other kinds are passed over, and `remark` is told."""
    for path in paths:
        if path.is_dir():
            yield from _in_folder(path, given, remark)
        else:
            yield path, _converted(path, reader.text_of(path, MOST_BYTES + 1), given)


def read(paths: Iterable[Path | str], remark: Remark = lambda _: None, given: Given | None = None) -> Results:
    """As `reader.read`, and other tools' files too. Of a folder with .jsonl files, only those are read."""
    given = given or Given()
    runs: list[Run] = []
    mishaps: list[str] = []
    unstarted: list[str] = []
    for path in map(Path, paths):
        if any(path.rglob("*.jsonl")) if path.is_dir() else path.suffix == ".jsonl":
            own = reader.read([path])
            runs += own.runs
            mishaps += own.mishaps
            unstarted += own.unstarted
        elif path.is_dir():
            runs += (run for file, records in _in_folder(path, given, remark) for run in reader.runs_of(file, records))
        # Read once, since it may be a pipe.
        elif _is_ours(text := reader.text_of(path, MOST_BYTES + 1)):
            runs += reader.read_file(path) if path.is_file() else reader.read_text(path, _whole(path, text))
        else:
            runs += reader.runs_of(path, _converted(path, text, given))
    return Results(reader.distinct(runs), mishaps, unstarted)

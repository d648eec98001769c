"""Reads result files."""

import codecs
import gc
import io
import json
import os
import re
from array import array
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from sys import intern
from typing import Any, TextIO, TypeVar

import orjson

from gpupath.errors import Refusal
from gpupath.results import Case, Metric, Params, Results, Run
from gpupath.units import format_bytes

SCHEMA = 1
# Records take up to four times their size in memory.
MOST_BYTES = 4 * 2**30
LONGEST_LINE = 512 * 2**20
# Written by `gpupath run` beside the records, a line for each launch that failed, or that was never started.
MISHAPS_FILE = "failed-launches.txt"
UNSTARTED_FILE = "skipped-launches.txt"
T = TypeVar("T")
_KINDS: dict[type, str] = {
    int: "a whole number, with no point or quotes",
    str: "text",
    bool: "true or false",
    list: "a list",
    dict: "an object",
}


class _Malformed(Exception):
    pass


def _get(record: Any, key: str, kind: type[T], default: T | None = None) -> T:
    if not isinstance(record, dict):
        raise _Malformed(f"expected an object with '{key}'")
    value = record.get(key, default)
    if not isinstance(value, kind):
        raise _Malformed(f"'{key}' should be {_KINDS[kind]}" if key in record else f"'{key}' is missing")
    return value


def _number(value: Any, what: str, name: str) -> float:
    if type(value) not in (int, float) or not 0 <= value < 1e300:
        raise _Malformed(f"the {what} of {name} is {json.dumps(value)} and should be a number from 0 up")
    return float(value)


def _params(record: Any) -> Params:
    if not isinstance(record, dict) or not all(isinstance(value, int | str) for value in record.values()):
        raise _Malformed("params should be an object of words and whole numbers")
    return _shared(record)


def _shared(record: dict[str, Any]) -> dict[str, Any]:
    """Every line repeats the same words, which would otherwise be most of the memory."""
    return {intern(key): intern(value) if type(value) is str else value for key, value in record.items()}


def _packed(column: Any) -> Any:
    """A list of floats takes four times the memory."""
    return array("d", column) if type(column) is list and set(map(type, column)) == {float} else column


def _metric(name: str, record: Any) -> Metric:
    unit = _get(record, "unit", str)
    value = _number(record.get("value"), "value", name)
    interval = _get(record, "ci95", list, [value, value])
    if len(interval) != 2:
        raise _Malformed(f"the interval of {name} should have two ends")
    if "ceiling" in record:
        _get(record["ceiling"], "direction", str)
        _number(record["ceiling"].get("factor"), "ceiling's factor", name)
    low, high = _number(interval[0], "interval", name), _number(interval[1], "interval", name)
    for key in ("unit", "better", "statistic"):
        if type(word := record.get(key)) is str:
            record[key] = intern(word)
    for key in ("histogram", "trace"):
        if type(table := record.get(key)) is dict:
            record[key] = {heading: _packed(column) for heading, column in table.items()}
    return Metric(value, intern(unit), low, high, record)


def _case(run: Run, record: dict[str, Any]) -> Case:
    status = _get(record, "status", str)
    if status not in ("ok", "skipped", "failed"):
        raise _Malformed(f"unknown status '{status}'")
    shape = _get(record, "shape", dict)
    params = _params(record.get("params"))
    # Cases mostly come in the plan's order, and then need no copy of its line.
    if run.planned[len(run.cases) : len(run.cases) + 1] == [params]:
        run.planned[len(run.cases)] = params
    return Case(
        run=run,
        benchmark=intern(_get(record, "benchmark", str)),
        params=params,
        shape={name: _get(shape, name, int) for name in ("ranks", "nodes", "gpus")},
        status=intern(status),
        verified=_get(record, "verified", bool, False),
        reason=intern(_get(record, "reason", str, "")),
        metrics={intern(name): _metric(name, metric) for name, metric in _get(record, "metrics", dict, {}).items()},
        evidence=_shared(_get(record, "evidence", dict, {})),
        warnings=_shared({_get(w, "code", str): _get(w, "message", str) for w in _get(record, "warnings", list, [])}),
        pairs=_get(record, "pairs", dict, {}),
    )


def _run(file: Path, identifier: str, record: dict[str, Any]) -> Run:
    ranks = _get(record, "ranks", list, [])
    for rank in ranks:
        _get(rank, "host", str)
        if rank.get("gpu") is not None:
            _get(rank, "gpu", dict)
    _get(record, "command", list, [])
    return Run(
        file=file,
        id=identifier,
        suite=_get(record, "suite", str, identifier),
        mpi=_get(record, "mpi", dict, {}),
        ranks=ranks,
        environment=_get(record, "environment", dict, {}),
        fields=record,
        source=_get(record, "source", dict, {}),
    )


def _add(runs: dict[str, Run], file: Path, record: Any) -> None:
    schema = _get(record, "schema", int)
    if schema > SCHEMA:
        raise _Malformed(f"schema {schema} is newer than {SCHEMA}, which this gpupath reads; upgrade gpupath")
    kind, identifier = _get(record, "record", str), _get(record, "run", str)
    if kind == "run":
        if identifier in runs:
            raise _Malformed(f"run {identifier} begins a second time")
        runs[identifier] = _run(file, identifier, record)
    elif identifier not in runs:
        raise _Malformed(f"this {kind} record comes before the run record of {identifier}")
    elif kind == "plan":
        runs[identifier].planned += [_params(params) for params in _get(record, "cases", list)]
    elif kind == "case":
        runs[identifier].cases.append(_case(runs[identifier], record))
    elif kind == "end":
        runs[identifier].ended = True


@contextmanager
def _opened(file: Path) -> Iterator[TextIO]:
    """In UTF-8, or in the UTF-16 that PowerShell writes. Line ends are left as they are."""
    try:
        with file.open("rb") as data:
            _check_size(os.fstat(data.fileno()).st_size, f"{file} is")
            utf16 = data.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            yield io.TextIOWrapper(data, "utf-16" if utf16 else "utf-8-sig", errors="replace", newline="")
    except OSError as error:
        raise Refusal(f"cannot read {file}: {error.strerror}") from None


def _check_size(size: int, what: str) -> None:
    if size > MOST_BYTES:
        raise Refusal(f"{what} larger than the limit of {format_bytes(MOST_BYTES)}; give fewer runs at a time")


def text_of(file: Path, most: int = -1) -> str:
    """All of it, or its first `most` characters."""
    with _opened(file) as text:
        return text.read(most)


def lines_of(text: str) -> list[str]:
    # Not splitlines, which also splits at characters that JSON allows inside a string.
    return re.split(r"\r{0,2}\n|\r", text) if "\r" in text else text.split("\n")


def runs_of(file: Path, records: Iterable[dict[str, Any]]) -> list[Run]:
    """Of sound records that were made from `file`."""
    runs: dict[str, Run] = {}
    for record in records:
        _add(runs, file, record)
    return list(runs.values())


def _parsed(line: str) -> Any:
    try:
        return orjson.loads(line)
    except orjson.JSONDecodeError:
        # Python's own is slower, but takes NaN and odd text, so that the checks can name them.
        return json.loads(line)


def _read_lines(file: Path, lines: Iterable[str]) -> list[Run]:
    runs: dict[str, Run] = {}
    size = 0
    for number, padded in enumerate(lines, start=1):
        _check_size(size := size + len(padded), f"{file} is")
        if len(padded) > LONGEST_LINE:
            raise Refusal(f"{file}:{number}: the line is longer than the limit of {format_bytes(LONGEST_LINE)}")
        if not (line := padded.strip().lstrip("\ufeff")):
            continue
        try:
            _add(runs, file, _parsed(line))
        except (ValueError, RecursionError):
            if padded.endswith(("\n", "\r")) or all(run.ended for run in runs.values()):
                raise Refusal(f"{file}:{number}: not a line of JSON, as gpupath-bench --output writes") from None
            next(run for run in reversed(runs.values()) if not run.ended).cut_at = number
        except _Malformed as error:
            raise Refusal(f"{file}:{number}: {error}") from None
    if not runs:
        raise Refusal(f"{file} holds no records")
    return list(runs.values())


def read_file(file: Path) -> list[Run]:
    """A last line that was cut short leaves its run incomplete. Any other damage is refused."""
    with _opened(file) as text:
        return _read_lines(file, iter(lambda: text.readline(LONGEST_LINE + 1), ""))


def read_text(file: Path, text: str) -> list[Run]:
    """As `read_file`, for a file that was read already."""
    return _read_lines(file, io.StringIO(text, newline=""))


@contextmanager
def without_collection() -> Iterator[None]:
    """Records hold no garbage, and looking through millions of them for it takes a third of the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def distinct(runs: Iterable[Run]) -> list[Run]:
    """Of two copies of a run, the fuller counts."""
    found: dict[str, Run] = {}
    for run in runs:
        found[run.id] = max(found.get(run.id, run), run, key=lambda copy: (len(copy.cases), copy.ended))
    return list(found.values())


def _lines_below(path: Path, name: str) -> list[str]:
    return [line for file in sorted(path.rglob(name)) for line in text_of(file).splitlines()] if path.is_dir() else []


def read(paths: Iterable[Path]) -> Results:
    """Reads files, and the .jsonl files below folders. `importers.read` also takes other tools' output."""
    runs: list[Run] = []
    mishaps: list[str] = []
    unstarted: list[str] = []
    size = 0
    for path in paths:
        mishaps += _lines_below(path, MISHAPS_FILE)
        unstarted += _lines_below(path, UNSTARTED_FILE)
        files = sorted(path.rglob("*.jsonl")) if path.is_dir() else [path]
        if not files:
            raise Refusal(f"{path} holds no .jsonl files")
        _check_size(size := size + sum(file.stat().st_size for file in files if file.is_file()), "the results are")
        with without_collection():
            runs += (run for file in files for run in read_file(file))
    return Results(distinct(runs), mishaps, unstarted)

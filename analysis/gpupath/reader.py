"""Reads result files."""

import codecs
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

from gpupath.errors import Refusal
from gpupath.results import Case, Metric, Params, Results, Run

SCHEMA = 1
# Written by `gpupath run` beside the records, a line for each launch that failed.
MISHAPS_FILE = "failed-launches.txt"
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


def _number(value: Any, what: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < 1e300:
        raise _Malformed(f"{what} is {json.dumps(value)} and should be a number from 0 up")
    return float(value)


def _params(record: Any) -> Params:
    if not isinstance(record, dict) or not all(isinstance(value, int | str) for value in record.values()):
        raise _Malformed("params should be an object of words and whole numbers")
    return record


def _metric(name: str, record: Any) -> Metric:
    unit = _get(record, "unit", str)
    value = _number(record.get("value"), f"the value of {name}")
    interval = [_number(end, f"the interval of {name}") for end in _get(record, "ci95", list, [value, value])]
    if len(interval) != 2:
        raise _Malformed(f"the interval of {name} should have two ends")
    if "ceiling" in record:
        _get(record["ceiling"], "direction", str)
        _number(record["ceiling"].get("factor"), f"the ceiling's factor of {name}")
    return Metric(value, unit, interval[0], interval[1], record)


def _case(run: Run, record: dict[str, Any]) -> Case:
    status = _get(record, "status", str)
    if status not in ("ok", "skipped", "failed"):
        raise _Malformed(f"unknown status '{status}'")
    shape = _get(record, "shape", dict)
    return Case(
        run=run,
        benchmark=_get(record, "benchmark", str),
        params=_params(record.get("params")),
        shape={name: _get(shape, name, int) for name in ("ranks", "nodes", "gpus")},
        status=status,
        verified=_get(record, "verified", bool, False),
        reason=_get(record, "reason", str, ""),
        metrics={name: _metric(name, metric) for name, metric in _get(record, "metrics", dict, {}).items()},
        evidence=_get(record, "evidence", dict, {}),
        warnings={_get(item, "code", str): _get(item, "message", str) for item in _get(record, "warnings", list, [])},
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


def text_of(file: Path) -> str:
    """In UTF-8, or in the UTF-16 that PowerShell writes."""
    try:
        data = file.read_bytes()
    except OSError as error:
        raise Refusal(f"cannot read {file}: {error.strerror}") from None
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if utf16 else "utf-8-sig", errors="replace")


def lines_of(text: str) -> list[str]:
    # Not splitlines, which also splits at characters that JSON allows inside a string.
    return re.split(r"\r{0,2}\n|\r", text) if "\r" in text else text.split("\n")


def runs_of(file: Path, records: Iterable[dict[str, Any]]) -> list[Run]:
    """Of sound records that were made from `file`."""
    runs: dict[str, Run] = {}
    for record in records:
        _add(runs, file, record)
    return list(runs.values())


def read_file(file: Path) -> list[Run]:
    """A last line that was cut short leaves its run incomplete. Any other damage is refused."""
    return read_text(file, text_of(file))


def read_text(file: Path, text: str) -> list[Run]:
    """As `read_file`, for a file that was read already."""
    lines = lines_of(text)
    runs: dict[str, Run] = {}
    for number, padded in enumerate(lines, start=1):
        if not (line := padded.strip().lstrip("\ufeff")):
            continue
        try:
            _add(runs, file, json.loads(line))
        except (ValueError, RecursionError):
            if not (number == len(lines) and any(not run.ended for run in runs.values())):
                raise Refusal(f"{file}:{number}: not a line of JSON, as gpupath-bench --output writes") from None
        except _Malformed as error:
            raise Refusal(f"{file}:{number}: {error}") from None
    if not runs:
        raise Refusal(f"{file} holds no records")
    return list(runs.values())


def distinct(runs: Iterable[Run]) -> list[Run]:
    """Of two copies of a run, the fuller counts."""
    found: dict[str, Run] = {}
    for run in runs:
        found[run.id] = max(found.get(run.id, run), run, key=lambda copy: (len(copy.cases), copy.ended))
    return list(found.values())


def read(paths: Iterable[Path]) -> Results:
    """Reads files, and the .jsonl files below folders. `importers.read` also takes other tools' output."""
    runs: list[Run] = []
    mishaps: list[str] = []
    for path in paths:
        for file in sorted(path.rglob(MISHAPS_FILE)) if path.is_dir() else []:
            mishaps += text_of(file).splitlines()
        files = sorted(path.rglob("*.jsonl")) if path.is_dir() else [path]
        if not files:
            raise Refusal(f"{path} holds no .jsonl files")
        runs += (run for file in files for run in read_file(file))
    return Results(distinct(runs), mishaps)

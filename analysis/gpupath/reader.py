"""Reads result files."""

import gc
import io
import json
import re
from array import array
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from sys import intern
from typing import Any, TypeVar

import orjson

from gpupath import inputs
from gpupath.errors import Refusal
from gpupath.folders import Folder
from gpupath.redaction import redact, without_secrets
from gpupath.results import Case, Metric, Params, Results, Run
from gpupath.units import format_bytes

SCHEMA = 1
# Records take up to four times their size in memory.
MOST_BYTES = 4 * 2**30
LONGEST_LINE = 512 * 2**20
# Written by `gpupath run` beside the records, a line for each launch that failed, or that was never started.
MISHAPS_FILE = "failed-launches.txt"
UNSTARTED_FILE = "skipped-launches.txt"
# So much of a file shows whether it holds records.
HEAD = 2**20
_RECORD = re.compile(r'"record"\s*:\s*"(run|plan|case|end)"')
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


class _TooLarge(Refusal):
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
    shape, evidence = _get(record, "shape", dict), _get(record, "evidence", dict, {})
    if isinstance(command := evidence.get("command"), str):
        evidence["command"] = redact(command)
    reason = _get(record, "reason", str, "")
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
        reason=intern(redact(reason) if status == "failed" else reason),
        metrics={intern(name): _metric(name, metric) for name, metric in _get(record, "metrics", dict, {}).items()},
        evidence=_shared(evidence),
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
    # Stored records may hold secrets, which must not pass into a report.
    record["environment"] = without_secrets(_get(record, "environment", dict, {}))
    source = _get(record, "source", dict, {})
    _get(source, "remarks", list, [])
    source |= {key: redact(text) for key, text in source.items() if isinstance(text, str) and key != "file"}
    return Run(
        file=file,
        id=identifier,
        suite=_get(record, "suite", str, identifier),
        mpi=_get(record, "mpi", dict, {}),
        ranks=ranks,
        environment=record["environment"],
        fields=record,
        source=source,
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


def _check_size(size: int, what: str) -> None:
    if size > MOST_BYTES:
        raise _TooLarge(f"{what} larger than the limit of {format_bytes(MOST_BYTES)}; give fewer runs at a time")


def named_as_records(file: Path) -> bool:
    return inputs.plain_name(file).lower().endswith(".jsonl")


def holds_records(file: Path, head: str) -> bool:
    """Sound or damaged, by its first `HEAD` characters. The first record of a large job may be longer than those."""
    if named_as_records(file):
        return bool(_RECORD.search(head)) or (len(head) >= HEAD and "\n" not in head)
    return head.lstrip().startswith("{") and bool(_RECORD.search(head, 0, HEAD))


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
    for number, padded in enumerate(lines, start=1):
        if len(padded) > LONGEST_LINE:
            raise _TooLarge(f"{file}:{number}: the line is longer than the limit of {format_bytes(LONGEST_LINE)}")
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
    return Collector().runs_in(file)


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


def _only_records(file: Path, head: str, folder: Folder) -> list[Run]:
    folder.pass_over(file, "with no records of gpupath")
    return []


class Collector:
    """Gathers the results of several files and folders, within the limit on their size."""

    def __init__(self) -> None:
        self.found = Results()
        self._size = 0

    def _counted(self, lines: Iterable[str]) -> Iterator[str]:
        for line in lines:
            self._size += len(line)
            _check_size(self._size, "the results are")
            yield line

    def runs_in(self, file: Path) -> list[Run]:
        with inputs.opened(file) as text, without_collection():
            _check_size(self._size + file.stat().st_size, "the results are" if self._size else f"{file} is")
            return _read_lines(file, self._counted(iter(lambda: text.readline(LONGEST_LINE + 1), "")))

    def add_folder(
        self, path: Path, other: Callable[[Path, str, Folder], list[Run]] = _only_records, lacking: str = ""
    ) -> None:
        """`other` gets each file that holds no records, with its head. A damaged file is a failure and no refusal."""
        folder, runs = Folder(path), []
        launches: dict[str, list[str]] = {MISHAPS_FILE: [], UNSTARTED_FILE: []}
        for file in folder.files():
            try:
                if (name := inputs.plain_name(file)) in launches:
                    launches[name] += redact(inputs.text_of(file)).splitlines()
                elif not (head := inputs.text_of(file, HEAD)).strip():
                    folder.pass_over(file, "empty")
                else:
                    runs += self.runs_in(file) if holds_records(file, head) else other(file, head, folder)
            except _TooLarge:
                raise
            except Refusal as refusal:
                folder.problems.append(str(refusal))
        if not (runs or launches[MISHAPS_FILE]):
            empty = "; ".join([f"{path} holds no .jsonl files with records{lacking}", *folder.remarks()])
            raise Refusal(folder.problems[0] if folder.problems else empty)
        self.found.runs += runs
        self.found.mishaps += launches[MISHAPS_FILE] + folder.problems
        self.found.unstarted += launches[UNSTARTED_FILE]
        self.found.remarks += folder.remarks()

    def results(self) -> Results:
        runs = distinct(self.found.runs)
        of_logs = [str(remark) for run in runs for remark in run.source.get("remarks", [])]
        remarks = list(dict.fromkeys(self.found.remarks + of_logs))
        return Results(runs, self.found.mishaps, self.found.unstarted, remarks)


def read(paths: Iterable[Path]) -> Results:
    """Reads files of records, and those below folders. `importers.read` also takes other tools' output."""
    collector = Collector()
    for path in paths:
        if path.is_dir():
            collector.add_folder(path)
        else:
            collector.found.runs += collector.runs_in(path)
    return collector.results()

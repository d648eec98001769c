"""nvbandwidth, as text or JSON. Each cell of a matrix is a case."""

import json
import re
from collections.abc import Iterator
from typing import Any

from gpupath.importers.model import Row, Table, Tool, metric, runs_in, slug
from gpupath.logs import Line, is_error
from gpupath.results import UNKNOWN, Params

_JSON = re.compile(r'\{? ?"nvbandwidth" ?:')
_RUNNING = re.compile(r"Running (\w+_(?:ce|sm)|device_local_copy|multinode_\w+)\.$")
_DESCRIPTION = re.compile(r".*(?:\((GB/s|ns)\)| CE BW)$")
_PART = re.compile(r"\b(Read\d|Write\d|Total) bandwidth")
_ERROR = re.compile(r"Invalid value when checking|\[(CUDA_|cuda)\w+\]|in expression|(ERROR|Error): ")


def _params(test: str, description: str = "", row: str = "", column: str = "") -> Params:
    part = _PART.search(description)
    place: Params = {name: int(at) if at.isdecimal() else at for name, at in (("row", row), ("column", column)) if at}
    return {"test": test, **({"part": slug(part[1])} if part else {}), **place, "bytes": UNKNOWN}


def _waived(line: int, test: str) -> Row:
    return Row(line, _params(test), status="skipped", reason="nvbandwidth waived it, as this machine cannot run it")


def _cell(line: int, params: Params, description: str, text: str) -> Row:
    # Whether it is a median or a mean depends on an option that the output does not show.
    if description.endswith("(ns)"):
        return Row(line, params, {"latency": metric(float(text) / 1000, "us", UNKNOWN)})
    return Row(line, params, {"bandwidth": metric(float(text), "GB/s", UNKNOWN)})


def _read_row(table: Table, test: str, description: str, columns: list[str], line: Line) -> None:
    words = line.text.split()
    label, cells = "".join(words[: -len(columns)]), words[-len(columns) :]
    sound = all(re.fullmatch(r"[0-9]{1,9}\.[0-9]{2}|N/A", cell) for cell in cells)
    if not (sound and re.fullmatch(r"[0-9]{1,9}(<?-+>?[0-9]+)?", label)):
        table.note_damage(line)
        return
    for column, cell in zip(columns, cells, strict=True):
        if cell != "N/A":
            table.rows.append(_cell(line.number, _params(test, description, label, column[:9]), description, cell))


def _check_sum(table: Table, rows: list[Row], line: Line) -> None:
    """It shows whether a row was lost."""
    cells = [float(str(m["value"])) * (1000 if m["unit"] == "us" else 1) for row in rows for m in row.metrics.values()]
    told = re.fullmatch(r"SUM \S+ ([0-9]{1,18}\.[0-9]{2})", line.text)
    if told and abs(sum(cells) - float(told[1])) > 0.006 * (len(cells) + 1):
        table.note_trouble(line.number, f"the figures that could be read above this sum add up to {sum(cells):.2f}")


def _read_matrix(table: Table, test: str, lines: list[Line]) -> None:
    """The lines after a test's name, in which warnings may stand between the rows."""
    description, columns, first = "", list[str](), len(table.rows)
    for line in lines:
        if _DESCRIPTION.match(line.text):
            description, columns = line.text, []
        elif _ERROR.search(line.text):
            row = Row(line.number, _params(test))
            row.fail(f"nvbandwidth says: {line.text[:300]}")
            table.rows.append(row)
            return
        elif is_error(line.text):
            table.note_trouble(line.number, line.text)
        elif re.match(r"SUM |&&&& PERF ", line.text):
            _check_sum(table, table.rows[first:], line)
            description, first = "", len(table.rows)
        elif description and not columns and re.fullmatch(r"[0-9 ]+", line.text):
            columns = line.text.split()
        elif columns and description and re.match(r"[0-9]+( ?<?-+>? ?[0-9]+)?( [0-9N-]|$)", line.text):
            _read_row(table, test, description, columns, line)
    if description or not any(row.params["test"] == test for row in table.rows):
        table.note_trouble(lines[-1].number, f"the results of {test} end here, before their sum")


def _from_text(lines: list[Line]) -> Table:
    table = Table("nvbandwidth", "nvbandwidth", lines[0].number)
    if version := re.match(r"nvbandwidth Version: v?(\S+)", lines[0].text):
        table.tool = f"nvbandwidth {version[1]}"
    devices = [found[1] for line in lines if (found := re.match(r"Device \d+: (.*)", line.text))]
    table.shape = {"ranks": 1, "nodes": 1, "gpus": len(devices)} if devices else {}
    table.notes = {"gpus": devices, "waived": sum(line.text.startswith("Waived") for line in lines)}
    for first, *rest in runs_in(lines, lambda line, _: bool(_RUNNING.match(line.text))):
        if test := _RUNNING.match(first.text):
            _read_matrix(table, test[1], [first, *rest])
    # Only the oldest versions name them.
    for line in lines:
        if waived := re.fullmatch(r"Waiving (\w+)\.", line.text):
            table.rows.append(_waived(line.number, waived[1]))
    return table


def _rows_of(case: dict[str, Any], line: int) -> Iterator[Row]:
    test, status, description = str(case["name"]), case["status"], str(case.get("bandwidth_description", ""))
    if status == "Waived":
        yield _waived(line, test)
        return
    if status != "Passed" or "error" in case:
        reason = f"nvbandwidth says: {str(case.get('error', status))[:300]}"
        yield Row(line, _params(test), status="failed", reason=reason)
        return
    matrix = case["bandwidth_matrix"]
    # A test that prints three matrices has them in one list, under the description of the last.
    stacked = " Total bandwidth" in description and len(matrix) == 3 * len(matrix[0])
    side = "Write" if "write" in test else "Read"
    parts = (
        [description.replace("Total", part) for part in (f"{side}1", f"{side}2", "Total")] if stacked else [description]
    )
    for number, cells in enumerate(matrix):
        part, row = divmod(number, len(matrix) // len(parts))
        for column, cell in enumerate(cells):
            if cell != "N/A":
                if not (isinstance(cells, list) and 0 <= float(cell) < 1e18 and _DESCRIPTION.match(description)):
                    raise ValueError(f"{test} has the figure {cell}, described as '{description}'")
                yield _cell(line, _params(test, parts[part], str(row), str(column)), description, cell)


def _from_json(lines: list[Line]) -> Table:
    table = Table("nvbandwidth", "nvbandwidth", lines[0].number)
    # Warnings on standard error may have landed in it.
    own = [line for line in lines if re.match(r'["{}]|\]|\[($| ?["\[\]{])', line.text)]
    try:
        report = json.JSONDecoder().raw_decode("\n".join(line.text for line in own).partition(":")[2].lstrip())[0]
        devices = [str(device) for device in report.get("GPU Device list", [])]
        table.tool = f"nvbandwidth {str(report.get('version', '')).lstrip('v')}".strip()
        table.notes = {"gpus": devices}
        multinode = any("multinode" in str(case["name"]) for case in report.get("testcases", []))
        table.shape = {"ranks": 1, "nodes": 1, "gpus": len(devices)} if devices and not multinode else {}
        if "error" in report:
            table.note_trouble(table.line, f"nvbandwidth says: {report['error']}")
        for case in report.get("testcases", []):
            table.rows += _rows_of(case, table.line)
    except json.JSONDecodeError as error:
        at = own[min(error.lineno, len(own)) - 1].number if own else table.line
        table.note_trouble(at, f"its JSON is damaged or cut short near here: {error.msg}")
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
        table.note_trouble(table.line, f"its JSON is not as nvbandwidth writes it: {error}")
    return table


def _begins(line: Line, _run: list[Line]) -> bool:
    return bool(_JSON.match(line.text)) or line.text.startswith("nvbandwidth Version")


def _parse(lines: list[Line]) -> Iterator[Table]:
    for run in runs_in(lines, _begins):
        yield _from_json(run) if _JSON.match(run[0].text) else _from_text(run)


TOOL = Tool("nvbandwidth", re.compile(f"nvbandwidth Version|{_JSON.pattern}|{_RUNNING.pattern}"), _parse)

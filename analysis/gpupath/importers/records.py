"""Makes each table of another tool a run in gpupath's format."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gpupath import reader
from gpupath.errors import Refusal
from gpupath.importers.given import Given
from gpupath.importers.model import Row, Table
from gpupath.importers.tables import TOOLS, tables_in
from gpupath.results import UNKNOWN, Params
from gpupath.units import format_bytes

__all__ = ["TOOLS", "Record", "records_of"]

Record = dict[str, Any]
_MOST_HOSTS = 4
_UNCHECKED = {"code": "unchecked", "message": "another tool measured it, and does not say that it checked the data"}


def _check_size(file: Path, row: Row, params: Params) -> None:
    """A size that the user gives must fit the row's own bandwidth and message rate."""
    if row.params["bytes"] != UNKNOWN or params["bytes"] == UNKNOWN or not {"bandwidth", "rate"} <= row.metrics.keys():
        return
    bandwidth, rate = (float(str(row.metrics[name]["value"])) for name in ("bandwidth", "rate"))
    size = int(params["bytes"])
    # Both figures are rounded.
    if rate > 0 and abs(size * rate - bandwidth * 1e9) > 0.02 * bandwidth * 1e9 + size + 1e4:
        fitting = format_bytes(bandwidth * 1e9 / rate)
        raise Refusal(f"{file}:{row.line}: --bytes {size} does not fit this row, whose figures are of about {fitting}")


def _where(table: Table) -> str:
    hosts = table.notes.get("hosts")
    if not isinstance(hosts, list) or not hosts:
        return ""
    more = f" and {len(hosts) - _MOST_HOSTS} more" if len(hosts) > _MOST_HOSTS else ""
    return f" (run on {', '.join(hosts[:_MOST_HOSTS])}{more})"


def _case(file: Path, table: Table, row: Row, given: Given) -> Record:
    params = given.params_of(row)
    _check_size(file, row, params)
    evidence = {"tool": table.tool, "line": row.line, "transport": UNKNOWN, **row.evidence}
    if row.status == "failed" and row.metrics:
        evidence["printed"] = {name: figure["value"] for name, figure in row.metrics.items()}
    ok = row.status == "ok"
    reason = f"{file}:{row.line}: {row.reason}{_where(table)}" if row.status == "failed" else row.reason
    return {
        "benchmark": table.benchmark,
        "shape": given.shape_of(table),
        "params": params,
        "status": row.status,
        **({} if ok else {"reason": reason}),
        "verified": row.validated,
        "metrics": row.metrics if ok else {},
        "evidence": evidence | ({"checked_by": table.tool} if row.validated else {}),
        "warnings": [_UNCHECKED] if ok and not row.validated else [],
    }


def _run(file: Path, table: Table, given: Given) -> Iterator[tuple[str, Record]]:
    source = {"tool": table.tool, "file": str(file), "line": table.line, **table.notes}
    if table.trouble:
        line, cause = table.trouble
        if re.match(r"a damaged row, .* \d+,\d{2}\b", cause):
            cause += "; if those are decimal commas, run the tool with LC_ALL=C"
        source["trouble"] = f"{file}:{line}: this run of {table.tool} is incomplete: {cause}{_where(table)}"
    elif table.failure:
        line, cause = table.failure
        source["trouble"] = f"{file}:{line}: this run of {table.tool} failed: {cause}{_where(table)}"
    if table.remarks:
        source["remarks"] = [f"{file}:{line}: {remark}" for line, remark in sorted(table.remarks)]
    cases = [_case(file, table, row, given) for row in table.rows]
    yield "run", {"source": source} | ({"environment": table.environment} if table.environment else {})
    yield "plan", {"benchmark": table.benchmark, "cases": [case["params"] for case in cases]}
    yield from (("case", case) for case in cases)
    if not table.trouble:
        counts = Counter(row.status for row in table.rows)
        yield "end", {status: counts[status] for status in ("ok", "skipped", "failed")}


def records_of(file: Path, text: str, given: Given) -> list[Record]:
    """None if no tool's output is in the text. The same text always gives the same run ids."""
    digest = hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]
    return [
        {"schema": reader.SCHEMA, "record": kind, "run": f"import-{digest}-{number}", **fields}
        for number, table in enumerate(tables_in(text), start=1)
        for kind, fields in _run(file, table, given)
    ]

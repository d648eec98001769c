"""Makes each table of another tool a run in gpupath's format."""

import hashlib
import re
from pathlib import Path

from gpupath.base.errors import Refusal
from gpupath.base.outputs import printable
from gpupath.base.units import format_bytes
from gpupath.importers.given import Given
from gpupath.importers.model import Row, Table
from gpupath.importers.tables import tables_in
from gpupath.records.definition import Params
from gpupath.records.model import UNKNOWN, Case, Run

_MOST_HOSTS = 4
_UNCHECKED = {"unchecked": "another tool measured it, and does not say that it checked the data"}
_CODES = {"ok": "", "skipped": "unsupported", "failed": "tool-failed"}


def _check_size(file: str, row: Row, params: Params) -> None:
    """A size that the user gives must fit the row's own bandwidth and message rate."""
    if row.params["bytes"] != UNKNOWN or params["bytes"] == UNKNOWN or not {"bandwidth", "rate"} <= row.metrics.keys():
        return
    bandwidth, rate = row.metrics["bandwidth"].value, row.metrics["rate"].value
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


def _case(run: Run, table: Table, row: Row, given: Given) -> Case:
    file = run.source["file"]
    params = given.params_of(row)
    _check_size(file, row, params)
    evidence = {"tool": table.tool, "line": row.line, "transport": UNKNOWN, **row.evidence}
    if row.status == "failed" and row.metrics:
        evidence["printed"] = {name: figure.value for name, figure in row.metrics.items()}
    ok = row.status == "ok"
    reason = f"{file}:{row.line}: {row.reason}{_where(table)}" if row.status == "failed" else row.reason
    return Case(
        run=run,
        benchmark=table.benchmark,
        shape=given.shape_of(table),
        params=params,
        status=row.status,
        code=_CODES[row.status],
        cause="" if ok else reason,
        reason="" if ok else reason,
        verified=row.validated,
        metrics=row.metrics if ok else {},
        evidence=evidence | ({"checked_by": table.tool} if row.validated else {}),
        warnings=dict(_UNCHECKED) if ok and not row.validated else {},
    )


def _run(path: Path, identifier: str, table: Table, given: Given) -> Run:
    file = printable(path)
    source = {"tool": table.tool, "file": file, "line": table.line, **table.notes}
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
    run = Run(id=identifier, file=path, source=source, environment=table.environment, ended=not table.trouble)
    run.cases = [_case(run, table, row, given) for row in table.rows]
    run.planned = [case.params for case in run.cases]
    return run


def runs_in(file: Path, text: str, given: Given) -> list[Run]:
    """None if no tool's output is in the text. The same text always gives the same run ids."""
    digest = hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]
    return [_run(file, f"import-{digest}-{number}", table, given) for number, table in enumerate(tables_in(text), 1)]

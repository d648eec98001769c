"""p2pBandwidthLatencyTest, of the CUDA samples. Each cell of a matrix is a case."""

import re
from collections.abc import Iterator

from gpupath.importers import matrices
from gpupath.importers.logs import Line
from gpupath.importers.model import Row, Table, Tool, metric, printed, runs_in
from gpupath.records.definition import Params
from gpupath.records.model import UNKNOWN

_TITLE = "[P2P (Peer-to-Peer) GPU Bandwidth Latency Test]"
_MATRIX = re.compile(
    r"(?:(?P<way>Uni|Bi)directional )?P2P=(?P<access>Enabled|Disabled) (?:Bandwidth|Latency) "
    r"(?:\(P2P (?P<operation>Write|Read)s\) )?Matrix \((?P<unit>GB/s|us)\)$"
)
_COLUMNS = re.compile(r"(D\\D|GPU|CPU)((?: [0-9]{1,4})+)$")
_FOOTER = "NOTE: The CUDA Samples are not meant"


def _params(heading: re.Match[str], row: int, column: int) -> Params:
    test = f"{heading['way'].lower()}directional_bandwidth" if heading["way"] else "latency"
    params: Params = {
        # The diagonal is a copy within one GPU, whose bytes count twice.
        "test": f"local_{test}" if row == column else test,
        "peer_access": heading["access"].lower(),
        **({"operation": "read"} if heading["operation"] == "Read" else {}),
    }
    return params | {"row": row, "column": column, "bytes": UNKNOWN}


def _read_matrices(table: Table, heading: re.Match[str], lines: list[Line]) -> None:
    """Below the GPU's latencies stands a second matrix, of the time that the CPU took to queue a copy."""
    cells: dict[tuple[int, int], Row] = {}
    columns: list[int] = []
    pending: list[int] = []
    name = ""
    for line in lines:
        words = line.text.split()
        if not pending and (header := _COLUMNS.match(line.text)) and (header[1] == "CPU") == bool(cells):
            columns = [int(word) for word in header[2].split()]
            pending = list(columns)
            name = "cpu_time" if cells else "latency" if heading["unit"] == "us" else "bandwidth"
        elif pending and re.match(r"[0-9]+( [0-9in-]|$)", line.text):
            if not re.fullmatch(rf"{pending[0]}( [0-9]{{1,9}}\.[0-9]{{2}}){{{len(columns)}}}", line.text):
                table.note_damage(line)
                break
            row, table.footer = pending.pop(0), line.number
            for column, word in zip(columns, words[1:], strict=True):
                cell = cells.setdefault((row, column), Row(line.number, _params(heading, row, column)))
                cell.metrics[name] = metric(printed(word), heading["unit"], "mean")
    table.rows += cells.values()
    if pending or not cells:
        table.note_trouble(max(lines[0].number, table.last_line), f"'{heading[0]}' ends here, before its last row")


def _table(lines: list[Line]) -> Table:
    table = Table("p2p_bandwidth_latency_test", "p2pBandwidthLatencyTest", lines[0].number)
    end = next((at for at, line in enumerate(lines) if line.text.startswith(_FOOTER)), None)
    devices = [found for line in lines[:end] if (found := re.match(r"Device: (\d{1,4}), (.*?), pciBusID", line.text))]
    # A matrix of a kind that is not known here ends the one before it too.
    for run in runs_in(lines[:end], lambda line, _: " Matrix" in line.text):
        if heading := _MATRIX.match(run[0].text):
            _read_matrices(table, heading, run)
        elif "P2P=" in run[0].text:
            table.remarks.append((run[0].number, "this matrix is of a kind that gpupath does not read"))
    gpus = len(devices) or len({row.params["column"] for row in table.rows})
    table.shape = {"ranks": 1, "nodes": 1} | ({"gpus": gpus} if gpus else {})
    table.notes["gpus"] = [device[2] for device in devices]
    if end is not None:
        table.ended, table.footer = True, lines[end].number
    matrices.name_gpus(table, [row for row in table.rows if row.params["row"] != row.params["column"]], {})
    return table


def _begins(line: Line, run: list[Line]) -> bool:
    again = bool(_MATRIX.match(line.text)) and any(earlier.text == line.text for earlier in run)
    return line.text == _TITLE or again


def _parse(lines: list[Line]) -> Iterator[Table]:
    return map(_table, runs_in(lines, _begins))


_SIGNS = (
    re.escape(_TITLE),
    *(f"{way}directional P2P=(?:En|Dis)abled Bandwidth" for way in ("Uni", "Bi")),
    "P2P=(?:En|Dis)abled Latency",
)
TOOL = Tool("p2pBandwidthLatencyTest", _SIGNS, _parse, "p2pBandwidthLatencyTest")

"""Writes one OSU program's results in gpupath's format, each line as soon as it is known."""

import json
import os
import secrets
from collections import Counter
from datetime import datetime, timezone
from typing import Any, TextIO

from gpupath import __version__
from gpupath.osu import output, placement
from gpupath.reader import SCHEMA
from gpupath.redaction import chosen_environment, redact
from gpupath.results import Params


def params_of(test: str, memory: str, size: int) -> Params:
    """As p2p names the same measurement."""
    window = 1 if test == "latency" else 64
    fixed: Params = {"test": test, "path": "direct", "src": memory, "dst": memory}
    return fixed | {"window": window, "buffers": "single", "bytes": size}


class Recorder:
    def __init__(self, file: TextIO, test: str, memory: str, ranks: placement.Ranks, *, mps: bool) -> None:
        self._file, self._test, self._memory, self._ranks = file, test, memory, ranks
        self._evidence, self._warnings = placement.conditions(ranks, on_gpu=memory == "device", mps=mps)
        self._started = datetime.now(timezone.utc)
        self._id = f"{self._started:%Y%m%dT%H%M%SZ}-{secrets.token_hex(4)}"
        self._counts: Counter[str] = Counter()

    def _write(self, record: str, **fields: object) -> None:
        self._file.write(json.dumps({"schema": SCHEMA, "record": record, "run": self._id, **fields}) + "\n")
        self._file.flush()

    def begin(self, suite: str, command: list[str], mpi: dict[str, Any], sizes: list[int]) -> None:
        self._write(
            "run",
            suite=suite or self._id,
            started=f"{self._started:%Y-%m-%dT%H:%M:%SZ}",
            version=__version__,
            command=[redact(word) for word in command],
            mpi=mpi,
            environment=chosen_environment(os.environ),
            ranks=self._ranks,
        )
        self._write("plan", benchmark="osu", cases=[params_of(self._test, self._memory, size) for size in sizes])

    def _case(self, size: int, status: str, **fields: object) -> None:
        self._counts[status] += 1
        params = params_of(self._test, self._memory, size)
        self._write("case", benchmark="osu", shape=placement.shape(self._ranks), params=params, status=status, **fields)

    def measured(self, size: int, row: output.Row, iterations: int, command: str) -> None:
        evidence = {"tool": f"OSU {row.table.version}".strip(), "command": redact(command), "transport": "unknown"}
        self._case(
            size,
            "ok",
            verified=row.valid is True,
            metrics={name: metric | {"samples": iterations} for name, metric in output.metrics(row).items()},
            evidence=evidence | self._evidence,
            warnings=[{"code": code, "message": message} for code, message in self._warnings.items()],
        )

    def unmeasured(self, size: int, status: str, reason: str) -> None:
        self._case(size, status, reason=redact(reason), verified=False, metrics={})

    def end(self) -> None:
        self._write("end", **{status: self._counts[status] for status in ("ok", "skipped", "failed")})

"""Gives records from gpupath 0.1.0 the fields that later ones carry. What it knows is of that version, and frozen."""

import re
from dataclasses import replace
from functools import cache
from importlib.resources import files

from pydantic import TypeAdapter

from gpupath.records.definition import Definition, Params
from gpupath.records.model import Case

_CODES = {
    "skipped": {"no-gpu": r"^no GPU", "over-budget": r"^one sample would take"},
    "failed": {"wrong-data": r"wrong data"},
}
# It wrote the bytes of a file's name that are not UTF-8 as lone surrogates, which JSON does not allow.
_NAME_BYTE = re.compile(r"(?<!\\ud[89ab][0-9a-f]{2})\\udc([89a-f][0-9a-f])")


@cache
def first_definitions() -> dict[str, Definition]:
    text = files(__package__).joinpath("first_definitions.json").read_bytes()
    return {each.name: each for each in TypeAdapter(list[Definition]).validate_json(text)}


def migrated_line(line: str) -> str:
    return _NAME_BYTE.sub(r"\\\\x\1", line) if "\\udc" in line else line


def _needed_gpu(params: Params) -> bool:
    on_cpu = params.get("kernel") == "lapack" or params.get("scheme") == "cpu"
    if on_cpu or str(params.get("call")).startswith(("host-", "loop-cpu")):
        return params.get("load") == "gpu"
    memories = {params[axis] for axis in ("memory", "src", "dst") if axis in params}
    return memories != {"pageable"} or params.get("direction", "h2h") != "h2h"


def migrated_case(case: Case) -> Case:
    known = case.run.definitions
    if case.benchmark not in known and (definition := first_definitions().get(case.benchmark)):
        known[case.benchmark] = definition
    if case.needs_gpu is None and not case.run.imported:
        # Only the reader holds the case yet, and a copy of each would slow it down by a third.
        object.__setattr__(case, "needs_gpu", _needed_gpu(case.params))
    if case.benchmark == "pairs" and (latency := case.metrics.get("latency")) and latency.bytes is None:
        case.metrics["latency"] = replace(latency, bytes=8)
    if case.status == "ok" or case.code:
        return case
    found = (code for code, words in _CODES[case.status].items() if re.search(words, case.reason))
    cause, _, cure = case.reason.partition("; ")
    return replace(case, code=next(found, "unknown"), cause=cause, cure=cure)

"""The codes of warnings, skips and failures, and what each warning does to a case's figures.

codes.json is their one registry. The build makes gpupath-bench's constants from it too.
"""

import json
from collections.abc import Callable, Hashable, Iterable
from dataclasses import asdict, dataclass
from enum import Enum
from importlib.resources import files
from typing import Any

from gpupath.records.model import Case


class Effect(Enum):
    #: The figures stand, and show by themselves what the warning says.
    EVIDENT = "evident"
    #: The figures stand, as those of the system as it is set up.
    CAVEAT = "caveat"
    #: The rest spoil the figures. Here they are those of a backlog or of the source, and not of the path.
    OTHER_LIMIT = "other-limit"
    #: They include other work, which excuses a slow one.
    GPU_SHARED = "gpu-shared"
    CPU_SHARED = "cpu-shared"
    #: The hardware is at fault, which never excuses a slow one.
    FAULT = "fault"


REGISTRY = json.loads(files(__package__).joinpath("codes.json").read_bytes())
EFFECTS = {code: Effect(entry["effect"]) for code, entry in REGISTRY["warnings"].items()}
_SPOILING = [code for code, effect in EFFECTS.items() if effect not in (Effect.EVIDENT, Effect.CAVEAT)]


@dataclass(frozen=True)
class Problem:
    """Why a case that Python runs was skipped or failed."""

    code: str
    cause: str
    cure: str = ""

    def __post_init__(self) -> None:
        if self.code not in REGISTRY["skips"] | REGISTRY["failures"]:
            raise LookupError(f"the code {self.code} is not in codes.json")

    def __str__(self) -> str:
        return f"{self.cause}; {self.cure}" if self.cure else self.cause

    def fields(self) -> dict[str, Any]:
        """Of its case."""
        return {"reason": str(self), **asdict(self)}


def effects(codes: Iterable[str]) -> set[Effect]:
    return {EFFECTS.get(code, Effect.CAVEAT) for code in codes}


def faults(codes: Iterable[str]) -> list[str]:
    return [code for code in codes if EFFECTS.get(code) is Effect.FAULT]


def excuses(codes: Iterable[str]) -> set[Effect]:
    """For a slow figure. Beside a fault there are none, or the sharing would cover it up."""
    codes = list(codes)
    return set() if faults(codes) else effects(codes) & {Effect.GPU_SHARED, Effect.CPU_SHARED}


def shares_gpu(case: Case) -> bool:
    return "shared-gpu" in case.warnings or case.evidence.get("locality") == "same-gpu"


def spoilers(case: Case, *, own_gpus: bool = False) -> list[str]:
    """The codes that spoil its figures, the gravest first.

    Ranks that share a GPU under MPS measure that one GPU well. `own_gpus` is for a conclusion about one GPU each.
    """
    in_slices = shares_gpu(case) and case.evidence.get("mps") != "on"
    if not (case.warnings or in_slices):
        return []
    shared = in_slices or (own_gpus and "shared-gpu" in case.warnings)
    return [code for code in _SPOILING if (shared if code == "shared-gpu" else code in case.warnings)]


def spoiled_by(cases: Iterable[Case], *, own_gpus: bool = False) -> str:
    """As in `throttled and busy-gpu`, or nothing."""
    found = {code for case in cases for code in spoilers(case, own_gpus=own_gpus)}
    return " and ".join(code for code in _SPOILING if code in found)


def sizes_left_out(cases: Iterable[Case]) -> str:
    """To end a conclusion about a range of sizes with, or nothing."""
    return f"; some sizes are left out ({why})" if (why := spoiled_by(cases)) else ""


def unspoiled(cases: Iterable[Case]) -> list[Case]:
    return [case for case in cases if not spoilers(case)]


def among_unspoiled(cases: list[Case], contest: Callable[[Case], Hashable]) -> list[Case]:
    """Leaves out the rivals of a spoiled case too, since they would win by its absence."""
    spoiled = {contest(case) for case in cases if spoilers(case)}
    return [case for case in cases if contest(case) not in spoiled]

"""Colours and labels that all figures share."""

import textwrap
import zlib
from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

from matplotlib.figure import Figure

from gpupath.results import Case
from gpupath.units import format_param
from gpupath.usual import USUAL, unusual

Key = TypeVar("Key", bound=Hashable)

SETTINGS: Any = {
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e2e2e2",
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "svg.hashsalt": "gpupath",
    "text.parse_math": False,
}

# Okabe and Ito's palette, which stays distinct with colour blindness.
PALETTE = BLUE, ORANGE, GREEN, RED, PURPLE, SKY, YELLOW, BLACK, GREY = (
    "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#F0E442", "#333333", "#999999",
)  # fmt: skip
_COLOURS = {
    **{"hd": RED, "hd-pinned": ORANGE, "hpin": SKY, "dmap": PURPLE, "dmaph": BLUE, "cpu": GREEN},
    **{"direct": BLUE, "staged": ORANGE, "staged-copy": RED},
    **{"pipelined": PURPLE, "ipc": GREEN, "kernel": BLACK, "nccl": SKY},
    **{"pageable, engine": RED, "pinned, engine": ORANGE, "pinned, kernel": SKY, "mapped, cpu": PURPLE},
    **{"naive": RED, "tiled": BLUE, "cublas": GREEN},
    **{"device, engine": BLUE, "device, kernel": GREEN, "mapped, engine": PURPLE, "mapped, kernel": GREY},
    **{"pageable, cpu": RED, "pinned, cpu": ORANGE},
}


def mpi_of(case: Case) -> str:
    return str(case.run.mpi.get("library", "unknown MPI")).replace(" Version:", "")


def colour_of(name: str) -> str:
    # No path of ours is grey.
    if name.startswith("OSU"):
        return GREY
    # A path's variants have its colour, and a line of their own.
    name = name if name in _COLOURS else name.split(", ")[0]
    return _COLOURS.get(name, PALETTE[zlib.crc32(name.encode()) % len(PALETTE)])


def place_of(name: str) -> int:
    """Keeps legends in one order, and gives each name one marker."""
    return list(_COLOURS).index(name) if name in _COLOURS else len(_COLOURS) + zlib.crc32(name.encode()) % 64


def grouped(cases: Iterable[Case], key: Callable[[Case], Key]) -> dict[Key, list[Case]]:
    groups: dict[Key, list[Case]] = {}
    for case in cases:
        groups.setdefault(key(case), []).append(case)
    return groups


Setting = tuple[tuple[str, object], ...]


def setting_of(case: Case, *without: str) -> Setting:
    """What must be equal for cases to share a panel."""
    fixed = {name: value for name, value in unusual(case).items() if name not in without}
    return tuple((fixed | case.shape).items())


def label_of(setting: Setting, names: Iterable[str]) -> str:
    wanted = set(names) - {name for name, value in setting if (name, value) in USUAL}
    bare = {"op", "type", "test", "direction"}
    return ", ".join(
        str(value) if name in bare else f"{name} {format_param(name, value)}"
        for name, value in setting
        if name in wanted
    )


def add_titles(figure: Figure, title: str, cases: list[Case], *remarks: str) -> None:
    """The title, and a footnote that keeps a figure honest when it is copied out of the report."""
    ranks = [rank for run in {case.run for case in cases} for rank in run.ranks]
    notes = [", ".join(sorted({str(rank["gpu"].get("name")) for rank in ranks if rank.get("gpu")})) or "No GPU"]
    if any(case.shape["ranks"] > 1 for case in cases):
        notes.append(", ".join(sorted({mpi_of(case) for case in cases})))
    if shared := [case for case in cases if "shared-gpu" in case.warnings]:
        sliced = any(case.evidence.get("mps") != "on" for case in shared)
        how = "in time slices" if sliced else "under MPS"
        notes.append(f"The ranks that use the GPU share one card, {how}, so no link between GPUs is measured")
    width = int(figure.get_figwidth())
    figure.suptitle(textwrap.fill(title, 10 * width), fontweight="bold", x=0.01, ha="left")
    figure.supxlabel(
        textwrap.fill(". ".join([*notes, *remarks]) + ".", 15 * width), fontsize=8, color="#555555", x=0.01, ha="left"
    )

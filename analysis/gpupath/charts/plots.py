"""Which metrics are compared against which size, and which cases may be compared. Advice and figures share this."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from gpupath.base.units import format_param
from gpupath.records.model import Case
from gpupath.records.results import Results

Key = TypeVar("Key", bound=Hashable)
Setting = tuple[tuple[str, object], ...]
_USUAL_SHAPE = {("ranks", 1), ("nodes", 1), ("gpus", 0), ("gpus", 1)}
_SIZE_WORDS = {"n": "n = {}", "cells": "edge {}", "frame": "edge {}", "vertices": "{} vertices", "inputs": "{} inputs"}


def grouped(cases: Iterable[Case], key: Callable[[Case], Key]) -> dict[Key, list[Case]]:
    groups: dict[Key, list[Case]] = {}
    for case in cases:
        groups.setdefault(key(case), []).append(case)
    return groups


def setting_of(case: Case, *without: str) -> Setting:
    """What must be equal for cases to share a panel."""
    fixed = {name: value for name, value in case.unusual.items() if name not in without}
    return (*fixed.items(), *(item for item in case.shape.items() if item[0] not in without))


def label_of(setting: Setting, names: Iterable[str]) -> str:
    wanted = set(names) - {name for name, value in setting if (name, value) in _USUAL_SHAPE}
    bare = {"op", "type", "test", "direction"}
    return ", ".join(
        str(value) if name in bare else f"{name} {format_param(name, value)}{'%' if name == 'changed' else ''}"
        for name, value in setting
        if name in wanted
    )


def mpi_of(case: Case) -> str:
    return str(case.run.mpi.get("library", "unknown MPI")).replace(" Version:", "")


@dataclass(frozen=True)
class Plot:
    benchmark: str
    metric: str
    size: str
    contenders: tuple[str, ...]
    title: str
    # Leaves out panels with one contender.
    comparison: bool = False
    # Axes whose unusual values make a curve of their own in the same panel.
    variants: tuple[str, ...] = ()
    # If there is one, the report answers it, and says what the answer gains over the `usual` contender.
    question: str = ""
    usual: str = "direct"

    def cases(self, results: Results) -> list[Case]:
        """The suite's OSU stands beside p2p, which has the same definitions. Inverses have their own figure."""
        own = [case for case in results.good(self.benchmark) if case.params.get("op") != "invert"]
        osu = results.good("osu") if self.benchmark == "p2p" else []
        return own + [case for case in osu if not case.run.imported]

    def contender(self, case: Case) -> str:
        if case.benchmark == "osu":
            return f"OSU, {mpi_of(case)}"
        if "scheme" in self.contenders and case.params.get("scheme", "none") != "none":
            names = [str(case.params["scheme"])]
        else:
            names = [str(case.params.get(name, "?")) for name in self.contenders if name != "scheme"]
        # A matrix that stays on one rank takes no path.
        idle = "path" if case.params.get("distribute") == "none" else ""
        variants = (item for item in case.unusual.items() if item[0] in self.variants and item[0] != idle)
        return ", ".join([*names, *(f"{name} {format_param(name, value)}" for name, value in variants)])

    def name_size(self, size: int, last: int | None = None) -> str:
        """With `last`, of the range up to that."""
        ends = " to ".join(format_param(self.size, end) for end in (size, last) if end is not None)
        return _SIZE_WORDS.get(self.size, "{}").format(ends)


def contender_of(case: Case) -> str:
    """How a case of `control` gets its work done."""
    scheme, driver, wait = (case.params.get(name) for name in ("scheme", "driver", "wait"))
    words = [scheme] if scheme == "cpu" else [scheme, driver]
    words += [f"wait {wait}"] if driver in ("launch", "graph") and wait != "spin" else []
    words += ["2 threads"] if case.params.get("threads") == 2 else []
    return ", ".join(map(str, words))


class _Loops(Plot):
    def cases(self, results: Results) -> list[Case]:
        """The CPU's loop is no way to use a GPU. A headline says where it is quicker."""
        plain = results.good("control", period=0, load="none")
        return [case for case in plain if case.params.get("scheme") != "cpu"]

    def contender(self, case: Case) -> str:
        return contender_of(case)


class _Channels(Plot):
    def cases(self, results: Results) -> list[Case]:
        """At a set period every channel that keeps up has the same rate."""
        return results.good("camera", period=0, source="shared")


_COPIES = ("scheme", "memory", "method")
_P2P = ("threads", "chunk")
_HALO = ("pack", "calls", "overlap", "chunk")
_FANOUT = ("send",)
_PATH = ("path",)
# fmt: off
PLOTS = [
    Plot("matrix", "cycle", "n", ("scheme",), "Matrix cycle: write, copy, compute, copy, read",
         variants=_PATH, question="Matrix work", usual="hd"),
    Plot("matrix", "kernel_rate", "n", ("kernel",), "Multiply kernels", comparison=True),
    Plot("transfer", "bandwidth", "bytes", _COPIES, "Transfer bandwidth", question="Copies", usual="pageable, engine"),
    Plot("transfer", "latency", "bytes", _COPIES, "Time for one transfer"),
    Plot("p2p", "latency", "bytes", _PATH, "Point-to-point latency, one way", variants=_P2P, question="Latency"),
    Plot("p2p", "bandwidth", "bytes", _PATH, "Point-to-point bandwidth", variants=_P2P, question="Bandwidth"),
    Plot("p2p", "rate", "bytes", _PATH, "Message rate", variants=_P2P),
    Plot("halo", "exchange", "cells", _PATH, "Halo exchange: pack, move, unpack", variants=_HALO),
    Plot("halo", "step", "cells", _PATH, "Halo step: exchange and stencil", variants=_HALO, question="Halo step"),
    Plot("halo", "hidden", "cells", _PATH, "Share of the halo exchange that overlap hides"),
    Plot("fanout", "bandwidth", "vertices", _PATH, "Fan-out: bandwidth to each replica", variants=_FANOUT,
         question="Fan-out"),
    Plot("fanout", "frame_rate", "vertices", _PATH, "Fan-out: frame rate", variants=_FANOUT),
    Plot("fanout", "latency", "vertices", _PATH, "Fan-out: latency to the slowest replica", variants=_FANOUT),
]
# These benchmarks have figures of their own.
LOOPS = _Loops("control", "latency", "inputs", ("scheme", "driver"), "Control latency against size",
               variants=("wait", "threads", "miss-ppm"), question="Control loop on the GPU", usual="hd, launch")
_CHANNELS = _Channels("camera", "bandwidth", "frame", ("channel",), "", question="Camera frames", usual="request")
# fmt: on
QUESTIONS = [plot for plot in (*PLOTS, LOOPS, _CHANNELS) if plot.question]

"""A `pairs` case as arrays, since it can hold millions of figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpupath.base.errors import Refusal
from gpupath.records.model import Case

Floats = NDArray[np.float32]
Indices = NDArray[np.integer[Any]]


@dataclass(frozen=True)
class Pairs:
    case: Case
    # The rank of each member.
    ranks: list[int]
    # The two members of each pair.
    first: Indices
    second: Indices
    figures: dict[str, Floats]

    @cached_property
    def hosts(self) -> list[str]:
        return [self.case.run.ranks[rank]["host"] for rank in self.ranks]

    @cached_property
    def nodes(self) -> Indices:
        return np.unique(self.hosts, return_inverse=True)[1].astype(np.int32)

    @cached_property
    def local_ranks(self) -> Indices:
        """Each member's place among those of its node."""
        taken: dict[str, int] = {}
        local_ranks = []
        for host in self.hosts:
            local_ranks.append(taken.get(host, 0))
            taken[host] = local_ranks[-1] + 1
        return np.array(local_ranks, dtype=np.int32)

    def costs(self, metric: str) -> Floats:
        """Logarithms, larger for slower, so that a difference is a factor."""
        logarithms: Floats = np.log(self.figures[metric])
        return -logarithms if metric == "bandwidth" else logarithms

    def name_of(self, member: int) -> str:
        if np.count_nonzero(self.nodes == self.nodes[member]) == 1:
            return self.hosts[member]
        gpu = self.case.run.ranks[self.ranks[member]].get("gpu")
        on_gpu = gpu and self.case.params.get("memory") not in ("pageable", "pinned")
        part = f"GPU {gpu.get('bus')}" if gpu and on_gpu else f"rank {self.ranks[member]}"
        return f"{part} on {self.hosts[member]}"


def _indices(values: object, limit: int, what: str) -> Indices:
    array = np.array(values)
    if array.ndim != 1 or array.dtype.kind != "i" or not np.all((array >= 0) & (array < limit)):
        raise ValueError(f"{what} should be a list of whole numbers below {limit}")
    return array.astype(np.int32)


def _figures(values: Sequence[float] | None, count: int, what: str) -> Floats:
    array = np.asarray(values or ())
    if array.shape != (count,) or not np.all((array > 1e-30) & (array < 1e30)):
        raise ValueError(f"per_pair of {what} should be a list of {count} numbers above 0")
    return array.astype(np.float32)


def pairs_of(case: Case) -> Pairs:
    members = case.pairs or {}
    try:
        ranks = _indices(members.get("ranks"), len(case.run.ranks), "ranks of pairs").tolist()
        if "first" in members:
            first, second = (_indices(members.get(end), len(ranks), f"{end} of pairs") for end in ("first", "second"))
        else:
            first, second = (end.astype(np.int32) for end in np.triu_indices(len(ranks), 1))
        if len(first) == 0 or first.shape != second.shape or np.any(first == second):
            raise ValueError("each pair should have two members")
        figures = {
            name: _figures(metric.per_pair, len(first), name)
            for name, metric in case.metrics.items()
            if name in ("latency", "bandwidth")
        }
    except ValueError as error:
        raise Refusal(f"{case.run.file}: {error}") from None
    return Pairs(case, ranks, first, second, figures)

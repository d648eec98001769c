"""Which network and transport a case used, by its evidence."""

import re
from collections.abc import Callable, Iterable

from gpupath.records.model import Case

# UCX's names, as in rc_mlx5.
_RDMA = {"rc", "dc", "ud", "srd"}
# These move bytes between a GPU and its own host, on the way to any network.
_LOCAL_COPIES = {"cuda_copy", "gdr_copy"}


def _transport(case: Case) -> str:
    return str(case.evidence.get("transport", "unknown"))


def _transports(case: Case) -> set[str]:
    return set(_transport(case).split(",")) - _LOCAL_COPIES


def route(case: Case) -> str:
    return f"via {_transport(case)}, {'between nodes' if case.shape['nodes'] > 1 else 'on one node'}"


def by_rdma(case: Case) -> bool:
    names = {name.partition("_")[0] for name in _transports(case)}
    return bool(names) and names <= _RDMA and case.evidence.get("emulated", "no") == "no"


def ports(case: Case) -> int:
    """How many ports the lanes name, as in `50% on rc_mlx5/mlx5_0:1 and 50% on rc_mlx5/mlx5_1:1`."""
    return len(set(re.findall(r"/([\w.-]+:\d+)", str(case.evidence.get("lanes")))))


def no_network(case: Case) -> str:
    """Why the case did not measure a network. Empty if it did. `no_rdma` and `no_tcp` work the same way."""
    if case.shape["nodes"] < 2:
        return "The ranks were on one node, so no network was measured; run it on several."
    if case.evidence.get("locality") != "network":
        return "Not every message was seen to leave its node; run it with one rank on each."
    return ""


def no_rdma(case: Case) -> str:
    if no_network(case) or by_rdma(case):
        return no_network(case)
    answered = ", with the other side's CPU answering" if case.evidence.get("emulated") == "yes" else ""
    return f"The transport was {_transport(case)}{answered}, and the claim needs RDMA, as on InfiniBand or RoCE."


def no_tcp(case: Case) -> str:
    return no_network(case) or (
        "" if _transports(case) == {"tcp"} else f"The transport was {_transport(case)}, not TCP."
    )


def nearest(
    cases: Iterable[Case], obstacle: Callable[[Case], str], likeness: Callable[[Case], int] = bool
) -> Case | None:
    """The case whose setup is most like the paper's, and the latest of equals. Its figures play no part."""
    ranked = {(not obstacle(case), case.shape["nodes"] > 1, likeness(case)): case for case in cases}
    return ranked[max(ranked)] if ranked else None

import reframe as rfm
from reframe.core.builtins import run_after

from bench_test import ALL_NODES, Axes, BenchTest

# With more members, the quick profile takes a sample.
QUICK_PARTNERS = 16


@rfm.simple_test
class Pairs(BenchTest):
    """A rank for each GPU, or for each node if there are none."""

    benchmark = "pairs"

    @run_after("setup")
    def use_every_gpu(self) -> None:
        self.num_tasks = self.default_ranks()

    def axes(self) -> Axes:
        return {"memory": "pageable,device", "partners": self.by_profile(quick=QUICK_PARTNERS, full=0)}


@rfm.simple_test
class PairsAcrossNodes(Pairs):
    scale = ALL_NODES

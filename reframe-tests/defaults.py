"""A test for each benchmark of gpupath-bench that has no file NAME_checks.py here. It runs the default axes."""

from pathlib import Path

import reframe as rfm
from reframe.core.builtins import parameter, run_after

from bench_test import ALL_NODES, TWO_NODES, Axes, BenchTest
from gpupath import bench

UNCOVERED = [name for name in bench.names() if not Path(__file__).with_name(f"{name}_checks.py").exists()]
ON_SEVERAL_RANKS = [name for name in UNCOVERED if bench.default_ranks(name, gpus=1) > 1]


class DefaultsTest(BenchTest):
    listed = parameter(UNCOVERED)

    def __init__(self) -> None:
        self.benchmark = self.listed

    @run_after("setup")
    def use_default_ranks(self) -> None:
        self.num_tasks = self.default_ranks()

    def axes(self) -> Axes:
        return {}

    def varying_axes(self) -> list[str]:
        return [axis["name"] for axis in bench.benchmark(self.benchmark)["axes"] if len(axis["defaults"]) > 1]


# ReFrame warns of a test whose parameter has no values.
if UNCOVERED:

    @rfm.simple_test
    class Defaults(DefaultsTest):
        pass


if ON_SEVERAL_RANKS:

    @rfm.simple_test
    class DefaultsAcrossNodes(DefaultsTest):
        listed = parameter(ON_SEVERAL_RANKS)

        def __init__(self) -> None:
            super().__init__()
            self.scale = ALL_NODES if bench.benchmark(self.benchmark)["ranks"] == "per-gpu" else TWO_NODES

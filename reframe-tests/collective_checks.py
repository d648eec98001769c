import reframe as rfm
from reframe.core.builtins import parameter, run_after

from bench_test import ALL_NODES, Axes, BenchTest, memories_for
from by_path import ByPath, paths_of
from gpupath import bench

# A CUDA graph cannot hold their calls, and only they have a non-blocking form.
MPI_PATHS = ("direct", "staged")


def every(axis: str, *but: str) -> str:
    return ",".join(value for value in bench.choices("collective", axis) if value not in but)


class OnEveryGpu(BenchTest, ByPath):
    benchmark = "collective"
    path = parameter(paths_of("collective"))

    @run_after("setup")
    def use_every_gpu(self) -> None:
        self.num_tasks = self.default_ranks()

    def common_axes(self) -> Axes:
        """The quick profile has one timing for all paths, so that the report can compare them."""
        timings = every("timing", "graph") if self.path in MPI_PATHS else every("timing")
        return {
            "path": self.paths(),
            "memory": memories_for(self.path),
            "timing": self.by_profile(quick="queued", full=timings),
        }


@rfm.simple_test
class Collective(OnEveryGpu):
    study = parameter(["allreduce", "cold", "others", "variants"])

    @run_after("init")
    def choose_studies(self) -> None:
        if (self.profile == "quick" and self.study != "allreduce") or (self.study == "cold" and self.path != "nccl"):
            self.valid_systems = []

    def axes(self) -> Axes:
        # Without a GPU, filling and checking the largest vectors would take most of the time.
        other_sizes = "1K,64K,4M,128M" if self.gpus() else "1K,64K,1M"
        studies: dict[str, Axes] = {
            "allreduce": {
                "op": "allreduce",
                "bytes": self.by_profile(quick="8,32K,1M,16M,128M", full="8,256,4K,32K,256K,1M,4M,16M,128M,1G"),
            },
            # For comparing with nccl-tests, which gives each call other buffers.
            "cold": {"op": "allreduce", "timing": "queued", "cache": "cold", "bytes": "8,256,4K,32K,256K,1M,4M,16M"},
            "others": {"op": every("op", "allreduce"), "bytes": other_sizes},
            "variants": {
                "op": "allreduce",
                "call": every("call") if self.path in MPI_PATHS else "blocking",
                "type": every("type"),
                "in-place": every("in-place"),
                "timing": "queued",
                "bytes": "256K",
            },
        }
        return self.common_axes() | studies[self.study]


@rfm.simple_test
class CollectiveAcrossNodes(Collective):
    scale = ALL_NODES


@rfm.simple_test
class CollectiveGroups(OnEveryGpu):
    """All nodes at once, each by itself, and then all rails at once."""

    profile = parameter(["full"])
    scale = ALL_NODES

    @run_after("setup", always_last=True)
    def fill_every_group(self) -> None:
        # A group of one rank sends nothing.
        self.num_tasks = max(2, self.gpus()) * self.nodes()

    def axes(self) -> Axes:
        groups: Axes = {"op": "allreduce,alltoall", "group": "node,rail", "timing": "queued"}
        return self.common_axes() | groups | {"bytes": "1K,1M,128M"}

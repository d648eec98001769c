"""A test for each path of a benchmark."""

import reframe as rfm
from reframe.core.builtins import run_after

from bench_test import ONE_NODE
from gpupath import bench

#: As a test's `path`: all those that hand no GPU memory to a library, in one launch.
BUILT_IN = "built-in"
# A crash in one of their libraries must cost no other path.
_ALONE = ("direct", "rma", "nccl", "nvshmem")


def paths_of(benchmark: str) -> list[str]:
    return [*bench.choices(benchmark, "path"), BUILT_IN]


class ByPath(rfm.RegressionTestPlugin):
    """For a `BenchTest` with the parameter `path`, from `paths_of`."""

    @run_after("init")
    def choose_launches(self) -> None:
        # Between nodes they may hand their messages to `direct`.
        shares = self.share_launches and self.scale == ONE_NODE
        if self.path not in _ALONE and shares != (self.path == BUILT_IN):
            self.valid_systems: list[str] = []

    def paths(self) -> str:
        built_in = (path for path in bench.choices(self.benchmark, "path") if path not in _ALONE)
        return ",".join(built_in) if self.path == BUILT_IN else str(self.path)

import reframe as rfm
from reframe.core.builtins import parameter, run_after

from bench_test import Axes, BenchTest
from gpupath import bench

CALLS = bench.choices("syscalls", "call")


@rfm.simple_test
class Syscalls(BenchTest):
    benchmark = "syscalls"
    study = parameter(["calls", "million"])

    @run_after("init")
    def keep_quick_short(self) -> None:
        if self.profile == "quick" and self.study != "calls":
            self.valid_systems = []

    def axes(self) -> Axes:
        if self.study == "million":
            return {"call": "loop-persistent", "repeats": 1_000_000}
        # The budget ends only the calls that were seen to enter the kernel.
        quick: Axes = {"process": "shared", "repeats": 2000, "budget": "20ms"}
        full: Axes = {"process": "fresh", "repeats": 10_000, "budget": "0.3s"}
        return {"call": ",".join(CALLS), **self.by_profile(quick=quick, full=full)}

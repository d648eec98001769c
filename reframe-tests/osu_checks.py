"""An installed OSU Micro-Benchmarks, on the ranks and memory of p2p. Without one there are no tests here."""

import sys

import reframe as rfm
from reframe.core.backends import getlauncher
from reframe.core.builtins import parameter

from bench_test import BUDGETS, ONE_NODE, TWO_NODES, Axes, BenchTest
from gpupath.base.errors import Refusal
from gpupath.osu import programs


def installed_tests() -> list[str]:
    try:
        return list(programs.installed())
    except Refusal:
        # ReFrame would only warn of a file that it cannot load. This test fails, and names the cause.
        return ["latency"]


class OSUTest(BenchTest):
    benchmark = "osu"
    test = parameter(installed_tests())
    memory = parameter(["pageable", "device"])
    num_tasks = 2

    def axes(self) -> Axes:
        return {"test": self.test, "memory": self.memory, "bytes": self.by_profile(quick="8:4M", full="1:16M")}

    def command(self) -> list[str]:
        options = self.axes() | {"budget": self.budget or BUDGETS[self.profile], "output": self.output_name()}
        options |= {"suite": self.suite} if self.suite else {}
        if not self.launches_itself():
            # The site's launcher suits only gpupath's MPI, so gpupath.osu decides whether to use it.
            self.job.num_tasks, self.job.num_tasks_per_node = self.num_tasks, self.num_tasks_per_node
            options["our-launcher"] = self.job.launcher.run_command(self.job)
            self.job.launcher = getlauncher("local")()
        arguments = [f"--{name}={value}" for name, value in options.items()]
        return [sys.executable, "-m", "gpupath.osu", *arguments, *(["--one-node"] if self.scale == ONE_NODE else [])]


if installed_tests():

    @rfm.simple_test
    class OSU(OSUTest):
        pass

    @rfm.simple_test
    class OSUAcrossNodes(OSUTest):
        scale = TWO_NODES

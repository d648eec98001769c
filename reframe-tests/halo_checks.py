import reframe as rfm
from reframe.core.builtins import parameter, run_after

from bench_test import Axes, BenchTest, memories_for
from gpupath import bench, launch


@rfm.simple_test
class Halo(BenchTest):
    benchmark = "halo"
    path = parameter(bench.choices("halo", "path"))

    @run_after("setup")
    def use_every_gpu(self) -> None:
        self.num_tasks = max(2, max(1, self.gpus()) * (launch.nodes() if self.is_local() else 1))

    def axes(self) -> Axes:
        return {
            "path": self.path,
            "memory": memories_for(self.path),
            "cells": self.by_profile(quick="32:256", full="16:512"),
        }

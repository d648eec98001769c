import reframe as rfm
from reframe.core.builtins import parameter, run_after

from bench_test import ALL_NODES, Axes, BenchTest, memories_for
from by_path import ByPath, paths_of
from gpupath import bench


class OnEveryGpu(BenchTest):
    benchmark = "halo"

    @run_after("setup")
    def use_every_gpu(self) -> None:
        self.num_tasks = self.default_ranks()


@rfm.simple_test
class Halo(OnEveryGpu, ByPath):
    path = parameter(paths_of("halo"))

    @run_after("init")
    def leave_puts_to_p2p(self) -> None:
        if self.profile == "quick" and self.path in ("rma", "nvshmem"):
            self.valid_systems = []

    def axes(self) -> Axes:
        return {
            "path": self.paths(),
            "memory": memories_for(self.path),
            "cells": self.by_profile(quick="32:256", full="16:512"),
        }


@rfm.simple_test
class HaloOverlap(OnEveryGpu):
    """All six faces, with the interior computed meanwhile."""

    profile = parameter(["full"])
    path = parameter(bench.choices("halo", "path"))

    def axes(self) -> Axes:
        shape: Axes = {"periodic": "on", "scaling": "weak", "cells": "128,256,384"}
        return {"path": self.path, "memory": "device", "overlap": "on,fused" if self.path == "kernel" else "on"} | shape


@rfm.simple_test
class HaloMpi(OnEveryGpu):
    """The ways of telling MPI what to send, and stencils that need more than faces."""

    study = parameter(["calls", "datatypes", "stencils"])

    @run_after("init")
    def keep_quick_short(self) -> None:
        if self.profile == "quick" and self.study != "datatypes":
            self.valid_systems = []

    def axes(self) -> Axes:
        studies: dict[str, Axes] = {
            "calls": {"calls": ",".join(bench.choices("halo", "calls")), "cells": "16:64"},
            "datatypes": {"pack": "kernel,datatype", "cells": self.by_profile(quick="16,32", full="16:128")},
            "stencils": {"dimensions": "2,3", "stencil": "star,box", "width": "1,2", "memory": "device", "cells": 128},
        }
        return {"memory": memories_for("direct"), "periodic": "on", "scaling": "weak"} | studies[self.study]


@rfm.simple_test
class HaloAcrossNodes(Halo):
    scale = ALL_NODES


@rfm.simple_test
class HaloOverlapAcrossNodes(HaloOverlap):
    scale = ALL_NODES


@rfm.simple_test
class HaloMpiAcrossNodes(HaloMpi):
    scale = ALL_NODES

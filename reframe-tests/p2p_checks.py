import reframe as rfm
from reframe.core.builtins import parameter

from bench_test import TWO_NODES, Axes, BenchTest, memories_for
from by_path import ByPath, paths_of
from gpupath import bench


@rfm.simple_test
class P2P(BenchTest, ByPath):
    benchmark = "p2p"
    path = parameter(paths_of("p2p"))
    num_tasks = 2

    def axes(self) -> Axes:
        every_test = self.profile == "full" or self.path == "direct"
        return {
            "path": self.paths(),
            "test": ",".join(bench.choices("p2p", "test")) if every_test else "latency,bandwidth",
            "src": memories_for(self.path),
            "bytes": self.by_profile(quick="8,256,8K,256K,4M", full="1,8,64,512,4K,16K,64K,256K,1M,4M,16M"),
        }


@rfm.simple_test
class P2PAcrossNodes(P2P):
    scale = TWO_NODES


@rfm.simple_test
class P2PMixed(BenchTest):
    """From host or stream-ordered memory on one rank to device memory on the other."""

    benchmark = "p2p"
    profile = parameter(["full"])
    path = parameter(bench.choices("p2p", "path"))
    num_tasks = 2

    def threads(self) -> int:
        return max(1, min(4, self.cpus() // 2)) if self.path == "ipc" else 1

    def axes(self) -> Axes:
        sizes = "8,512,16K,256K,4M"
        return {
            "path": self.path,
            "test": "latency,bandwidth",
            "src": "pageable,pinned,async",
            "threads": f"1,{self.threads()}",
            "dst": "device",
            "bytes": sizes,
        }


@rfm.simple_test
class P2PMixedAcrossNodes(P2PMixed):
    scale = TWO_NODES

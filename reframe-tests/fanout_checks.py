from pathlib import Path

import reframe as rfm
import reframe.utility.sanity as sn
from reframe.core.builtins import parameter, run_after, run_before

from bench_test import ALL_NODES, Axes, BenchTest, memories_for
from gpupath import bench
from gpupath.benchmarks.fanout import table as fanout

# A master and two replicas.
PAPER_RANKS = 3


def _has_network() -> bool:
    states = Path("/sys/class/net").glob("*/operstate")
    return any(file.parent.name != "lo" and file.read_text().strip() in ("up", "unknown") for file in states)


class FanoutTest(BenchTest):
    benchmark = "fanout"

    @run_after("setup")
    def use_every_gpu(self) -> None:
        """The paper's three ranks too, where one node has the cores for them."""
        least = PAPER_RANKS if self.nodes() == 1 and self.cpus() >= PAPER_RANKS else 1
        self.num_tasks = max(least, self.default_ranks())


@rfm.simple_test
class Fanout(FanoutTest):
    profile = parameter(["full"])
    path = parameter(bench.choices("fanout", "path"))

    def axes(self) -> Axes:
        sizes: Axes = {"changed": "10,100", "window": 16, "vertices": "1K,32K,1M"}
        return {"path": self.path, "memory": memories_for(self.path), "send": "individual,broadcast"} | sizes


@rfm.simple_test
class FanoutPaper(FanoutTest):
    """A row of the paper's table. Its cases are skipped unless the transport that they name is the one observed."""

    over = parameter(bench.choices("fanout", "over"))

    @run_after("init")
    def keep_quick_short(self) -> None:
        if self.profile == "quick" and (self.over == "tcp" or self.scale == ALL_NODES):
            self.valid_systems = []

    @run_after("setup")
    def choose_transport(self) -> None:
        if self.over == "tcp":
            self.skip_if(
                self.is_local() and not _has_network(),
                "this node has only loopback, over which UCX 1.20 cannot use TCP; bring up a network device",
            )
            # A site's list of devices names its RDMA cards.
            self.env_vars |= {"UCX_TLS": "tcp,self,cuda_copy" if self.gpus() else "tcp,self", "UCX_NET_DEVICES": "all"}

    def axes(self) -> Axes:
        ways: Axes = {"path": ",".join(fanout.PATHS), "memory": "device"}
        ways = ways if self.gpus() else {"path": "direct", "memory": "pageable"}
        return ways | {"send": "individual", "over": self.over, "window": 16, "vertices": "1M"}

    @run_before("performance")
    def add_the_gain_of_gpudirect(self) -> None:
        for table in fanout.tables(self.read_records()):
            if gain := table.gain("staged", self.over):
                self.perf_variables["staged_over_staged-copy"] = sn.make_performance_function(sn.defer(gain), "x")


@rfm.simple_test
class FanoutAcrossNodes(Fanout):
    scale = ALL_NODES


@rfm.simple_test
class FanoutPaperAcrossNodes(FanoutPaper):
    scale = ALL_NODES

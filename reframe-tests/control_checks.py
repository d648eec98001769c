import reframe as rfm
from reframe.core.builtins import parameter, run_after

from bench_test import Axes, BenchTest
from gpupath import bench


@rfm.simple_test
class Control(BenchTest):
    benchmark = "control"
    study = parameter(["schemes", "kernel-calls", "periods", "loads", "sizes", "threads"])

    @run_after("init")
    def keep_quick_short(self) -> None:
        if self.profile == "quick" and self.study not in ("schemes", "kernel-calls"):
            self.valid_systems = []

    def threads(self) -> int:
        """Room for a load, and for the driver's own threads beside the loop."""
        return self.cpus() if self.study == "loads" else min(4, self.cpus())

    def axes(self) -> Axes:
        pick = self.by_profile
        plain: Axes = {"miss-ppm": 0, "budget": "0.5s"}
        rivals: Axes = {"scheme": "hd-pinned,hpin,dmaph,cpu", "driver": "launch,persistent"}
        studies: dict[str, Axes] = {
            # Figure 6 of Kato et al.
            "schemes": pick(quick=plain | {"budget": "0.12s"}, full={"inputs": "96,216"}),
            # Koyama's table 1, and then his table 2.
            "kernel-calls": {
                "scheme": "hd-pinned",
                "driver": "launch",
                "wait": pick(quick="spin,block", full="spin,block,poll"),
            }
            | pick(quick={"period": "100us", "budget": "0.4s"}, full={"period": "100us,1ms", "budget": "3s"}),
            "loads": {
                "scheme": "hd-pinned,cpu",
                "driver": "launch,persistent",
                "period": "100us,1ms,10ms",
                "load": ",".join(bench.choices("control", "load")),
            },
            "periods": rivals | {"period": "10us,16us,32us"},
            "sizes": rivals | plain | {"modes": "4,64", "outputs": 256, "inputs": "256:8192", "driver": "persistent"},
            "threads": rivals | plain | {"threads": 2},
        }
        return studies[self.study]

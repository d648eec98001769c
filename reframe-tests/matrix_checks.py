import reframe as rfm
from reframe.core.builtins import parameter, run_after

from bench_test import TWO_NODES, Axes, BenchTest
from gpupath import bench

SCHEMES = ",".join(scheme for scheme in bench.choices("matrix", "scheme") if scheme != "none")


@rfm.simple_test
class Matrix(BenchTest):
    benchmark = "matrix"
    study = parameter(["phases", "add", "multiply", "kernels", "overlap"])

    def threads(self) -> int:
        return max(1, min(8, self.cpus() // 2)) if self.study == "overlap" else 1

    def axes(self) -> Axes:
        pick = self.by_profile
        product: Axes = {"op": "multiply", "type": "float32"}
        studies: dict[str, Axes] = {
            # Figures 11 and 12 of Kato et al.
            "phases": {
                "op": pick(quick="add", full="add,multiply"),
                "n": 2048,
                "cold-starts": pick(quick=2, full=7),
                "budget": pick(quick="0.6s", full="3s"),
            },
            "add": {"op": "add", "n": pick(quick="8,32,128,512", full="1,4,16:1024,4096,8192")},
            "multiply": product | {"n": pick(quick="32,256,1024", full="16:2048")},
            "kernels": product
            | {
                "scheme": "hd-pinned",
                "kernel": "naive,tiled,cublas",
                "n": pick(quick="512,2048", full="255,1023,4096"),
            },
            "overlap": {"threads": self.threads(), "chunks": pick(quick=8, full="4,8,16"), "n": 2048},
        }
        return {"scheme": SCHEMES, "cold-starts": 0} | studies[self.study]


@rfm.simple_test
class MatrixInverse(BenchTest):
    """Figure 1 of Koyama."""

    benchmark = "matrix"

    def threads(self) -> int:
        return self.cpus()

    def axes(self) -> Axes:
        quick: Axes = {"type": "float64", "scheme": "hd-pinned", "n": "64,256,512", "budget": "0.15s"}
        full: Axes = {"type": "float32,float64", "scheme": "hd,hd-pinned", "n": "16:4096"}
        return {"op": "invert", "kernel": "cusolver,lapack", "threads": 0, **self.by_profile(quick=quick, full=full)}


@rfm.simple_test
class MatrixRows(BenchTest):
    benchmark = "matrix"
    path = parameter([name for name in bench.choices("matrix", "path") if name not in ("rma", "nvshmem")])
    num_tasks = 2

    @run_after("init")
    def keep_quick_short(self) -> None:
        if self.profile == "quick" and self.path != "direct":
            self.valid_systems = []
        # Or UCX takes mapped memory for host memory.
        self.env_vars["UCX_MEMTYPE_CACHE"] = "n"

    def axes(self) -> Axes:
        operations = self.by_profile(quick="multiply", full="add,multiply")
        return {"distribute": "rows", "path": self.path, "op": operations, "scheme": SCHEMES, "n": 1024}


@rfm.simple_test
class MatrixRowsAcrossNodes(MatrixRows):
    scale = TWO_NODES

"""What the parts share: launches here and on a test cluster, ceilings, and tables."""

import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from gpupath import bench, launch
from gpupath.base.units import format_figure
from gpupath.records import reader
from gpupath.records.model import Case

ROOT = Path(__file__).resolve().parents[2]
TEST_CLUSTER = ROOT / "slurm/test-cluster"
IPERF_SECONDS = 4


class Unmeasured(Exception):
    """A figure could not be had."""


@dataclass(frozen=True)
class Table:
    head: Sequence[str]
    #: A number is shown with three digits.
    rows: Sequence[Sequence[str | float]]

    def markdown(self) -> str:
        def line(cells: Sequence[str | float]) -> str:
            return f"| {' | '.join(cell if isinstance(cell, str) else format_figure(cell) for cell in cells)} |"

        return "\n".join([line(self.head), "|" + "---|" * len(self.head), *map(line, self.rows)])


def figure(cases: Sequence[Case], metric: str, **params: int | str) -> float:
    """The median over the launches of the cases that have these params."""
    chosen = [case for case in cases if params.items() <= case.params.items() and metric in case.metrics]
    if not chosen:
        raise Unmeasured(f"no case gave {metric} with {params}")
    return statistics.median(case.metrics[metric].value for case in chosen)


def beside(ours: Sequence[float], theirs: Sequence[float]) -> str:
    """How far our mean is from the other tool's, and in brackets the range of that tool's own launches."""
    mean = statistics.mean(theirs)
    return f"{statistics.mean(ours) / mean - 1:+.1%} ({(max(theirs) - min(theirs)) / mean:.0%})"


def named(names: Iterable[str]) -> list[str]:
    return [f"`{name}`" for name in names]


def test_program(name: str) -> Path:
    """One that `make test` builds."""
    return Path(bench.executable()).resolve().parent / "tests/cpp" / name


class Rig:
    def __init__(self, folder: Path, rounds: int, runs: int, stack: ExitStack) -> None:
        self.folder, self.rounds, self.runs, self._stack = folder, rounds, runs, stack
        self._environment: dict[str, str] = {}
        self._iperf: dict[str, float] = {}
        self._rate = "off"

    def new_file(self, name: str) -> Path:
        return self.folder / f"{name}-{len(list(self.folder.glob(f'{name}-*.jsonl'))) + 1}.jsonl"

    def good_cases(self, file: Path, *, skips: bool = False) -> list[Case]:
        """With `skips`, cases that this machine cannot run are left out."""
        results = reader.read([file] if file.exists() else [])
        good = [case for case in results.cases if case.good]
        skipped = [case.complaint() for case in results.cases if case.status == "skipped" and not (skips and good)]
        if problems := results.problems() + skipped + [f"{file} has no cases"] * (not good):
            raise Unmeasured(problems[0])
        return good

    def here(self, name: str, arguments: str, ranks: int = 2, *, skips: bool = False) -> list[Case]:
        """One launch of gpupath-bench on this machine."""
        file = self.new_file(name)
        launch.launch([*arguments.split(), f"--output={file}"], ranks)
        return self.good_cases(file, skips=skips)

    def within(self, environment: dict[str, str], name: str, arguments: str) -> list[Case]:
        """The same on two ranks, inside `launch.node_for`, so that another tool can take turns with it."""
        file = self.new_file(name)
        command = [*launch.command(2, variables=environment), *arguments.split(), f"--output={file}"]
        subprocess.run(command, env=environment, check=False)
        return self.good_cases(file)

    def on_cluster(self, name: str, arguments: str, ranks: int = 2, nodes: int = 2) -> list[Case]:
        """One launch on the test cluster, whose three nodes each have eth0 and eth1.

        MPI and UCX may use both, so hold them to one with `UCX_NET_DEVICES=eth0` at the start of `arguments`.
        """
        file, words = self.new_file(name), arguments.split()
        variables = [word for word in words if word.startswith("UCX_")]
        srun = ["srun", "--mpi=pmix", f"--nodes={nodes}", f"--ntasks={ranks}", "--kill-on-bad-exit", "--time=5"]
        program = ["env", *variables, bench.executable(), *words[len(variables) :], f"--output={file}"]
        subprocess.run([TEST_CLUSTER, "run", *srun, *program], env=self._cluster(), check=False)
        return self.good_cases(file)

    def shape(self, rate: str) -> None:
        """Limits every link, as in 1gbit, or none with off."""
        subprocess.run([TEST_CLUSTER, "shape", rate], env=self._cluster(), check=True)
        self._rate = rate

    def iperf3(self) -> float:
        """What one TCP stream from n1 delivers to n2 over eth0 as it is shaped now, in GB/s."""
        if not shutil.which("iperf3"):
            raise Unmeasured("iperf3 is not installed")
        if self._rate not in self._iperf:
            server = [str(TEST_CLUSTER), "on", "n1", "timeout", str(IPERF_SECONDS + 10), "iperf3", "-s", "-1"]
            client = [str(TEST_CLUSTER), "on", "n2", "iperf3", "-c", "n1", "--reverse", "--json"]
            client += ["--interval=0.25", f"--time={IPERF_SECONDS}"]
            with subprocess.Popen(server, env=self._cluster(), stdout=subprocess.DEVNULL):
                time.sleep(0.5)
                told = json.loads(subprocess.run(client, env=self._cluster(), capture_output=True, check=False).stdout)
            if "error" in told:
                raise Unmeasured(f"iperf3: {told['error']}")
            # A median, as ours are: a stall of the machine would lower the mean, and flatter us.
            rates = [interval["sum"]["bits_per_second"] / 8e9 for interval in told["intervals"]]
            self._iperf[self._rate] = statistics.median(rates)
        return self._iperf[self._rate]

    def p2p(self, size: int) -> float:
        """Its bandwidth over eth0 at that message size, in GB/s."""
        arguments = f"UCX_NET_DEVICES=eth0 p2p --test bandwidth --src pageable --bytes {size}"
        return figure(self.on_cluster("p2p", arguments), "bandwidth")

    def _cluster(self) -> dict[str, str]:
        """Starts it on first use."""
        if not self._environment:
            self._environment = self._stack.enter_context(_test_cluster())
        return self._environment


@contextmanager
def _test_cluster() -> Iterator[dict[str, str]]:
    # munged wants every folder above its socket to be open, and a socket's name must be short.
    with tempfile.TemporaryDirectory(prefix="gpupath-", dir="/tmp") as name:
        Path(name).chmod(0o755)
        settings = {"DIR": f"{name}/slurm", "PREFIX": Path(name).name, "NODES": "3", "LINKS": "2"}
        environment = os.environ | {f"CLUSTER_{key}": value for key, value in settings.items()}
        try:
            if subprocess.run([TEST_CLUSTER, "up"], env=environment, stdout=subprocess.DEVNULL, check=False).returncode:
                raise Unmeasured("the test cluster does not start")
            yield environment
        finally:
            subprocess.run([TEST_CLUSTER, "down"], env=environment, check=False)

"""Measures how often gpupath compare cries wolf, and how often it finds real harm.

`node` runs p2p on two local ranks, and harms it with UCX_RNDV_THRESH. `link` runs p2p across a test cluster of its own,
which needs root, and cuts the link from 1 Gbit/s to 800 Mbit/s. Runs that are in the folder already are kept.
`scale` times comparisons of 10,000 and 100,000 cases a side, made from stored records.
Exits with 1 if a target is missed.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from gpupath import bench, launch
from gpupath.compare import comparison, sides
from gpupath.records import reader
from gpupath.records.model import Run
from gpupath.records.results import Results

ROOT = Path(__file__).resolve().parents[1]
CLUSTER = ROOT / "slurm/test-cluster"
P2P = ["p2p", "--src=pageable", "--test=latency,bandwidth"]
# Runs of the baseline and of the candidate.
SETS = ((1, 1), (5, 1), (3, 3), (5, 5))
# Makes one run, harmed or not, in a file.
Runner = Callable[[bool, Path], None]


def call(*words: str | Path, **variables: str) -> None:
    subprocess.run(words, env=os.environ | variables, check=True, timeout=120, stdout=subprocess.DEVNULL)


@contextmanager
def node() -> Iterator[Runner]:
    def run(harmed: bool, file: Path) -> None:
        # Even the shortest message then waits for a handshake.
        harm = {"UCX_RNDV_THRESH": "1"} if harmed else {}
        sizes = ["--bytes=8,64,512,4K,32K,256K,1M", "--window=16", "--budget=0.2s"]
        call(*launch.command(2, variables=[*os.environ, *harm]), *P2P, *sizes, f"--output={file}", **harm)

    yield run


@contextmanager
def link() -> Iterator[Runner]:
    with tempfile.TemporaryDirectory(prefix="gpupath-", dir="/tmp") as folder:
        Path(folder).chmod(0o755)
        own = {"CLUSTER_DIR": f"{folder}/slurm", "CLUSTER_PREFIX": Path(folder).name, "CLUSTER_NODES": "2"}

        def run(harmed: bool, file: Path) -> None:
            call(CLUSTER, "shape", "800mbit" if harmed else "1gbit", **own)
            srun = ["srun", "--mpi=pmix", "-N2", "-n2", bench.executable()]
            sizes = ["--bytes=8,8K,256K,1M", "--window=4", "--budget=0.3s"]
            call(CLUSTER, "run", *srun, *P2P, *sizes, f"--output={file}", **own)

        try:
            call(CLUSTER, "up", **own)
            yield run
        finally:
            call(CLUSTER, "down", **own)


SYSTEMS = {"node": node, "link": link}


def measure(system: str, folder: Path, count: int) -> None:
    """Every fifth run is harmed, so that both kinds meet the same disturbances."""
    folder.mkdir(parents=True, exist_ok=True)
    files = [folder / f"{number:03}-{'harmed' if number % 5 == 4 else 'same'}.jsonl" for number in range(count)]
    if missing := [file for file in files if not file.exists()]:
        with SYSTEMS[system]() as run:
            for file in missing:
                run("harmed" in file.name, file)


def compared(baseline: list[Run], candidate: list[Run]) -> comparison.Comparison:
    return comparison.compare(sides.side_of(Results(baseline)), sides.side_of(Results(candidate)))


def stretches(runs: list[Run], length: int) -> list[list[Run]]:
    return [runs[start : start + length] for start in range(len(runs) - length + 1)]


def judge(system: str, folder: Path) -> bool:
    """Each side is a stretch of runs in time, as a user's would be, so that a drift in the load falls on one side."""
    same, harmed = (reader.read(sorted(folder.glob(f"*-{kind}.jsonl"))).runs for kind in ("same", "harmed"))
    cases = Results(same + harmed).cases
    crowded = sum("shared-core" in case.warnings for case in cases) / len(cases)
    print(f"{system}: {len(same)} unchanged runs and {len(harmed)} harmed; {crowded:.0%} of the cases shared a core")
    all_met = True
    for before, after in SETS:
        unchanged = stretches(same, before + after) + stretches(same[::-1], before + after)
        alarms = [compared(runs[:before], runs[before:]).regressed for runs in unchanged]
        caught = [
            bool(compared(baseline, candidate).of_kind("slower"))
            for baseline in stretches(same, before)
            for candidate in stretches(harmed, after)
        ]
        met = 20 * sum(alarms) <= len(alarms) and all(caught)
        all_met &= met
        print(
            f"  {before} against {after}: {sum(alarms)} false alarms in {len(alarms)}, "
            f"harm caught in {sum(caught)} of {len(caught)}: {'met' if met else 'MISSED'}"
        )
    return all_met


def write_many(file: Path, count: int, slower: float) -> None:
    """No two cases are alike, which costs the most."""
    run, _, *cases, end = map(json.loads, (ROOT / "tests/data/schema-1/transfer.jsonl").read_text().splitlines())
    dice = random.Random(slower)
    params = [cases[number % len(cases)]["params"] | {"threads": number // len(cases)} for number in range(count)]
    with file.open("w") as output:
        print(json.dumps(run), json.dumps(end | {"record": "plan", "cases": params}), sep="\n", file=output)
        for number, own in enumerate(params):
            case, factor = cases[number % len(cases)], dice.lognormvariate(0, 0.02) * slower
            metrics = {name: metric | {"value": metric["value"] * factor} for name, metric in case["metrics"].items()}
            print(json.dumps(case | {"params": own, "metrics": metrics}), file=output)
        print(json.dumps(end), file=output)


def cost(count: int) -> tuple[float, float]:
    """In seconds of CPU, and in bytes. Every figure is slower, which costs the most too."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{side}.jsonl") for side in ("baseline", "candidate")]
        for file, slower in zip(files, (1, 1.5), strict=True):
            write_many(file, count, slower)
        job = subprocess.Popen([sys.executable, "-m", "gpupath", "compare", *files], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(job.pid, 0)
    if os.waitstatus_to_exitcode(status) != 1:
        sys.exit("the comparison did not find the regression")
    seconds, memory = usage.ru_utime + usage.ru_stime, 1024 * usage.ru_maxrss
    print(f"scale: {count:,} cases a side take {seconds:.1f} s of CPU and {memory / 1e9:.2f} GB")
    return seconds, memory


def scale() -> bool:
    small, large = cost(10_000), cost(100_000)
    return large[0] < 30 and large[1] < 1e9 and all(more <= 12 * less for less, more in zip(small, large, strict=True))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the records")
    parser.add_argument("--only", choices=[*SYSTEMS, "scale"])
    parser.add_argument("--runs", type=int, default=40, help="of each system, 25 or more")
    given = parser.parse_args()
    if given.runs < 25:
        parser.error("--runs starts at 25, which gives five harmed ones")
    verdicts = [scale()] if given.only in (None, "scale") else []
    for name in (name for name in SYSTEMS if given.only in (None, name)):
        measure(name, given.folder.resolve() / name, given.runs)
        verdicts.append(judge(name, given.folder / name))
    print(f"Load average: {os.getloadavg()[1]:.1f} on {launch.cpus()} CPUs")
    sys.exit(0 if all(verdicts) else 1)

"""Measures the control loop against its targets. Needs a GPU. Exits with 1 if a target is missed."""

import argparse
import subprocess
import sys
from pathlib import Path

from gpupath import bench
from gpupath.records import reader
from gpupath.records.model import Case

MILLION = 1_000_000


def run(folder: Path, name: str, arguments: str) -> list[Case]:
    file = folder / f"{name}.jsonl"
    if status := subprocess.call([bench.executable(), *arguments.split(), f"--output={file}"]):
        sys.exit(status)
    return [case for case in reader.read([file]).cases if case.good]


def value(case: Case, metric: str) -> float:
    return case.metrics[metric].value


def spread(case: Case) -> float:
    return value(case, "p99") - value(case, "p50")


def main(folder: Path) -> int:
    folder.mkdir(parents=True, exist_ok=True)
    axes = "--scheme hd-pinned,hpin,dmap,dmaph --driver launch,persistent --wait spin,poll --miss-ppm 0 --budget 1s"
    cases = run(folder, "schemes", f"control {axes}")
    # By p99, since a scheme with the best median can have a long tail.
    best = min((case for case in cases if case.params["driver"] == "persistent"), key=lambda case: value(case, "p99"))
    loop = f"--scheme {best.params['scheme']}"
    (paced,) = run(folder, "misses", f"control {loop} --driver persistent --period 16us --cycles {MILLION}")
    (counted,) = run(folder, "syscalls", f"syscalls --call loop-persistent --repeats {MILLION}")

    # Each as its name, its figure, the limit, and whether that is the most.
    targets = [
        (f"{best.params['scheme']}, persistent: p50 (us)", value(best, "p50"), 3.0, True),
        ("The same: p99 (us)", value(best, "p99"), 5, True),
        ("System calls in a million cycles", MILLION * value(counted, "syscalls"), 0, True),
        ("Misses in a million cycles of 16 us", value(paced, "misses"), 2 * value(paced, "host_misses") + 100, True),
    ]
    for case in cases:
        if (case.params["scheme"], case.params["driver"]) == ("hd-pinned", "launch"):
            rival = f"hd-pinned, launch, wait {case.params['wait']}"
            targets.append((f"{rival}: p50, over the best's", value(case, "p50") / value(best, "p50"), 8, False))
            targets.append((f"{rival}: p99 - p50, over the best's", spread(case) / spread(best), 10, False))
    print()
    missed = False
    for name, figure, limit, most in targets:
        met = figure <= limit if most else figure >= limit
        missed |= not met
        print(f"{name}: {figure:.5g}, at {'most' if most else 'least'} {limit:g}: {'met' if met else 'MISSED'}")
    return int(missed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the records")
    records = parser.parse_args().folder
    if not bench.listing()["gpus"]:
        parser.error("no GPU is visible")
    sys.exit(main(records))

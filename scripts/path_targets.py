"""Measures the paths against each other, against the copy rate and against OSU, on two ranks.

Needs a GPU. Exits with 1 if a target is missed.
"""

import argparse
import itertools
import re
import statistics
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from gpupath import bench, launch
from gpupath.base.units import format_bytes
from gpupath.records import reader
from gpupath.records.model import Case
from gpupath.records.results import Results

THREADS = 4
HALO = "halo --memory device --scaling weak"
LAUNCHES = {
    "copy": (1, "transfer --direction h2d --memory pinned --method engine --bytes 256M"),
    "pageable": (2, "p2p --path direct,pipelined,ipc --src pageable --dst device --threads 1,2,4 --bytes 4M"),
    "pinned": (2, "p2p --test bandwidth --path direct,ipc --src pinned --dst device --window 8 --bytes 4M,16M,64M"),
    "device": (2, "p2p --path direct,staged,pipelined,ipc,kernel --src device --bytes 8,4M"),
    "exchange": (2, f"{HALO} --path direct,staged,pipelined,ipc,kernel --periodic off,on --cells 128"),
    "overlap": (2, f"{HALO} --path direct,ipc,kernel --periodic on --overlap on --cells 256"),
    "overlap-staged": (2, f"{HALO} --path staged --periodic on --overlap on --type float32 --cells {{}} --budget 15s"),
}
OSU_SIZES = (8, 2**16, 2**22)


@dataclass(frozen=True)
class Verdict:
    line: str
    met: bool = True


def largest_edge() -> int:
    """A staged exchange is shorter than the stencil only on a very large block. Each rank holds four of floats."""
    return min(1536, int((0.85 * bench.listing()["gpus"][0]["memory_bytes"] / 32) ** (1 / 3)) // 64 * 64)


def figure(case: Case, metric: str) -> float:
    return case.metrics[metric].value


def best_against_direct(title: str, cases: list[Case], metric: str, least: float | None) -> Verdict:
    (direct,) = (case for case in cases if case.params["path"] == "direct")
    power = 1 if metric == "bandwidth" else -1
    gains = {case: (figure(case, metric) / figure(direct, metric)) ** power for case in cases if case is not direct}
    best = max(gains, key=gains.__getitem__)
    figures = f"{best.params['path']} {figure(best, metric):.4g}, direct {figure(direct, metric):.4g}"
    line = f"{title}, {metric}: {figures} {best.metrics[metric].unit} = {gains[best]:.2f}x"
    return Verdict(line if least is None else f"{line}, at least {least}x", gains[best] >= (least or 0))


def path_verdicts(results: Results) -> Iterator[Verdict]:
    for threads in (1, 2, THREADS):
        for test, least in (("bandwidth", 2), ("latency", 4)):
            cases = [c for c in results.good("p2p", test=test, src="pageable") if c.params["threads"] in (1, threads)]
            title = f"Pageable to device, 4 MiB, threads {threads}"
            yield best_against_direct(title, cases, test, least if threads == THREADS else None)

    (copy,) = (figure(case, "bandwidth") for case in results.good("transfer"))
    for case in results.good("p2p", src="pinned", path="ipc"):
        rate, size = figure(case, "bandwidth"), format_bytes(int(case.params["bytes"]))
        line = f"Pinned to device, {size}: ipc {rate:.4g}, copy {copy:.4g} GB/s = {rate / copy:.1%}, at least 90%"
        yield Verdict(line, rate >= 0.9 * copy)

    pings = results.good("p2p", test="latency", src="device", bytes=8)
    yield best_against_direct("Device to device, 8 B", pings, "latency", 10)
    for periodic, metric in itertools.product(("off", "on"), ("exchange", "exchange_queued")):
        cases = results.good("halo", overlap="off", periodic=periodic)
        yield best_against_direct(f"Halo, 128^3 per rank, periodic {periodic}", cases, metric, 3)

    overlaps = []
    for case in results.good("halo", overlap="on"):
        share, hidden = figure(case, "exchange_share"), figure(case, "hidden") if "hidden" in case.metrics else 0
        line = f"Overlap, {case.params['path']}, {case.params['cells']}^3: exchange {share:.0f}%, hidden {hidden:.0f}%"
        overlaps.append(share >= 20 and hidden >= 70)
        yield Verdict(line if overlaps[-1] else f"{line}, which falls short")
    yield Verdict("Overlap, on some path: at least 70% hidden of an exchange of at least 20%", any(overlaps))


def osu_means(folder: Path, test: str, memory: str, environment: dict[str, str]) -> dict[int, float]:
    """In gpupath's units."""
    program, per_unit = ("osu_latency", 1) if test == "latency" else ("osu_bw", 1000)
    place = "D" if memory == "device" else "H"
    command = [*launch.command(2)[:-1], str(folder / program), "-d", "cuda", "-m", "8:4194304", place, place]
    output = subprocess.check_output(command, env=environment, text=True)
    return {int(size): float(mean) / per_unit for size, mean in re.findall(r"^(\d+) +([\d.]+)", output, re.MULTILINE)}


def own_means(file: Path, test: str, memory: str, environment: dict[str, str]) -> dict[int, float]:
    sizes = ",".join(map(str, OSU_SIZES))
    arguments = f"p2p --test {test} --src {memory} --buffers single --bytes {sizes} --budget 0.5s --output"
    subprocess.run([*launch.command(2), *arguments.split(), file], env=environment, capture_output=True, check=True)
    return {int(case.params["bytes"]): case.metrics[test].mean or 0 for case in reader.read([file]).good("p2p")}


def osu_verdicts(osu: Path, folder: Path, rounds: int) -> Iterator[Verdict]:
    """The two programs take turns, since launches differ by more than the samples within one."""
    with launch.node_for(2) as environment:
        for test, memory in itertools.product(("latency", "bandwidth"), ("pageable", "device")):
            runs = [
                (
                    osu_means(osu, test, memory, environment),
                    own_means(folder / f"osu-{test}-{memory}-{number}.jsonl", test, memory, environment),
                )
                for number in range(rounds)
            ]
            for size in OSU_SIZES:
                theirs, ours = ([run[side][size] for run in runs] for side in (0, 1))
                mean, own = statistics.mean(theirs), statistics.mean(ours)
                spread = (max(theirs) - min(theirs)) / mean
                line = (
                    f"OSU {test}, {memory}, {format_bytes(size)}: {own:.4g} against {mean:.4g}, {own / mean - 1:+.1%}"
                )
                yield Verdict(
                    f"{line}, within 5% or OSU's spread of {spread:.1%}", abs(own / mean - 1) <= max(0.05, spread)
                )


def main(folder: Path, osu: Path | None, rounds: int) -> int:
    folder.mkdir(parents=True, exist_ok=True)
    for name, (ranks, arguments) in LAUNCHES.items():
        threads = THREADS if "--threads" in arguments else 1
        if status := launch.launch(
            [*arguments.format(largest_edge()).split(), f"--output={folder / name}.jsonl"], ranks, threads
        ):
            return status
    results = reader.read(folder / f"{name}.jsonl" for name in LAUNCHES)
    if absent := [case.complaint() for case in results.cases if not case.good]:
        print("The targets need every case.", *absent, sep="\n", file=sys.stderr)
        return 1
    verdicts = list(path_verdicts(results))
    verdicts += osu_verdicts(osu, folder, rounds) if osu else [Verdict("OSU: not compared, without --osu")]
    print("", *(f"{verdict.line}{'' if verdict.met else ': MISSED'}" for verdict in verdicts), sep="\n")
    return 0 if all(verdict.met for verdict in verdicts) else 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the records")
    parser.add_argument("--osu", type=Path, help="a folder with osu_latency and osu_bw, built for CUDA on the same MPI")
    parser.add_argument("--rounds", type=int, choices=range(2, 21), default=4, metavar="N", help="launches of each")
    given = parser.parse_args()
    if given.osu and not all((given.osu / name).is_file() for name in ("osu_latency", "osu_bw")):
        parser.error(f"--osu: {given.osu} does not hold osu_latency and osu_bw")
    if not bench.listing()["gpus"]:
        parser.error("no GPU is visible")
    sys.exit(main(given.folder, given.osu, given.rounds))

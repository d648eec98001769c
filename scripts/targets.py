"""Measures gpupath's own kernels and copies against their limits.

Needs a GPU, and the programs that `make test` builds. Exits with 1 if a target is missed.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from gpupath import bench, launch
from gpupath.records import reader
from gpupath.records.model import Case
from gpupath.records.results import Results

SCHEMES = "hd,hd-pinned,hpin,dmap,dmaph"
LAUNCHES = {
    "copies": "transfer --direction h2d,d2h,d2d --memory pinned --method engine --bytes 256M,1G",
    "add": "matrix --op add --scheme hd-pinned --n 8192 --cold-starts 0 --budget 12s",
    "multiply": "matrix --op multiply --type float32 --kernel tiled,cublas --scheme hd-pinned --n 4096 "
    "--cold-starts 0 --budget 5s",
    "stencil": "halo --memory device --cells 512",
    "phases": f"matrix --op add --scheme {SCHEMES} --n 2048 --cold-starts 7 --budget 10s --precision 1",
    "overlap": "matrix --op add --scheme hd-pinned,hpin,dmaph --n 2048 --threads 8 --chunks 8",
}


def value(results: Results, benchmark: str, metric: str, **params: int | str) -> float:
    (case,) = results.good(benchmark, **params)
    return case.metrics[metric].value


def ratios(results: Results, bare: list[float]) -> list[tuple[str, float, float, str, float]]:
    """Each target as its name, two figures, their unit, and the least that the first over the second may be."""
    into, back = (value(results, "transfer", "bandwidth", direction=way, bytes=2**28) for way in ("h2d", "d2h"))
    copy = 2 * value(results, "transfer", "bandwidth", direction="d2d", bytes=2**30)
    tiled, cublas = (value(results, "matrix", "kernel_rate", kernel=kernel) for kernel in ("tiled", "cublas"))
    best = min(case.metrics["cycle"].value for case in results.good("matrix", chunks=8))
    return [
        ("Pinned copy to the device / bare loop", into, bare[0], "GB/s", 0.98),
        ("Pinned copy to the host / bare loop", back, bare[1], "GB/s", 0.98),
        ("Add, n = 8192 / device copy", value(results, "matrix", "kernel_bandwidth", n=8192), copy, "GB/s", 0.9),
        ("Tiled multiply, n = 4096 / cuBLAS", tiled, cublas, "Gop/s", 0.7),
        ("Stencil, 512^3 / device copy", value(results, "halo", "memory_bandwidth"), copy, "GB/s", 0.75),
        ("48 MiB at the pinned rate / best 2048^2 add", 48 * 2**20 / into / 1000, best, "us", 0.5),
    ]


def against_nearest(cases: list[Case], metric: str) -> str:
    times = {str(case.params["scheme"]): case.metrics[metric].value for case in cases}
    own = times.pop("dmaph")
    rival = min(times, key=times.__getitem__)
    return f"{metric}: dmaph {own:.0f} us, {rival} {times[rival]:.0f} us, {own / times[rival] - 1:+.0%}"


def main(folder: Path) -> int:
    folder.mkdir(parents=True, exist_ok=True)
    bare_copy = Path(bench.executable()).resolve().parent / "tests/cpp/gpupath-bare-copy"
    bare = [float(rate) for rate in subprocess.check_output([bare_copy], text=True).split()]
    for name, arguments in LAUNCHES.items():
        if status := launch.launch([*arguments.split(), f"--output={folder / name}.jsonl"], ranks=1):
            return status
    results = reader.read([folder])
    targets = ratios(results, bare)
    print()
    for name, ours, limit, unit, least in targets:
        verdict = "met" if ours / limit >= least else "MISSED"
        print(f"{name}: {ours:.5g} / {limit:.5g} {unit} = {ours / limit:.1%}, at least {least:.0%}: {verdict}")
    for metric in ("cold_total", "cycle"):
        print(against_nearest(results.good("matrix", n=2048, chunks=1), metric))
    print(f"provider_init of dmaph: {value(results, 'matrix', 'provider_init', scheme='dmaph', chunks=1):.0f} us")
    return 0 if all(ours / limit >= least for _, ours, limit, _, least in targets) else 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the records")
    records = parser.parse_args().folder
    if not bench.listing()["gpus"]:
        parser.error("no GPU is visible")
    sys.exit(main(records))

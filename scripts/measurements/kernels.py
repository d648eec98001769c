"""gpupath's own kernels and copies beside their limits, and the schemes beside each other."""

import subprocess
from collections.abc import Iterator

from gpupath.base.units import format_bytes
from measurements.rig import Rig, Table, figure, named, test_program

SCHEMES = ("hd", "hd-pinned", "hpin", "dmap", "dmaph")
LAUNCHES = {
    "copies": "transfer --direction h2d,d2h,d2d --memory pinned --method engine --bytes 256M,1G",
    "add": "matrix --op add --scheme hd-pinned --n 8192 --cold-starts 0 --budget 12s",
    "multiply": "matrix --op multiply --type float32 --kernel tiled,cublas --scheme hd-pinned --n 4096 "
    "--cold-starts 0 --budget 5s",
    "stencil": "halo --memory device --cells 512",
    "phases": f"matrix --op add --scheme {','.join(SCHEMES)} --n 2048 --cold-starts 7 --budget 10s --precision 1",
}


def measure(rig: Rig) -> Iterator[Table]:
    bare = [float(rate) for rate in subprocess.check_output([test_program("gpupath-bare-copy")], text=True).split()]
    cases = {name: rig.here(name, arguments, ranks=1) for name, arguments in LAUNCHES.items()}

    into, back = (figure(cases["copies"], "bandwidth", direction=way, bytes=2**28) for way in ("h2d", "d2h"))
    copy = 2 * figure(cases["copies"], "bandwidth", direction="d2d", bytes=2**30)
    tiled, cublas = (figure(cases["multiply"], "kernel_rate", kernel=kernel) / 1000 for kernel in ("tiled", "cublas"))
    yield Table(
        ["", "Ours", "Limit", "Which is"],
        [
            ["Pinned copy to the GPU, GB/s", into, bare[0], "A bare `cudaMemcpyAsync` loop"],
            ["Pinned copy to the host, GB/s", back, bare[1], "The same"],
            ["Add, n = 8192, GB/s", figure(cases["add"], "kernel_bandwidth"), copy, "A device copy, read plus written"],
            ["Stencil, 512³, GB/s", figure(cases["stencil"], "memory_bandwidth"), copy, "The same"],
            ["Tiled multiply, n = 4096, Tflop/s", tiled, cublas, "cuBLAS"],
        ],
    )
    yield Table(
        ["Add, n = 2048, ms", *named(SCHEMES)],
        [
            [f"`{metric}`", *(figure(cases["phases"], metric, scheme=scheme) / 1000 for scheme in SCHEMES)]
            for metric in ("cycle", "cold_total")
        ],
    )


def caches(rig: Rig) -> Iterator[Table]:
    sizes = (2**16, 2**20, 2**24, 2**28)
    arguments = "transfer --direction d2d,h2h --memory pageable --method engine,cpu --cache warm,cold --bytes"
    cases = rig.here("caches", f"{arguments} {','.join(map(str, sizes))}", 1, skips=True)
    rows: list[list[str | float]] = [
        [f"`{way}`, {cache}", *(figure(cases, "bandwidth", direction=way, cache=cache, bytes=size) for size in sizes)]
        for way in dict.fromkeys(str(case.params["direction"]) for case in cases)
        for cache in ("warm", "cold")
    ]
    yield Table(["GB/s", *map(format_bytes, sizes)], rows)

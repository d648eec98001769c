"""The paths beside each other, on two ranks. Those of one row run in one launch, on the same buffers."""

import statistics
import subprocess
from collections.abc import Iterator

from gpupath import bench, launch
from gpupath.base.units import format_bytes
from measurements.rig import Rig, Table, Unmeasured, beside, figure, named, test_program

PATHS = ("direct", "staged", "pipelined", "ipc", "kernel")
HALO = "halo --memory device --scaling weak"
LAUNCHES = {
    "pageable": (2, "p2p --path direct,pipelined,ipc --src pageable --dst device --threads 1,2,4 --bytes 4M"),
    "device": (2, "p2p --path direct,staged,pipelined,ipc,kernel --src device --bytes 8,4M"),
    "exchange": (2, f"{HALO} --path direct,staged,pipelined,ipc,kernel --periodic off,on --cells 128"),
    "overlap": (2, f"{HALO} --path direct,ipc,kernel --periodic on --overlap on --cells 256"),
    "overlap-staged": (2, f"{HALO} --path staged --periodic on --overlap on --type float32 --cells {{}} --budget 15s"),
}


def largest_edge() -> int:
    """A staged exchange is shorter than the stencil only on a very large block. Each rank holds four of floats."""
    return min(1536, int((0.85 * bench.listing()["gpus"][0]["memory_bytes"] / 32) ** (1 / 3)) // 64 * 64)


def measure(rig: Rig) -> Iterator[Table]:
    cases = {name: rig.here(name, words.format(largest_edge()), ranks) for name, (ranks, words) in LAUNCHES.items()}

    def row(title: str, name: str, metric: str, **params: int | str) -> list[str | float]:
        return [title, *(figure(cases[name], metric, path=path, **params) for path in PATHS)]

    yield Table(
        ["Device memory", *named(PATHS)],
        [
            row("Latency, 8 B, us", "device", "latency", test="latency", bytes=8),
            row("Bandwidth, 4 MiB, GB/s", "device", "bandwidth", test="bandwidth", bytes=2**22),
            row("Halo `exchange`, us", "exchange", "exchange", periodic="on"),
        ],
    )
    yield Table(
        ["Overlap", "Cells per rank", "`exchange_share`", "`hidden`"],
        [
            [
                f"`{case.params['path']}`",
                f"{case.params['cells']}³",
                *(f"{case.metrics[m].value:.0f}%" if m in case.metrics else "" for m in ("exchange_share", "hidden")),
            ]
            for case in cases["overlap"] + cases["overlap-staged"]
        ],
    )
    rivals = (("direct", 1), ("ipc", 1), ("ipc", 4))
    rates = (figure(cases["pageable"], "bandwidth", test="bandwidth", path=path, threads=n) for path, n in rivals)
    yield Table(["Pageable to device, 4 MiB", "`direct`", "`ipc`", "`ipc`, 4 threads"], [["GB/s", *rates]])


def fused(rig: Rig) -> Iterator[Table]:
    ways = (
        ("step", "direct", "off"),
        ("step", "kernel", "off"),
        ("step", "kernel", "fused"),
        ("stencil", "kernel", "fused"),
    )
    rows: list[list[str | float]] = []
    for ranks, grid, edges in ((2, "1x1x2", (64, 256, 512)), (2, "2x1x1", (256,)), (8, "2x2x2", (256,))):
        sizes = f"--grid {grid} --cells {','.join(map(str, edges))}"
        cases = rig.here("fused", f"{HALO} --periodic on --path direct,kernel --overlap off,fused {sizes}", ranks)
        for edge in edges:
            times = (figure(cases, metric, path=path, overlap=overlap, cells=edge) for metric, path, overlap in ways)
            rows.append([f"{edge}³", grid, *times])
    yield Table(["A halo step, us", "Ranks", "`direct`", "`kernel`", "`fused`", "The stencil alone"], rows)


def shared(rig: Rig) -> Iterator[Table]:
    sizes = (2**20, 2**22, 2**24)
    listed = ",".join(map(str, sizes))
    cases = rig.here("shared", f"p2p --test bandwidth --path staged,shared --src device --bytes {listed}")
    copies = rig.here("copy", f"transfer --direction h2d,both --memory pinned --method engine --bytes {listed}", 1)
    rows: list[list[str | float]] = [
        [f"`{path}`", *(figure(cases, "bandwidth", path=path, bytes=size) for size in sizes)]
        for path in ("staged", "shared")
    ]
    for title, way, ways in (("A pinned copy", "h2d", 1), ("One each way, per direction", "both", 2)):
        rows.append([title, *(figure(copies, "bandwidth", direction=way, bytes=size) / ways for size in sizes)])
    yield Table(["GB/s", *map(format_bytes, sizes)], rows)


def nvshmem(rig: Rig) -> Iterator[Table]:
    if not (program := test_program("gpupath-bare-nvshmem")).exists():
        raise Unmeasured("this build has no NVSHMEM")
    ours, bare = [], []
    with launch.node_for(2) as environment:
        for _ in range(rig.rounds):
            told = subprocess.check_output([*launch.command(2), "bind", program], env=environment, timeout=60)
            bare.append([float(word) for word in told.split()[-3:]])
            cases = rig.within(environment, "nvshmem", "p2p --path nvshmem --src device --bytes 8,4M,256M")
            rates = (figure(cases, "bandwidth", bytes=size) for size in (2**22, 2**28))
            ours.append([figure(cases, "latency", bytes=8), *rates])
    titles = ("8 B in a kernel, us", "4 MiB on a stream, GB/s", "256 MiB on a stream, GB/s")
    rows: list[list[str | float]] = [
        [title, statistics.mean(own), statistics.mean(theirs), beside(own, theirs)]
        for title, own, theirs in zip(titles, zip(*ours, strict=True), zip(*bare, strict=True), strict=True)
    ]
    yield Table(["", "`nvshmem`", "A bare loop", "Ours against it"], rows)

"""Allreduce in device memory: our kernel beside NCCL, and our NCCL beside nccl-tests, which must be on PATH."""

import shutil
import subprocess
from collections.abc import Iterator

from gpupath import bench, importers, launch
from gpupath.base.units import format_bytes, format_figure
from gpupath.importers.collectives import counterparts
from measurements.rig import Rig, Table, Unmeasured, beside, figure

SIZES = (8, 2**14, 2**20, 2**24, 2**27)
QUEUED = "collective --op allreduce --timing queued --budget 0.3s --always-measure all"


def kernel_beside_nccl(rig: Rig) -> Iterator[Table]:
    rows: list[list[str | float]] = []
    launches = {
        ranks: rig.here("allreduce", f"{QUEUED} --path nccl,kernel --bytes 8:128M", ranks) for ranks in (2, 4, 8)
    }
    for ranks, cases in launches.items():
        times = {
            size: [figure(cases, "latency", path=path, bytes=size) for path in ("kernel", "nccl")]
            for size in sorted({int(case.params["bytes"]) for case in cases})
        }
        gain, size = min((nccl / own, size) for size, (own, nccl) in times.items())
        cells = ["{} ({})".format(*map(format_figure, times[size])) for size in SIZES]
        rows.append([f"{ranks} ranks", *cells, f"{gain:.2f}x at {format_bytes(size)}"])
    yield Table(["`kernel` (`nccl`), us", *map(format_bytes, SIZES), "Least gain"], rows)
    if len(bench.listing()["gpus"]) == 1:
        copy = rig.here("copy", "transfer --direction d2d --memory device --method engine --bytes 256M", 1)
        # Two ranks read two vectors and write two, as a copy of two vectors does.
        moved = 2 * figure(launches[2], "bandwidth", path="kernel", bytes=SIZES[-1])
        yield Table(
            ["GB/s", "`kernel`, 2 ranks, 128 MiB", "A copy"], [["Each byte once", moved, figure(copy, "bandwidth")]]
        )


def nccl_beside_nccl_tests(rig: Rig) -> Iterator[Table]:
    if not (program := shutil.which("all_reduce_perf")):
        raise Unmeasured("all_reduce_perf is not on PATH")
    # As nccl-tests, which registers no buffers by default.
    settings = {"NCCL_WIN_ENABLE": "0", "NCCL_LOCAL_REGISTER": "0"}
    if len(bench.listing()["gpus"]) == 1:
        settings |= {"NCCL_MULTI_RANK_GPU_ENABLE": "1", "NCCL_NVLS_ENABLE": "0", "NCCL_TESTS_DEVICE": "0"}
        settings |= {"NCCL_MIN_CTAS": "32", "NCCL_MAX_CTAS": "32"}
    # nccl-tests gives each call other buffers, except at its largest size.
    arguments = f"{QUEUED} --path nccl --cache warm,cold --bytes {','.join(map(str, SIZES))}"
    ours, theirs = [], []
    with launch.node_for(2) as environment:
        environment |= settings
        for number in range(rig.rounds):
            log = rig.folder / f"nccl-tests-{number}.txt"
            command = [*launch.command(2, variables=environment), "bind", program, "-b", "8", "-e", "128M", "-f", "2"]
            log.write_bytes(subprocess.check_output(command, env=environment, timeout=120))
            cases = rig.within(environment, "nccl", arguments)
            ours.append([case for case in cases if case.is_cold == (case.params["bytes"] != SIZES[-1])])
            logged = [same for case in importers.read([log]).imported() for same in counterparts(case)]
            theirs.append([case for case in logged if case.params.get("in-place", "no") == "no"])
    cells = (
        beside(*([figure(cases, "latency", bytes=size) for cases in side] for side in (ours, theirs))) for size in SIZES
    )
    yield Table(["Ours against nccl-tests'", *map(format_bytes, SIZES)], [["Time, 2 ranks", *cells]])

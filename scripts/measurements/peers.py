"""gpupath beside nvbandwidth, which must be on PATH, and beside OSU, on PATH or in GPUPATH_OSU, with the same MPI."""

import itertools
import re
import shutil
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from gpupath import bench, importers, launch
from gpupath.base.units import format_bytes
from gpupath.osu import programs
from gpupath.records.model import Case
from measurements.rig import Rig, Table, Unmeasured, beside, figure

OSU_SIZES = (8, 2**16, 2**22)
COLLECTIVE_SIZES = (8, 2**14, 2**20)
METHODS = {"engine": "ce", "kernel": "sm"}
#: By the row's title: our test, the end that its links start from, and nvbandwidth's test.
LINKS = {
    "`h2d`": ("h2d", "", "host_to_device_memcpy_{}"),
    "`d2h`": ("d2h", "", "device_to_host_memcpy_{}"),
    "`host-both`, to the GPU": ("host-both", "numa", "host_to_device_bidirectional_memcpy_{}"),
    "`host-both`, to the host": ("host-both", "gpu", "device_to_host_bidirectional_memcpy_{}"),
    "`local`": ("local", "", "device_local_copy"),
    "`host-latency`, in us": ("host-latency", "", "host_device_latency_sm"),
}
# nvbandwidth has these two by one method only.
_LACKING = {("local", "kernel"), ("host-latency", "engine")}
_ONLY_METHOD = {"host-latency": "kernel"}
_OF_ALL_GPUS = ("host_to_all", "all_to_host", "host_to_all_bidirectional", "all_to_host_bidirectional")


def links_table(ours: list[Case], theirs: list[Case]) -> Table:
    """Each cell is the median over the launches and the GPUs."""

    def cells(test: str, start: str, name: str, method: str) -> Iterator[str | float]:
        # A kernel measures latency, and its records hold the first method because that axis plays no part.
        own = (c for c in ours if c.params["test"] == test and method == _ONLY_METHOD.get(test, c.params["method"]))
        values = [link.value for case in own for link in case.links or () if link.value and link.src.startswith(start)]
        yield statistics.median(values) if values else ""
        metric = "latency" if "latency" in test else "bandwidth"
        yield "" if (test, method) in _LACKING else figure(theirs, metric, test=name.format(METHODS[method]))

    rows = [[title, *(cell for method in METHODS for cell in cells(*row, method))] for title, row in LINKS.items()]
    return Table(["GB/s", "`engine`", "nvbandwidth", "`kernel`", "nvbandwidth"], rows)


def links(rig: Rig) -> Iterator[Table]:
    if not shutil.which("nvbandwidth"):
        raise Unmeasured("nvbandwidth is not on PATH")
    forms = [name for *_, name in LINKS.values()] + [f"{name}_memcpy_{{}}" for name in _OF_ALL_GPUS]
    tests = dict.fromkeys(form.format(ending) for form in forms for ending in METHODS.values())
    arguments = "links --test h2d,d2h,host-both,all-h2d,all-d2h,all-host-both,local,host-latency --numa near"
    ours, logs, seconds = [], [rig.folder / f"nvbandwidth-{number}.txt" for number in range(rig.rounds)], []
    for log in logs:
        file, start = rig.new_file("links"), time.monotonic()
        subprocess.run([bench.executable(), *arguments.split(), f"--output={file}"], check=True)
        between = time.monotonic()
        log.write_bytes(subprocess.check_output(["nvbandwidth", "-t", *tests]))
        seconds.append((between - start, time.monotonic() - between))
        ours += rig.good_cases(file, skips=True)
    yield links_table(ours, importers.read(logs).imported())
    yield Table(["", "`links`", "nvbandwidth"], [["Seconds", *map(statistics.median, zip(*seconds, strict=True))]])


def _osu(test: str) -> Path:
    if (file := programs.installed().get(test)) is None:
        raise Unmeasured(f"{programs.PROGRAMS[test]} is not on PATH or in GPUPATH_OSU")
    return file


def _memories() -> dict[str, str]:
    """By their names in a table."""
    return {"host": "pageable"} | ({"device": "device"} if bench.listing()["gpus"] else {})


def osu_means(test: str, options: list[str], environment: dict[str, str]) -> dict[int, float]:
    """In gpupath's units."""
    per_unit = 1000 if test.endswith("bandwidth") else 1
    output = subprocess.check_output([*launch.command(2), "bind", _osu(test), *options], env=environment, text=True)
    return {int(size): float(mean) / per_unit for size, mean in re.findall(r"^(\d+) +([\d.]+)", output, re.MULTILINE)}


def _means(cases: list[Case], metric: str, **params: str) -> dict[int, float]:
    chosen = (case for case in cases if params.items() <= case.params.items())
    return {int(case.params["bytes"]): case.metrics[metric].mean or 0 for case in chosen}


def _beside_osu(rig: Rig, tests: tuple[str, ...]) -> Iterator[Table]:
    """The two programs take turns, since launches differ by more than the samples within one."""
    rows, sizes = [], ",".join(map(str, OSU_SIZES))
    with launch.node_for(2) as environment:
        for test, (place, memory) in itertools.product(tests, _memories().items()):
            options = ["-m", "8:4194304", *["-d", "cuda", "D", "D"] * (memory == "device")]
            # OSU's puts have a buffer for each message, and its sends have one for all.
            way = "--path rma" if test.startswith("put-") else "--buffers single"
            arguments = f"p2p --test {test.removeprefix('put-')} {way} --src {memory} --bytes {sizes} --budget 1s"
            theirs, ours = [], []
            for _ in range(2 * rig.rounds):
                theirs.append(osu_means(test, options, environment))
                ours.append(_means(rig.within(environment, f"{test}-{memory}", arguments), test.replace("-", "_")))
            rows.append([f"{test.replace('-', ' ').capitalize()}, {place}", *_cells(ours, theirs, OSU_SIZES)])
    yield Table(["Ours against OSU's", *map(format_bytes, OSU_SIZES)], rows)


def _cells(ours: list[dict[int, float]], theirs: list[dict[int, float]], sizes: tuple[int, ...]) -> Iterator[str]:
    return (beside([run[size] for run in ours], [run[size] for run in theirs]) for size in sizes)


def messages(rig: Rig) -> Iterator[Table]:
    return _beside_osu(rig, ("latency", "bandwidth"))


def puts(rig: Rig) -> Iterator[Table]:
    return _beside_osu(rig, ("put-latency", "put-bandwidth"))


def collectives(rig: Rig) -> Iterator[Table]:
    """OSU's sizes are a rank's block, and ours all blocks together."""
    blocks = {"allreduce": 1, "broadcast": 1, "alltoall": 2}
    sizes = ",".join(str(size * factor) for size in COLLECTIVE_SIZES for factor in (1, 2))
    rows = []
    with launch.node_for(2) as environment:
        for place, memory in _memories().items():
            options = ["-m", "8:1048576", "-T", "mpi_float"]
            # In host memory, a short run of OSU's is mostly the first touch of MPI's shared pages.
            options += ["-i", "200", "-d", "cuda"] if memory == "device" else ["-i", "5000"]
            arguments = f"collective --op {','.join(blocks)} --path direct --memory {memory} --bytes {sizes}"
            ours, theirs = [], []
            for _ in range(rig.rounds):
                theirs.append({op: osu_means(op, options, environment) for op in blocks})
                ours.append(rig.within(environment, "collective", f"{arguments} --budget 0.2s"))
            for op, factor in blocks.items():
                own = [{size // factor: us for size, us in _means(run, "latency", op=op).items()} for run in ours]
                rows.append([f"{op}, {place}", *_cells(own, [run[op] for run in theirs], COLLECTIVE_SIZES)])
    yield Table(["Our time against OSU's", *map(format_bytes, COLLECTIVE_SIZES)], rows)

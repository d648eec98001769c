"""This node's hardware, software and limits."""

import os
import platform
import re
import resource
import shutil
from pathlib import Path
from typing import Any

import gpupath
from gpupath import launch
from gpupath.base import processes
from gpupath.launch import pci
from gpupath.launch.pci import UNKNOWN, read

_LINK_FIELDS = {
    "generation": "pcie.link.gen.current",
    "max_generation": "pcie.link.gen.max",
    "width": "pcie.link.width.current",
    "max_width": "pcie.link.width.max",
}


def ask_nvidia_smi() -> str:
    fields = ",".join(["pci.bus_id", *_LINK_FIELDS.values(), "driver_version"])
    return processes.answer("nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader")


def _rows(smi: str) -> dict[str, list[str]]:
    rows = ([cell.strip() for cell in line.split(",")] for line in smi.splitlines())
    return {pci.address(row[0]): row[1:] for row in rows if len(row) == len(_LINK_FIELDS) + 2}


def _gpu(root: Path, listed: dict[str, Any], smi: dict[str, list[str]], cards: list[pci.NetworkCard]) -> dict[str, Any]:
    bus = pci.address(listed["bus"])
    device = pci.device(root, bus)
    # In a virtual machine the driver knows the real link, and sysfs may show an invented one.
    cells = zip(_LINK_FIELDS, smi.get(bus, []), strict=False)
    from_driver = {key: int(cell) for key, cell in cells if cell.isdigit() and int(cell) > 0}
    names, relation = pci.nearest(device, cards)
    return {
        "name": listed["name"],
        "uuid": listed["uuid"],
        "bus": bus,
        "route": device.route,
        "numa_node": device.numa_node,
        "cpus": read(device.folder / "local_cpulist") or UNKNOWN,
        "pcie": device.link() | from_driver,
        "nearest_cards": names,
        "nearest_cards_relation": relation,
        **{key: listed.get(key, UNKNOWN) for key in ("peers", "dma_buf", "gpudirect_rdma", "memory_pools")},
    }


def _driver(root: Path, smi: dict[str, list[str]], has_gpu: bool) -> str:
    text = read(root / "sys/module/nvidia/version") or read(root / "proc/driver/nvidia/version")
    if found := re.search(r"\b\d{3,}\.\d+(\.\d+)?\b", text):
        return found[0]
    return next((row[-1] for row in smi.values()), UNKNOWN if has_gpu else "")


def _limits(root: Path) -> dict[str, int | str]:
    memlock = resource.getrlimit(resource.RLIMIT_MEMLOCK)[0]
    shm = root / "dev/shm"
    return {
        "cpus": launch.cpus(),
        "cpus_on_node": os.cpu_count() or UNKNOWN,
        "memlock": "unlimited" if memlock == resource.RLIM_INFINITY else memlock,
        "shm_free": shutil.disk_usage(shm).free if shm.is_dir() else UNKNOWN,
    }


def describe(listing: dict[str, Any], smi_text: str, root: Path = Path("/")) -> dict[str, Any]:
    """From the listing, nvidia-smi and sysfs. An absent part is "", and an unreported one is unknown."""
    smi, cards = _rows(smi_text), pci.network_cards(root)
    modules = [name for name in ("nvidia_peermem", "nv_peer_mem") if (root / "sys/module" / name).exists()]
    return {
        "host": platform.node(),
        "versions": {
            "gpupath": gpupath.__version__,
            "kernel": platform.release(),
            "mpi": listing["mpi"]["library"],
            "ucx": listing.get("ucx", UNKNOWN),
            "nccl": listing.get("nccl", UNKNOWN),
            "cuda": listing["cuda"],
            "driver": _driver(root, smi, bool(listing["gpus"])),
            "driver_cuda": listing.get("driver", UNKNOWN),
        },
        "launcher": listing["mpi"]["launcher"],
        "gpus": [_gpu(root, gpu, smi, cards) for gpu in listing["gpus"]],
        "gpu_problem": listing.get("gpu_problem", ""),
        "no_gpu": listing.get("no_gpu"),
        "nvidia_cards": pci.nvidia_cards(root),
        "network_cards": [
            {"name": card.name, "bus": card.device.folder.name, "rdma": card.rdma, "up": card.up} for card in cards
        ],
        "peer_memory": next(iter(modules), ""),
        "gdrcopy": {"module": (root / "sys/module/gdrdrv").exists(), "device": (root / "dev/gdrdrv").exists()},
        "limits": _limits(root),
    }

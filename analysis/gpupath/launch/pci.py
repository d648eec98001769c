"""The PCI tree, as sysfs shows it."""

import re
from dataclasses import dataclass
from pathlib import Path

UNKNOWN = "unknown"
_ADDRESS = re.compile(r"[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")
_HOST_BRIDGE = re.compile(r"pci[0-9a-f]{4,}:[0-9a-f]{2}")
_GENERATIONS = {2.5: 1, 5.0: 2, 8.0: 3, 16.0: 4, 32.0: 5, 64.0: 6}
# From near to far.
_RELATIONS = ("same PCIe switch", "same host bridge", "same NUMA node", UNKNOWN, "another NUMA node")


def read(file: Path) -> str:
    try:
        return file.read_text(errors="replace").strip()
    except OSError:
        return ""


def address(bus: str) -> str:
    """As sysfs spells it. nvidia-smi has a longer domain, and capitals."""
    domain, _, rest = bus.strip().lower().partition(":")
    return f"{domain.lstrip('0'):0>4}:{rest}"


@dataclass(frozen=True)
class Device:
    folder: Path

    @property
    def route(self) -> list[str]:
        """The host bridge, each bridge below it, and the device."""
        return [part for part in self.folder.parts if _ADDRESS.fullmatch(part) or _HOST_BRIDGE.fullmatch(part)]

    @property
    def numa_node(self) -> int | str:
        text = read(self.folder / "numa_node")
        return int(text) if text.isdigit() else UNKNOWN

    def link(self) -> dict[str, int | str]:
        def generation(file: Path) -> int | str:
            speed = re.match(r"\d+(\.\d+)?", read(file))
            return _GENERATIONS.get(float(speed[0]), UNKNOWN) if speed else UNKNOWN

        def width(file: Path) -> int | str:
            # A link that is not there reads as 0, 63 or 255.
            return int(text) if (text := read(file)) in ("1", "2", "4", "8", "12", "16", "32") else UNKNOWN

        return {
            "generation": generation(self.folder / "current_link_speed"),
            "max_generation": generation(self.folder / "max_link_speed"),
            "width": width(self.folder / "current_link_width"),
            "max_width": width(self.folder / "max_link_width"),
            "slot_width": width(self.folder.parent / "max_link_width"),
        }


@dataclass(frozen=True)
class NetworkCard:
    name: str
    device: Device
    rdma: bool
    up: bool


def device(root: Path, bus: str) -> Device:
    return Device((root / "sys/bus/pci/devices" / address(bus)).resolve())


def nvidia_cards(root: Path) -> list[str]:
    """Display controllers only: NVSwitches and sound functions have the same vendor."""
    folders = sorted(root.glob("sys/bus/pci/devices/*"))
    return [f.name for f in folders if read(f / "vendor") == "0x10de" and read(f / "class").startswith("0x03")]


def network_cards(root: Path) -> list[NetworkCard]:
    """A card with RDMA goes by its RDMA name."""
    cards: list[NetworkCard] = []
    for rdma, pattern in ((True, "sys/class/infiniband/*"), (False, "sys/class/net/*")):
        for entry in sorted(root.glob(pattern)):
            # A virtio card hangs below its PCI function.
            folder = (entry / "device").resolve()
            function = next((f for f in (folder, *folder.parents) if _ADDRESS.fullmatch(f.name)), None)
            if function is None or any(card.rdma and card.device.folder == function for card in cards):
                continue
            active = any("ACTIVE" in read(state) for state in entry.glob("ports/*/state"))
            up = active if rdma else read(entry / "operstate") != "down"
            cards.append(NetworkCard(entry.name, Device(function), rdma, up))
    return cards


def _distance(gpu: Device, card: Device) -> tuple[int, int]:
    shared = sum(a == b for a, b in zip(gpu.route[:-1], card.route[:-1], strict=False))
    numa_nodes = {gpu.numa_node, card.numa_node}
    # A virtual machine puts devices straight on the root bus, wherever they really are.
    flat = min(len(gpu.route), len(card.route)) <= 2
    if shared and not flat:
        relation = "same PCIe switch" if shared > 1 else "same host bridge"
    elif UNKNOWN in numa_nodes or (flat and len(numa_nodes) == 1):
        relation = UNKNOWN
    else:
        relation = "same NUMA node" if len(numa_nodes) == 1 else "another NUMA node"
    return _RELATIONS.index(relation), 0 if flat else -shared


def nearest(gpu: Device, cards: list[NetworkCard]) -> tuple[list[str], str]:
    """The cards that are equally near, and how near. Cards that are up count first, and of those the RDMA cards."""
    cards = [card for card in cards if card.up] or cards
    cards = [card for card in cards if card.rdma] or cards
    if not cards:
        return [], UNKNOWN
    least = min(_distance(gpu, card.device) for card in cards)
    return [card.name for card in cards if _distance(gpu, card.device) == least], _RELATIONS[least[0]]

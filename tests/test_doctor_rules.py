"""What the doctor reads from sysfs, and how it reasons."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpupath.doctor import findings, machine
from gpupath.doctor.cures import smallest_cure
from gpupath.doctor.hypotheses import Hypothesis, with_cuda_transports, without_cuda_ipc

SWITCH = "pci0000:10/0000:10:01.0/0000:11:00.0"
GPU = f"{SWITCH}/0000:12:00.0/0000:1a:00.0"
LINK = {"current_link_speed": "2.5 GT/s PCIe", "max_link_speed": "32.0 GT/s PCIe", "max_link_width": 16}


class Tree:
    def __init__(self, root):
        self.root = root

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(f"{text}\n")

    def link(self, path, target):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).symlink_to(self.root / "sys/devices" / target)

    def device(self, route, numa_node=0, **files):
        for name, text in (files | {"numa_node": numa_node}).items():
            self.write(f"sys/devices/{route}/{name}", text)
        self.link(f"sys/bus/pci/devices/{route.split('/')[-1]}", route)

    def gpu(self, route=GPU, numa_node=0, **files):
        self.device(route, numa_node, vendor="0x10de", **{"class": "0x030200"}, **files)

    def rdma(self, name, route, numa_node=0, state="4: ACTIVE"):
        self.device(route, numa_node)
        self.write(f"sys/class/infiniband/{name}/ports/1/state", state)
        self.link(f"sys/class/infiniband/{name}/device", route)
        self.link(f"sys/class/net/ib-{name}/device", route)

    def describe(self, bus="0000:1A:00.0", smi="", no_gpu=None, **gpu):
        gpus = [] if no_gpu else [{"name": "H", "uuid": "GPU-1", "bus": bus} | gpu]
        listing = {"mpi": {"library": "MPI", "launcher": "mpirun"}, "cuda": "13.0", "gpus": gpus}
        return machine.describe(listing | {"no_gpu": no_gpu}, smi, self.root)

    def findings(self, **options):
        return [(each.severity, each.code) for each in findings.of_machine(self.describe(**options))]


@pytest.fixture
def tree(tmp_path):
    return Tree(tmp_path)


def nearest(facts):
    return facts["gpus"][0]["nearest_cards"], facts["gpus"][0]["nearest_cards_relation"]


def test_each_nearer_card_takes_over(tree):
    tree.gpu()
    assert nearest(tree.describe()) == ([], "unknown")
    for name, route, numa_node, relation in [
        ("mlx5_0", "pci0000:80/0000:80:01.0/0000:81:00.0", 1, "another NUMA node"),
        ("mlx5_1", "pci0000:40/0000:40:01.0/0000:41:00.0", 0, "same NUMA node"),
        ("mlx5_2", "pci0000:10/0000:10:02.0/0000:20:00.0", 0, "same host bridge"),
        ("mlx5_3", f"{SWITCH}/0000:12:01.0/0000:1b:00.0", 0, "same PCIe switch"),
    ]:
        tree.rdma(name, route, numa_node)
        assert nearest(tree.describe()) == ([name], relation)
    tree.rdma("mlx5_4", f"{SWITCH}/0000:12:01.0/0000:1b:00.1")
    tree.rdma("mlx5_5", f"{SWITCH}/0000:12:02.0/0000:1c:00.0", state="1: DOWN")
    assert nearest(tree.describe()) == (["mlx5_3", "mlx5_4"], "same PCIe switch")
    assert len(tree.describe()["network_cards"]) == 6


def test_a_virtual_machine_tells_no_distance_and_its_driver_knows_the_link(tree):
    tree.gpu("pci0000:00/0000:00:06.0", -1, **LINK, current_link_width=1)
    tree.device("pci0000:00/0000:00:03.0", -1)
    tree.write("sys/devices/pci0000:00/0000:00:03.0/virtio1/vendor", "0x1af4")
    tree.link("sys/class/net/eth0/device", "pci0000:00/0000:00:03.0/virtio1")
    tree.write("sys/class/net/lo/operstate", "unknown")
    facts = tree.describe("0000:00:06.0", "00000000:00:06.0, 5, 5, 16, 16, 580.178.04\n")
    assert nearest(facts) == (["eth0"], "unknown")
    assert list(facts["gpus"][0]["pcie"].values()) == [5, 5, 16, 16, "unknown"]
    assert (facts["versions"]["driver"], facts["gpus"][0]["numa_node"]) == ("580.178.04", "unknown")
    assert findings.of_machine(facts) == []


def test_what_the_platform_does_not_say_is_unknown_and_no_fault(tree):
    facts = tree.describe(smi="00000000:1A:00.0, [N/A], [N/A], [N/A], [N/A], 580.1\nNo devices were found")
    assert set(facts["gpus"][0]["pcie"].values()) == {"unknown"}
    assert findings.of_machine(facts) == []


@pytest.mark.parametrize(
    ("width", "slot", "expected"),
    [(16, 16, []), (0, 16, []), (8, 16, [("fault", "narrow-link")]), (8, 8, [("warning", "narrow-slot")])],
)
def test_a_narrow_link_is_a_fault_and_a_low_generation_is_none(tree, width, slot, expected):
    tree.gpu(**LINK, current_link_width=width)
    tree.write(f"sys/devices/{GPU}/../max_link_width", slot)
    link = tree.describe()["gpus"][0]["pcie"]
    assert (link["generation"], link["max_generation"]) == (1, 5)
    assert tree.findings() == expected


def test_rdma_needs_peer_memory_or_dma_buf(tree):
    tree.gpu()
    assert tree.findings(dma_buf=False) == []
    tree.rdma("mlx5_0", f"{SWITCH}/0000:12:01.0/0000:1b:00.0")
    assert tree.findings(dma_buf=False) == [("warning", "no-gpudirect-rdma")]
    assert tree.findings(dma_buf=True) == []
    tree.write("sys/module/nvidia_peermem/version", "580.1")
    assert tree.findings(dma_buf=False) == []


def test_modules_and_the_driver_version(tree):
    tree.write("proc/driver/nvidia/version", "NVRM version: NVIDIA UNIX x86_64 Kernel Module  535.104.05  Sat Aug 19")
    tree.write("sys/module/gdrdrv/version", "2.5")
    facts = tree.describe()
    assert (facts["versions"]["driver"], facts["gdrcopy"]) == ("535.104.05", {"module": True, "device": False})


def test_having_no_gpu_is_no_fault_and_having_an_unusable_one_is(tree):
    problem = {"code": "no-gpu", "cause": "no driver; or an old one", "cure": "install one"}
    tree.device("pci0000:00/0000:00:09.0", vendor="0x10de", **{"class": "0x068000"})
    assert tree.findings(no_gpu=problem) == [("note", "no-gpu")]
    tree.gpu()
    (fault,) = findings.of_machine(tree.describe(no_gpu=problem))
    assert (fault.severity, fault.cause, fault.cure) == ("fault", "no driver; or an old one", "install one")


@pytest.mark.parametrize(
    ("tls", "cured", "no_ipc"),
    [
        ("rc,sm", "rc,sm,cuda_copy,cuda_ipc", "rc,sm"),
        ("rc,cuda_ipc", "rc,cuda_ipc,cuda_copy", "rc"),
        ("rc,cuda", "rc,cuda", "rc,cuda_copy"),
        ("all", "all", "^cuda_ipc"),
        ("^tcp", "^tcp", "^tcp,cuda_ipc"),
        ("^tcp,cuda_copy", "^tcp", "^tcp,cuda_copy,cuda_ipc"),
        ("^cuda", None, "^cuda"),
    ],
)
def test_ucx_tls_is_changed_in_its_own_form(tls, cured, no_ipc):
    assert (with_cuda_transports(tls), without_cuda_ipc(tls)) == (cured, no_ipc)


@given(st.sets(st.sampled_from("abcdef"), min_size=1))
def test_the_cure_names_the_causes_and_no_others(causes):
    likely, guess = [Hypothesis(name, {name: None}) for name in "abcd"], Hypothesis("e", {"e": None})
    cure = smallest_cure(likely, [guess], lambda settings: causes <= settings.keys())
    curable = causes <= set("abcd") or causes == {"e"}
    assert {hypothesis.cause for hypothesis in cure} == (causes if curable else set())

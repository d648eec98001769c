"""record and playback on real ranks, files and signals. The store's finer points are in cpp/store_test.cpp."""

import json
import os
import re
import signal
import struct
import subprocess
import sys
from pathlib import Path

import numpy
import pytest

from cluster import obstacle, running
from gpupath import bench as program
from gpupath import launch
from support import NO_GPU, ROOT, bundled_mpi, value, warnings

pytestmark = bundled_mpi
DATA = ROOT / "tests/data/recording"
# One round, which is then the one that is kept.
ONCE = "--memory pageable --budget 1ms"
SLOW_GB_PER_S = 2**20 / 0.02 / 1e9


@pytest.fixture(scope="module")
def slow_disk(tmp_path_factory):
    library = tmp_path_factory.mktemp("slow") / "slow_disk.so"
    subprocess.run(["cc", "-shared", "-fPIC", DATA / "slow_disk.c", "-o", library, "-ldl"], check=True)
    return {"LD_PRELOAD": library}


def names(folder):
    return sorted(entry.name for entry in folder.iterdir())


def contents(store):
    return {str(file.relative_to(store)): file.read_bytes() for file in store.rglob("*") if file.is_file()}


def mix(x):
    x = x * 0x9E3779B97F4A7C15 % 2**64
    x = (x ^ x >> 29) * 0xBF58476D1CE4E5B9 % 2**64
    return x ^ x >> 32


def assert_as_documented(volume):
    """Reads a volume with nothing but docs/recording.md and NumPy's transform."""
    indexes = sorted(volume.glob("*.index"))
    for number, index in enumerate(indexes):
        magic, version, content, block, blocks, channel, channels, seed = struct.unpack_from(
            "<8s7Q", index.read_bytes()
        )
        assert (magic, version, content, channel, channels) == (b"GPUPATHR", 1, 1, number, len(indexes))
        assert index.stat().st_size == 80 + 8 * blocks
        spectra = numpy.fromfile(index.with_suffix(".blocks"), "<c8").reshape(blocks * block // 8192, 1024)
        for row, spectrum in enumerate(spectra):
            bits = mix(mix(seed + channel) + row)
            amplitude = complex(1 + bits % 2**20 / 2**20, (bits >> 20) % 2**21 / 2**20 - 1)
            chirp = numpy.exp(1j * numpy.pi * (numpy.arange(1024) + (bits >> 54)) ** 2 / 1024)
            assert numpy.abs(numpy.fft.fft(amplitude * chirp) - spectrum).max() < 1e-3
    assert indexes


def swap_first_blocks(volume, block):
    """With their checksums, so that only the spectra can tell."""
    for name, start, size in (("channel-00.blocks", 0, block), ("channel-00.index", 80, 8)):
        old = (volume / name).read_bytes()
        first, second, rest = old[start : start + size], old[start + size : start + 2 * size], old[start + 2 * size :]
        (volume / name).write_bytes(old[:start] + second + first + rest)


def test_each_case_and_run_adds_a_volume_and_playback_finds_its_own(bench, tmp_path):
    store = tmp_path / "a new/store"
    # More blocks than a ring holds, and fewer.
    axes = ["--memory=pageable", "--streams=1,3", "--block=8K,40K", "--bytes=2400K", f"--store={store}"]
    recorded = bench(2, ["record", *axes])
    cases = recorded.verified(4)
    volumes = [f"volume-000{number}" for number in (1, 2, 3, 4)]
    assert [case["evidence"]["volume"] for case in cases] == volumes == names(store)
    assert f"{store}/volume-0003/channel-02.blocks: 300 of 300 blocks durable" in recorded.stdout
    assert_as_documented(store / "volume-0004")
    before = contents(store)

    bench(2, ["record", *ONCE.split(), "--bytes=2M", f"--store={store}"]).verified(1)
    played = bench(2, ["playback", *axes]).verified(4)
    assert [case["evidence"]["volume"] for case in played] == volumes
    after = contents(store)
    assert before.items() < after.items()
    assert set(after) - set(before) == {"volume-0005/channel-00.blocks", "volume-0005/channel-00.index"}

    for case in cases + played:
        evidence = case["evidence"]
        assert (evidence["transform"], evidence["locality"]) == ("cpu", "same-node")
        assert evidence["operation"] == {"record": "send", "playback": "read"}[case["benchmark"]]
        assert evidence["transport"] != "unknown"
        assert evidence["io"] in ("direct-async", "direct", "buffered")
        assert evidence["limit"] == min(("fft", "link", "disk"), key=lambda stage: value(case, stage))
        assert ("stream_2" in case["metrics"]) == (case["params"]["streams"] == 3)
        assert "torn-tail" not in warnings(case)


def test_a_stored_recording_of_version_1_plays_back(bench):
    (case,) = bench(2, f"playback {ONCE} --store {DATA}/version-1").verified(1)
    assert (case["evidence"]["blocks"], case["evidence"]["block_bytes"]) == ("2,2", 8192)
    assert "torn-tail" not in warnings(case)
    assert_as_documented(DATA / "version-1/volume-0001")


def test_damage_is_named_with_its_block(bench, tmp_path):
    axes = f"{ONCE} --store {tmp_path}/s --block 8K:64K"
    bench(2, f"record {axes} --bytes 256K").verified(4)
    changed, swapped, cut, _ = sorted((tmp_path / "s").iterdir())
    data = bytearray((changed / "channel-00.blocks").read_bytes())
    data[17 * 8192 + 4] ^= 1
    (changed / "channel-00.blocks").write_bytes(data)
    swap_first_blocks(swapped, 16384)
    os.truncate(cut / "channel-00.blocks", 100_000)

    played = bench(2, f"playback {axes}")
    assert played.status == 1
    assert [case["status"] for case in played.cases] == ["failed", "failed", "failed", "ok"]
    assert f"wrong data: block 17 of {changed}/channel-00.blocks" in played.cases[0]["reason"]
    assert "row 0 of block 0 does not transform back" in played.cases[1]["reason"]
    assert re.search("torn from block 3.*--bytes 96K", played.cases[2]["reason"])


@pytest.mark.parametrize(
    ("benchmark", "fault", "reason"),
    [
        ("record", "corrupt", "sums at the two ends differ"),
        ("record", "stale", "on the disk is not the spectrum"),
        ("record", "error", "an error was injected"),
        ("playback", "corrupt", "sums at the two ends differ"),
        ("playback", "stale", "does not transform back"),
    ],
)
def test_an_injected_fault_fails_the_case_and_leaves_no_file(bench, tmp_path, benchmark, fault, reason):
    scratch = tmp_path / "scratch"
    store = f"--store {scratch}" if benchmark == "record" else ""
    arguments = f"{benchmark} {ONCE} --block 8K --bytes 8K,4M --inject {fault} {store}"
    bench(2, arguments, env={"TMPDIR": scratch}).failed(2, reason)
    assert names(scratch) == []


def test_a_slow_disk_slows_the_sender_and_drops_nothing(bench, tmp_path, slow_disk):
    (case,) = bench(2, f"record {ONCE} --bytes 20M --store {tmp_path}/s", env=slow_disk).verified(1)
    assert case["evidence"]["io"] in ("direct", "buffered")
    assert max(value(case, "bandwidth"), value(case, "disk")) <= SLOW_GB_PER_S
    assert (tmp_path / "s/volume-0001/channel-00.blocks").stat().st_size == 20 << 20


def until_durable(process, streams):
    """Reads until each stream has reported, and gives the latest counts."""
    durable = {}
    while len(durable) < streams:
        line = process.stdout.readline()
        assert line, "the recorder ended without a report"
        durable |= {int(channel): int(count) for channel, count in re.findall(r"channel-(\d+).blocks: (\d+) of", line)}
    return durable


def start_slowly(tmp_path, slow_disk, arguments, within=()):
    *launcher, executable = launch.command(2)
    note_pid = ["sh", "-c", f'echo $$ >{tmp_path}/pid.$OMPI_COMM_WORLD_RANK; exec "$@"', "-"]
    command = [*within, *launcher, *note_pid, "env", f"LD_PRELOAD={slow_disk['LD_PRELOAD']}", executable, "record"]
    words = f"{ONCE} --sync 50ms --timeout 30s --store {tmp_path}/s {arguments}".split()
    return subprocess.Popen([*command, *words], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)


def test_after_a_kill_every_block_reported_durable_plays_back(bench, tmp_path, slow_disk):
    with start_slowly(tmp_path, slow_disk, "--streams 2 --bytes 512M") as process:
        durable = until_durable(process, 2)
        for rank in (1, 0):
            os.kill(int((tmp_path / f"pid.{rank}").read_text()), signal.SIGKILL)
        rest = process.stdout.read()
    durable |= {int(channel): int(count) for channel, count in re.findall(r"channel-(\d+).blocks: (\d+) of", rest)}

    assert names(tmp_path / "s") == ["volume-0001"]
    (case,) = bench(2, f"playback {ONCE} --store {tmp_path}/s").verified(1)
    for channel, played in enumerate(map(int, case["evidence"]["blocks"].split(","))):
        assert 0 < durable[channel] <= played < 512
        assert f"channel-0{channel}.blocks has a torn tail from block {played}:" in warnings(case)["torn-tail"]


def test_a_disk_that_fills_up_is_an_error_and_the_durable_blocks_stay(bench, tmp_path, slow_disk):
    if subprocess.run(["unshare", "-rm", "mount", "-t", "tmpfs", "none", tmp_path], capture_output=True).returncode:
        pytest.skip("this machine allows no private mount")
    (tmp_path / "s").mkdir()
    script = f'cd {tmp_path}; mount -t tmpfs -o size=200M none s; "$@"; cp -r s/volume-0001 saved'
    arguments = f"--bytes 1G,192M --output {tmp_path}/full.jsonl"
    with start_slowly(tmp_path, slow_disk, arguments, ["unshare", "-rm", "sh", "-c", script, "-"]) as process:
        durable = until_durable(process, 1)
        with pytest.raises(OSError, match="No space"):
            Path(f"/proc/{process.pid}/root{tmp_path}/s/other").write_bytes(bytes(200 << 20))
        process.stdout.read()
    *_, at_once, later, end = map(json.loads, (tmp_path / "full.jsonl").read_text().splitlines())
    assert "too full: there is no space for 1 GiB" in at_once["reason"]
    assert "channel-00.blocks: No space left on device; the disk is full" in later["reason"]
    assert end["failed"] == 2
    (case,) = bench(2, f"playback {ONCE} --store {tmp_path}/saved").verified(1)
    assert durable[0] <= int(case["evidence"]["blocks"]) < 192


@pytest.mark.parametrize("benchmark", ["record", "playback"])
def test_memory_does_not_grow_with_the_length(bench, tmp_path, benchmark):
    # In one write, or the two ranks' words would mix.
    usage = "os.wait4(os.spawnvp(os.P_NOWAIT, 'env', sys.argv[1:]), 0)[2]"
    peak = f"import os, sys; os.write(1, b'peak %d\\n' % {usage}.ru_maxrss)"

    def peaks(size):
        outcome = bench(2, f"{benchmark} {ONCE} --bytes {size}", env=NO_GPU, wrap=[sys.executable, "-c", peak])
        outcome.verified(1)
        return sorted(map(int, re.findall(r"peak (\d+)", outcome.stdout)))

    growth = [long - short for short, long in zip(peaks("32M"), peaks("384M"), strict=True)]
    assert len(growth) == 2
    assert max(growth) < 8192  # KiB


def test_bad_requests_name_their_cause(bench, tmp_path):
    refused = bench(2, "record --block 12K")
    assert (refused.status, "not a multiple of 8K" in refused.stderr) == (2, True)
    bench(2, f"playback {ONCE} --store {tmp_path}/absent").failed(1, "absent: No such file or directory")
    assert not (tmp_path / "absent").exists()


def test_each_stream_takes_its_own_link():
    if why := obstacle() or ("the nodes would find other GPUs" if program.listing()["gpus"] else ""):
        pytest.skip(why)
    with running(links=2) as cluster:
        srun = ["run", "srun", "--mpi=pmix", "-N2", "-w", "n1,n2", program.executable()]
        for benchmark, sender in (("record", "n1"), ("playback", "n2")):
            arguments = f"{benchmark} {ONCE} --store s --streams 2 --bytes 8M --devices eth0,eth1"
            cluster.call(*srun, *arguments.split(), "--output", f"{benchmark}.jsonl")
            case = json.loads((cluster.work / f"{benchmark}.jsonl").read_text().splitlines()[2])
            assert (case["verified"], case["evidence"]["lanes"]) == (True, "tcp/eth0; tcp/eth1")
            assert min(cluster.sent(sender, link) for link in ("eth0", "eth1")) > 8 << 20


@pytest.mark.gpu
class TestOnTheGpu:
    def test_cufft_records_what_numpy_and_the_gpu_play_back(self, bench, tmp_path):
        axes = f"--memory device,pinned --streams 2 --block 8K,1M --bytes 3M --budget 1ms --store {tmp_path}/s"
        cases = bench(2, f"record {axes}").verified(6)
        assert_as_documented(tmp_path / "s/volume-0002")
        swap_first_blocks(tmp_path / "s/volume-0005", 8192)
        played = bench(2, f"playback {axes}").cases
        assert ["does not transform back" in case.get("reason", "") for case in played] == [True, False] * 3
        assert {case["evidence"]["transform"] for case in cases + played[1::2]} == {"cufft"}

    @pytest.mark.parametrize(("benchmark", "fault"), [("record", "stale"), ("playback", "corrupt")])
    def test_an_injected_fault_fails_the_case(self, bench, benchmark, fault):
        bench(2, f"{benchmark} --memory device --bytes 20M --budget 1ms --inject {fault}").failed(2, "wrong data")

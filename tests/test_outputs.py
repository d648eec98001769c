"""Every output is whole or absent, and the one before it survives a failure. The disks here are really full."""

import errno
import json
import os
import shutil
import subprocess
import time

import pytest

from gpupath import bench as program
from gpupath.base import outputs
from gpupath.base.errors import Refusal
from gpupath.records import reader
from suites import HOST_ONLY, OUTPUT, wrapped_bench
from support import ROOT, STORED, gpupath

COPY = ["transfer", "--direction=h2h", "--memory=pageable", "--precision", "100"]


class Disk:
    def __init__(self, path):
        self.path, self.filler = path, path / "filler"

    def fill(self, leaving=0):
        with self.filler.open("wb") as file:
            os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(self.path).free - leaving)

    def content(self):
        return {file: file.read_bytes() for file in self.path.rglob("*") if file.is_file() and file != self.filler}


@pytest.fixture
def disk(tmp_path):
    (path := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16M", "small", path], capture_output=True).returncode:
        pytest.skip("only root can mount a small disk")
    yield Disk(path)
    subprocess.run(["umount", "--lazy", path], check=True)


@pytest.mark.parametrize("leaving", [0, 4096])
@pytest.mark.parametrize(
    "request_",
    [
        ["report", STORED / "halo.jsonl", "--output", "out"],
        ["baseline", STORED, "--overwrite", "--output", "out.json"],
        ["import", ROOT / "tests/data/import", "--overwrite", "--output", "out.jsonl"],
    ],
    ids=lambda request: request[0],
)
def test_a_full_disk_costs_no_earlier_output(disk, request_, leaving):
    first = gpupath(*request_, cwd=disk.path)
    before = disk.content()
    disk.fill(leaving)
    done = gpupath(*request_, cwd=disk.path)
    assert (done.returncode, done.stderr.endswith("No space left on device\n")) == (2, True), done.stderr
    assert disk.content() == before != {}
    disk.filler.unlink()
    assert gpupath(*request_, cwd=disk.path).returncode == first.returncode != 2


@pytest.mark.parametrize("leaving", [0, 8192])
def test_a_benchmark_on_a_full_disk_puts_the_earlier_records_back(disk, bench, leaving):
    file, request = disk.path / "a.jsonl", [*COPY, "--bytes=1:1M", "--overwrite"]
    assert bench(1, request, output=file).status == 0
    before = file.read_bytes()
    disk.fill(leaving)
    outcome = bench(1, request, output=file)
    assert (outcome.status != 0, "No space left on device" in outcome.stderr) == (True, True)
    assert file.read_bytes() == before
    disk.filler.unlink()
    assert bench(1, request, output=file).status == 0
    assert (reader.read([disk.path]).problems(), file.read_bytes() != before) == ([], True)


def test_a_suite_on_a_full_disk_says_so_and_can_go_on(disk, tmp_path):
    # The disk fills up, the first time, just before the third of the four launches.
    fill = f"[[ $out == *host* && ! -e {tmp_path}/once ]] && touch {tmp_path}/once && cat /dev/zero >{disk.filler}"
    env = wrapped_bench(tmp_path, f'{OUTPUT}; {fill}; exec "$real" "$@"')
    request = ["run", "--only=transfer", "--budget=20ms", "--no-doctor", "--output", disk.path / "out"]
    disk.fill()
    for cure in ("try again", "add --resume"):
        done = gpupath(*request, env=env)
        assert done.returncode == 2, done.stdout + done.stderr
        assert ("No space left on device" in done.stderr, done.stderr.endswith(f"{cure}\n")) == (True, True)
        disk.filler.unlink()
    assert "stopped before its end" in reader.read([disk.path]).problems()[0]
    done = gpupath(*request, "--resume", env=env)
    results = reader.read([disk.path])
    assert (done.returncode, len(results.runs), results.problems()) == (0, 4, []), done.stdout + done.stderr


def test_streamed_records_free_their_name_on_a_full_disk(disk):
    disk.fill(4096)
    with pytest.raises(Refusal, match="No space left"), outputs.streamed_records(disk.path / "a.jsonl") as file:
        file.write("x" * 20000)
    assert [file.name for file in disk.content()] == ["a.jsonl.interrupted"]


def test_a_replaced_output_keeps_its_link_and_mode(tmp_path):
    (real := tmp_path / "real").write_text("old")
    real.chmod(0o640)
    (tmp_path / "link").symlink_to(real)
    with pytest.raises(OSError, match="quota"), outputs.drafts() as pending:
        pending.of(tmp_path / "link").write_text("half")
        raise OSError(errno.EDQUOT, "quota")
    assert (real.read_text(), len(list(tmp_path.iterdir()))) == ("old", 2)
    outputs.write_output(tmp_path / "link", "new", overwrite=True)
    assert (real.read_text(), real.stat().st_mode & 0o777, (tmp_path / "link").is_symlink()) == ("new", 0o640, True)


def test_a_second_writer_is_refused_and_the_first_ends_whole(tmp_path):
    file = tmp_path / "a.jsonl"
    command = [program.executable(), *COPY, "--bytes=1:1K", "--overwrite", f"--output={file}"]
    # A full pipe holds up its table, and so its run, until the pipe is read.
    read_end, write_end = os.pipe()
    os.set_blocking(write_end, False)
    with pytest.raises(BlockingIOError):
        while True:
            os.write(write_end, b" " * 4096)
    os.set_blocking(write_end, True)
    with subprocess.Popen(command, stdout=write_end, env=HOST_ONLY) as first, os.fdopen(read_end) as table:
        os.close(write_end)
        while not (file.exists() and file.stat().st_size) and first.poll() is None:
            time.sleep(0.02)
        second = subprocess.run(command, capture_output=True, text=True, env=HOST_ONLY)
        table.read()
    assert (first.returncode, second.returncode, "another gpupath-bench is writing" in second.stderr) == (0, 2, True)
    assert len(reader.read([file]).good("transfer")) == json.loads(file.read_text().splitlines()[-1])["ok"] == 11


@pytest.mark.parametrize("name", ["x.csv", "x.CSV", "x.html", "x.jsonl.gz"])
def test_a_name_that_promises_another_format_is_refused(tmp_path, name):
    requests = [["report", STORED], ["baseline", STORED], ["import", ROOT / "tests/data/import"], ["tune"], ["run"]]
    done = [gpupath(*request, "--output", name, cwd=tmp_path) for request in requests[: 5 if name == "x.csv" else 0]]
    command = [program.executable(), *COPY, "--output", name]
    done.append(subprocess.run(command, cwd=tmp_path, capture_output=True, text=True))
    assert {(each.returncode, f"--output {name}" in each.stderr) for each in done} == {(2, True)}
    assert list(tmp_path.iterdir()) == []

"""Folders and files as users keep them: records beside logs, compressed, linked, and with strangers among them."""

import bz2
import gzip
import lzma
import os
import shutil
import subprocess
import sys
import tarfile

import pytest
from xopen import xopen

import gpupath as package
from gpupath import importers
from gpupath.base.errors import Refusal
from gpupath.records import reader
from support import STORED, gpupath

HALO = STORED / "halo.jsonl"
NOT_UTF8 = os.fsdecode(b"caf\xe9")


def osu_log(factor=1, last="Pass"):
    rows = [f"{2**power:<10}{2 * factor:>18.2f}{'Pass' if power < 22 else last:>20}\n" for power in range(23)]
    return "# OSU MPI Latency Test v7.4\n# Datatype: MPI_CHAR.\n# Size       Avg Latency(us)   Validation\n" + "".join(
        rows
    )


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    shutil.copy(HALO, tmp_path / "in")
    return tmp_path / "in"


def test_a_failed_row_beside_records_fails_the_report(folder, tmp_path):
    (folder / "osu.txt").write_text(osu_log(last="Fail"))
    done = gpupath("report", folder, "--output", tmp_path / "out")
    assert (done.returncode, "osu.txt:26" in done.stdout, "halo" in done.stdout) == (1, True, True), done.stdout


def test_compare_sees_a_regression_in_a_log_beside_records(folder, tmp_path):
    after = shutil.copytree(folder, tmp_path / "after")
    (folder / "osu.txt").write_text(osu_log())
    (after / "osu.txt.gz").write_bytes(gzip.compress(osu_log(10).encode()))
    assert gpupath("compare", folder, folder).returncode != 1
    done = gpupath("compare", folder, after)
    assert (done.returncode, "20.0 us" in done.stdout) == (1, True), done.stdout


@pytest.mark.parametrize("name", ["a.jsonl.gz", "a.jsonl.bz2", "a.jsonl.xz", "a.jsonl.zst", "a.json", "a.JSONL", "a"])
def test_records_are_read_under_any_name_and_compression(tmp_path, name):
    with xopen(tmp_path / name, "wb", threads=0) as file:
        file.write(HALO.read_bytes())
    for read in (reader.read, importers.read):
        for path in (tmp_path, tmp_path / name):
            results = read([path])
            assert (len(results.good("halo")), results.problems(), results.remarks) == (4, [], [])


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, bytes])
@pytest.mark.parametrize("content", [HALO.read_bytes(), osu_log().encode("utf-16")], ids=["records", "log"])
def test_a_pipe_is_read_compressed_or_not(compress, content):
    count = "from gpupath import importers; print(len(importers.read(['/dev/stdin']).cases))"
    done = subprocess.run([sys.executable, "-c", count], input=compress(content), capture_output=True)
    assert int(done.stdout) in (4, 23), done.stderr


def test_links_are_followed_once_and_never_in_circles(folder, tmp_path):
    (other := tmp_path / "elsewhere").mkdir()
    shutil.copy(STORED / "transfer.jsonl", other)
    (other / "failed-launches.txt").write_text("p2p direct: it crashed\n")
    for link, target in ((folder / "a", other), (folder / "b", other), (other / "back", folder), (folder / "up", "..")):
        link.symlink_to(target)
    results = importers.read([folder])
    assert (len(results.runs), results.problems()) == (2, ["p2p direct: it crashed"])


def test_what_holds_no_results_is_named_and_refuses_nothing(folder, tmp_path):
    strangers = {
        "empty.jsonl": b"",
        "._halo.jsonl": b"\0\5\26\7Mac",
        "loss.jsonl": b'{"step": 1}\n',
        "a.png": b"\x89PNG",
    }
    for name, content in strangers.items():
        (folder / name).write_bytes(content)
    os.mkfifo(folder / "pipe")
    (folder / "gone").symlink_to("nowhere")
    with tarfile.open(folder / "old.tar.gz", "w:gz") as archive:
        archive.add(HALO)
    done = gpupath("report", folder, "--output", tmp_path / "out")
    assert done.returncode == 0, done.stdout + done.stderr
    page, remarks = (tmp_path / "out/report.html").read_text(), package.load(folder).attrs["remarks"]
    for name in (*strangers, "pipe", "gone", "old.tar.gz"):
        assert (name in done.stdout, name in page, name in "".join(remarks)) == (True, True, True)
    assert gpupath("baseline", folder, "--output", tmp_path / "references.json").returncode == 0


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("b.jsonl", lambda data: data.replace(b'"shape":', b'"shape"', 1)),
        ("b.jsonl", lambda data: b"srun: job 7 queued\n" + data),
        ("b.jsonl.gz", lambda data: gzip.compress(data)[:-200]),
        ("osu.txt.xz", lambda data: lzma.compress(osu_log().encode())[:-20]),
    ],
)
def test_a_damaged_file_fails_its_folder_and_the_rest_is_read(folder, name, damage):
    (folder / name).write_bytes(damage((STORED / "transfer.jsonl").read_bytes()))
    results = importers.read([folder])
    (problem,) = results.problems()
    assert (name in problem, len(results.good("halo"))) == (True, 4)


def test_a_folder_with_nothing_to_read_is_refused_with_what_it_holds(tmp_path):
    (tmp_path / "a.jsonl").touch()
    with pytest.raises(Refusal, match=r"holds no \.jsonl files with records.*empty: a\.jsonl"):
        importers.read([tmp_path])


def test_compressed_records_count_at_their_full_size(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "MOST_BYTES", HALO.stat().st_size * 3 // 2)
    for name in "ab":
        (tmp_path / f"{name}.jsonl.gz").write_bytes(gzip.compress(HALO.read_bytes()))
    with pytest.raises(Refusal, match="the results are larger than the limit"):
        reader.read([tmp_path])


def test_a_suite_that_was_compressed_file_by_file_reads_the_same(tmp_path):
    files = {
        "suite.json": b"{}",
        "reframe/output/rfm_job.out": osu_log().encode(),
        "records/a.jsonl": HALO.read_bytes(),
    }
    files |= {"records/failed-launches.txt": b"p2p ipc: it crashed\n"}
    files |= {"records/b.jsonl.interrupted": (STORED / "transfer.jsonl").read_bytes()}
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / f"{name}.gz").write_bytes(gzip.compress(content))
    results = importers.read([tmp_path])
    assert (len(results.runs), results.problems()) == (1, ["p2p ipc: it crashed"])


def test_import_takes_the_logs_of_a_mixed_folder_and_names_the_rest(folder, tmp_path):
    (folder / "osu.txt").write_text(osu_log())
    (folder / "cut.txt.gz").write_bytes(gzip.compress(osu_log(2).encode())[:-30])
    done = gpupath("import", folder, "--output", tmp_path / "osu.jsonl")
    assert (done.returncode, "halo.jsonl" in done.stderr, "cut.txt.gz" in done.stdout) == (1, True, True)
    assert len(reader.read([tmp_path / "osu.jsonl"]).cases) == 23


def test_names_that_are_not_utf8(tmp_path):
    folders = [tmp_path / f"{NOT_UTF8}{number}" for number in (1, 2)]
    for number, each in enumerate(folders, start=1):
        each.mkdir()
        (each / f"{NOT_UTF8}.txt").write_text(osu_log(number, last="Fail"))
        (each / f"{NOT_UTF8}.png").write_bytes(b"\x89PNG")
        text = HALO.read_text().replace(reader.read([HALO]).runs[0].id, f"run-{number}")
        (each / f"{NOT_UTF8}.jsonl").write_text(text.replace(reader.read([HALO]).runs[0].suite, f"suite-{number}")[:-9])
    for request in (
        ["report", *folders, "--output", tmp_path / NOT_UTF8],
        ["compare", *folders],
        ["import", folders[0] / f"{NOT_UTF8}.txt", "--output", tmp_path / f"{NOT_UTF8}.jsonl"],
        ["report", tmp_path / f"{NOT_UTF8}.jsonl", "--output", tmp_path / "again"],
    ):
        done = gpupath(*request, env=os.environ | {"PYTHONIOENCODING": "utf-8:strict"})
        assert (done.returncode, "Traceback" in done.stderr, "caf" in done.stdout) == (1, False, True), done.stderr
    assert "caf\\xe9.txt" in (tmp_path / NOT_UTF8 / "report.html").read_text()

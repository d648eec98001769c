"""For the tests that read other tools' logs."""

from pathlib import Path

from gpupath.importers.given import Given
from gpupath.importers.records import runs_in
from gpupath.records import writer
from gpupath.records.results import Results
from support import ROOT

DATA = ROOT / "tests/data/import"
TEXTS = {file.name: file.read_text() for file in sorted(DATA.iterdir())}
# Logs of failed or odd runs.
FAULTS = ROOT / "tests/data/import-faults"
MIB = 2**20 / 1e9


def read(text, told=None):
    return Results(runs_in(Path("log"), text, told or Given()))


def imported_text(text):
    return "".join(line for run in read(text).runs for line in writer.lines_of(run))


def fault(name):
    return (FAULTS / f"{name}.txt").read_text()


def figures(text):
    return [(c.benchmark, c.params, c.status, {n: m.value for n, m in c.metrics.items()}) for c in read(text).cases]


def only(results, **params):
    (case,) = (case for case in results.cases if params.items() <= case.params.items())
    return case


def remarks(results):
    return [remark for run in results.runs for remark in run.source.get("remarks", [])]


def osu(last, first=1, latency=1.5, title="Latency"):
    sizes = (2**power for power in range(first.bit_length() - 1, last.bit_length()))
    return f"# OSU MPI {title} Test v7.4\n# Size  Avg Latency(us)\n" + "".join(f"{n}  {latency:.2f}\n" for n in sizes)

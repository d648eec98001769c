"""Generated runs, and the ways to compare them."""

import json

from typer.testing import CliRunner

from gpupath.cli import main as cli
from gpupath.compare import comparison, sides
from gpupath.records.results import Results
from made_up import runs_of

SIZES = [8 << 2 * power for power in range(11)]
ON_ONE_NODE, ON_TWO_NODES = {"ranks": 2, "nodes": 1, "gpus": 0}, {"ranks": 2, "nodes": 2, "gpus": 0}


def p2p(size, *, test="latency", path="direct", slower=1.0, shape=ON_ONE_NODE, **more):
    time = (1 + size / 1e4) * slower
    name, unit, value = ("latency", "us", time) if test == "latency" else ("bandwidth", "GB/s", size / time / 1e3)
    params = {"test": test, "path": path, "src": "pageable", "dst": "pageable", "buffers": "per-slot"}
    metric = {"unit": unit, "statistic": "median", "value": value, "mean": value, "batches": 10}
    return {
        "benchmark": "p2p",
        "params": params | {"window": 1 if test == "latency" else 64, "bytes": size},
        "shape": shape,
        "status": "ok",
        "verified": True,
        "metrics": {name: metric | {"ci95": [value * 0.995, value * 1.005]}},
    } | more


def curve(slower=lambda size: 1, **more):
    return [p2p(size, slower=slower(size), **more) for size in SIZES]


def records(identifier, cases, **run):
    plan = {"cases": [case["params"] for case in cases]}
    parts = [("run", run), ("plan", plan), *(("case", case) for case in cases), ("end", {})]
    return [{"schema": 1, "record": kind, "run": identifier} | rest for kind, rest in parts]


def write(file, lines):
    file.parent.mkdir(exist_ok=True)
    file.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return file


def side(runs):
    """Each run is a list of cases."""
    lines = [line for number, cases in enumerate(runs) for line in records(str(number), cases)]
    return sides.side_of(Results(runs_of(lines)))


def compared(baseline, candidate, threshold=None):
    return comparison.compare(side(baseline), side(candidate), threshold)


def ranges(found, kind="slower"):
    return [(change.figures[0].size, change.figures[-1].size) for change in found.of_kind(kind)]


def compare(*words):
    """The exit status and the output. A refusal is raised."""
    done = CliRunner().invoke(cli.app, ["compare", *map(str, words)], catch_exceptions=False)
    return done.exit_code, done.output

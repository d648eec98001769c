"""Times `gpupath report` on many copies of real records. Exits with 1 if a target is missed."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

MOST_SECONDS, MOST_BYTES, MOST_GROWTH = 30, 1e9, 12


def write_copies(source: Path, cases: int, file: Path) -> None:
    """Each copy is a suite of its own, on a node of its own."""
    lines = [line for each in sorted(source.rglob("*.jsonl")) for line in each.read_text().splitlines()]
    records = [json.loads(line) for line in lines]
    with file.open("w") as output:
        for copy in count():
            for record in records:
                own = record | {"run": f"{record['run']}-{copy}"}
                if record["record"] == "run":
                    own |= {"suite": f"s{copy}", "ranks": [rank | {"host": f"n{copy}"} for rank in record["ranks"]]}
                output.write(json.dumps(own, separators=(",", ":")) + "\n")
                cases -= record["record"] == "case"
                if cases <= 0 and record["record"] == "end":
                    return


def cost(source: Path, cases: int) -> tuple[float, float]:
    """In seconds, and in bytes of the largest process."""
    with tempfile.TemporaryDirectory() as name:
        file = Path(name, "many.jsonl")
        write_copies(source, cases, file)
        command = [sys.executable, "-m", "gpupath", "report", str(file), "--output", f"{name}/report"]
        start = time.monotonic()
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
        seconds, memory = time.monotonic() - start, 1024 * usage.ru_maxrss
        if status:
            sys.exit("the report failed")
        print(f"{cases:,} cases in {file.stat().st_size / 1e6:.0f} MB: {seconds:.1f} s, {memory / 1e9:.2f} GB")
        return seconds, memory


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("records", type=Path, help="a folder with a suite's records")
    parser.add_argument("--tenfold", action="store_true", help="also a million cases, which need up to 10 GB")
    given = parser.parse_args()
    first = cost(given.records, 100_000)
    met = first[0] < MOST_SECONDS and first[1] < MOST_BYTES
    if given.tenfold:
        met &= all(more <= MOST_GROWTH * less for less, more in zip(first, cost(given.records, 10**6), strict=True))
    sys.exit(not met)

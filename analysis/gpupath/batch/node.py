"""One node's own part of the acceptance test, which needs no other node.

python -m gpupath.batch.node FOLDER SUITE
"""

import json
import os
import socket
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path

from gpupath import bench, launch
from gpupath.base import outputs, processes
from gpupath.base.errors import Refusal, exit_status
from gpupath.base.redaction import redact
from gpupath.launch import allocation

LAUNCH_SECONDS = 180
FINDINGS_FILE = "node.json"


@dataclass
class Findings:
    # The host name in the records, which may differ from Slurm's name for the node.
    host: str
    gpus_granted: int
    gpus_usable: int = 0
    problems: list[str] = field(default_factory=list)


def _launch(file: Path, arguments: list[str], ranks: int, variables: dict[str, str]) -> list[str]:
    with launch.node_for(ranks) as environment:
        command = [*launch.command(ranks), *arguments, f"--output={file}"]
        status, output = processes.run(command, LAUNCH_SECONDS, environment | variables)
    log = file.with_suffix(".txt")
    outputs.write_text(log, redact(output))
    ending = f"hung for {LAUNCH_SECONDS} s" if status is None else f"exited with {status}"
    return [] if status == 0 else [f"{file.stem} {ending}; see {log}"]


def check_node(folder: Path, suite: str) -> Findings:
    found = Findings(socket.gethostname(), allocation.gpus_granted())
    # Without these the launcher takes this node for a workstation. The job's id is kept for the records.
    for name in [name for name in os.environ if name.startswith("SLURM_") and name != "SLURM_JOB_ID"]:
        del os.environ[name]
    try:
        gpus = bench.listing()["gpus"]
        found.gpus_usable = len(gpus)
        common = [f"--suite={suite}", "--budget=1s", "--always-measure=all"]
        copies = ["transfer", "--direction=h2d,d2h,d2d", "--memory=pinned,device", "--method=engine", "--bytes=64M"]
        for number, gpu in enumerate(gpus):
            alone = {"CUDA_VISIBLE_DEVICES": gpu["uuid"]}
            found.problems += _launch(folder / f"transfer-gpu{number}.jsonl", copies + common, 1, alone)
        where = ["--memory=device", "--path=direct,staged"] if gpus else ["--memory=pageable"]
        stencil = ["halo", *where, "--scaling=weak", "--cells=32"]
        found.problems += _launch(folder / "halo.jsonl", stencil + common, max(2, len(gpus)), {})
    except Refusal as refusal:
        found.problems.append(str(refusal))
    return found


def main() -> int:
    folder = Path(sys.argv[1], os.environ["SLURMD_NODENAME"])
    folder.mkdir(parents=True)
    with processes.exit_on_signals():
        found = check_node(folder, sys.argv[2])
    outputs.write_text(folder / FINDINGS_FILE, json.dumps(asdict(found)) + "\n")
    return 0


if __name__ == "__main__":
    sys.exit(exit_status(main))

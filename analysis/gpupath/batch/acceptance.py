"""Checks each node alone, then the links between those that passed."""

import json
import subprocess
import sys
from pathlib import Path

from gpupath.batch import launcher, verdicts
from gpupath.batch.job import Job, expects_gpus, read
from gpupath.batch.node import FINDINGS_FILE, Findings
from gpupath.batch.verdicts import Node
from gpupath.launch import allocation

# How long the other nodes get after the first has finished, since a broken GPU can hang a node's checks.
STRAGGLER_SECONDS = 600


def _read_node(folder: Path) -> Node:
    try:
        findings = Findings(**json.loads((folder / FINDINGS_FILE).read_text()))
    except (OSError, ValueError):
        findings = None
    return Node(findings, read(sorted(folder.glob("*.jsonl"))))


def _check_nodes(job: Job) -> dict[str, Node]:
    print("Checking each node alone", flush=True)
    srun = allocation.srun("none", len(job.hosts), len(job.hosts))
    srun += ["--kill-on-bad-exit=0", f"--wait={STRAGGLER_SECONDS}"]
    folder = job.records / "nodes"
    command = [*srun, sys.executable, "-m", "gpupath.batch.node", str(folder), job.suite]
    subprocess.run(command, stdin=subprocess.DEVNULL, check=False)
    return {name: _read_node(folder / name) for name in job.hosts}


def _check_links(job: Job, healthy: dict[str, Findings], partners: int) -> str:
    """Says why the links could not be measured, if so."""
    hosts = list(healthy)
    gpus = min((found.gpus_usable for found in healthy.values()), default=0)
    launches = {"pairs-nodes": (len(hosts), ["--scope=nodes", "--memory=pageable"])}
    launches["pairs-gpus"] = (len(hosts) * gpus, ["--scope=ranks", "--memory=device", "--path=direct,staged"])
    if len(hosts) < 2 <= len(job.hosts):
        return "no other node was sound enough to test its links with"
    launcher.choose(hosts)
    for name, (ranks, axes) in launches.items():
        if ranks > 1:
            status = job.run(name, ["pairs", *axes, f"--partners={partners}"], ranks, hosts)
            if status or not read([job.records / f"{name}.jsonl"]).good("pairs"):
                return f"{name} did not pass, and its links are not known to work"
    return ""


def run(job: Job, partners: int) -> int:
    # NumPy takes a while to import.
    from gpupath.judge.pair_verdict import verdict_on

    faults: dict[str, list[str]] = {name: [] for name in job.hosts}
    healthy: dict[str, Findings] = {}
    undecided = "the job was stopped"
    with job.stoppable():
        nodes = _check_nodes(job)
        faults = verdicts.own_faults(nodes, expects_gpus=expects_gpus())
        healthy = {name: node.findings for name, node in nodes.items() if node.findings and not faults[name]}
        undecided = _check_links(job, healthy, partners)
    links = verdict_on(job.results())
    names = {found.host: name for name, found in healthy.items()}
    for suspect in links.suspects:
        faults[names[suspect.host]].append(f"slow {suspect.line()}")
    job.failures += [f"{name}: {own[0]}" for name, own in faults.items() if own]
    job.failures += [undecided] if undecided and not job.failures else []

    text = []
    if healthy and not any(found.gpus_usable for found in healthy.values()):
        text.append("No GPU was tested, since CUDA finds none in this job.")
    if not undecided and not links.judged:
        text.append("The speed of the links was not judged, which takes three nodes.")
    text += verdicts.lines(faults, undecided)
    try:
        job.write("verdict.txt", "".join(f"{line}\n" for line in text))
        return job.report()
    finally:
        print("", *text, sep="\n")

"""Runs the doctor's trials on this node or allocation, and collects the findings."""

import os
import shutil
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from gpupath import bench, launch
from gpupath.base import processes
from gpupath.base.redaction import WITHHELD
from gpupath.doctor import TIMEOUT_SECONDS, findings, hypotheses, machine
from gpupath.doctor.cures import CureFinder
from gpupath.doctor.findings import Finding
from gpupath.doctor.operations import HOST_SEND, Operation
from gpupath.doctor.trials import Trial, TrialRunner
from gpupath.launch import allocation, jobs
from gpupath.launch import trial as trial_launchers

# The outcomes after which the suite skips an operation. Wrong data is not one, since a skip would hide it.
_SKIPPED = ("crashed", "hung", "error")


@dataclass(frozen=True)
class Diagnosis:
    machine: dict[str, Any]
    trials: list[Trial]
    findings: list[Finding]

    @property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "fault"]

    def environment(self) -> dict[str, str]:
        """The user's settings as the ranks saw them, which leaves out the launcher's own and any secret."""
        seen = self.trials[0].run.environment
        return {
            name: value
            for name, value in seen.items()
            if name in os.environ and (os.environ[name] == value or WITHHELD in value)
        }

    def variables(self) -> dict[str, str]:
        """What makes gpupath-bench skip the operations that fail, and run those that work."""
        found = {"GPUPATH_CUDA_AWARE": "1"} if findings.sends_despite_report(self.trials) else {}
        for trial in self.trials:
            if trial.outcome in _SKIPPED and trial.operation.skip_variable:
                told = next(finding for finding in self.findings if finding.code == trial.operation.name)
                why = told.detail if told.cause.startswith("unknown") else told.cause
                found[trial.operation.skip_variable] = f"in gpupath doctor, {told.message}: {why}; {told.cure}"
        return found

    def curable(self) -> list[Finding]:
        """The faults with a confirmed cure, for which gpupath-bench would otherwise skip cases."""
        skipping = {trial.operation.name for trial in self.trials if trial.operation.skip_variable in self.variables()}
        return [fault for fault in self.faults if fault.confirmed and fault.code in skipping]

    def wrong_data(self) -> list[str]:
        return [f"doctor: {each.symptom()}: {each.detail}" for each in self.trials if each.outcome == "wrong-data"]

    def as_json(self) -> dict[str, Any]:
        trials = [
            {
                "name": trial.operation.name,
                "title": trial.operation.title,
                "outcome": trial.outcome,
                "detail": trial.detail,
                "arguments": trial.operation.arguments(),
                "hosts": [rank["host"] for rank in trial.run.ranks],
                "cases": [{"params": case.params, "evidence": case.evidence} for case in trial.cases],
                "output": trial.job.output[-4000:] if trial.job and trial.failed else "",
            }
            for trial in self.trials
        ]
        return {
            "schema": 1,
            "healthy": not self.faults,
            **self.machine,
            "pml": self.trials[0].mpi("pml") or "unknown",
            "reports_cuda_support": self.trials[0].mpi("cuda_aware"),
            "environment": self.environment(),
            "trials": trials,
            "findings": [asdict(finding) for finding in self.findings],
            "variables": self.variables(),
        }


def _other_launchers() -> list[Operation]:
    """Those that the user is likely to start jobs with."""
    launchers = []
    own, on_path = bench.listing()["mpi"]["launcher"], shutil.which("mpirun")

    def version(launcher: str) -> list[str]:
        # The first word is the name that it was called by.
        return processes.answer(launcher, "--version").split()[1:]

    if on_path and version(on_path) != version(own):
        launchers.append(replace(HOST_SEND, name="mpirun", title="job under the mpirun on PATH", launcher=(on_path,)))
    if "SLURM_JOB_ID" in os.environ and (srun := shutil.which("srun")):
        nodes = min(2, launch.nodes())
        launcher = (srun, "--overlap", "--overcommit", f"--nodes={nodes}")
        # On other nodes than the job's first, Slurm's PMIx plugin can hang.
        first = (f"--nodelist={','.join(allocation.hosts()[:nodes])}",) if launch.nodes() > nodes else ()
        launchers.append(replace(HOST_SEND, name="srun", title="job under srun", launcher=launcher + first))
    return launchers


def diagnose(timeout: float = TIMEOUT_SECONDS, *, other_launchers: bool = True, scratch: Path = Path()) -> Diagnosis:
    hypotheses.open_mpi_parameters.cache_clear()
    with processes.exit_on_signals():
        trial_launchers.choose_for_job(scratch)
    with jobs.session(scratch) as session:
        facts = machine.describe(bench.listing())
        runner = TrialRunner(session, timeout)
        trials = runner.attempt_all()
        found = findings.of_machine(facts) + findings.of_jobs(trials)
        if other_launchers and trials[0].works:
            trials += [runner.attempt(operation) for operation in _other_launchers()]
        finder = CureFinder(runner, trials)
        found += [finder.explain(trial) for trial in trials if trial.failed]
        if "wrong-pml" in trials[0].warnings():
            found.append(finder.explain_wrong_pml(trials[0]))
    return Diagnosis(facts, trials, sorted(found, key=lambda finding: findings.SEVERITIES.index(finding.severity)))

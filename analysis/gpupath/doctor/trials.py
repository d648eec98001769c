"""Tries the operations, each in a job that may die."""

from dataclasses import dataclass, field, replace
from typing import Any

from gpupath import bench
from gpupath.doctor.operations import ASYNC, HOST_SEND, ON_GPU, ON_HOST, PUT, SEND, Operation
from gpupath.launch.jobs import Job, Jobs
from gpupath.launch.settings import Settings
from gpupath.records.model import Case, Run

# The verb for each failing outcome.
FAILURES = {
    "crashed": "crashed",
    "hung": "hung",
    "error": "failed",
    "refused": "was refused",
    "wrong-data": "delivered wrong data",
}
_ALL_SENDS = (HOST_SEND, SEND, ASYNC)


@dataclass(frozen=True)
class Trial:
    operation: Operation
    # As Job.outcome, or not-tried.
    outcome: str
    detail: str
    job: Job | None = None
    cases: list[Case] = field(default_factory=list)

    @property
    def works(self) -> bool:
        return self.outcome == "works"

    @property
    def failed(self) -> bool:
        return self.outcome in FAILURES

    @property
    def run(self) -> Run:
        """An empty one, unless the job came as far as its first record."""
        return self.job.run if self.job and self.job.run else Run(id="")

    def mpi(self, key: str) -> Any:
        return self.run.mpi.get(key)

    def warnings(self) -> dict[str, str]:
        return {code: message for case in self.cases for code, message in case.warnings.items()}

    def symptom(self) -> str:
        return f"{self.operation.title} {FAILURES[self.outcome]}"


@dataclass(frozen=True)
class TrialRunner:
    jobs: Jobs
    timeout: float

    def attempt(self, operation: Operation, settings: Settings | None = None) -> Trial:
        # gpupath-bench would skip what MPI reports as unsupported. The doctor tries it anyway.
        job = self.jobs.run(
            operation.arguments(),
            {"GPUPATH_TRY_ANYWAY": "1", "GPUPATH_CUDA_AWARE": None, **(settings or {})},
            self.timeout,
            ranks=operation.ranks,
            one_node=operation.one_node,
            launcher=operation.launcher,
        )
        return Trial(operation, *job.outcome(), job, job.cases)

    def attempt_all(self) -> list[Trial]:
        """The first is the send from host memory, on which the others depend."""
        has_gpu = bool(bench.listing()["gpus"])
        combined = None
        if has_gpu:
            # A job takes seconds to start on a GPU, so a healthy node does its sends in one.
            memories = ",".join(send.memory for send in _ALL_SENDS)
            combined = self.attempt(replace(SEND, name="sends", title="job of all sends", memory=memories))
        trials = [self._from_combined(combined, HOST_SEND) or self.attempt(HOST_SEND)]
        # From a login node, only the ranks see the GPUs.
        has_gpu |= any(rank.get("gpu") for rank in trials[0].run.ranks)
        for operation in ON_GPU if has_gpu else (*ON_HOST[1:], *ON_GPU):
            if operation in ON_GPU and not has_gpu:
                trials.append(Trial(operation, "not-tried", "needs a GPU"))
            elif not trials[0].works:
                trials.append(Trial(operation, "not-tried", "needs a working send from host memory"))
            elif operation is PUT and not any(trial.works for trial in trials if trial.operation is SEND):
                trials.append(Trial(operation, "not-tried", "needs a working send from device memory"))
            else:
                trials.append(self._from_combined(combined, operation) or self.attempt(operation))
        # If the combined job failed and no single send fails like it, that failure is reported too.
        if combined and combined.failed:
            alone = {trial.outcome for trial in trials if trial.operation in _ALL_SENDS and trial.failed}
            if not alone or (combined.outcome == "wrong-data" and combined.outcome not in alone):
                trials.append(replace(combined, operation=replace(combined.operation, skip_variable="")))
        return trials

    @staticmethod
    def _from_combined(combined: Trial | None, operation: Operation) -> Trial | None:
        if combined is None or combined.failed or operation not in _ALL_SENDS:
            return None
        cases = [case for case in combined.cases if case.params["src"] == operation.memory]
        if not cases or not all(case.good for case in cases):
            return None
        return Trial(operation, "works", "", combined.job, cases)

"""Finds the cause of a failure by running the operation again with one thing changed."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from gpupath import bench
from gpupath.doctor import hypotheses
from gpupath.doctor.findings import Finding
from gpupath.doctor.hypotheses import Hypothesis
from gpupath.doctor.operations import COLLECTIVE, DATATYPE, HOST_SEND, IPC, MAPPING, PUT, SEND, THROUGH_MPI
from gpupath.doctor.trials import Trial, TrialRunner
from gpupath.launch.settings import Settings, as_shell

_STAGED = "--path staged and --path pipelined work with any MPI"


def _merged(chosen: Sequence[Hypothesis]) -> Settings:
    return {name: value for hypothesis in chosen for name, value in hypothesis.settings.items()}


def smallest_cure(
    likely: Sequence[Hypothesis], guesses: Sequence[Hypothesis], cures: Callable[[Settings], bool]
) -> list[Hypothesis]:
    """A minimal set of hypotheses whose settings cure the failure. Guesses are tried last, one at a time."""
    for hypothesis in likely:
        if cures(hypothesis.settings):
            return [hypothesis]
    if len(likely) > 1 and cures(_merged(likely)):
        needed = list(likely)
        for hypothesis in likely:
            rest = [other for other in needed if other is not hypothesis]
            needed = rest if len(rest) > 1 and cures(_merged(rest)) else needed
        return needed
    return next(([guess] for guess in guesses if cures(guess.settings)), [])


@dataclass
class CureFinder:
    runner: TrialRunner
    trials: list[Trial]

    def __post_init__(self) -> None:
        # Cures that hang cost a time-out each, and the doctor must end.
        self._deadline = time.monotonic() + max(60, 4 * self.runner.timeout)

    def _confirmed(
        self,
        trial: Trial,
        finding: Finding,
        likely: Sequence[Hypothesis],
        guesses: Sequence[Hypothesis] = (),
        passes: Callable[[Trial], bool] = lambda trial: trial.works,
    ) -> Finding:
        """The finding, with the cause and the cure if a cure is found."""

        def cures(settings: Settings) -> bool:
            return time.monotonic() < self._deadline and passes(self.runner.attempt(trial.operation, settings))

        if not (cure := smallest_cure(likely, guesses, cures)):
            return finding
        # An intermittent failure seems cured by any change, so it must fail again without it.
        if passes(self.runner.attempt(trial.operation)):
            cause = "unknown: it worked when tried again with nothing changed"
            return replace(finding, cause=cause, cure="run gpupath doctor again to see how often it fails")
        cause = "; ".join(hypothesis.cause for hypothesis in cure)
        settings = _merged(cure)
        finding = replace(finding, confirmed=True, workaround=cure[0] in guesses)
        return replace(finding, cause=cause, cure="; ".join(as_shell(settings)), settings=settings)

    def explain(self, trial: Trial) -> Finding:
        finding = Finding("fault", trial.operation.name, trial.symptom(), detail=trial.detail, cause="unknown")
        explained = self._explained(trial, finding)
        if trial.outcome == "wrong-data" and not explained.confirmed:
            return replace(finding, cure="trust no result from this node until the cause is found")
        return explained

    def _explained(self, trial: Trial, finding: Finding) -> Finding:
        operation = trial.operation
        if operation.launcher:
            return self._of_launcher(trial, replace(finding, severity="warning"))
        if trial.outcome == "refused":
            return replace(finding, detail="", cause=trial.detail)
        if operation in THROUGH_MPI:
            return self._of_device_pointer(trial, finding)
        if operation is PUT:
            # Many a sound MPI cannot do it.
            return replace(finding, severity="warning", cure="use another path than rma for device memory")
        if operation is IPC:
            return replace(finding, cure="in containers, let the ranks share the IPC and PID namespaces")
        if operation is MAPPING:
            return replace(finding, cure="leave out --memory mapped and the schemes dmap and dmaph")
        if trial.outcome == "hung":
            finding = replace(finding, cure="if jobs are only slow to start here, raise gpupath doctor's --timeout")
        return self._confirmed(trial, finding, hypotheses.of_start(trial.job.output if trial.job else ""))

    def _of_launcher(self, trial: Trial, finding: Finding) -> Finding:
        mpi = bench.listing()["mpi"]
        finding = replace(finding, cure=f"start jobs with {mpi['launcher']}")
        if trial.operation.name == "srun":
            cause = "srun does not speak this MPI's start-up protocol without --mpi={}"
            kinds = [Hypothesis(cause.format(kind), {"SLURM_MPI_TYPE": kind}) for kind in ("pmix", "pmi2")]
            return self._confirmed(trial, finding, [], kinds)
        cause = f"{trial.operation.launcher[0]} does not belong to {mpi['library']}, which gpupath-bench uses"
        return replace(finding, cause=cause)

    def _of_device_pointer(self, trial: Trial, finding: Finding) -> Finding:
        library = bench.listing()["mpi"]["library"]
        host = next(each for each in self.trials if each.operation is HOST_SEND)
        sends = any(each.works for each in self.trials if each.operation is SEND)
        pml = host.mpi("pml") or "unknown"
        uses_ucx = pml == "ucx" or (pml == "unknown" and bench.listing().get("ucx"))
        guesses = hypotheses.ucx_workarounds() if uses_ucx else hypotheses.mvapich_workarounds()
        finding = replace(finding, cure=_STAGED)
        # UCX can send for an MPI without CUDA support, but datatypes and collectives are MPI's own work.
        needs_support = not sends or trial.operation in (DATATYPE, COLLECTIVE)
        if needs_support and (hypotheses.built_without_cuda() or host.mpi("cuda_aware") is False):
            cause = f"{library} {'was built without' if hypotheses.built_without_cuda() else 'reports no'} CUDA support"
            finding = replace(finding, cause=cause, cure=f"use a CUDA-aware MPI (make setup MPI=bundled); {_STAGED}")
            guesses = []
        if hypotheses.lacks_gtl():
            return replace(finding, cause=hypotheses.NO_GTL, cure=f"{hypotheses.LINK_GTL}; {_STAGED}")
        finding = self._confirmed(trial, finding, hypotheses.of_device_pointers(pml), guesses)
        if finding.cause == "unknown" and time.monotonic() < self._deadline:
            # gpupath-bench's own checks query the libraries, and can tell that UCX was built without CUDA.
            guarded = self.runner.attempt(trial.operation, {"GPUPATH_TRY_ANYWAY": "0"})
            if guarded.outcome == "skipped":
                skip = next(case for case in guarded.cases if case.status == "skipped")
                return replace(finding, cause=skip.cause, cure=skip.cure or finding.cure)
        return finding

    def explain_wrong_pml(self, trial: Trial) -> Finding:
        pml = trial.mpi("pml")
        cause = trial.warnings()["wrong-pml"]
        finding = Finding("fault", "wrong-pml", f"UCX was asked for, but MPI uses {pml}", cause=cause)
        likely = hypotheses.of_wrong_pml(pml, trial.job.output if trial.job else "")
        return self._confirmed(trial, finding, likely, passes=lambda again: again.works and again.mpi("pml") == "ucx")

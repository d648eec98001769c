"""The base of all gpupath tests: one launch of gpupath-bench, judged by its records.

A subclass sets `benchmark`, `scale` and `num_tasks` (in a hook after setup, if it depends on `nodes()` or `gpus()`),
and defines `axes`. To start another program, it replaces `command`.
"""

import re
import shlex
import sys
from functools import cache
from pathlib import Path
from typing import Any

import reframe as rfm
import reframe.utility.sanity as sn
from reframe.core.backends import getlauncher
from reframe.core.builtins import parameter, run_after, run_before, sanity_function, variable
from reframe.core.exceptions import SanityError
from reframe.core.logging import getlogger
from reframe.utility.typecheck import Bool

import partitions
import reference_coverage
from gpupath import bench, launch
from gpupath.base import outputs
from gpupath.base.errors import Refusal
from gpupath.base.redaction import redact
from gpupath.judge import always_measure, verdict
from gpupath.judge import references as reference_files
from gpupath.launch.messages import exit_message
from gpupath.records import reader
from gpupath.records.model import Case
from gpupath.records.results import Results
from gpupath.suite import journal

Axes = dict[str, object]
BUDGETS = {"quick": "0.2s", "full": "2s", "papers": "0.3s"}
# The scales, which are also tags. The last two exist only where there are several nodes.
ONE_NODE, TWO_NODES, ALL_NODES = "1_node", "2_nodes", "all_nodes"
# Not every scheduler knows the exit status, so a batch job prints it.
_STATUS = "gpupath-exit-status="
# Files that this session's waiting jobs will write.
_reserved_files: set[Path] = set()


def memories_for(path: str) -> str:
    """Only MPI's own paths are measured in host memory too. The others differ from them only for device memory."""
    return "device,pageable" if path in ("direct", "rma") else "device"


@cache
def _references_in(file: str) -> list[reference_files.Reference]:
    if not file:
        getlogger().info("gpupath: no references, so a test's verdict rests on its data checks")
    return reference_files.read(Path(file)) if file else []


class BenchTest(rfm.RunOnlyRegressionTest):
    profile = parameter(["quick", "full"])
    #: A folder for the records. Without one they go to ReFrame's output folder.
    records = variable(str, value="")
    #: Ties launches together, so that a case finds its ceiling.
    suite = variable(str, value="")
    #: Time for each case, in place of the profile's.
    budget = variable(str, value="")
    #: A file from gpupath baseline, in place of the partition's `gpupath_references`.
    references = variable(str, value="")
    #: Whether a reference that matches no test is an error.
    match_all_references = variable(Bool, value=True)
    #: Set by gpupath run: a file with this node's `gpupath-bench list --json`, which each launch would ask for.
    saved_listing = variable(str, value="")
    #: Set by gpupath run for the quick profile, in which starting a launch takes longer than most paths do.
    share_launches = variable(Bool, value=False)

    valid_systems = ["*"]
    valid_prog_environs = ["*"]
    sourcesdir = None
    num_tasks = 1
    # Under a batch scheduler this keeps other tests off the node. Locally, gpupath.launch does.
    exclusive_access = True

    benchmark = ""
    scale = ONE_NODE

    def axes(self) -> Axes:
        raise NotImplementedError

    def varying_axes(self) -> list[str]:
        """Those with several values, which tell the performance variables apart."""
        return [name for name, values in self.axes().items() if "," in str(values) or ":" in str(values)]

    def threads(self) -> int:
        """The most that one rank will start."""
        return 1

    def needs_only_a_gpu(self) -> bool:
        """If so, a skip on a partition with GPUs is a failure."""
        return False

    def by_profile(self, *, quick: Any, full: Any) -> Any:
        return quick if self.profile == "quick" else full

    def is_local(self) -> bool:
        return bool(self.current_partition.scheduler.is_local)

    def cpus(self) -> int:
        """On one node."""
        return launch.cpus() if self.is_local() else self.current_partition.processor.num_cores or 1

    def nodes(self) -> int:
        """How many this test runs on."""
        return {ONE_NODE: 1, TWO_NODES: 2}.get(self.scale) or partitions.nodes(self.current_partition)

    def gpus(self) -> int:
        """On one node."""
        return partitions.gpus(self.current_partition)

    def default_ranks(self) -> int:
        """What the benchmark asks for on this test's nodes. A node without GPUs counts as one GPU."""
        return bench.default_ranks(self.benchmark, max(1, self.gpus()) * self.nodes())

    def new_records_file(self) -> Path:
        """A name that no earlier run in the folder has."""
        folder = Path(self.records or self.stagedir).absolute()
        file = outputs.unused_records_file(folder, journal.records_stem(self.display_name), _reserved_files)
        _reserved_files.add(file)
        return file

    @run_after("init")
    def add_tags(self) -> None:
        self.tags |= {"gpupath", self.profile, self.benchmark, self.scale}

    @run_after("init")
    def choose_partitions(self) -> None:
        chosen = partitions.matching(self.valid_systems, several_nodes=self.scale != ONE_NODE)
        self.valid_systems = [partition.fullname for partition in chosen]
        if self.valid_prog_environs == ["*"]:
            self.valid_prog_environs = sorted({name for partition in chosen for name in partitions.environs(partition)})

    @run_after("init", always_last=True)
    def register_for_references(self) -> None:
        reference_coverage.expect(self)

    def given_references(self) -> list[reference_files.Reference]:
        try:
            return _references_in(self.references or self.current_partition.extras.get("gpupath_references", ""))
        except Refusal as refusal:
            raise SanityError(str(refusal)) from None

    @run_after("setup")
    def read_references(self) -> None:
        """Before any job, and before ReFrame leaves the folder that a relative name starts from."""
        self.given_references()

    def launches_itself(self) -> bool:
        """Through gpupath.launch, and not through a launcher that the site has configured."""
        return self.is_local() or self.current_partition.launcher_type.registered_name == "local"

    def output_name(self) -> str:
        """A local job starts in the records' folder, whose path may be a link that only this node has."""
        return Path(self.records_file).name if self.is_local() else self.records_file

    def judged_cases(self) -> list[str]:
        """The cases that a verdict or a reference needs. On a slow link, the budget would skip them first."""
        return always_measure.filters(self.benchmark, self.axes(), self.given_references(), self.num_tasks)

    def command(self) -> list[str]:
        """What follows the site's launcher, or the whole command if the test launches itself."""
        options = {"budget": BUDGETS[self.profile]} | self.axes() | {"output": self.output_name()}
        if self.budget:
            options["budget"] = self.budget
        elif self.profile == "quick":
            options["precision"] = 3
        options |= {"suite": self.suite} if self.suite else {}
        arguments = [self.benchmark, *(f"--{name}={value}" for name, value in options.items())]
        arguments += [f"--always-measure={cases}" for cases in self.judged_cases()]
        if not self.launches_itself():
            return [bench.executable(), *arguments]
        layout = [str(self.num_tasks), "one-node" if self.scale == ONE_NODE else "spread"]
        return [sys.executable, "-m", "gpupath.launch.step", *layout, self.saved_listing, *arguments]

    @run_before("run")
    def set_command(self) -> None:
        self.records_file = str(self.new_records_file())
        if self.is_local():
            self.job.launcher = getlauncher("local")()
            # The stage folder may be local to this node, and the ranks need one that all nodes have.
            self.prerun_cmds = [shlex.join(["cd", "-P", str(Path(self.records_file).parent)])]
        else:
            self.num_tasks_per_node = -(-self.num_tasks // self.nodes())
            self.num_cpus_per_task = self.threads()
            self.postrun_cmds.insert(0, f"echo {_STATUS}$?")
            partitions.ask_for_gpus(self, min(self.gpus(), self.num_tasks_per_node))
        self.executable = shlex.join(self.command())
        if not self.records:
            self.keep_files = [Path(self.records_file).name]

    def exit_problem(self) -> str:
        if self.is_local():
            return f"it exited with {self.job.exitcode}" if self.job.exitcode else ""
        file = Path(self.stagedir, self.job.stdout)
        if not (file.exists() and (status := re.search(rf"{_STATUS}(\d+)", file.read_text(errors="replace")))):
            return "its job was ended early"
        return f"it exited with {status[1]}" if int(status[1]) else ""

    def error_message(self) -> str:
        """Why gpupath-bench says that it ended, or else the first line of the job's errors."""
        file = Path(self.stagedir, self.job.stderr)
        errors = redact(file.read_text(errors="replace")) if file.exists() else ""
        lines = [line.strip() for line in errors.splitlines() if line.strip("- ") and line != launch.WAITING]
        ours = [line for line in lines if line.startswith("gpupath")]
        message = exit_message(errors) or next(iter(ours or lines), "")
        return f" ({message})" if message else ""

    def read_records(self) -> Results:
        file = Path(self.records_file)
        try:
            return Results(reader.read_file(file))
        except Refusal as refusal:
            return Results(failures=[str(refusal) if file.exists() else "it wrote no records"])

    def misplaced(self, results: Results) -> list[str]:
        """Under the wrong launcher, each rank runs as a separate job, or all share a node."""
        shapes = {(case.shape["ranks"], case.shape["nodes"]) for case in results.cases}
        return [
            f"it ran as {ranks} rank(s) on {nodes} node(s), not {self.num_tasks} on {self.nodes()}; check the launcher"
            for ranks, nodes in shapes - {(self.num_tasks, self.nodes())}
        ]

    def missing_gpus(self, results: Results) -> list[str]:
        without = any(not rank.get("gpu") for run in results.runs for rank in run.ranks)
        return verdict.unused_gpus(results.cases) if self.gpus() and (without or self.needs_only_a_gpu()) else []

    def reference_problems(self, results: Results) -> list[str]:
        """All but a figure beyond its bound, which is for ReFrame's performance stage."""
        given = self.given_references()
        problems = [
            reference.objection(case)
            for reference, case in reference_files.matches(given, results.cases)
            if not case.good or case.metrics[reference.metric].unit != reference.unit
        ]
        return problems + (
            reference_coverage.unmatched(self, results.cases, given) if self.match_all_references else []
        )

    @sanity_function
    def complete_and_verified(self) -> bool:
        results = self.read_records()
        problems = results.problems()
        problems += [ending] if not problems and (ending := self.exit_problem()) else []
        error_message = self.error_message() if problems else ""
        problems = problems or self.misplaced(results) + self.missing_gpus(results) + self.reference_problems(results)
        if problems:
            more = f"; and {len(problems) - 1} more" if len(problems) > 1 else ""
            raise SanityError(f"{problems[0]}{more}{error_message}")
        if not any(case.measured for case in results.cases):
            self.skip("; ".join(dict.fromkeys(case.reason for case in results.cases)))
        return True

    @run_before("performance")
    def set_performance_variables(self) -> None:
        cases = [case for case in self.read_records().cases if case.good]
        varying = self.varying_axes()

        def add(metric: str, case: Case) -> str:
            name = "_".join([metric, *(f"{axis}={case.params[axis]}" for axis in varying)])
            figure = case.metrics[metric]
            self.perf_variables[name] = sn.make_performance_function(sn.defer(figure.value), figure.unit)
            return name

        for case in cases:
            for metric in case.main_metrics:
                add(metric, case)
        for given, case in reference_files.matches(self.given_references(), cases):
            bounds = (None if bound is None else bound / given.value - 1 for bound in (given.lower, given.upper))
            name = f"{self.current_partition.fullname}:{add(given.metric, case)}"
            self.reference[name] = (given.value, *bounds, given.unit)


# ReFrame logs every variable of a test, also `variables`, a deprecated alias of `env_vars`. Each read of that walks the
# whole stack, and it is read at every poll of a job, so beside the measurement. ReFrame has no public way to hide it.
BenchTest.var_space.vars.pop("variables", None)

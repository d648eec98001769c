"""Runs an installed OSU program on two ranks and writes its results as records."""

import argparse
import re
import sys
from pathlib import Path

from gpupath import launch
from gpupath.base import outputs
from gpupath.base.errors import Refusal, exit_status
from gpupath.base.processes import exit_on_signals
from gpupath.osu import placement, programs, run
from gpupath.osu.records import Recorder
from gpupath.records.codes import Problem
from gpupath.records.model import Rank


def _seconds(text: str) -> float:
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+) ?(us|ms|s)", text.strip())
    if not match or not 0 < (seconds := float(match[1]) * {"us": 1e-6, "ms": 1e-3, "s": 1}[match[2]]) <= 1e5:
        raise argparse.ArgumentTypeError(f"'{text}' is not a time such as 500ms or 2s")
    return seconds


def _sizes(text: str) -> list[int]:
    match = re.fullmatch(r"(\d+)([kmg]?)(?:i?b)?:(\d+)([kmg]?)(?:i?b)?", text.strip().lower())
    low, high = (int(match[at]) << 10 * " kmg".index(match[at + 1] or " ") for at in (1, 3)) if match else (0, 0)
    # OSU counts bytes in an int.
    if not 0 < low <= high <= 2**29:
        raise argparse.ArgumentTypeError(f"'{text}' is not a range such as 8:4M, from 1 to 512M")
    return [low << step for step in range((high // low).bit_length())]


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m gpupath.osu", description=__doc__)
    parser.add_argument("--test", choices=programs.PROGRAMS, required=True)
    parser.add_argument("--memory", choices=("pageable", "device"), default="pageable")
    parser.add_argument("--bytes", type=_sizes, default="1:4M", help="a doubling range")
    parser.add_argument("--budget", type=_seconds, default="1s", help="scales OSU's iterations")
    parser.add_argument("--timeout", type=_seconds, default="300s", help="the longest wait for a row")
    parser.add_argument("--one-node", action="store_true", help="do not spread the ranks over the allocation")
    parser.add_argument("--suite", default="")
    parser.add_argument("--our-launcher", default="", help="how a scheduler starts two ranks of gpupath's MPI")
    parser.add_argument("--output", type=Path, required=True)
    return parser.parse_args()


def _program(test: str) -> programs.Program:
    file = programs.installed().get(test)
    if file is None:
        raise Refusal(f"{programs.PROGRAMS[test]} was not found; put it on PATH, or name its folder in GPUPATH_OSU")
    program = programs.inspect(file)
    # Without a driver it is this node that cannot run it, and that is a skip.
    if missing := [name for name in program.missing_libraries if not name.startswith("libcuda.so")]:
        raise Refusal(f"{file} needs {', '.join(missing)}; load the modules that it was built with")
    return program


def _obstacle(program: programs.Program, memory: str, ranks: list[Rank]) -> Problem | None:
    if program.missing_libraries:
        return Problem("no-gpu", "this OSU needs the NVIDIA driver even for host memory", "run on a GPU node")
    if memory == "device" and not all(rank["gpu"] for rank in ranks):
        return Problem("no-gpu", "no GPU: OSU's ranks see none", "run on a GPU node")
    if memory == "device" and not program.cuda:
        return Problem("unsupported", "this OSU was built without CUDA", "configure it with --enable-cuda")
    return None


def _run(given: argparse.Namespace) -> None:
    program = _program(given.test)
    launcher = programs.launcher(program, given.our_launcher, one_node=given.one_node)
    with launch.node_for(2, one_node=given.one_node) as environment:
        ranks = placement.survey(launcher, environment, given.timeout)
        with outputs.streamed_records(given.output) as file:
            recorder = Recorder(file, given.test, given.memory, ranks, mps="CUDA_MPS_PIPE_DIRECTORY" in environment)
            recorder.begin(given.suite, program.mpi, given.bytes)
            obstacle = _obstacle(program, given.memory, ranks)
            for batch in run.batches(given.test, given.bytes, given.budget):
                try:
                    if not obstacle:
                        command = [*launcher, str(program.file), *batch.options(given.memory)]
                        run.measure(batch, command, environment, given.timeout, recorder)
                except run.CannotValidate:
                    obstacle = Problem("unsupported", "this OSU cannot check its data (-c)", "install a current one")
                if obstacle:
                    for size in batch.sizes:
                        recorder.unmeasured(size, "skipped", obstacle)
            recorder.end()
    if obstacle:
        print(f"skipped: {obstacle}")


def main() -> int:
    given = _arguments()
    try:
        with exit_on_signals():
            _run(given)
    except run.Failure as error:
        print(f"gpupath: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(exit_status(main))

"""Finds the settings that make a transfer fastest, and confirms them."""

from gpupath.tune.output import check_output, script, summary
from gpupath.tune.search import Failure
from gpupath.tune.tuning import tune
from gpupath.tune.workload import Workload

__all__ = ["Failure", "Workload", "check_output", "script", "summary", "tune"]

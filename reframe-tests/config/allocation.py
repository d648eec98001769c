"""The nodes of the Slurm job that ReFrame was started in, one test at a time."""

from pathlib import Path

from gpupath.suite import sites

site_configuration = sites.allocation(Path("reframe-runs"))

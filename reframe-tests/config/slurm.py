"""A Slurm cluster, from a login node. Each test is a job. Start in a folder that the nodes share."""

from pathlib import Path

from gpupath.suite import sites

site_configuration = sites.slurm(Path("reframe-runs"))

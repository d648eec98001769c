"""This machine, one test at a time."""

from pathlib import Path

from gpupath.suite import sites

site_configuration = sites.here(Path("reframe-runs"))

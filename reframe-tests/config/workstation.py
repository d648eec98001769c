"""This machine, one test at a time."""

from pathlib import Path

from gpupath import sites

site_configuration = sites.here(Path("reframe-runs"))

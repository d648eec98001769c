"""Runs the gpupath suite and turns its records into reports."""

from importlib.metadata import version

__version__ = version("gpupath")

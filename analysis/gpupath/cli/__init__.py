"""The commands of gpupath, a file for each.

A command imports what it needs when it runs, since pydantic, SciPy and Matplotlib would make --help take seconds.
"""

"""Runs the gpupath suite and turns its records into reports."""

__version__: str


def __getattr__(name: str) -> str:
    if name != "__version__":
        raise AttributeError(f"module 'gpupath' has no attribute '{name}'")
    # Importing this takes longer than all the rest of starting a launch or binding a rank.
    from importlib.metadata import version

    return version("gpupath")

"""Runs the gpupath suite and turns its records into reports. `load` gives results as a DataFrame."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from gpupath.report.frames import load as load

    __version__: str
else:
    # Importing either takes longer than all the rest of starting a launch or binding a rank.
    def __getattr__(name: str) -> object:
        if name == "__version__":
            from importlib.metadata import version

            return version("gpupath")
        if name == "load":
            from gpupath.report import frames

            return frames.load
        raise AttributeError(f"module 'gpupath' has no attribute '{name}'")

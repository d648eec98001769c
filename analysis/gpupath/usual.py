"""Values that a label or a headline need not mention."""

from gpupath.results import Case

# A record from before one of these axes existed means the same value.
USUAL: set[tuple[str, object]] = {
    *(("threads", 1), ("chunks", 1), ("chunk", 0), ("ranks", 1), ("nodes", 1), ("gpus", 0), ("gpus", 1)),
    *(("kernel", "elementwise"), ("distribute", "none"), ("stores", "streaming"), ("buffers", "per-slot")),
    *(("pack", "kernel"), ("calls", "nonblocking"), ("overlap", "off"), ("dimensions", 3), ("stencil", "star")),
    *(("width", 1), ("fields", 1), ("type", "float64"), ("periodic", "off"), ("scaling", "strong")),
    *(("wait", "spin"), ("load", "none"), ("period", 0), ("miss-ppm", 0), ("send", "individual"), ("over", "any")),
}


def unusual(case: Case) -> dict[str, int | str]:
    return {name: value for name, value in case.params.items() if (name, value) not in USUAL}

"""The statistics that tell a change from the differences between runs. All figures here are logarithms."""

from collections.abc import Sequence


def squares(values: Sequence[float]) -> tuple[float, int]:
    """The sum of squares about the mean, and its degrees of freedom.

    From five runs up, the outer fifths are winsorized as in Yuen's test, so that one bad run does not hide a change.
    """
    count, cut = len(values), len(values) // 5
    if count == 1:
        return 0, 0
    ordered = sorted(values)
    winsorized = [min(max(value, ordered[cut]), ordered[-1 - cut]) for value in ordered]
    mean, kept = sum(winsorized) / count, count - 2 * cut
    return sum((value - mean) ** 2 for value in winsorized) * count / kept, kept - 1


def p_values(t: Sequence[float], freedom: int) -> list[float]:
    """Of one-sided t-tests."""
    if not t:
        return []
    # SciPy takes a second to import, and a comparison without candidates for a change does not need it.
    import numpy as np
    from scipy import stats

    return [float(p) for p in np.ravel(stats.t.sf(t, freedom))]


def discoveries(p: Sequence[float], tests: int, rate: float) -> list[bool]:
    """Which p-values are significant at this false discovery rate, by the method of Benjamini and Hochberg.

    `tests` is the size of the whole family, of which `p` may be only the part that could be significant.
    """
    if not p:
        return []
    from scipy import stats

    return [bool(adjusted <= rate) for adjusted in stats.false_discovery_control(p) * tests / len(p)]

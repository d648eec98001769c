"""Times and sizes on a command line, spelled as gpupath-bench spells them."""

import math
import re

from gpupath.base.errors import Refusal

_TIME = re.compile(r"(\d+\.?\d*|\.\d+)(us|ms|s)", re.ASCII)
_SECONDS = {"us": 1e-6, "ms": 1e-3, "s": 1.0}
_SIZE = re.compile(r"(\d{1,15})(?:([kmgt])i?)?b?", re.ASCII)


def seconds(flag: str, text: str, *, allow_zero: bool = False, most: float = math.inf) -> float:
    """From text such as 500ms or 1.5s."""
    if allow_zero and text == "0":
        return 0
    time = _TIME.fullmatch(text)
    value = float(time[1]) * _SECONDS[time[2]] if time else math.nan
    if not math.isfinite(value) or not (value or allow_zero):
        raise Refusal(f"{flag}: '{text}' is not a time {'' if allow_zero else 'above zero '}such as 500ms or 1.5s")
    if value > most:
        raise Refusal(f"{flag}: '{text}' is longer than the limit of {most:g}s")
    return value


def size(text: str) -> int | None:
    """From text such as 64, 4M or 4MiB, in powers of 1024. None if it is no size."""
    found = _SIZE.fullmatch(text.lower())
    return int(found[1]) << 10 * " kmgt".index(found[2] or " ") if found else None

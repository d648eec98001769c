"""What gpupath-bench says of a benchmark, in `list --json` and in each plan record."""

from dataclasses import dataclass
from functools import cached_property

Value = int | str
Params = dict[str, Value]


@dataclass(frozen=True)
class Axis:
    name: str
    #: The first is what a record means that lacks this axis.
    defaults: tuple[Value, ...]
    #: The value that a label need not mention.
    usual: Value | None = None
    choices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Definition:
    """A benchmark's axes and main metrics. Another tool's results have an empty one."""

    name: str = ""
    summary: str = ""
    axes: tuple[Axis, ...] = ()
    size_axis: str = ""
    main_metrics: tuple[str, ...] = ()

    @cached_property
    def defaults(self) -> Params:
        return {axis.name: axis.defaults[0] for axis in self.axes if axis.defaults}

    @cached_property
    def usual(self) -> Params:
        return {axis.name: axis.usual for axis in self.axes if axis.usual is not None}

    def unusual(self, params: Params) -> Params:
        usual = self.usual
        return {name: value for name, value in params.items() if usual.get(name) != value}


NO_DEFINITION = Definition()

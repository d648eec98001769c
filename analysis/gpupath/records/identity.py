"""When two cases are the same case: in two runs, or in a run and a reference."""

from typing import NamedTuple, Protocol

from gpupath.records.definition import Definition, Params, Value


class Identified(Protocol):
    @property
    def benchmark(self) -> str: ...
    @property
    def params(self) -> Params: ...
    @property
    def shape(self) -> dict[str, int]: ...
    @property
    def definition(self) -> Definition: ...


class Identity(NamedTuple):
    benchmark: str
    #: Sorted, and without usual values, so that a record from before an axis existed has the same.
    params: tuple[tuple[str, Value], ...]
    ranks: int
    nodes: int
    gpus: int


def identity(case: Identified) -> Identity:
    """An axis that is left out has its first default."""
    definition, shape = case.definition, case.shape
    params = definition.defaults | case.params
    if params.get("dst") == "same":
        params["dst"] = params.get("src", "same")
    named = tuple(sorted(definition.unusual(params).items()))
    return Identity(case.benchmark, named, shape["ranks"], shape["nodes"], shape["gpus"])

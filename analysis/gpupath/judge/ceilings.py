"""Gives a bandwidth as a share of the copy rate that was measured in the same suite."""

from gpupath.records.codes import spoilers
from gpupath.records.definition import Params
from gpupath.records.model import Case, Metric
from gpupath.records.results import Results

# A shorter copy measures a cache or a launch, and not the limit.
LEAST_BYTES = 64 * 1024**2
#: The copies that can set a ceiling.
COPIES: list[Params] = [
    {"method": "engine", "memory": "pinned"},
    {"method": "engine", "memory": "device"},
    {"direction": "h2h", "threads": 1},
]


def _is_plain_copy(case: Case) -> bool:
    return any(params.items() <= case.params.items() for params in COPIES)


def _rate(case: Case) -> float:
    return case.metrics["bandwidth"].value


class Ceilings:
    def __init__(self, results: Results) -> None:
        best: dict[tuple[str, object], tuple[int, float]] = {}
        self._spoiled: dict[tuple[str, object], Case] = {}
        for case in results.good("transfer"):
            size = case.params.get("bytes")
            alone = case.shape["ranks"] == 1 and "bandwidth" in case.metrics
            if alone and _is_plain_copy(case) and isinstance(size, int) and size >= LEAST_BYTES:
                key = (case.run.suite, case.params.get("direction"))
                if spoilers(case):
                    self._spoiled[key] = max(self._spoiled.get(key, case), case, key=_rate)
                else:
                    best[key] = max(best.get(key, (0, 0.0)), (size, _rate(case)))
        self._rates = {key: rate for key, (_, rate) in best.items()}

    def limit(self, case: Case, metric: Metric) -> float | None:
        ceiling = metric.ceiling
        if ceiling is None:
            return None
        limit: float = self._rates.get((case.run.suite, ceiling.direction), 0) * ceiling.factor
        return limit or None

    def spoiled_limit(self, case: Case, metric: Metric) -> tuple[float, Case] | None:
        """What the quickest spoiled copy reached, and that copy. The ceiling is at least as high."""
        ceiling = metric.ceiling
        copy = self._spoiled.get((case.run.suite, ceiling.direction)) if ceiling else None
        return (_rate(copy) * ceiling.factor, copy) if ceiling and copy else None

    def share(self, case: Case, metric: Metric) -> float | None:
        limit = self.limit(case, metric)
        return metric.value / limit if limit else None

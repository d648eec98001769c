"""Gives a bandwidth as a share of the copy rate that was measured in the same suite."""

from gpupath.results import Case, Metric, Results

# A shorter copy measures a cache or a launch, and not the limit.
LEAST_BYTES = 64 * 1024**2


def _is_plain_copy(case: Case) -> bool:
    params = case.params
    if params.get("direction") == "h2h":
        return params.get("threads") == 1
    return params.get("method") == "engine" and params.get("memory") in ("pinned", "device")


class Ceilings:
    def __init__(self, results: Results) -> None:
        best: dict[tuple[str, object], tuple[int, float]] = {}
        for case in results.good("transfer"):
            size = case.params.get("bytes")
            alone = case.shape["ranks"] == 1 and "bandwidth" in case.metrics
            if alone and _is_plain_copy(case) and isinstance(size, int) and size >= LEAST_BYTES:
                key = (case.run.suite, case.params.get("direction"))
                best[key] = max(best.get(key, (0, 0.0)), (size, case.metrics["bandwidth"].value))
        self._rates = {key: rate for key, (_, rate) in best.items()}

    def limit(self, case: Case, metric: Metric) -> float | None:
        ceiling = metric.fields.get("ceiling")
        if ceiling is None:
            return None
        limit: float = self._rates.get((case.run.suite, ceiling["direction"]), 0) * ceiling["factor"]
        return limit or None

    def share(self, case: Case, metric: Metric) -> float | None:
        limit = self.limit(case, metric)
        return metric.value / limit if limit else None

"""Finds references that match no test. ReFrame has no last step, so each benchmark's last test checks them."""

from collections.abc import Sequence
from typing import Any

from gpupath.judge import references
from gpupath.judge.references import Reference
from gpupath.records.model import Case

# By partition and benchmark: each test's profile, and the cases of those that have ended.
_loaded: dict[tuple[str, str], dict[str, str]] = {}
_ended: dict[tuple[str, str], dict[str, list[Case]]] = {}


def expect(test: Any) -> None:
    for partition in test.valid_systems:
        _loaded.setdefault((partition, test.benchmark), {})[test.display_name] = test.profile


def unmatched(test: Any, cases: list[Case], given: Sequence[Reference]) -> list[str]:
    """Nothing, while a test that is yet to end or was filtered out might still match them."""
    partition = test.current_partition.fullname
    loaded = _loaded.get((partition, test.benchmark), {})
    ended = _ended.setdefault((partition, test.benchmark), {})
    ended[test.display_name] = cases
    profiles = {loaded.get(name) for name in ended}
    last = all(name in ended for name, profile in loaded.items() if profile in profiles)
    due = [
        reference
        for reference in given
        if (partition, reference.benchmark) not in _loaded or (last and reference.benchmark == test.benchmark)
    ]
    return references.unmatched(due, (case for each in ended.values() for case in each))

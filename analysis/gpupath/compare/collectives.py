"""Sets logs of nccl-tests and OSU against `collective`."""

from collections.abc import Hashable
from dataclasses import replace

from gpupath.base.errors import Refusal
from gpupath.base.units import counted
from gpupath.compare.sides import Entry, Key, Side, add_case, key_of
from gpupath.importers import collectives
from gpupath.importers.collectives import BENCHMARK, TOOLS
from gpupath.records.model import SHAPE, Case

_IN_CACHE = "nccl-tests gives each call other buffers, and collective reused some that fit the cache; add --cache cold"


def _own_keys(side: Side) -> list[Key]:
    return [key for key in side.entries if key.benchmark == BENCHMARK]


def _setting(key: Key, entry: Entry) -> Hashable:
    """With the size that was really moved, which is the one that the other tools print."""
    params = dict(key.params)
    params["bytes"] = dict(entry.own_bytes).get("latency", params.get("bytes", 0))
    return collectives.setting(entry.definition, params, {name: getattr(key, name) for name in SHAPE})


def _why_unmatched(rows: list[Case]) -> str:
    for row in rows:
        if case := next(collectives.counterparts(row), None):
            flags = " ".join(f"--{name} {value}" for name, value in case.params.items())
            where = ", ".join(counted(case.shape[name], name[:-1].replace("gpu", "GPU")) for name in SHAPE)
            return f"the first row of {TOOLS[row.benchmark]} measures what collective {flags} does, with {where}"
    if unknown := next(filter(None, map(collectives.unknowns, rows)), None):
        return f"a log does not say all that must be the same; add {' '.join(f'--set {name}=...' for name in unknown)}"
    return f"collective has no case that measures what {TOOLS[rows[0].benchmark]}'s {rows[0].params['test']} does here"


def in_terms_of(side: Side, other: Side) -> Side:
    """The side, with its logs' rows under the keys of the other's `collective`, unless it ran `collective` itself."""
    theirs = _own_keys(other)
    # A row that is on both sides has its match already.
    rows = [(row, facts) for row, facts in side.collective_logs if key_of(row) not in other.entries] if theirs else []
    if not rows or _own_keys(side):
        return side
    definition = other.entries[theirs[0]].definition
    # Several small sizes can be rounded to one. The largest comes last, and is the one that was asked for.
    offered = {_setting(key, other.entries[key]): key for key in sorted(theirs, key=_size)}
    rotating = collectives.rotating(row for row, _ in side.collective_logs)
    entries, seen, cached = dict(side.entries), set(), set()
    for row, facts in rows:
        for case in collectives.counterparts(row):
            key, cold = (
                offered.get(collectives.setting(definition, case.params | {"cache": cache}, case.shape))
                for cache in ("warm", "cold")
            )
            # Beyond the cache a warm case is the closer match, since a cold one queues fewer calls.
            if (row.run, row.params["bytes"]) in rotating and (not key or other.entries[key].in_cache):
                if key and not cold:
                    cached.add(key)
                key = cold
            if key and (key, row.run) not in seen:
                seen.add((key, row.run))
                add_case(entries.setdefault(key, Entry(True, definition)), case, facts)
                if not side.entries[own := key_of(row)].failed:
                    entries.pop(own, None)
    if seen:
        left_out = f"{counted(len(cached), 'case is', 'cases are')} not compared: {_IN_CACHE}"
        return replace(side, entries=entries, remarks=side.remarks + [left_out] * bool(cached))
    why = _IN_CACHE if cached else _why_unmatched([row for row, _ in rows])
    if all(key.benchmark in TOOLS and not entry.failed for key, entry in entries.items()) and not (
        entries.keys() & other.entries.keys()
    ):
        raise Refusal(f"nothing in common: {why}")
    return replace(side, remarks=[*side.remarks, f"no log of a collective matches a case of collective: {why}"])


def _size(key: Key) -> int:
    return size if isinstance(size := dict(key.params).get("bytes"), int) else 0

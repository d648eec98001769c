"""The interval of a control loop's deviation, on seeded loops in which one stall delays many cycles."""

import math

import numpy as np
import pytest

from gpupath.papers import claims
from gpupath.papers.deviation import deviation
from gpupath.papers.judging import FAILS, HOLDS, UNTESTED
from gpupath.records.results import Results
from made_up import case_of, launch

PERIOD, LATENCY, TURNS, CYCLES = 100, 20, 16, 300
LOOP = {"scheme": "hd-pinned", "driver": "launch", "inputs": 96, "outputs": 64, "modes": 4, "threads": 1}


def turns_of(random, noise, stalls=0, stall=3000, turns=TURNS):
    """Latencies in us. After a stall, each cycle catches up by what its period has to spare."""
    latencies = LATENCY + random.exponential(noise, (turns, CYCLES))
    backlog = np.arange(stall, 0, LATENCY - PERIOD)
    for _ in range(stalls):
        start = random.integers(CYCLES - len(backlog))
        latencies[random.integers(turns), start : start + len(backlog)] += backlog
    return latencies


def record_of(turns, *, batches=True, load="none"):
    params = LOOP | {"wait": "spin", "load": load, "period": PERIOD}
    record = case_of("control", params, latency=LATENCY, deviation=float(turns.std(ddof=1)), host_deviation=0.01)
    record["evidence"] = {"load_store": "disk"}
    upper, counts = np.unique(2 ** (np.ceil(16 * np.log2(turns)) / 16), return_counts=True)
    latency = record["metrics"]["latency"]
    latency |= {"batches": len(turns), "histogram": {"upper": upper.tolist(), "counts": counts.tolist()}}
    if batches:
        mean, sd = turns.mean(axis=1).tolist(), turns.std(axis=1).tolist()
        latency["by_batch"] = {"cycles": [CYCLES] * len(turns), "mean": mean, "sd": sd}
    return record


def interval_of(record):
    return deviation(launch([record]).cases[0])


def disk_verdict(quiet, loaded, batches):
    cases = [record_of(quiet, batches=batches), record_of(loaded, batches=batches, load="io")]
    (claim,) = (claim for claim in claims(Results([launch(cases)])) if claim.claim.startswith("Disk load"))
    assert claim.measured
    return claim.verdict


@pytest.mark.parametrize("batches", [True, False])
@pytest.mark.parametrize("usual_stalls", [0, 6, 20])
def test_the_interval_holds_the_true_deviation(usual_stalls, batches):
    random = np.random.default_rng(usual_stalls)
    runs = [turns_of(random, 3, random.poisson(usual_stalls)) for _ in range(300)]
    truth = np.std(runs)
    intervals = [interval_of(record_of(run, batches=batches)) for run in runs]
    assert np.mean([each.low <= truth <= each.high for each in intervals]) >= 0.92


def test_without_stalls_the_interval_is_narrow():
    found = interval_of(record_of(turns_of(np.random.default_rng(1), 3)))
    assert 1 < found.high / found.value < 1.1


@pytest.mark.parametrize("batches", [True, False])
@pytest.mark.parametrize("stall", [1000, 3000, 20_000])
def test_one_stall_decides_no_claim(stall, batches):
    random = np.random.default_rng(stall)
    quiet, stalled = turns_of(random, 2), turns_of(random, 2, stalls=1, stall=stall)
    assert stalled.std() > 10 * quiet.std()
    assert disk_verdict(quiet, stalled, batches) == UNTESTED
    assert disk_verdict(stalled, turns_of(random, 20), batches) == UNTESTED


def test_in_a_record_with_no_batches_a_stall_may_have_delayed_any_share_of_the_cycles():
    random = np.random.default_rng(6)
    quiet, stalled = turns_of(random, 2), turns_of(random, 2)
    backlog = np.arange(150_000, 0, LATENCY - PERIOD)
    stalled.flat[: len(backlog)] += backlog
    assert disk_verdict(quiet, stalled, batches=False) == UNTESTED


@pytest.mark.parametrize(("noise", "verdict"), [(14, HOLDS), (4, FAILS)])
def test_a_load_that_shows_in_every_batch_is_judged(noise, verdict):
    random = np.random.default_rng(2)
    quiet, loaded = turns_of(random, 2), turns_of(random, noise)
    assert disk_verdict(quiet, loaded, batches=True) == verdict
    assert disk_verdict(quiet, loaded, batches=False) == UNTESTED


@pytest.mark.parametrize("batches", [True, False])
def test_five_batches_give_no_interval(batches):
    assert interval_of(record_of(turns_of(np.random.default_rng(3), 3, turns=5), batches=batches)) is None


def test_a_histogram_that_is_too_coarse_gives_no_interval():
    assert interval_of(record_of(turns_of(np.random.default_rng(4), 0.01), batches=False)) is None


@pytest.mark.parametrize(
    "damage", [{"sd": [1]}, {"cycles": [0] * TURNS}, {"mean": [1e300] * TURNS}, {"sd": [-1] * TURNS}]
)
def test_damaged_batches_leave_the_histogram(damage):
    turns = turns_of(np.random.default_rng(5), 3)
    record = record_of(turns)
    record["metrics"]["latency"]["by_batch"] |= damage
    assert math.isclose(interval_of(record).high, interval_of(record_of(turns, batches=False)).high)

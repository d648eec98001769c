"""The tuner's decisions, on simulated launches with known effects and a simulated clock."""

import itertools
import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpupath.base.errors import Refusal
from gpupath.tune.candidates import DEFAULT, OB1, UCX, Choice, can_combine, candidates, name_of
from gpupath.tune.decision import ALPHA, FEWEST_PAIRS, speedup
from gpupath.tune.search import Failure, Search
from gpupath.tune.tuning import Confirmation
from gpupath.tune.workload import Launch, Workload

SINGLES = [frozenset({Choice(variable, value)}) for value in "123" for variable in "abcde"]
NOISE = {
    "normal": lambda rng, _: rng.lognormvariate(0, 0.15),
    "outliers": lambda rng, _: rng.lognormvariate(0, 0.05) * rng.choice([1, 1, 1, 1, 5]),
    "two modes": lambda rng, _: rng.lognormvariate(0, 0.01) * rng.choice([1, 2]),
    "drift": lambda rng, now: rng.lognormvariate(0, 0.02) * math.exp(-now / 100),
    "rhythm": lambda rng, now: rng.lognormvariate(0, 0.02) * (1.3 if now // 2.5 % 2 else 1),
}


class Machine:
    """`effects` gives a choice's factor on the time, or its fault."""

    def __init__(self, seed, noise="normal", effects=None, budget=180, seconds=2.5):
        self.rng, self.noise, self.effects = random.Random(seed), NOISE[noise], effects or {}
        self.now, self.budget, self.seconds = 0, budget, seconds
        self.search = Search(self.measure, self.sweep, lambda: budget - self.now, lambda _: None, self.rng)

    def measure(self, candidate, timeout):
        effects = [self.effects.get(str(choice), 1) for choice in candidate]
        if "hang" in effects or timeout < self.seconds:
            self.now += timeout
            return Launch(timeout, problem="hung", timed_out=True)
        self.now += self.seconds
        factor = math.prod(0.1 if effect == "fragile" else effect for effect in effects)
        return Launch(self.seconds, {8: factor * self.noise(self.rng, self.now)})

    def sweep(self, candidate, timeout):
        fragile = any(self.effects.get(str(choice)) == "fragile" for choice in candidate)
        return Launch(0, problem="crashed") if fragile else self.measure(candidate, timeout)

    def winner(self):
        best = self.search.best(self.measure(DEFAULT, self.budget), SINGLES)
        fresh = best and self.search.confirm(best)
        return name_of(best).split() if fresh and Confirmation(best, *fresh).overall().faster else []


@pytest.mark.parametrize("noise", NOISE)
def test_pure_noise_seldom_has_a_winner(noise):
    # At the promised rate, 400 tunings give more than 10 winners once in 370 times.
    assert sum(bool(Machine(seed, noise).winner()) for seed in range(400)) <= 10


def test_real_gains_are_found_and_combined():
    winners = [Machine(seed, effects={"b=1": 0.5, "d=2": 0.6, "a=1": 2}).winner() for seed in range(100)]
    assert all(winner and "a=1" not in winner for winner in winners)
    assert sum({"b=1", "d=2"} <= set(winner) for winner in winners) >= 90


def test_a_candidate_that_breaks_other_sizes_gives_way_to_the_next():
    machine = Machine(0, effects={"a=1": "fragile", "a=2": 0.3}, budget=400)
    assert "a=2" in machine.winner()
    assert all("at other sizes" in why for why in machine.search.rejected.values())


@given(st.integers(0, 99), st.floats(1, 400), st.floats(0.2, 9), st.sets(st.sampled_from(["a=1", "b=1", "c=2"])))
def test_the_budget_is_kept_whatever_hangs(seed, budget, seconds, hanging):
    machine = Machine(seed, "normal", {"d=1": 0.5} | dict.fromkeys(hanging, "hang"), budget + seconds, seconds)
    try:
        assert not hanging & set(machine.winner())
    except (Refusal, Failure) as error:
        assert "budget" in str(error)
    assert machine.now <= machine.budget + 1e-9
    assert all(hanging & set(name_of(candidate).split()) for candidate in machine.search.rejected)


@pytest.mark.parametrize("pairs", [FEWEST_PAIRS - 1, FEWEST_PAIRS, 7])
def test_of_all_orders_of_launches_no_more_than_the_risk_make_a_winner(pairs):
    times = [2.0**power for power in range(2 * pairs)]
    wins = [speedup(one, sorted({*times} - {*one})).faster for one in itertools.combinations(times, pairs)]
    assert sum(wins) <= ALPHA * len(wins)
    # The critical values of Mann and Whitney's U are none, 1 and 6.
    assert sum(wins) == {4: 0, 5: 2, 7: 30}[pairs]


def test_a_sure_but_tiny_gain_wins_nothing():
    assert not speedup([1.01] * 12, [1.0] * 12).faster
    assert speedup([1.0] * 12, [1.01] * 12).slower


def variables(path, pml, has_ucx=True, environment=None):
    workload = Workload("latency", path, "pageable", "device", "")
    return candidates(workload, [8, 4 << 20], pml, has_ucx, True, environment or {})


def test_candidates_follow_the_path_and_the_mpi():
    def names(found):
        return {choice.variable for candidate in found for choice in candidate}

    assert names(variables("ipc", "ucx")) == names(variables("pipelined", "unknown", False)) == {"GPUPATH_CHUNK"}
    assert {"UCX_RNDV_THRESH", "UCX_RNDV_SCHEME", "UCX_RNDV_FRAG_SIZE", UCX.variable} <= names(
        variables("direct", "ucx")
    )
    assert all(UCX in candidate for candidate in variables("direct", "ob1"))
    assert "unset UCX_RNDV_SCHEME" in map(name_of, variables("direct", "ucx", environment={"UCX_RNDV_SCHEME": "am"}))
    assert not can_combine(frozenset({OB1}), frozenset({Choice("UCX_RNDV_THRESH", "1K")}))
    scheme = frozenset({Choice("UCX_RNDV_SCHEME", "am")})
    assert [can_combine(scheme, frozenset({Choice("UCX_RNDV_THRESH", at)})) for at in ("1K", "inf")] == [True, False]

"""How gpupath compare tells a change from noise."""

import math
import random
import statistics

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from comparing import ON_TWO_NODES, SIZES, compared, curve, p2p, ranges, side
from gpupath.compare import comparison, noise


def noisy_run(dice, launch, alone, harm=1.0):
    """176 cases in 8 launches. Each launch has a speed of its own, and the intervals show nothing of that."""
    cases = []
    for path in "abcdefgh":
        speed = dice.lognormvariate(0, launch)
        for test in ("latency", "bandwidth"):
            for size in SIZES:
                harmed = harm if path == "a" and size > 2**16 else 1
                slower = speed * dice.lognormvariate(0, alone) * harmed
                cases.append(p2p(size, test=test, path=path, slower=slower))
    return cases


@pytest.mark.parametrize(("runs", "launch", "alone", "harm"), [(1, 0.03, 0.04, 1.5), (3, 0.04, 0.04, 1.4)])
def test_noise_between_runs_raises_few_alarms_and_does_not_hide_harm(runs, launch, alone, harm):
    dice, alarms = random.Random(1), 0
    for trial in range(20):
        baseline, same = (side([noisy_run(dice, launch, alone) for _ in range(runs)]) for _ in range(2))
        alarms += comparison.compare(baseline, same).regressed
        if trial % 4 == 0:
            found = comparison.compare(baseline, side([noisy_run(dice, launch, alone, harm) for _ in range(runs)]))
            assert any(("path", "a") in change.curve.key.params for change in found.of_kind("slower"))
    assert alarms <= 1


def test_more_runs_show_smaller_changes_and_the_threshold_sets_the_least():
    before, after = curve(), curve(lambda size: 1.1)
    assert not compared([before], [after]).regressed
    assert compared([before], [after], threshold=8).regressed
    assert compared([before] * 5, [after] * 5).regressed
    assert not compared([before] * 5, [after] * 5, threshold=12).regressed


def test_a_change_within_the_spread_of_the_runs_is_only_in_doubt():
    before, after = ([curve(lambda size, each=each: each) for each in side] for side in ((1, 1.1, 1.5), (1, 1.4, 1.5)))
    found = compared(before, after)
    assert (found.regressed, ranges(found, "unsure")) == (False, [(SIZES[0], SIZES[-1])])


def test_one_disturbed_run_of_five_neither_hides_a_change_nor_makes_one():
    good, disturbed, worse = curve(), curve(lambda size: 10), curve(lambda size: 1.2)
    assert compared([good] * 4 + [disturbed], [worse] * 5).regressed
    assert compared([good] * 5, [good] * 4 + [disturbed]).changes == []


def test_a_side_that_can_still_reach_the_others_speed_is_not_slower():
    good, disturbed = curve(), curve(lambda size: 3)
    assert not compared([good] * 4 + [disturbed], [disturbed] * 4 + [good]).regressed


def test_single_runs_need_less_on_a_link_and_more_where_ranks_share():
    def slower(factor, **more):
        return ranges(compared([curve(**more)], [curve(lambda size: factor, **more)]))

    assert slower(1.18, shape=ON_TWO_NODES) == [(2**17, SIZES[-1])]
    assert slower(1.18) == []
    sharing = [{"code": "shared-gpu", "message": ""}]
    assert slower(1.4, warnings=sharing) == []
    assert slower(1.6, warnings=sharing) == slower(1.4) == [(SIZES[0], SIZES[-1])]


def test_single_runs_are_judged_by_their_intervals_and_by_how_well_sizes_agree():
    slightly = curve(lambda size: 1.5 if size == 2048 else 1)
    assert [compared([curve()], [slightly], threshold).regressed for threshold in (None, 20)] == [False, True]
    one_size = curve(lambda size: 2 if size == 2048 else 1)
    assert ranges(compared([curve()], [one_size])) == [(2048, 2048)]
    one_size[SIZES.index(2048)]["metrics"]["latency"]["ci95"] = [1, 5]
    assert not compared([curve()], [one_size]).regressed
    assert not compared([curve()], [curve(lambda size: [2, 1, 0.6][SIZES.index(size) % 3])]).regressed


def test_conditions_and_the_tails_of_single_runs_are_not_compared():
    def control(factor, latency):
        kinds = {"p99": "percentile", "jitter": "range", "worst": "maximum", "host_latency": "median"}
        metrics = {name: {"unit": "us", "statistic": kind, "value": factor} for name, kind in kinds.items()}
        metrics["misses"] = {"unit": "cycles", "statistic": "count", "value": factor}
        metrics["hidden"] = {"unit": "%", "statistic": "median", "value": 1 / factor}
        metrics["load"] = {"unit": "GB/s", "statistic": "mean", "value": 1 / factor}
        metrics["other"] = {"unit": "us", "statistic": "median", "value": latency}
        return [[p2p(8, benchmark="control", metrics=metrics)]]

    assert compared(control(1, 1), control(9, 1)).changes == []
    assert compared(control(1, 1), control(1, 9)).regressed


@pytest.mark.parametrize(("t", "freedom", "chance"), [(2.920, 2, 0.05), (2.120, 16, 0.025), (4.015, 16, 0.0005)])
def test_students_t_is_as_in_the_tables(t, freedom, chance):
    assert noise.p_values([t], freedom) == pytest.approx([chance], rel=2e-3)


def test_a_p_value_must_be_smaller_the_more_tests_there_were():
    p = [0.019, 0.001, 0.5, 0.015]
    assert noise.discoveries(p, 4, 0.05) == [True, True, False, True]
    assert noise.discoveries(p, 10, 0.05) == [False, True, False, False]
    assert noise.discoveries(p, 100, 0.05) == [False] * 4


@given(st.lists(st.floats(-20, 20), min_size=2, max_size=4))
def test_the_spread_of_few_runs_is_their_variance(values):
    total, freedom = noise.squares(values)
    assert total / freedom == pytest.approx(statistics.variance(values), abs=1e-9)


_RUNS = st.lists(st.lists(st.floats(-40, 40).map(math.exp), min_size=6, max_size=6), min_size=1, max_size=6)


@settings(max_examples=60)
@given(_RUNS, _RUNS)
def test_swapping_the_sides_swaps_slower_and_faster_and_nothing_differs_from_itself(first, second):
    one, other = (
        [[p2p(s, slower=f) for s, f in zip(SIZES, run, strict=False)] for run in side] for side in (first, second)
    )
    assert sorted(ranges(compared(one, other), "slower")) == sorted(ranges(compared(other, one), "faster"))
    assert compared(one, one).changes == []

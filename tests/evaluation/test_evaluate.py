"""Matches, and the honesty of their intervals."""

from dataclasses import asdict
from itertools import combinations, product

import numpy as np
import pytest

import throwdown_env as td
from tests.own_agents import Counting, last, picker_last

TINY = "pairing:n_pieces=3,deck_size=5"


def test_intervals_cover_the_exact_value_95_times_in_100():
    """Between two pickers the luck of the deal mostly cancels, so an interval over games would be far too wide."""
    hands = list(combinations(range(1, 6), 3))
    exact = np.mean(
        [
            sign * np.sign(np.subtract(*td.pairing_game(a, b, *pickers)))
            for a, b in product(hands, hands)
            for sign, pickers in [(1, (td.picker_thrifty, td.picker_max)), (-1, (td.picker_max, td.picker_thrifty))]
        ]
    )
    intervals = [td.evaluate(TINY, "thrifty", "max", games=400, seed=seed, optimum=False).ci95 for seed in range(600)]
    assert 0.925 < np.mean([low <= exact <= high for low, high in intervals]) < 0.975


def test_pooled_intervals_cover_too():
    """Matches share their deals, so pooling two alike must not narrow the interval."""
    alone, pooled = (td.evaluate(TINY, "thrifty", opponents, games=400) for opponents in (["max"], ["max", "max"]))
    assert pooled.ci95 == pytest.approx(alone.ci95)
    assert pooled.games == 2 * alone.games


def test_solo_intervals_cover_the_optimum():
    game = "memory-solo:n_rows=2,n_cols=4"
    results = [td.evaluate(game, "greedy", games=200, seed=seed) for seed in range(300)]
    assert 0.91 < np.mean([each.ci95[0] <= each.optimum <= each.ci95[1] for each in results]) < 0.985


@pytest.mark.parametrize("game", [TINY, "memory:n_rows=2,n_cols=3"])
def test_the_seed_fixes_the_result(game):
    first, again, other = (td.evaluate(game, "random", games=200, seed=seed) for seed in (1, 1, 2))
    assert first == again
    assert first.ci95 != other.ci95
    drawn = td.evaluate(game, "random", games=200, seed=None)
    assert drawn == td.evaluate(game, "random", games=200, seed=drawn.seed)


@pytest.mark.parametrize("game", ["pairing-hidden:shuffle=true", "memory:n_rows=2,n_cols=2,n_players=3"])
def test_seats_rotate_over_equal_deals(game):
    result = td.evaluate(game, last, last, games=100)
    assert result.ci95 == pytest.approx((0, 0))


def test_counts_and_returns_are_the_agents():
    result = td.evaluate(TINY, "thrifty", games=500)
    assert [match.opponent for match in result.by_opponent] == ["first", "random", "max", "just_max", "thrifty"]
    for score in [result, *result.by_opponent]:
        assert score.mean_return == pytest.approx((score.wins - score.losses) / score.games)
        assert score.wins + score.draws + score.losses == score.games
    assert result.games == 2500
    assert result.ci95[0] > 0
    assert asdict(result)["by_opponent"][0]["games"] == 500


def test_later_blocks_of_games_get_new_deals():
    one, two = (td.evaluate(TINY, "thrifty", "max", games=games) for games in (8192, 16384))
    assert (2 * one.wins, 2 * one.draws) != (two.wins, two.draws)


def test_the_optimum_is_shown_only_where_it_is_exact():
    result = td.evaluate(TINY, "first", ["max", "optimal", picker_last], games=10)
    assert [match.optimum for match in result.by_opponent] == [td.exploit(TINY, "max").exploitability, 0, None]
    assert result.optimum is None
    memory = td.evaluate("memory", "greedy", games=10)
    optimums = {match.opponent: match.optimum for match in memory.by_opponent}
    assert optimums == {"random": None, "greedy": pytest.approx(1.676007, abs=1e-6), "forgetful": None, "sweep": None}
    assert td.evaluate("pairing-large", "max", "random", games=10).optimum is None


def test_alone():
    result = td.evaluate("memory-solo", "optimal", games=5000)
    assert result.wins is result.draws is result.losses is result.by_opponent[0].opponent is None
    assert result.mean_turns == pytest.approx(16 - result.mean_return)
    assert result.mean_turns == pytest.approx(12.393, abs=0.04)


def test_many_seats():
    result = td.evaluate("memory:n_players=3,reward=win", "greedy", "random", games=100)
    assert result.games == 102
    assert result.wins > 90
    assert result.optimum is None
    # Two pairs go together, so one of three seats takes both.
    small = td.evaluate("memory:n_rows=2,n_cols=2,n_players=3", "greedy", "greedy", games=3000)
    assert (small.draws, small.wins / small.games) == (0, pytest.approx(1 / 3, abs=0.03))


def test_stalled_games_are_counted_apart():
    class Passing:
        """Turns the first two cards for ever."""

        def probabilities(self, observations, masks):
            return np.eye(masks.shape[1])[masks.argmax(1)]

    result = td.evaluate("memory:n_rows=2,n_cols=2", Passing(), [Passing(), "greedy"], games=3000)
    stuck, free = result.by_opponent
    assert stuck.stalled == stuck.draws == pytest.approx(2000, abs=150)
    assert (free.stalled, result.stalled) == (0, stuck.stalled)


def test_larger_views_are_named():
    assert td.evaluate("memory-no-recall", "random", games=10).larger_views == {
        "greedy": ["recall"],
        "forgetful": ["recall", "history"],
    }
    assert td.evaluate("memory:history=true", "random", games=10).larger_views == {}
    assert td.evaluate(TINY, Counting(view={"history": True}), games=10).larger_views == {"Counting": ["history"]}


def test_a_policys_hidden_state_starts_afresh_in_each_game():
    counting = Counting()
    result = td.evaluate(TINY, counting, "max", games=20)
    assert sum(count == 0 for count, _ in counting.notes) == result.games

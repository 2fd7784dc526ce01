"""The sealed game's exact answers, against SciPy, searches of the real environment, and known values."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings

import throwdown_env as td
from tests.cli.running import refusal_of, text_of
from tests.matchup.tables import TABLE
from tests.sealed.tables import (
    Quirky,
    after,
    exact_return,
    game_of,
    lp_value,
    plain_value,
    random_states,
    searched_response,
    start_of,
    tables,
)
from tests.training.runs import metrics_of
from throwdown_env.core.registry import resolve_game
from throwdown_env.games.sealed.solvers.matrix_games import equilibria, two_by_two_values
from throwdown_env.games.sealed.solvers.values import MAXIMIN, values_of_tables

THREE, FOUR, FIVE = (game_of(TABLE[:n, :n]) for n in (3, 4, 5))
# By linear programs: the value, and the exploitability of maximin, random, first and greedy.
KNOWN = {
    THREE: (0.004651, 0.3, 0.416667, 0.9, 0.4),
    FOUR: (0.028737, 0.4, 0.733333, 1.8, 0.6),
    FIVE: (0.015684, 0.3, 1.113889, 2.4, 1.1),
    "sealed-six": (0.163908, 0.7, 1.875833, 3.8, 1.5),
}


class Disguised:
    """A built-in agent for which the solver has no shortcut."""

    def __init__(self, name, game):
        self.probabilities = td.make_agent(name, game).probabilities


@pytest.mark.parametrize("size", [1, 2, 3, 6, 10, 21])
def test_matrix_games_have_scipys_values_and_mixes_that_guarantee_them(size):
    generator = np.random.default_rng(size)
    shape = (6, size, size)
    with_equal_lines = generator.integers(0, 3, shape)[:, generator.integers(0, size, size)]
    games = np.concatenate([generator.normal(size=shape), generator.integers(0, 2, shape), with_equal_lines])
    values, mixes = equilibria(games)
    assert values == pytest.approx([lp_value(game) for game in games], abs=1e-9)
    assert np.einsum("ni,nij->nj", mixes, games).min(1) == pytest.approx(values, abs=1e-9)
    assert mixes.min() >= 0
    assert mixes.sum(1) == pytest.approx(1)


@pytest.mark.parametrize("noise", [1e-15, 1e-12, 1e-9, 1e-7, 1e-5])
def test_near_ties_cost_no_digits(noise):
    """SciPy's own tolerances are too coarse for these, but two mixes that bracket a value prove it."""
    generator = np.random.default_rng(0)
    games = generator.integers(0, 2, (300, 10, 10)) + noise * generator.integers(-1, 2, (300, 10, 10))
    values, row_mixes = equilibria(games)
    _, column_mixes = equilibria(-games.swapaxes(1, 2))
    assert np.einsum("ni,nij->nj", row_mixes, games).min(1) == pytest.approx(values, abs=1e-9)
    assert np.einsum("nij,nj->ni", games, column_mixes).max(1) == pytest.approx(values, abs=1e-9)


def test_the_closed_form_agrees_on_every_small_two_by_two_game():
    games = np.indices((4, 4, 4, 4)).reshape(4, -1).T.reshape(-1, 2, 2) / 3
    assert two_by_two_values(games) == pytest.approx(equilibria(games).values, abs=1e-12)


@settings(max_examples=10)
@given(tables(4))
def test_the_value_is_that_of_plain_linear_programs(table):
    assert td.solve(game_of(table)).value == pytest.approx(plain_value(table), abs=1e-8)


def test_so_it_is_over_two_rounds_full_of_ties():
    table = np.random.default_rng(0).integers(0, 2, (5, 5))
    assert td.solve(game_of(table)).value == pytest.approx(plain_value(table), abs=1e-8)


@pytest.mark.parametrize("game", KNOWN, ids=["three", "four", "five", "six"])
def test_known_values_and_exploitabilities(game):
    solution = td.solve(game)
    found = [td.exploit(game, name) for name in ("maximin", "random", "first", "greedy")]
    assert [solution.value, *(each.exploitability for each in found)] == pytest.approx(KNOWN[game], abs=1e-6)
    assert all(each.exact for each in (solution, *found))


def test_known_figures_with_three_rounds():
    assert td.solve("sealed-eight").value == pytest.approx(-0.028893, abs=1e-6)
    assert td.exploit("sealed-eight", "random").exploitability == pytest.approx(2.334191, abs=1e-6)
    table = np.array(resolve_game("sealed-eight").matrix)
    guaranteed = values_of_tables(np.stack([table, 1 - table.T]), MAXIMIN.round_values)
    assert -guaranteed.mean() == pytest.approx(0.6)  # That is the exploitability of `maximin`, found more quickly.


def test_the_other_side_has_the_opposite_value_on_nine_members():
    table = np.random.default_rng(0).integers(1, 10, (9, 9)) / 10
    assert td.solve(game_of(table)).value == pytest.approx(-td.solve(game_of(1 - table.T)).value, abs=1e-9)


@pytest.mark.parametrize(
    "table",
    [TABLE, np.random.default_rng(0).integers(0, 2, (6, 6)), np.random.default_rng(0).integers(0, 4, (5, 5)) / 3],
    ids=["tenths", "ties", "thirds"],
)
def test_the_best_response_wins_only_the_value_from_optimal(table):
    game = game_of(table)
    value = td.solve(game).value
    assert td.exploit(game, Disguised("optimal", game)).best_response == pytest.approx((value, -value), abs=1e-6)
    assert td.exploit(game, "optimal").best_response == pytest.approx((value, -value))


@pytest.mark.parametrize("game", [THREE, FOUR, FIVE], ids=["three", "four", "five"])
@pytest.mark.parametrize("weights", [[1], [1, 2, 4]], ids=["policy", "mixture"])
def test_the_best_response_is_that_of_a_search_with_perfect_recall(game, weights):
    members = [Quirky(0), Quirky(1, sharpness=1e4), Quirky(2, sharpness=5)][: len(weights)]
    agent = td.mixture(members, weights) if len(members) > 1 else members[0]
    found = td.exploit(game, agent).best_response
    if game != FIVE:
        assert found == pytest.approx([searched_response(game, members, weights, seat) for seat in range(2)])
    response = pickle.loads(pickle.dumps(td.best_response(game, agent)))
    for seat in range(2):
        returns = [exact_return(start_of(game), response, member, seat) for member in members]
        assert np.average(returns, weights=weights) == pytest.approx(found[seat])


@pytest.mark.slow
def test_so_it_is_over_two_rounds():
    members = [Quirky(0), Quirky(1, sharpness=1e4)]
    found = td.exploit(FIVE, td.mixture(members, [1, 2]))
    assert found.best_response[1] == pytest.approx(searched_response(FIVE, members, [1, 2], 1))


def test_a_mixture_on_six_members_lies_between_its_bounds_and_its_response_wins_that():
    members = [td.make_agent(name, "sealed-six") for name in ("greedy", "first")]
    mixture = td.mixture(members, [3, 1])
    first, second = td.exploit("sealed-six", mixture).best_response
    assert 0 < (first + second) / 2 < (3 * 1.5 + 3.8) / 4
    response = td.best_response("sealed-six", mixture)
    returns = [exact_return(start_of("sealed-six"), response, member, 0) for member in members]
    assert np.average(returns, weights=[3, 1]) == pytest.approx(first)


@pytest.mark.parametrize("agent", [Quirky(0), td.mixture(["greedy", "first"])], ids=["policy", "mixture"])
def test_with_drawn_tables_each_is_solved_exactly(agent):
    drawn = td.unflatten(start_of("sealed", 3).observe(), "sealed")["chances"].astype(float).round(6)
    found = td.exploit("sealed", agent, games=6)
    on_each = [td.exploit(game_of(table), agent).best_response for table in drawn]
    assert found.best_response == pytest.approx(np.mean(on_each, 0))
    solution = td.solve("sealed", games=3)
    assert solution.value == pytest.approx(np.mean([td.solve(game_of(table)).value for table in drawn]))
    assert not (found.exact or solution.exact)


def test_an_action_is_worth_what_it_gets_against_optimals_mix_with_perfect_play_after_it():
    """Zeros and ones give many equilibria, of which only `optimal`'s own has these values."""
    game = game_of(np.random.default_rng(1).integers(0, 2, (5, 5)))
    oracle = td.make_oracle(game)
    optimal = td.make_agent("optimal", game)
    for step, states in enumerate(random_states(game, 1)):
        if step % 8 not in (0, 2, 6):
            continue
        values = oracle.action_values(states)[0]
        for action in np.flatnonzero(states.action_mask[0]):
            assert values[action] == pytest.approx(exact_return(after(states, action), optimal, optimal, 0))


@pytest.mark.parametrize("game", ["sealed-six", "sealed"])
def test_the_oracle_reads_no_sealed_choice_and_optimal_makes_only_its_best_moves(game):
    oracle = td.make_oracle(game)
    optimal = td.make_agent("optimal", game)
    for states in random_states(game, 30):
        values = oracle.action_values(states)
        np.testing.assert_array_equal(values, oracle.action_values(states.resample()))
        assert (np.isnan(values) == (states.action_mask == 0)).all()
        expected = np.nansum(values * optimal.probabilities(*states.observe().values()), 1)
        assert expected == pytest.approx(np.nanmax(values, 1), abs=1e-9)


def test_a_first_attacker_is_worth_its_best_second_one():
    oracle = td.make_oracle("sealed-six")
    for seat in range(2):
        states = after(start_of("sealed-six"), 1, 2, *[0] * seat)
        values = oracle.action_values(states)[0]
        for first in np.flatnonzero(states.action_mask[0]):
            next_turn = after(states, first, (0, 3)[seat])
            assert values[first] == pytest.approx(np.nanmax(oracle.action_values(next_turn)))


def test_a_predictable_policy_has_no_regret_and_analyze_says_that_it_may_be_exploitable():
    class Likeliest:
        optimal = td.make_agent("optimal", FOUR)

        def probabilities(self, observations, masks):
            return np.eye(4)[self.optimal.probabilities(observations, masks).argmax(1)]

    analysis = td.analyze(FOUR, Likeliest(), games=100)
    assert analysis.regret == 0
    assert "With sealed choices" in str(analysis)
    assert td.exploit(FOUR, Likeliest()).exploitability >= 0.4 - 1e-9
    assert "attackers" in text_of("analyze", "sealed-six", "greedy", "--games", 20)


def test_a_match_of_any_size_leaves_out_maximin_unless_it_is_named():
    matches = td.evaluate("sealed:n_pieces=16", "greedy", games=4).by_opponent
    assert [match.opponent for match in matches] == ["first", "random", "greedy"]
    assert td.evaluate("sealed-six", "random", "greedy", games=4).optimum == pytest.approx(1.5)


@pytest.mark.parametrize(
    ("part", "entry", "message"), [("chances", np.nan, "NaN or infinite"), ("own", [0, 0, 0, 1], "0 own members left")]
)
def test_optimal_refuses_an_observation_that_it_cannot_solve(part, entry, message):
    observed = start_of(FIVE).observe()
    td.unflatten(observed, FIVE)[part][:] = entry
    with pytest.raises(ValueError, match=message):
        td.make_agent("optimal", FIVE).act(observed)


def test_a_hidden_state_is_refused():
    class Remembering:
        def initial_state(self, n_games):
            return np.zeros(n_games)

        def step(self, observations, masks, state):
            return masks / masks.sum(1, keepdims=True), state

    for measure in (td.exploit, td.best_response):
        for game in ("sealed-six", "sealed"):
            with pytest.raises(ValueError, match="Remembering has a hidden state"):
                measure(game, Remembering())
    with pytest.raises(ValueError, match="to a mixture: it has 8 members in a team, and the limit is 6"):
        td.exploit("sealed-eight", td.mixture(["first", "greedy"]))


@pytest.mark.parametrize(
    ("command", "limit"),
    [
        (["solve", game_of(np.eye(13))], 12),
        (["solve", "sealed:n_pieces=11"], 10),
        (["exploit", "sealed:n_pieces=9", "random"], 8),
        (["exploit", game_of(np.eye(9)), "random"], 8),
        (["analyze", "sealed:n_pieces=9", "random", "random"], 8),
        (["evaluate", "sealed:n_pieces=9", "optimal"], 8),
        (["evaluate", "sealed:n_pieces=9", "maximin"], 8),
    ],
)
def test_a_size_past_a_limit_is_refused(command, limit):
    assert f"members in a team, and the limit is {limit}." in " ".join(refusal_of(*command).split())


@pytest.mark.needs_torch
def test_self_play_trains_and_its_curve_has_the_exact_exploitability(tmp_path):
    td.train(THREE, self_play=True, n_games=8, steps=1, seed=0, out=tmp_path)
    expected = td.exploit(THREE, tmp_path / "agent.safetensors").exploitability
    assert metrics_of(tmp_path)[-1]["exploitability"] == pytest.approx(expected)

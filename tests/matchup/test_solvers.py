"""The match-up game's exact answers, against known figures and a search of the plain rules."""

import pickle
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import throwdown_env as td
from tests.cli.running import json_of, refusal_of
from tests.matchup.tables import TABLE, action_values, after, cases, game_of, search
from tests.reference_rules import Matchup
from throwdown_env.games.matchup.solvers import positions, values
from throwdown_env.support.progress import listening


def openings(game):
    (env := td.make(game)).reset(seed=0)
    return td.make_oracle(game).action_values(env.get_state())[0, :-2]


@pytest.mark.parametrize(
    ("size", "reward", "values", "if_they_open"),
    [
        (5, "margin", [-0.8, -0.8, -0.4, -0.4, -0.4], 0.2),
        (5, "win", [-0.304, -0.298, -0.16096, -0.152, -0.15], 0.08),
        (4, "margin", [0.2, 0.4, 0.4, 0.4], None),
        (4, "win", [0.075, 0.15, 0.15, 0.15], None),
    ],
)
def test_the_known_values(size, reward, values, if_they_open):
    game = game_of(TABLE[:size, :size], reward)
    assert openings(game) == pytest.approx(values)
    assert (td.solve(game).value, td.solve(game).exact) == (pytest.approx(max(values)), True)
    assert if_they_open is None or td.solve(game_of(TABLE, reward, 1)).value == pytest.approx(-if_they_open)


@settings(max_examples=25)
@given(cases(4), st.integers(0, 2**32))
def test_the_oracle_and_optimal_agree_with_a_plain_search(case, seed):
    (table, first, reward), rng = case, random.Random(seed)
    game, rules = game_of(table, reward, first), Matchup(*case)
    env, oracle, optimal = td.make(game), td.make_oracle(game), td.make_agent("optimal", game)
    env.reset(seed=0)
    while not rules.over:
        if len(rules.reveals) > 2 or len(table) < 4:
            expected, found = action_values(rules, rules.mover), oracle.action_values(env.get_state())[0]
            assert dict(zip(rules.legal(), found[~np.isnan(found)], strict=True)) == pytest.approx(expected, abs=1e-9)
            assert expected[optimal.act(env.observe(env.agent_selection))] == pytest.approx(max(expected.values()))
        rules.play(action := rng.choice(rules.legal()))
        env.step(action)
    assert np.isnan(oracle.action_values(env.get_state())).all()


@pytest.mark.parametrize("n", [3, 6, 7])
def test_the_two_solvers_agree_where_the_payoffs_are_a_line(n):
    tables, apart = np.random.default_rng(n).random((2, n, n)), ~np.eye(n, dtype=bool)
    payoffs = np.tile(np.linspace(-1, 1, n + 1), (2, 1))
    for n_active in (1, n):
        searched = n * values.pairing_values(tables, n_active, payoffs, "win")
        by_levels = values.pairing_values(tables, n_active, np.zeros_like(payoffs), "margin")
        assert by_levels[..., apart] == pytest.approx(searched[..., apart])


@settings(max_examples=20)
@given(st.integers(1, 7).flatmap(lambda n: st.lists(st.integers(1, 6), min_size=2 * n, max_size=2 * n)))
def test_a_table_made_from_two_hands_has_the_pairing_games_values(pieces):
    hands = np.reshape(pieces, (2, -1))
    table = (np.sign(np.subtract.outer(*hands)) + 1) / 2
    pairing = "pairing:reward=margin,hands=" + "/".join(" ".join(map(str, hand)) for hand in hands)
    assert openings(game_of(table)) == pytest.approx(openings(pairing))


class Quirky:
    """It minds every entry of its observation."""

    def probabilities(self, observations, masks):
        weights = masks * (
            1.1
            + np.sin(observations.astype(float).round(5) @ np.arange(observations.shape[1]))[:, None]
            ** np.arange(masks.shape[1])
        )
        return weights / weights.sum(1, keepdims=True)


class Remembering(Quirky):
    def initial_state(self, n_games):
        return np.zeros((n_games, 1))

    def step(self, observations, masks, state):
        state = state + observations[:, -30:] @ np.arange(30)[:, None]
        return self.probabilities(observations + state % 3, masks), state


@settings(max_examples=15)
@given(cases(3), st.sampled_from(["random", "greedy", Quirky()]))
def test_the_best_response_agrees_with_a_plain_search_and_its_policy_wins_that(case, agent):
    table, first, reward = case
    game, asked = game_of(table, reward, first), td.make_agent(agent, game_of(table, reward, first))

    def policy_of(agent):
        def policy(rules):
            mask = np.isin(range(rules.n + 2), rules.legal())
            return agent.probabilities(np.array(rules.sees(rules.mover), np.float32), mask)

        return policy

    result = td.exploit(game, agent)
    expected = [search(Matchup(*case), seat, policy_of(asked)) for seat in (first, 1 - first)]
    assert (result.best_response, result.exact) == (pytest.approx(expected, abs=1e-6), True)
    played = td.evaluate(game, td.best_response(game, agent), agent, games=400)
    assert abs(played.mean_return - result.exploitability) <= 2 * (played.ci95[1] - played.mean_return) + 1e-6


def test_a_policy_with_a_hidden_state_is_searched_along_every_line():
    table, agent = TABLE[:3, :3].tolist(), Remembering()

    def policy(rules):
        """Plays the game again, for the hidden state."""
        replay, state = Matchup(table), agent.initial_state(1)
        actions = [slot for _, slot in rules.reveals]
        for number, choice in enumerate(rules.choices):
            actions.insert(3 + 3 * number, 3 + choice)
        for action in [*actions, None]:
            if replay.mover == rules.mover:
                mask = np.isin(range(5), replay.legal())[None]
                probabilities, state = agent.step(np.array([replay.sees(rules.mover)], np.float32), mask, state)
            if action is not None:
                replay.play(action)
        return probabilities[0]

    expected = [search(Matchup(table), seat, policy) for seat in range(2)]
    assert td.exploit(game_of(table), agent).best_response == pytest.approx(expected, abs=1e-6)


def seen_by_mover(rules):
    """The observation and the mask, as a batch of one."""
    mask = np.isin(range(rules.n + 2), rules.legal())
    return np.array([rules.sees(rules.mover)], np.float32), mask[None].astype(np.int8)


def against_a_mixture(rules, seat, agents, reach, responder=None, state=None):
    """The seat's return times the chance of getting here: by a search of every history, or as `responder` plays."""
    if rules.over or not reach.any():
        return 0
    legal = rules.legal()
    chances = np.ones((len(agents), rules.n + 2))
    if rules.mover != seat:
        chances = np.concatenate([agent.probabilities(*seen_by_mover(rules)) for agent in agents])
    elif responder:
        probabilities, state = responder.step(*seen_by_mover(rules), state)
        legal = [int(probabilities.argmax())]
    returns = []
    for action in legal:
        child, paid = after(rules, action, seat)
        reach_after = reach * chances[:, action]
        returns.append(paid * reach_after.sum() + against_a_mixture(child, seat, agents, reach_after, responder, state))
    return max(returns) if rules.mover == seat else sum(returns)


@pytest.mark.parametrize(
    ("size", "first", "reward", "members"),
    [
        (1, 0, "margin", [Quirky(), "first", "random"]),
        (3, 1, "margin", [Quirky(), "greedy", "random"]),
        (3, 0, "win", [Quirky(), "optimal", "first"]),
        (4, 0, "margin", ["greedy", "first", "random"]),
    ],
)
def test_the_best_response_to_a_mixture_agrees_with_a_plain_search_and_its_policy_wins_that(
    size, first, reward, members
):
    table = TABLE[:size, :size].tolist()
    game = game_of(table, reward, first)
    agents = [td.make_agent(member, game) for member in members]
    mixture = td.mixture(members, [5, 3, 2])
    shares = np.array([0.5, 0.3, 0.2])
    result = td.exploit(game, mixture)
    responder = td.best_response(game, mixture)
    assert result.exact
    for seat, found in zip((first, 1 - first), result.best_response, strict=True):
        rules = Matchup(table, first, reward)
        assert found == pytest.approx(against_a_mixture(rules, seat, agents, shares), abs=1e-6)
        won = against_a_mixture(rules, seat, agents, shares, responder, responder.initial_state(1))
        assert won == pytest.approx(found, abs=1e-6)


def test_the_response_to_a_mixture_plays_drawn_tables_and_other_agents():
    game = "matchup:n_pieces=3"
    mixture = td.mixture(["first", "greedy"])
    responder = pickle.loads(pickle.dumps(td.best_response(game, mixture)))
    expected = td.exploit(game, mixture, games=40).exploitability
    tables = td.make_batch(game, 20, seed=0).observation[:, :9].astype(float).round(6).reshape(20, 3, 3)
    won = [td.evaluate(game_of(table), responder, ["first", "greedy"], games=4, optimum=False) for table in tables]
    assert np.mean([result.mean_return for result in won]) == pytest.approx(expected)
    assert td.evaluate(game, responder, "random", games=200).ci95[0] > 0


def test_a_mixture_is_exact_in_teams_of_five_and_refused_at_once_in_larger_ones():
    alone = td.exploit(game_of(TABLE), "greedy").best_response
    assert td.exploit(game_of(TABLE), td.mixture(["greedy"] * 7)).best_response == pytest.approx(alone)
    for task in (td.exploit, td.best_response):
        with listening(lambda *_: pytest.fail("work began")), pytest.raises(ValueError, match="the limit is 5"):
            task("matchup:n_pieces=6", td.mixture(["first", "greedy"]))


@pytest.mark.parametrize("detail", positions.Detail)
def test_the_count_of_positions_is_right(detail):
    assert positions.count_positions(4, detail) == sum(len(ply.rows) for ply in positions.plies_of(4, 0, detail))


def test_with_drawn_tables_a_figure_is_a_seeded_mean_and_says_so():
    game = "matchup:n_pieces=3"
    tables = td.make_batch(game, 6, seed=4).observation[:, :9].astype(float).round(6).reshape(6, 3, 3)
    solved = json_of("solve", game, "--games", 6, "--seed", 4)
    assert solved["value"] == pytest.approx(np.mean([td.solve(game_of(table)).value for table in tables]))
    exploited = json_of("exploit", game, "greedy", "--games", 12, "--seed", 4)
    each = [td.exploit(game_of(table), "greedy").exploitability for table in tables]
    assert exploited["exploitability"] == pytest.approx(np.mean(each))
    for result, figure in ((solved, "value"), (exploited, "exploitability")):
        assert not result["exact"]
        assert result["ci95"][0] < result[figure] < result["ci95"][1]
    assert "not exact" in str(td.solve(game))
    assert td.exploit(game, "optimal").exploitability == pytest.approx(0)
    low, high = td.exploit("matchup", "random", games=100).ci95
    assert low < 1.37 < high


@pytest.mark.parametrize("reward", ["margin", "win"])
def test_regret_is_the_loss_to_optimal(reward):
    result = td.analyze(f"matchup:reward={reward}", "greedy", games=400)
    assert result.regret == pytest.approx(-result.mean_return)  # Neither side draws, so luck cancels on each deal.
    assert result.regret > 0.1
    assert td.analyze(f"matchup:reward={reward}", "optimal", "random", games=400).regret == 0


@pytest.mark.parametrize(
    ("arguments", "limit"),
    [
        ("solve matchup:n_pieces=13", "is 12"),
        ("analyze matchup:n_pieces=10,reward=win greedy", "is 9"),
        ("evaluate matchup:n_pieces=16 optimal", "is 12"),
        ("exploit matchup-large ppo", "is 7"),
        ("exploit matchup:n_pieces=9 greedy", "is 8"),
    ],
)
def test_past_a_limit_it_refuses(arguments, limit):
    assert limit in refusal_of(*arguments.split())

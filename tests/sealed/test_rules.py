"""The sealed game's kernels, environments and handcrafted agents."""

import pickle
import random

import gymnasium
import numpy as np
import pettingzoo
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pettingzoo.test import parallel_api_test, parallel_seed_test

import throwdown_env as td
from tests.matchup.tables import TABLE
from tests.playing import is_over, legal, plain, random_actions
from tests.reference_rules import Sealed
from tests.sealed.tables import game_of, start_of, tables
from throwdown_env import sealed_v0
from throwdown_env.errors import OrderError

SEATS = ("player_0", "player_1")


def greedy(rules):
    seat = rules.mover

    def liking(action):
        if rules.phase == 0:
            return sum(rules.chance(seat, action, other) for other in rules.left[1 - seat])
        if rules.phase == 3:
            return rules.chance(seat, rules.choices[seat][0], action)
        return rules.chance(seat, action, rules.choices[1 - seat][0])

    return max(rules.legal(), key=lambda action: round(liking(action), 9))


@settings(max_examples=30)
@given(tables(8), st.integers(0, 2**32), st.booleans())
@example((np.arange(256).reshape(16, 16) % 11 / 10).tolist(), 0, True)
def test_the_kernels_and_the_agents_follow_the_plain_rules(table, seed, is_laid):
    game = f"sealed:n_pieces={len(table)}" if is_laid else game_of(table)
    env = td.make(game)
    rules = Sealed(table)
    agents = [td.make_agent(name, game) for name in ("first", "greedy")]
    generator = random.Random(seed)
    env.reset(seed=seed, options={"matrix": table} if is_laid else None)
    while True:
        for seat, name in enumerate(SEATS):
            observed = env.observe(name)
            assert observed["observation"].tolist() == np.array(rules.sees(seat), np.float32).tolist()
            assert legal(observed["action_mask"]) == (rules.legal() if seat == rules.mover else [])
            assert env.infos[name]["points"] == pytest.approx(rules.points[seat])
            assert env.terminations[name] == rules.over
        if rules.over:
            break
        assert [agent.act(env.observe(env.agent_selection)) for agent in agents] == [rules.legal()[0], greedy(rules)]
        action = generator.choice(rules.legal())
        env.step(action)
        assert list(env.rewards.values()) == pytest.approx(rules.play(action), abs=1e-12)


def test_a_seed_draws_the_tables_of_the_match_up_game():
    sealed, matchup = (td.unflatten(start_of(game, 20).observe(), game)["chances"] for game in ("sealed", "matchup"))
    assert plain(sealed) == plain(matchup)


@pytest.mark.parametrize("name", ["first", "greedy"])
def test_a_compiled_opponent_plays_as_its_policy(name):
    class Asked:
        probabilities = staticmethod(td.make_agent(name, "sealed").probabilities)

    compiled, asked = (td.evaluate("sealed", "first", each, games=1000) for each in (name, Asked()))
    assert (compiled.mean_return, compiled.ci95, compiled.wins) == (asked.mean_return, asked.ci95, asked.wins)


def test_gymnasiums_checks_pass_and_the_learners_return_is_its_seats():
    check_env(gymnasium.make("throwdown/Sealed-v0", illegal_action="random").unwrapped, skip_render_check=True)
    envs = gymnasium.make_vec("throwdown/Sealed-v0", num_envs=32)
    agent = td.make_agent("greedy", "sealed")  # It is shown the finished games too.
    observations, info = envs.reset(seed=0)
    totals = np.zeros(32)
    n_ended = 0
    for _ in range(18):
        observations, rewards, ended, _, info = envs.step(agent.act(observations, info["action_mask"]))
        totals += rewards
        assert totals[ended] == pytest.approx(2 * info["points"][ended] - 5, abs=1e-5)
        totals[ended] = 0
        n_ended += ended.sum()
    assert n_ended == 2 * 32


@pytest.mark.filterwarnings("ignore:action . is illegal")  # Later seed tests sample actions without their masks.
@pytest.mark.parametrize("game", ["sealed", "sealed-six", "sealed:n_pieces=3"])
def test_pettingzoos_parallel_tests(game):
    parallel_api_test(sealed_v0.parallel_env(game), num_cycles=50)
    parallel_seed_test(lambda: sealed_v0.parallel_env(game, illegal_action="random"))


def test_a_parallel_step_is_both_turns_of_the_aec_game():
    parallel = sealed_v0.parallel_env(n_pieces=6, render_mode="ansi")
    turns = sealed_v0.env(n_pieces=6, render_mode="ansi")
    generator = np.random.default_rng(0)
    observations, infos = parallel.reset(seed=3)
    turns.reset(seed=3)
    while parallel.agents:
        assert (parallel.render(), plain(parallel.state())) == (turns.render(), plain(turns.state()))
        actions = {}
        for seat in SEATS:
            observed, _, _, _, info = turns.last()
            assert plain([observations[seat], infos[seat]]) == plain([observed, info])
            actions[seat] = random_actions(observed["action_mask"], generator)
            turns.step(actions[seat])
        parallel = pickle.loads(pickle.dumps(parallel))
        observations, rewards, terminations, truncations, infos = parallel.step(actions)
        assert (rewards, terminations, truncations) == (turns.rewards, turns.terminations, turns.truncations)
    assert is_over(turns)
    assert plain(observations) == plain({seat: turns.observe(seat) for seat in SEATS})
    with pytest.raises(OrderError):
        parallel.step(actions)


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ({"player_0": 1, "player_1": 1}, "action 1 is illegal for player_1"),
        ({"player_0": 1, "player_1": 5}, "out of range"),
        ({"player_0": 1}, "an action for each"),
        ([1, 0], "takes a dict"),
    ],
)
def test_a_bad_parallel_step_changes_nothing(actions, message):
    env = sealed_v0.parallel_env()
    env.reset(seed=0)
    env.step({"player_0": 0, "player_1": 1})
    before = plain(env.state())
    with pytest.raises((ValueError, TypeError), match=message):
        env.step(actions)
    assert plain(env.state()) == before


def test_only_the_sealed_game_has_a_parallel_form():
    with pytest.raises(ValueError, match="take turns"):
        sealed_v0.parallel_env("matchup")
    if hasattr(pettingzoo, "register"):
        assert pettingzoo.make("parallel", "throwdown/Sealed-v0", n_pieces=4).action_space("player_1").n == 4


@pytest.mark.parametrize(
    ("game", "message"),
    [
        ("sealed:n_pieces=2", "n_pieces must be from 3 to 16, not 2"),
        ("sealed:n_pieces=17", "from 3 to 16"),
        (game_of(TABLE[:2, :2]), "the number of rows in the matrix must be from 3 to 16, not 2"),
        ("sealed:reward=win", "only the reward margin, not 'win'"),
        ("sealed:first_player=1", "first_player"),
        ("sealed-six:n_pieces=5", "contradicts the matrix"),
        ("sealed:matrix=absent.csv", "cannot read the table"),
    ],
)
def test_a_bad_setting_is_refused(game, message):
    with pytest.raises(ValueError, match=message):
        td.make(game)

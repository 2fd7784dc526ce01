"""The match-up game's kernels, its states and its handcrafted agents."""

import random
from collections import Counter

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st

import throwdown_env as td
from tests.matchup.tables import TABLE, cases, game_of
from tests.playing import assert_uniform, legal, random_actions
from tests.reference_rules import Matchup
from throwdown_env.core.engine.states import rows_of
from throwdown_env.core.registry import resolve_game


def greedy(rules):
    seat, members = rules.mover, range(rules.n)
    if rules.active is None:
        return max(members, key=lambda own: round(sum(rules.chance(seat, own, other) for other in members), 9))
    if len(rules.offer) == 2:
        return rules.n + max(
            range(2), key=lambda place: round(rules.chance(seat, rules.active[1], rules.offer[place][1]), 9)
        )
    return max(rules.legal(), key=lambda own: round(rules.chance(seat, own, rules.active[1]), 9))


@settings(max_examples=80)
@given(cases(7), st.integers(0, 2**32), st.booleans())
def test_the_kernels_and_the_agents_follow_the_plain_rules(case, seed, is_laid):
    (table, first, reward), rng = case, random.Random(seed)
    game = (
        f"matchup:n_pieces={len(table)},first_player={first},reward={reward}"
        if is_laid
        else game_of(table, reward, first)
    )
    env, rules = td.make(game), Matchup(*case)
    agents = {name: td.make_agent(name, game) for name in ("first", "greedy")}
    env.reset(seed=seed, options={"matrix": table} if is_laid else None)
    while True:
        for seat, name in enumerate(env.possible_agents):
            observed = env.observe(name)
            assert observed["observation"].tolist() == np.array(rules.sees(seat), np.float32).tolist()
            assert legal(observed["action_mask"]) == (rules.legal() if seat == rules.mover else [])
            assert env.infos[name]["points"] == pytest.approx(rules.points[seat])
            assert env.terminations[name] == rules.over
        if rules.over:
            break
        observed, action = env.observe(env.agent_selection), rng.choice(rules.legal())
        assert [agent.act(observed) for agent in agents.values()] == [rules.legal()[0], greedy(rules)]
        sampled = td.sample_states(game, observed)
        assert sampled.player[0] == rules.mover
        assert sampled.points[0] == pytest.approx(rules.points)
        env.step(action)
        assert list(env.rewards.values()) == pytest.approx(paid := rules.play(action), abs=1e-12)
        following, rewards = sampled.step([action])
        assert rewards[0] == pytest.approx(paid, abs=1e-12)
        assert following.observe(0)["observation"][0] == pytest.approx(np.array(rules.sees(0), float), abs=1e-6)


def test_each_entry_is_drawn_uniformly_and_a_batch_deals_anew_but_keeps_a_fixed_table():
    batch, rng = td.make_batch("matchup:n_pieces=2", 3000, seed=0), np.random.default_rng(0)
    tables = batch.observation[:, :4].astype(float).round(6)
    assert set(tables.ravel()) == {each / 10 for each in range(1, 10)}
    assert_uniform(Counter(map(tuple, tables[:, [0, 3]])).values(), 81)
    fixed = td.make_batch(game_of(TABLE[:2, :2]), 3, seed=0)
    for _ in range(4):
        done = [each.step(random_actions(each.action_mask, rng))[1].all() for each in (batch, fixed)]
    assert done == [True, True]
    assert batch.observation.dtype == np.float32
    assert (batch.observation[:, :4].astype(float).round(6) != tables).mean() > 0.8
    assert fixed.observation[:, :4] == pytest.approx(np.tile(TABLE[:2, :2].ravel(), (3, 1)))


@pytest.mark.parametrize("name", ["first", "greedy"])
def test_a_compiled_opponent_plays_as_its_policy(name):
    class Asked:
        probabilities = staticmethod(td.make_agent(name, "matchup").probabilities)

    compiled, asked = (td.evaluate("matchup", each, "first", games=2000) for each in (name, Asked()))
    assert (compiled.mean_return, compiled.ci95, compiled.wins) == (asked.mean_return, asked.ci95, asked.wins)


def test_gymnasiums_checks_pass_and_the_learners_return_is_its_seats():
    check_env(gymnasium.make("throwdown/Matchup-v0", illegal_action="random").unwrapped, skip_render_check=True)
    envs, rng = gymnasium.make_vec("throwdown/Matchup-v0", num_envs=64, opponent="optimal"), np.random.default_rng(0)
    (_, info), total = envs.reset(seed=0), np.zeros(64)
    for _ in range(30):
        _, rewards, ended, _, info = envs.step(random_actions(info["action_mask"], rng))
        total += rewards
        assert total[ended] == pytest.approx(2 * info["points"][ended] - 5, abs=1e-5)
        total[ended] = 0
    assert info["action_mask"].any(1).all()


def test_a_game_is_won_by_the_sign_of_its_return():
    table = [[0.6, 0.6, 0.6], [0.6, 0.6, 0.6], [0.28, 0.28, 0.28]]  # Fewer points, but the better chance of two wins.
    wins = [td.evaluate(game_of(table, reward), "first", "first", games=4).wins for reward in ("margin", "win")]
    assert wins == [2, 2]
    frames = []
    for reward in ("margin", "win"):
        env = td.make(game_of(np.where(np.array(table) < 0.5, 0.05, 0.72), reward), render_mode="ansi")
        env.reset(seed=0)
        while not env.terminations["player_0"]:
            env.step(legal(env.action_masks())[0])
        frames.append(env.render())
    assert ["player_0 wins" in frame for frame in frames] == [False, True]
    assert td.evaluate(game_of([[0.1, 0.3], [0.7, 0.9]]), "first", "first", games=4).draws == 4


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("matrix=0.6 0.4/0.5", "must be square"),
        ("matrix=6 4/5 7", "chances from 0 to 1"),
        ("matrix=0.6 0.4/0.5 0.7,n_pieces=3", "contradicts"),
        ("matrix=absent.csv", "cannot read the table"),
        ("n_pieces=17", "from 1 to 16"),
        ("first_player=2", "from 0 to 1"),
    ],
)
def test_a_bad_setting_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        td.make(f"matchup:{settings}")


def test_an_observation_of_no_position_is_refused():
    env, rng = td.make("matchup:n_pieces=3"), np.random.default_rng(0)
    env.reset(seed=0)
    for _ in range(5):
        env.step(int(random_actions(env.action_masks(), rng)))
        observation = env.observe(env.agent_selection)["observation"]
        for index in range(9, len(observation)):
            changed = observation.copy()
            changed[index] = 1 - changed[index]
            with pytest.raises(ValueError, match="is not one that"):
                td.sample_states("matchup:n_pieces=3", changed)


@pytest.mark.parametrize("reward", ["margin", "win"])
def test_a_finished_state_from_an_observation_has_its_result(reward):
    game = game_of(TABLE, reward)
    env = td.make(game)
    env.reset(seed=0)
    while not any(env.terminations.values()):
        env.step(int(np.argmax(env.action_masks())))
    played = env.get_state()
    sampled = td.sample_states(game, env.observe("player_0"))
    resolved = resolve_game(game)
    played_rows, _ = rows_of(played, resolved)
    sampled_rows, _ = rows_of(sampled, resolved)
    assert resolved.scores(played_rows).any()
    assert resolved.scores(sampled_rows) == pytest.approx(resolved.scores(played_rows))

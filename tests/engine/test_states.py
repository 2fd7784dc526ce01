"""States step as the environments do, can be set, and change nothing that they came from."""

import pickle

import gymnasium
import numpy as np
import pytest

import throwdown_env as td
from tests.playing import ODD_SIZES, is_over, plain, position, random_actions, random_moves, shown_by

GAMES = ["pairing-hidden", "memory-solo:n_rows=2", *ODD_SIZES]


@pytest.mark.parametrize("game", GAMES)
def test_states_play_as_the_aec_environment(game):
    env, rng = td.make(game), np.random.default_rng(0)
    env.reset(seed=0)
    first = states = env.get_state()
    at_the_start, view = shown_by(first), {} if game.startswith(("matchup", "sealed")) else {"history": True}
    while not is_over(env):
        assert (f"player_{states.player[0]}", states.terminated[0]) == (env.agent_selection, False)
        action = random_actions(states.action_mask, rng)
        states, rewards = states.step(action)
        env.step(action[0])
        assert rewards[0].tolist() == list(env.rewards.values())
        assert states.points[0].tolist() == [info["points"] for info in env.infos.values()]
        for seat in env.possible_agents:
            seen = {key: rows[0] for key, rows in states.observe(seat, **view).items()}
            assert plain(seen) == plain(env.observe(seat, **view))
    after, rewards = states.step([0])
    assert (states.terminated[0], shown_by(after), rewards.any()) == (True, shown_by(states), False)
    assert shown_by(first) == at_the_start


def test_finished_games_wait_for_the_others():
    states, rng = td.make_batch("memory:n_rows=2,n_cols=2", 50, seed=0).get_state(), np.random.default_rng(0)
    returns, was_mixed = 0, False
    while not states.terminated.all():
        was_mixed |= states.terminated.any()
        states, rewards = states.step(np.where(states.terminated, -1, random_actions(states.action_mask, rng)))
        returns += rewards
    assert was_mixed
    assert (returns == states.points - states.points[:, ::-1]).all()


def test_selecting_rows():
    states = td.make_batch("pairing-open", 4, seed=0).get_state()
    hands = states.observe()["observation"]
    flags = np.array([True, False, False, True])
    for indexes in (2, np.int64(-1), slice(1, None, 2), [3, 3, 0], flags, []):
        assert plain(states[indexes].observe()["observation"]) == plain(np.atleast_2d(hands[indexes]))
    assert [len(each) for each in states] == [1] * 4
    assert len(states[[]].resample().step([])[0]) == 0
    for outside in (4, [0, -5], flags[1:], (0, 1), 0.5):
        with pytest.raises(IndexError):
            states[outside]
    with pytest.raises(ValueError, match="flat array"):
        states[[[0, 1]]]


def test_what_states_hand_out_is_not_their_own():
    states = td.make_batch("memory", 2, seed=0).get_state()
    before = shown_by(states)
    for array in (states.player, states.action_mask, states.points, *states.observe().values()):
        array[...] += 1
    assert shown_by(states) == shown_by(pickle.loads(pickle.dumps(states))) == before


@pytest.mark.parametrize(
    ("actions", "cause"),
    [
        ([1, 0], r"action 0 in state 1 is illegal for player_\d; the legal actions are \[1, 2, 3\]"),
        ([4, 1], "4"),
        (np.array([1, -1]), "action -1 in state 1"),
        ([1], r"shape \(2,\)"),
        ([1.0, 2], "whole number"),
    ],
)
def test_a_bad_action_is_refused(actions, cause):
    states, _ = td.make_batch("memory:n_rows=2,n_cols=2", 2, seed=0).get_state().step([0, 0])
    with pytest.raises(ValueError, match=cause):
        states.step(actions)


@pytest.mark.needs_torch
def test_every_one_learner_environment_gives_its_states():
    single = gymnasium.make("throwdown/Pairing-v0", deck_size=8).unwrapped
    vector, sb3 = gymnasium.make_vec("throwdown/Memory-v0", 3), td.make_sb3_env("memory", 3, seed=0)
    for env in (single, vector, sb3, td.make("memory")):
        with pytest.raises(RuntimeError, match="reset"):
            env.get_state()
    for env, seen in ((single, single.reset(seed=0)[0][None]), (vector, vector.reset(seed=0)[0]), (sb3, sb3.reset())):
        assert plain(env.get_state().observe()["observation"]) == plain(seen)
    assert [shown_by(each) for each in sb3.env_method("get_state", indices=[2])] == [shown_by(sb3.get_state()[2])]


@pytest.mark.parametrize("game", ["pairing-hidden:reward=margin", "memory-no-recall:n_rows=2,n_cols=3,n_players=3"])
def test_the_aec_environment_goes_on_from_any_state(game):
    env, twin = td.make(game), td.make(game)
    env.reset(seed=0)
    for action in random_moves(env, np.random.default_rng(0)):
        twin.set_state(env.get_state())
        assert not any(twin.rewards.values())
        assert plain([twin.infos, twin.last()[0]]) == plain([env.infos, env.last()[0]])
        twin.step(action)
    assert (twin.rewards, twin.terminations) == (env.rewards, env.terminations)
    twin.set_state(env.get_state())
    assert [twin.step(None) for _ in twin.agent_iter()] == [None] * len(env.agents)


def test_setting_a_state_leaves_the_next_deal_alone():
    env, twin = td.make("memory"), td.make("memory")
    env.reset(seed=0)
    twin.reset(seed=0)
    env.set_state(td.make_batch("memory-no-recall", 1, seed=1).get_state())
    env.reset()
    twin.reset()
    assert plain(env.state()) == plain(twin.state())


def test_a_game_that_a_wrapper_ended_is_over():
    env = td.make("memory")
    env.reset(seed=0)
    env.truncations[env.agent_selection] = True
    env.step(None)
    assert env.get_state().terminated.tolist() == [True]


@pytest.mark.parametrize("game", ["pairing-open", "memory"])
def test_the_batch_goes_on_from_any_states(game):
    batch, rng = td.make_batch(game, 8, seed=0), np.random.default_rng(0)
    states = td.make_batch(game, 8, seed=1).get_state()
    for move in range(10):
        if move == 5:
            batch.set_state(states)
        actions = random_actions(states.action_mask, rng)
        states, rewards = states.step(actions)
        if move >= 5:
            assert plain([batch.step(actions)[0], batch.observe()]) == plain([rewards, states.observe()])
    while not states.terminated.all():
        states, _ = states.step(random_actions(states.action_mask, rng))
    batch.set_state(states)
    assert not batch.get_state().points.any()
    assert plain(batch.observe()) == plain(batch.get_state().observe())


@pytest.mark.parametrize(
    ("game", "count", "cause"),
    [
        ("pairing", 1, "states of pairing, not of memory"),
        ("memory:n_rows=2,n_cols=8", 1, "states of memory:n_rows=2,n_cols=8, not of memory"),
        ("memory:stall_limit=2", 1, "not of memory"),
        ("memory", 2, "so 1 here, not 2"),
        (None, 1, "this is a ndarray"),
    ],
)
def test_states_that_do_not_fit_change_nothing(game, count, cause):
    states = td.make_batch(game, count).get_state() if game else np.zeros((1, 61))
    env, batch = td.make("memory"), td.make_batch("memory", 1, seed=0)
    env.reset(seed=0)
    before = position(env), shown_by(batch.get_state())
    for each in (env, batch):
        with pytest.raises(ValueError, match=cause):
            each.set_state(states)
    assert (position(env), shown_by(batch.get_state())) == before


@pytest.mark.parametrize("game", GAMES)
def test_the_global_state_lies_in_its_space(game):
    env = td.make(game)
    space = env.state_space
    env.reset(seed=0)
    assert all(space.contains(env.state()) for _ in random_moves(env, np.random.default_rng(0)))
    assert space.contains(env.state())


def test_the_global_state_shows_what_no_seat_sees():
    env = td.make("memory-no-recall:n_rows=2,n_cols=2")
    env.reset(options={"layout": [1, 0, 0, 1]})
    env.step(2)
    assert env.state()[-9:].tolist() == [0, 1, 1, 0, 1, 0, 0, 1, 1]
    env = td.make("pairing-hidden:n_pieces=2")
    env.reset(options={"hands": ([1, 2], [5, 8])})
    assert td.unflatten(env.state().reshape(2, -1), "pairing-hidden:n_pieces=2")["hand"].argmax(2).tolist() == [
        [0, 1],
        [4, 7],
    ]


def test_a_batch_deals_its_fixed_hands_again_after_a_state_with_other_hands():
    game = "pairing:hands=1 2 3/3 2 1"
    env = td.make(game)
    env.reset(options={"hands": [[3, 3, 3], [1, 1, 1]]})
    batch = td.make_batch(game, 1)
    usual_start = batch.observation.copy()
    batch.set_state(env.get_state())
    done = [False]
    while not done[0]:
        _, done = batch.step(batch.action_mask.argmax(1))
    assert np.array_equal(batch.observation, usual_start)

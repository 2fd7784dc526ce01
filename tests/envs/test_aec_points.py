"""Twelve things that RL libraries need from an environment, for the AEC environment.

`learner_checks.py` has the same points for the single-agent environments; 10 and 11 concern only those.
"""

import copy
import gc
import pickle
import weakref
from itertools import chain, count

import numpy as np
import pytest

import throwdown_env as td
from tests.playing import is_over, plain, position, random_actions, random_moves

every_game = pytest.mark.parametrize(
    "game",
    [
        "pairing-hidden:reward=margin",
        "pairing:n_pieces=4,deck_size=9",
        "memory-no-recall:n_rows=2,n_cols=4,n_players=3",
        "memory:n_rows=2,n_cols=3,n_players=4,reward=win",
        "memory-solo:n_rows=2,n_cols=3",
    ],
)


def turns(env, seed=0):
    """PettingZoo's usual loop, with a stop before each step."""
    env.reset(seed=seed)
    rng = np.random.default_rng(seed)
    for agent in env.agent_iter():
        yield agent
        observation, _, terminated, _, _ = env.last()
        env.step(None if terminated else random_actions(observation["action_mask"], rng))


@every_game
def test_01_observations_are_flat_float32_and_masks_int8(game):
    env = td.make(game)
    for agent in turns(env):
        for each in (env.observe(agent), env.observation_space(agent)):
            assert (each["observation"].dtype, len(each["observation"].shape)) == (np.float32, 1)
            assert each["action_mask"].dtype == np.int8
        assert env.action_masks().dtype == env.infos[agent]["action_mask"].dtype == np.int8


@every_game
def test_02_the_mask_is_in_the_observation_the_info_and_behind_action_masks(game):
    env = td.make(game)
    for mover in turns(env):
        assert np.array_equal(env.action_masks(), env.observe(mover)["action_mask"])
        for agent in env.agents:
            assert np.array_equal(env.infos[agent]["action_mask"], env.observe(agent)["action_mask"])


@every_game
def test_03_infos_are_flat_and_numeric_with_the_same_keys_throughout(game):
    env = td.make(game)
    (form,) = {
        tuple((key, np.shape(each), np.asarray(each).dtype.kind) for key, each in info.items())
        for _ in turns(env)
        for info in env.infos.values()
    }
    assert {kind for _, _, kind in form} == {"i"}


@every_game
@pytest.mark.parametrize("seed", range(3))
def test_04_a_seat_collects_in_last_what_rewards_paid_since_its_own_step(game, seed):
    env = td.make(game)
    owed = dict.fromkeys(env.possible_agents, 0.0)
    for mover in turns(env, seed):
        for agent, reward in env.rewards.items():
            owed[agent] += reward
        assert env._cumulative_rewards == pytest.approx({agent: owed[agent] for agent in env.agents})
        assert env.last()[1] == pytest.approx(owed[mover])
        owed[mover] = 0.0
    assert not any(owed.values())


@every_game
def test_05_waiting_and_finished_seats_observe_inside_their_space_and_all_end_together(game):
    env = td.make(game)
    retired = []
    for mover in turns(env):
        assert len(set(env.terminations.values())) == 1
        retired += [mover] * is_over(env)
        for agent in env.possible_agents:
            assert env.observation_space(agent).contains(env.observe(agent))
    assert sorted(retired) == env.possible_agents


@every_game
@pytest.mark.parametrize("kind", [np.int32, np.int64, np.array])
def test_06_numpy_actions_and_unknown_options_are_accepted(game, kind):
    env, twin = td.make(game), td.make(game)
    env.reset(seed=0)
    twin.reset(seed=0, options={"options": 1})
    for action in random_moves(env, np.random.default_rng(0)):
        twin.step(kind(action))
    assert position(twin) == position(env)


def test_07_the_generator_is_made_at_the_first_reset_and_then_goes_on():
    def dealt(env, seed=None):
        env.reset(seed=seed)
        return position(env)

    env = td.make("pairing:n_pieces=20,deck_size=200")  # No two deals meet by chance.
    twin = copy.deepcopy(env)
    assert dealt(env) != dealt(twin)
    first, second = dealt(env, 3), dealt(env)
    assert first != second
    assert [dealt(twin, 3), dealt(twin)] == [first, second]


@every_game
@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))], ids=["deepcopy", "pickle"]
)
def test_08_a_copy_continues_identically_and_independently(game, duplicate):
    def rest(env):
        rng = np.random.default_rng(0)
        positions = [position(env) for _ in random_moves(env, rng)]
        env.reset()
        return positions + [position(env) for _ in random_moves(env, rng)]

    env = td.make(game)
    env.reset(seed=0)
    for _ in range(3):
        env.step(env.action_masks().argmax())
    twin = duplicate(env)
    assert rest(env) == rest(twin)


def test_08_nothing_keeps_a_dropped_env_alive():
    env = td.make("memory:n_rows=2,n_cols=2")
    list(turns(env))
    env.observation_space("player_0"), env.action_space("player_0")
    reference = weakref.ref(env)
    del env
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize(
    ("game", "options", "other", "actions"),
    [
        ("pairing-hidden:n_pieces=3", {"hands": "1 2 3/5 6 7"}, {"hands": "1 2 3/5 6 8"}, [0, 0, 1, 3]),
        ("memory:n_rows=2,n_cols=3", {"layout": "0 1 2 0 1 2"}, {"layout": "0 1 2 2 0 1"}, [0, 1, 2]),
    ],
)
def test_09_what_is_hidden_changes_nothing(game, options, other, actions):
    # `games/test_no_leak.py` does this at length.
    def shown(deal):
        env = td.make(game, render_mode="ansi")
        env.reset(seed=0, options=deal)
        for action in actions:
            env.step(action)
        return plain([env.observe("player_0"), env.infos["player_0"], env.render("player_0")])

    assert shown(options) == shown(other)


@every_game
def test_12_what_is_returned_belongs_to_the_caller(game):
    env = td.make(game)
    kept, positions = [], []
    for _ in turns(env):
        returned = [env.last(), list(env.infos.values()), env.action_masks()]
        kept.append((returned, plain(returned)))
        positions.append(position(env))
    assert all(plain(returned) == then for returned, then in kept)
    for agent, expected in zip(turns(env), positions, strict=True):
        for array in (*env.observe(agent).values(), env.action_masks()):
            array[:] = 1
        assert position(env) == expected


@pytest.mark.parametrize("game", ["pairing", "matchup", "memory", "memory-large"])
def test_12_no_two_returned_arrays_share_an_entry(game):
    env, arrays = td.make(game), []
    for _, agent in zip(range(1000), chain.from_iterable(turns(env, seed) for seed in count()), strict=False):
        observation, *_, info = env.last()
        arrays += [*observation.values(), info["action_mask"], *env.observe(agent).values()]
    for number, array in enumerate(arrays):
        array[:] = number % 127
    assert all((array == number % 127).all() for number, array in enumerate(arrays))


@every_game
def test_last_gives_the_same_with_and_without_the_observation(game):
    env, other = td.make(game), td.make(game)
    for agent, _ in zip(turns(env), turns(other), strict=True):
        observation, *rest = env.last()
        assert plain(other.last(observe=False)) == plain((None, *rest))
        assert plain(observation) == plain(other.observe(agent))

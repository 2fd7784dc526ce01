"""`make_batch`: its shapes, its buffers, and what it does with bad input."""

import copy
import pickle
import tracemalloc
from collections import Counter
from importlib.util import find_spec
from types import SimpleNamespace

import gymnasium
import numpy as np
import psutil
import pytest

import throwdown_env as td
from tests.playing import MALFORMED_ACTIONS, assert_uniform, plain, random_actions
from throwdown_env.errors import InputError


def shown(batch):
    return plain([batch.player, batch.observation, batch.action_mask, batch.observe(history=True)])


def started(game, n_games=4, **settings):
    """Action 0 is masked in every game."""
    batch = td.make_batch(game, n_games, seed=0, **settings)
    for _ in range(2 if game == "pairing" else 1):
        batch.step(np.zeros(n_games, int))
    return batch


def test_shapes_and_types():
    batch = td.make_batch("memory-large", 3, seed=0)
    size = td.make("memory-large").observation_space("player_0")["observation"].shape[0]
    assert batch.player.shape == (3,)
    assert (batch.observation.shape, batch.observation.dtype) == ((3, size), np.uint8)
    assert (batch.action_mask.shape, batch.action_mask.dtype) == ((3, 36), np.int8)
    rewards, done = batch.step([0, 1, 2])
    assert (rewards.shape, done.shape, done.dtype) == ((3, 4), (3,), bool)


def test_lent_buffers_cannot_be_written_to():
    batch = started("memory")
    for buffer in (batch.observation, batch.action_mask, *batch.observe().values()):
        with pytest.raises(ValueError, match="read-only"):
            buffer[:] = 1


def test_rewards_done_and_player_belong_to_the_caller():
    batch = td.make_batch("memory:n_rows=1,n_cols=2", 8, seed=0)
    kept = [batch.player, *batch.step(np.zeros(8, int))]
    before = plain(kept)
    batch.step(np.ones(8, int))
    assert plain(kept) == before


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.uint64, ">i8"])
def test_any_array_of_whole_numbers_serves(dtype):
    batch, twin = started("memory"), started("memory")
    batch.step(np.arange(1, 9).astype(dtype)[::2])
    twin.step([1, 3, 5, 7])
    assert shown(batch) == shown(twin)


@pytest.mark.parametrize("game", ["pairing", "memory"])
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda batch: pickle.loads(pickle.dumps(batch))])
def test_a_copy_continues_identically_and_independently(game, duplicate):
    batch, rng = started(game), np.random.default_rng(0)
    twin = duplicate(batch)
    for _ in range(30):
        before, actions = shown(twin), random_actions(batch.action_mask, rng)
        outcome = plain(batch.step(actions))
        assert shown(twin) == before
        assert plain(twin.step(actions)) == outcome
        assert shown(twin) == shown(batch)


@pytest.mark.parametrize("game", ["pairing", "memory"])
def test_one_masked_action_changes_no_game(game):
    batch = started(game)
    before, seat = shown(batch), batch.player[3]
    with pytest.raises(ValueError, match=rf"action 0 in game 3 .*player_{seat}.*\[1, 2, 3, 4"):
        batch.step(np.array([1, 1, 1, 0]))
    assert shown(batch) == before


@pytest.mark.parametrize("illegal_action", ["raise", "random"])
@pytest.mark.parametrize(
    "actions",
    [
        *([1, 1, 1, action] for action in MALFORMED_ACTIONS),
        *(np.array([1, 1, 1, action]) for action in (16, 999, -1, 1.5, None, "1", 2**40 + 1)),
        np.array([1, 1, 1, 2**64 - 1], np.uint64),
        np.ones(4, bool),
        np.ones(3, int),
        np.ones((4, 1), int),
        1,
        None,
    ],
    ids=repr,
)
def test_one_malformed_action_changes_no_game(actions, illegal_action):
    batch = started("memory", illegal_action=illegal_action)
    before = shown(batch)
    with pytest.raises(InputError, match="action"):
        batch.step(actions)
    assert shown(batch) == before


def test_masked_actions_can_be_replaced_by_uniformly_random_ones():
    batch = started("memory", 3000, illegal_action="random")
    actions = np.tile([0, 5], 1500)
    with pytest.warns(UserWarning, match="illegal"):
        batch.step(actions)
    second = td.unflatten(batch.observation, "memory")["faces"][:, 1:].any(2).argmax(1) + 1
    assert_uniform(Counter(second[::2]).values(), 15)
    assert set(second[1::2]) == {5}
    assert batch.illegal_moves == 1500
    assert not actions[::2].any()


@pytest.mark.parametrize("n_games", [0, -1, 2.5, True, None])
def test_a_bad_number_of_games_is_refused(n_games):
    with pytest.raises(InputError, match="number of games"):
        td.make_batch("memory", n_games)


@pytest.mark.parametrize("seed", [-1, 1.5, "1", True])
def test_a_bad_seed_is_refused(seed):
    with pytest.raises(InputError, match="seed"):
        td.make_batch("memory", 1, seed)


def test_a_view_of_the_other_game_is_refused():
    with pytest.raises(InputError, match=r"recall.*history"):
        td.make_batch("pairing", 1).observe(recall=True)


@pytest.mark.parametrize(
    "make",
    [
        lambda n: td.make_batch("memory", n),
        lambda n: gymnasium.make_vec("throwdown/Memory-v0", num_envs=n),
        pytest.param(
            lambda n: td.make_sb3_env("memory", n),
            marks=pytest.mark.skipif(not find_spec("stable_baselines3"), reason="needs the extra train"),
        ),
    ],
    ids=["batch", "vector", "sb3"],
)
def test_games_that_cannot_fit_are_refused_before_they_are_allocated(make, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=2**27))
    with pytest.raises(InputError, match="memory, but"):
        make(10**15)  # Also does the imports, which are not to be traced.
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=r"1,000,000 games.*GiB"):
            make(10**6)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 2**20

"""The AEC environment: PettingZoo's own checks, the ways to make one, and bad input."""

import warnings

import numpy as np
import pettingzoo
import pytest
from gymnasium.error import ResetNeeded
from pettingzoo.test import api_test, seed_test

import throwdown_env as td
from tests.playing import MALFORMED_ACTIONS, ODD_SIZES, PRESETS, position
from throwdown_env import memory_v0, pairing_v0
from throwdown_env.errors import InputError


# `api_test` advises against Dict observations and empty masks, except in PettingZoo's own board games.
@pytest.mark.filterwarnings("ignore::UserWarning:pettingzoo.test.api_test")
@pytest.mark.parametrize("game", PRESETS + ODD_SIZES)
def test_api_test(game):
    env = td.make(game)
    for seat, agent in enumerate(env.possible_agents):
        env.action_space(agent).seed(seat)
    api_test(env, num_cycles=200)


@pytest.mark.parametrize("game", PRESETS + ODD_SIZES)
def test_seed_test(game):
    seed_test(lambda: td.make(game), num_cycles=50)


def test_the_modules_and_make_give_the_same_env():
    assert pairing_v0.raw_env is pairing_v0.env and memory_v0.raw_env is memory_v0.env
    for env, game in [
        (pairing_v0.env(deck_size=8, open_hands=False), "pairing-hidden"),
        (memory_v0.env(n_players=1), "memory-solo"),
    ]:
        twin = td.make(game)
        env.reset(seed=0)
        twin.reset(seed=0)
        assert type(env) is type(twin)
        assert position(env) == position(twin)


@pytest.mark.skipif(not hasattr(pettingzoo, "register"), reason="the registry came with PettingZoo 1.27")
def test_pettingzoo_make():
    assert len(pettingzoo.make("aec", "throwdown/Memory-v0", n_players=3).possible_agents) == 3
    assert pettingzoo.make("aec", "throwdown/Pairing-v0", n_pieces=2).action_space("player_0").n == 4


def started(**settings):
    """It is player_1's turn, and action 0 is masked."""
    env = td.make("pairing", **settings)
    env.reset(seed=0)
    env.step(0)
    env.step(0)
    return env


@pytest.mark.parametrize("action", [0, 5])
def test_a_masked_action_is_named_with_the_seat_and_the_legal_moves(action):
    env = started()
    before = position(env)
    with pytest.raises(ValueError, match=rf"action {action} .*player_1.*\[1, 2, 3, 4\]"):
        env.step(action)
    assert position(env) == before


def test_a_masked_action_can_be_replaced_counted_and_warned_of_once():
    env = started(illegal_action="random")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(3):
            env.step(0)
    assert len(caught) == 1
    assert [info["illegal_moves"] for info in env.infos.values()] == [2, 1]
    assert td.unflatten(env.observe("player_0"), "pairing")["unrevealed"].sum() == 3


@pytest.mark.parametrize("illegal_action", ["raise", "random"])
@pytest.mark.parametrize("action", [*MALFORMED_ACTIONS, 7, [1], np.array([1]), np.array(1.0)], ids=repr)
def test_a_malformed_action_raises_and_changes_nothing(action, illegal_action):
    env = started(illegal_action=illegal_action)
    before = position(env)
    with pytest.raises(InputError, match="action"):
        env.step(action)
    assert position(env) == before


def test_calls_before_reset_are_clear_errors():
    env = td.make("memory", render_mode="ansi")
    calls = [env.last, env.agent_iter, env.render, env.action_masks]
    for call in [*calls, lambda: env.step(0), lambda: env.observe("player_0")]:
        with pytest.raises(ResetNeeded, match="reset"):
            call()


def test_stepping_after_the_end_is_a_clear_error():
    env = td.make("pairing:n_pieces=1")
    env.reset(seed=0)
    env.step(0)
    with pytest.raises(ValueError, match=r"over.*None"):
        env.step(0)
    env.step(None)
    env.step(None)
    with pytest.raises(ResetNeeded, match="over"):
        env.step(None)


def test_a_loop_that_never_steps_is_an_error_not_a_hang():
    with pytest.raises(RuntimeError, match="step"):
        list(started().agent_iter(10))


def test_an_unknown_seat_is_refused():
    env = started(render_mode="ansi")
    for call in (lambda: env.observe("player_2"), lambda: env.render(2), lambda: env.render(-1)):
        with pytest.raises(InputError, match="seat"):
            call()


def test_an_illegal_move_is_counted_in_infos_that_a_wrapper_has_set():
    env = td.make("memory:n_players=1", illegal_action="random")
    env.reset(seed=0)
    env.step(0)
    env.infos = {"player_0": {}}
    with pytest.warns(UserWarning, match="illegal"):
        env.step(0)
    assert env.infos["player_0"]["illegal_moves"] == 1


def test_a_render_mode_that_is_set_later_is_checked():
    env = td.make("memory")
    env.reset(seed=0)
    env.render_mode = "text"
    with pytest.raises(InputError, match="render_mode"):
        env.render()

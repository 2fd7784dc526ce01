"""The peers, each in its best ordinary set-up. They play other games, of like size."""

import random
from typing import Any

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pgx
import pyspiel
from pettingzoo.classic.tictactoe import tictactoe
from pgx.experimental import auto_reset
from popgym.envs.concentration import ConcentrationEasy

from benchmarks.race import Contender


def pettingzoo_tic_tac_toe() -> Any:
    """What `tictactoe_v3.env()` gives."""
    return tictactoe.env()


def pgx_tic_tac_toe(n_games: int, own_reset: bool, with_reply: bool = False) -> Contender:
    return pgx_loop(pgx.make("tic_tac_toe"), n_games, own_reset, with_reply)


def pgx_loop(env: Any, n_games: int, own_reset: bool, with_reply: bool = False, n_steps: int = 25) -> Contender:
    """Jitted and vmapped, with many steps in one compiled loop.

    Pgx's own `auto_reset` splits a key for each game. With `own_reset`, finished games are instead
    replaced from a stored batch of first positions, which is faster. `with_reply`, a step is the learner's
    move and a random opponent's.
    """
    first = jax.jit(jax.vmap(env.init))(jax.random.split(jax.random.key(0), n_games))
    running_sum = jnp.triu(jnp.ones((env.num_actions,) * 2, jnp.float32))

    def random_actions(state: Any, key: Any) -> Any:
        counts = state.legal_action_mask.astype(jnp.float32) @ running_sum
        return (counts <= jax.random.uniform(key, (n_games, 1)) * counts[:, -1:]).sum(1)

    def step(_: int, carried: tuple[Any, Any]) -> tuple[Any, Any]:
        state, key = carried
        key, action_key, other_key = jax.random.split(key, 3)
        actions = random_actions(state, action_key)
        if not own_reset:
            return jax.vmap(auto_reset(env.step, env.init))(state, actions, jax.random.split(other_key, n_games)), key
        state = jax.vmap(env.step)(state, actions)
        if with_reply:  # A game that is over stays as it is.
            replied = jax.vmap(env.step)(state, random_actions(state, other_key))
            state = replied.replace(rewards=state.rewards + replied.rewards)

        def renewed(fresh: Any, current: Any) -> Any:
            return jnp.where(state.terminated.reshape(-1, *[1] * (current.ndim - 1)), fresh, current)

        return jax.tree.map(renewed, first.replace(rewards=state.rewards), state), key

    loop = jax.jit(lambda carried: jax.lax.fori_loop(0, n_steps, step, carried))
    carried = (first, jax.random.key(1))

    def play() -> int:
        nonlocal carried
        carried = jax.block_until_ready(loop(carried))
        return n_steps * n_games

    return play


def open_spiel_tic_tac_toe() -> Contender:
    game, choose = pyspiel.load_game("tic_tac_toe"), random.Random(0).choice

    def play_a_game() -> int:
        state, moves = game.new_initial_state(), 0
        while not state.is_terminal():
            state.observation_tensor()
            state.apply_action(choose(state.legal_actions()))
            moves += 1
        return moves

    return play_a_game


def popgym_concentration() -> Contender:
    """It has no mask, so any card may be turned."""
    env, draw = ConcentrationEasy(), random.Random(0).randrange
    env.reset(seed=0)

    def play_a_game() -> int:
        env.reset()
        moves, over = 0, False
        while not over:
            _, _, terminated, truncated, _ = env.step(draw(env.action_space.n))
            moves, over = moves + 1, terminated or truncated
        return moves

    return play_a_game


class TicTacToeLearner(gymnasium.Env):
    """One PettingZoo env for MaskablePPO. The learner makes every move, the cheapest way to feed it."""

    def __init__(self) -> None:
        self._env = pettingzoo_tic_tac_toe()
        self.observation_space = self._env.observation_space("player_1")["observation"]
        self.action_space = self._env.action_space("player_1")

    def _look(self) -> np.ndarray:
        observed = self._env.observe(self._env.agent_selection)
        self._mask = observed["action_mask"]
        return observed["observation"]

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        self._env.reset(seed=seed)
        return self._look(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        mover = self._env.agent_selection
        self._env.step(action)
        return self._look(), self._env.rewards[mover], self._env.terminations[mover], False, {}

    def action_masks(self) -> np.ndarray:
        return self._mask

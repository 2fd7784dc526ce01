"""Our environments under legal random play, with the observation and mask produced at every step."""

import random
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

import throwdown_env as td
from benchmarks.race import Contender, off_the_clock


def aec_loop(env: Any) -> Contender:
    """The usual loop, for ours and PettingZoo's alike. The steps that retire a seat take time but do not count."""
    env.reset(seed=0)
    draw = random.Random(0).random

    def play_a_game() -> int:
        moves = 0
        env.reset()
        for _ in env.agent_iter():
            observation, _, terminated, truncated, _ = env.last()
            if terminated or truncated:
                env.step(None)
            else:
                legal = observation["action_mask"].nonzero()[0]
                env.step(legal.item(int(draw() * len(legal))))
                moves += 1
        return moves

    return play_a_game


def single_env(env: Any) -> Contender:
    """The usual loop, resets included. An environment without a mask gets any action."""
    _, info = env.reset(seed=0)
    draw, has_mask, n_actions = random.Random(0).random, "action_mask" in info, int(env.action_space.n)

    def play_a_game() -> int:
        (_, info), steps, is_over = env.reset(), 0, False
        while not is_over:
            if has_mask:
                legal = info["action_mask"].nonzero()[0]
                action = legal.item(int(draw() * len(legal)))
            else:
                action = int(draw() * n_actions)
            _, _, terminated, truncated, info = env.step(action)
            steps, is_over = steps + 1, terminated or truncated
        return steps

    return play_a_game


def env_id(game: str) -> str:
    return f"throwdown/{game.partition(':')[0].title()}-v0"


def _random_moves(game: str, n_threads: int | None) -> Callable[..., np.ndarray]:
    """Where threads are compared, choosing the moves is not timed, since it is the caller's work."""
    act = td.make_agent("random", game, 0).act
    return off_the_clock(act) if n_threads else act


def batch(game: str, n_games: int, n_threads: int | None = None, n_steps: int = 13) -> Contender:
    games, act = td.make_batch(game, n_games, 0, n_threads=n_threads or 1), _random_moves(game, n_threads)

    def step() -> int:
        for _ in range(n_steps):
            games.step(act(games.observe()))
        return n_steps * n_games

    return step


def vector_env(game: str, opponent: Any, n_envs: int, n_threads: int | None = None) -> Contender:
    """Counts the learner's moves: neither the opponent's, nor the steps that only deal a game again."""
    env = gymnasium.make_vec(env_id(game), n_envs, game=game, opponent=opponent, n_threads=n_threads or 1)
    act, (observations, infos) = _random_moves(game, n_threads), env.reset(seed=0)

    def step() -> int:
        nonlocal observations, infos
        observations, _, terminated, _, infos = env.step(act(observations, infos["action_mask"]))
        return n_envs - int(np.count_nonzero(terminated))

    return step


def sb3_env(game: str, opponent: Any, n_envs: int, n_threads: int | None = None) -> Contender:
    return sb3_loop(td.make_sb3_env(game, n_envs, opponent, seed=0, n_threads=n_threads or 1), game, n_threads)


def sb3_loop(env: Any, game: str, n_threads: int | None = None) -> Contender:
    act = _random_moves(game, n_threads)
    observations: Any = env.reset()

    def step() -> int:
        nonlocal observations
        observations = env.step(act(observations, env.action_masks()))[0]
        return len(observations)

    return step


class OwnPolicy:
    """The least that a user's own opponent can do, which leaves the cost of asking it."""

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return masks / masks.sum(1, keepdims=True)


def acting(game: str, name: str) -> Contender:
    """`act` on one observation at a time, over the first moves of a game of its own."""
    env, agent, observations = td.make(game), td.make_agent(name, game, 0), []
    env.reset(seed=0)
    for seat in env.agent_iter(60):
        if env.terminations[seat]:
            break
        observations.append(env.observe(seat, **agent.view))
        env.step(agent.act(observations[-1]))
    return lambda: len([agent.act(each) for each in observations])


def evaluation(game: str, agent: str, opponent: str, n_games: int) -> Contender:
    return lambda: td.evaluate(game, agent, opponent, games=n_games).games

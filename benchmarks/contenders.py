"""Our environments under legal random play, with the observation and mask produced at every step."""

import random
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import gymnasium
import numpy as np

import throwdown_env as td
from benchmarks.race import Contender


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


def batch(game: str, n_games: int, n_steps: int = 13, seed: int = 0) -> Contender:
    games, agent = td.make_batch(game, n_games, seed), td.make_agent("random", game, seed)

    def step() -> int:
        for _ in range(n_steps):
            games.step(agent.act(games.observe()))
        return n_steps * n_games

    return step


def threads(game: str, n_games: int, n_threads: int) -> Contender:
    parts = [batch(game, n_games // n_threads, seed=seed) for seed in range(n_threads)]
    pool = ThreadPoolExecutor(n_threads)
    return lambda: sum(pool.map(lambda part: part(), parts))


def single_agent(api: str, game: str, opponent: str, n_envs: int) -> Contender:
    """Counts the learner's steps; the opponent's come on top."""
    env: Any
    if api == "sb3":
        env = td.make_sb3_env(game, n_envs, opponent, seed=0)
        env.reset()
    else:
        env = gymnasium.make_vec(f"throwdown/{game.title()}-v0", n_envs, opponent=opponent, autoreset_mode="SameStep")
        env.reset(seed=0)
    generator = np.random.default_rng(0)

    def step() -> int:
        masks = env.action_masks()
        env.step(((1 + generator.random(masks.shape, np.float32)) * masks).argmax(1))
        return n_envs

    return step


def picker_games(game: str, n_games: int) -> Contender:
    return lambda: td.evaluate(game, "just_max", "max", games=n_games).games

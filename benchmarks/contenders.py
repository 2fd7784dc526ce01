"""These contenders play our environments at random, with the observation and the mask produced at every step."""

import random
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

import throwdown_env as td
from benchmarks.race import Contender, off_the_clock

_MOST_MOVES_ACTED_ON = 60
_STEPS_OF_SEVERAL_GAMES = 32


def aec_loop(env: Any) -> Contender:
    """Play ours or PettingZoo's in the usual loop. The steps that retire a seat take time, but do not count."""
    env.reset(seed=0)
    draw = random.Random(0).random

    def play_a_game() -> int:
        n_moves = 0
        env.reset()
        for _ in env.agent_iter():
            observation, _, terminated, truncated, _ = env.last()
            if terminated or truncated:
                env.step(None)
            else:
                legal = observation["action_mask"].nonzero()[0]
                env.step(legal.item(int(draw() * len(legal))))
                n_moves += 1
        return n_moves

    return play_a_game


def single_env(env: Any) -> Contender:
    """Play in the usual loop, resets included. An environment without a mask gets any action."""
    _, info = env.reset(seed=0)
    draw = random.Random(0).random
    has_mask = "action_mask" in info
    n_actions = int(env.action_space.n)

    def play_a_game() -> int:
        _, info = env.reset()
        n_steps = 0
        is_over = False
        while not is_over:
            if has_mask:
                legal = info["action_mask"].nonzero()[0]
                action = legal.item(int(draw() * len(legal)))
            else:
                action = int(draw() * n_actions)
            _, _, terminated, truncated, info = env.step(action)
            n_steps += 1
            is_over = terminated or truncated
        return n_steps

    return play_a_game


def frames(env: Any) -> Contender:
    """Make one step, and draw its frame. A whole game of Memory would outlast a round."""
    _, info = env.reset(seed=0)
    generator = random.Random(0)
    any_action = np.ones(env.action_space.n)

    def step_and_draw() -> int:
        nonlocal info
        legal = info.get("action_mask", any_action).nonzero()[0]
        _, _, terminated, truncated, info = env.step(int(generator.choice(legal)))
        env.render()
        if terminated or truncated:
            _, info = env.reset()
        return 1

    return step_and_draw


def text_replies(game: str) -> Contender:
    """Reply once in the text environment, with one of the legal moves that it lists."""
    env = td.make_text(game)
    env.reset(seed=0)
    generator = random.Random(0)

    def reply() -> int:
        _, _, terminated, _, info = env.last()
        if terminated:
            env.reset()
            _, _, _, _, info = env.last()
        env.step(generator.choice(info["legal_moves"]))
        return 1

    return reply


def env_id(game: str) -> str:
    preset, _, _ = game.partition(":")
    family, _, _ = preset.partition("-")
    return f"throwdown/{family.title()}-v0"


def make_single(game: str, **arguments: Any) -> gymnasium.Env:
    return gymnasium.make(env_id(game), game=game, **arguments)


def _random_moves(game: str, n_threads: int | None) -> Callable[..., np.ndarray]:
    """Return what chooses the moves. Where threads are compared it is not timed, since it is the caller's work."""
    act = td.make_agent("random", game, 0).act
    return off_the_clock(act) if n_threads else act


def batch(game: str, n_games: int, n_threads: int | None = None, n_steps: int = 13) -> Contender:
    games = td.make_batch(game, n_games, 0, n_threads=n_threads or 1)
    act = _random_moves(game, n_threads)

    def step() -> int:
        for _ in range(n_steps):
            games.step(act(games.observe()))
        return n_steps * n_games

    return step


def vector_env(game: str, opponent: Any, n_envs: int, n_threads: int | None = None) -> Contender:
    """Count the learner's moves: neither the opponent's, nor the steps that only deal a game again."""
    env = gymnasium.make_vec(env_id(game), n_envs, game=game, opponent=opponent, n_threads=n_threads or 1)
    act = _random_moves(game, n_threads)
    observations, infos = env.reset(seed=0)

    def step() -> int:
        nonlocal observations, infos
        observations, _, terminated, _, infos = env.step(act(observations, infos["action_mask"]))
        return n_envs - int(np.count_nonzero(terminated))

    return step


def over_whole_games(step: Contender) -> Contender:
    """Take several games' worth of steps at once. Games of one length keep in step, and their first moves cost most."""
    return lambda: sum(step() for _ in range(_STEPS_OF_SEVERAL_GAMES))


def sb3_env(game: str, opponent: Any, n_envs: int, n_threads: int | None = None) -> Contender:
    env = td.make_sb3_env(game, n_envs, opponent, seed=0, n_threads=n_threads or 1)
    return sb3_loop(env, game, n_threads)


def sb3_loop(env: Any, game: str, n_threads: int | None = None) -> Contender:
    act = _random_moves(game, n_threads)
    observations: Any = env.reset()

    def step() -> int:
        nonlocal observations
        observations, _, _, _ = env.step(act(observations, env.action_masks()))
        return len(observations)

    return step


class OwnPolicy:
    """This is the least that a user's own opponent can do, which leaves the cost of asking it."""

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return masks / masks.sum(1, keepdims=True)


def acting(game: str, name: str) -> Contender:
    """Call `act` on one observation at a time, over the first moves of a game of its own."""
    env = td.make(game)
    agent = td.make_agent(name, game, 0)
    observations = []
    env.reset(seed=0)
    for seat in env.agent_iter(_MOST_MOVES_ACTED_ON):
        if env.terminations[seat]:
            break
        observations.append(env.observe(seat, **agent.view))
        env.step(agent.act(observations[-1]))

    def act_on_each() -> int:
        for observation in observations:
            agent.act(observation)
        return len(observations)

    return act_on_each


def evaluation(game: str, agent: str, opponent: str | None, n_games: int) -> Contender:
    """Count whole games. The search for the optimum is left out, since `exploit` times that."""
    return lambda: td.evaluate(game, agent, opponent, games=n_games, optimum=False).games


def analysis(game: str, agent: str, opponent: str | None, n_games: int) -> Contender:
    """Count whole games. Each call has a new seed, so that no drawn table has been solved before."""
    seeds = iter(range(2**31))
    return lambda: td.analyze(game, agent, opponent, games=n_games, seed=next(seeds)).games

"""The single-agent environments behind one interface, so that a check is written once for all of them."""

from typing import NamedTuple

import gymnasium
import numpy as np

import throwdown_env as td


class Step(NamedTuple):
    """One entry for each game. `infos` go with `observations`; `endings` are those of a game just ended."""

    observations: np.ndarray
    infos: list
    rewards: np.ndarray = None
    done: np.ndarray = None
    endings: dict = None  # by game: the last observation and info


def env_id(game):
    return "throwdown/Pairing-v0" if game.startswith("pairing") else "throwdown/Memory-v0"


class Driver:
    n_games = 4

    def masks(self):
        return self.env.action_masks()

    def send(self, action):
        """Step with this as the last game's action, and with legal ones for the others."""
        return self.step([*self.masks().argmax(1)[:-1].tolist(), action])


class Single(Driver):
    """Resets on the step after the end, as the next-step vector env does."""

    n_games = 1

    def __init__(self, game, **settings):
        self.env = gymnasium.make(env_id(game), game=game, **settings)
        self.space = self.env.observation_space
        self.has_ended = False

    def reset(self, seed=None, options=None):
        observation, info = self.env.reset(seed=seed, options=options)
        self.has_ended = False
        return Step(observation[None], [info], np.zeros(1), np.zeros(1, bool), {})

    def step(self, actions):
        if self.has_ended:
            return self.reset()
        observation, reward, self.has_ended, truncated, info = self.env.step(actions[0])
        assert (type(reward), type(self.has_ended), truncated) == (float, bool, False)
        endings = {0: (observation, info)} if self.has_ended else {}
        return Step(observation[None], [info], np.array([reward]), np.array([self.has_ended]), endings)

    def masks(self):
        return self.env.action_masks()[None]


class NextStep(Driver):
    mode = "NextStep"

    def __init__(self, game, **settings):
        self.env = gymnasium.make_vec(
            env_id(game), num_envs=self.n_games, game=game, autoreset_mode=self.mode, **settings
        )
        self.space = self.env.single_observation_space

    def split(self, infos):
        keys = [key for key in infos if not key.startswith(("_", "final_"))]
        return [{key: infos[key][game] for key in keys} for game in range(self.n_games)]

    def reset(self, seed=None, options=None):
        observations, infos = self.env.reset(seed=seed, options=options)
        return Step(observations, self.split(infos))

    def step(self, actions):
        observations, rewards, done, truncated, infos = self.env.step(actions)
        assert not truncated.any()
        endings = {game: self.ending(game, observations, infos) for game in np.flatnonzero(done)}
        return Step(observations, self.split(infos), rewards, done, endings)

    def ending(self, game, observations, infos):
        return observations[game], self.split(infos)[game]


class SameStep(NextStep):
    mode = "SameStep"

    def ending(self, game, observations, infos):
        assert infos["_final_obs"][game] and infos["_final_info"][game]
        return infos["final_obs"][game], self.split(infos["final_info"])[game]


class Sb3(Driver):
    def __init__(self, game, **settings):
        self.env = td.make_sb3_env(game, self.n_games, **settings)
        self.space = self.env.observation_space

    def reset(self, seed=None, options=None):
        if seed is not None:
            self.env.seed(seed)
        self.env.set_options(options)
        return Step(self.env.reset(), self.env.reset_infos)

    def step(self, actions):
        observations, rewards, done, infos = self.env.step(actions)
        endings = {game: (infos[game].pop("terminal_observation"), infos[game]) for game in np.flatnonzero(done)}
        assert all(infos[game].pop("episode") for game in endings)
        return Step(observations, infos, rewards, done, endings)

    def masks(self):
        return np.stack(self.env.env_method("action_masks"))

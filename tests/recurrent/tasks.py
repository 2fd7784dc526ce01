"""Small masked envs that have nothing to do with our games."""

import gymnasium
import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import DummyVecEnv


class Recall(gymnasium.Env):
    """A cue of 0 or 1, one to three blank steps, and then the question. Action 2 is never allowed."""

    observation_space = spaces.Box(0, 1, (3,), np.float32)
    action_space = spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.steps_left = self.np_random.integers(2), self.np_random.integers(2, 5)
        return np.eye(3, dtype=np.float32)[self.cue], {}

    def action_masks(self):
        return np.array([True, self.steps_left == 0, False])

    def step(self, action):
        assert self.action_masks()[action]
        if self.steps_left == 0:
            return np.zeros(3, np.float32), float(action == self.cue), True, False, {}
        self.steps_left -= 1
        return np.float32([0, 0, self.steps_left == 0]), 0.0, False, False, {}


class Noise(gymnasium.Env):
    """Any spaces, with masks that change at every step. A time limit ends it after five steps."""

    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = observation_space, action_space
        if isinstance(action_space, spaces.MultiBinary):
            self.sizes = [2] * action_space.n
        else:
            self.sizes = np.atleast_1d(getattr(action_space, "nvec", getattr(action_space, "n", 2))).tolist()

    def _look(self):
        self.groups = [self.np_random.permutation(size) >= 1 for size in self.sizes]
        return self.observation_space.sample()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        self.steps = 0
        return self._look(), {}

    def action_masks(self):
        return np.concatenate(self.groups)

    def step(self, action):
        assert all(group[choice] for group, choice in zip(self.groups, np.atleast_1d(action), strict=True))
        self.steps += 1
        return self._look(), 0.0, False, self.steps == 5, {}


def many(make, count):
    return DummyVecEnv([make] * count)

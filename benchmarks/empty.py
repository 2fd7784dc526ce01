"""Environments without a game, which hand out what ours do. So they show what a protocol alone costs."""

from collections import deque
from collections.abc import Iterator
from itertools import repeat
from operator import setitem
from typing import Any

import numpy as np

import throwdown_env as td


def _shapes(game: str) -> tuple[int, np.ndarray]:
    batch = td.make_batch(game, 1)
    return batch.observation.shape[1], batch.action_mask[0].copy()


class EmptyAec:
    """Two seats take turns for `n_moves`. It checks nothing, and uses none of PettingZoo's slower base class."""

    def __init__(self, game: str, n_moves: int) -> None:
        (self._size, self._mask), self._n_moves = _shapes(game), n_moves

    def reset(self, seed: int | None = None) -> None:
        self.agents, self.agent_selection, self._left = ["player_0", "player_1"], "player_0", self._n_moves
        self.rewards, self.terminations = dict.fromkeys(self.agents, 0.0), dict.fromkeys(self.agents, False)
        self.truncations = self.terminations.copy()

    def agent_iter(self) -> Iterator[str]:
        while self.agents:
            yield self.agent_selection

    def last(self) -> tuple[Any, ...]:
        agent = self.agent_selection
        observation = {"observation": np.zeros(self._size, np.float32), "action_mask": self._mask.copy()}
        info = {"action_mask": self._mask.copy(), "points": 0, "illegal_moves": 0}
        return observation, self.rewards[agent], self.terminations[agent], self.truncations[agent], info

    def step(self, action: int | None) -> None:
        self._left -= 1
        if action is None:
            self.agents.remove(self.agent_selection)
        elif not self._left:
            self.terminations = dict.fromkeys(self.agents, True)
        self.agent_selection = "player_0" if self._left % 2 == self._n_moves % 2 else "player_1"


class EmptyVecEnv:
    """New arrays and a new info for each game at each step. A game ends after `n_steps`."""

    def __init__(self, game: str, n_envs: int, n_steps: int) -> None:
        self._size, mask = _shapes(game)
        self._masks, self._ages, self._n_steps = np.tile(mask, (n_envs, 1)), np.arange(n_envs), n_steps
        info = {"action_mask": None, "points": 0, "illegal_moves": 0, "seat": 0, "TimeLimit.truncated": False}
        self._infos = [info] * n_envs

    def reset(self) -> np.ndarray:
        return np.zeros((len(self._masks), self._size), np.float32)

    def action_masks(self) -> np.ndarray:
        return self._masks.copy()

    def step(self, actions: np.ndarray) -> tuple[Any, ...]:
        self._ages += 1
        over, infos = self._ages % self._n_steps == 0, list(map(dict.copy, self._infos))
        deque(map(setitem, infos, repeat("action_mask"), self._masks.copy()), maxlen=0)
        ended = over.nonzero()[0].tolist()
        for game, last in zip(ended, np.zeros((len(ended), self._size), np.float32), strict=True):
            infos[game]["terminal_observation"], infos[game]["episode"] = last, {"r": 0.0, "l": 0, "t": 0.0}
        return self.reset(), np.zeros(len(over), np.float32), over, infos

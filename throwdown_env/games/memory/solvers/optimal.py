"""The `optimal` agent."""

import numpy as np

from throwdown_env.core.policy import OptimalPolicy
from throwdown_env.games.memory.game import Memory
from throwdown_env.games.memory.greedy import IN_KNOWN_PAIR, MATCH, SINGLE, UNSEEN
from throwdown_env.games.memory.solvers.oracle import MemoryOracle
from throwdown_env.games.memory.solvers.positions import (
    IS_NEW,
    NO_CARD,
    UP,
    checked,
    evenly,
    follows_from,
    read_observations,
)

_TIE = 1e-13  # A later kind below is turned only for more than rounding could gain.
_FIRST_FLIPS = np.array([IN_KNOWN_PAIR, UNSEEN, SINGLE])
_SECOND_FLIPS = np.array([MATCH, UNSEEN, SINGLE, IN_KNOWN_PAIR])


class OptimalMemory(OptimalPolicy):
    def __init__(self, game: Memory) -> None:
        super().__init__(game)
        self.game = game.in_view({"recall": True})
        self._oracle = MemoryOracle(game)

    @property
    def view(self) -> dict[str, bool]:
        return {"recall": True}

    def _best(self, positions: np.ndarray, kinds: np.ndarray) -> np.ndarray:
        values = self._oracle.by_kind(positions).T[kinds]
        return kinds[(values >= values.max(0) - _TIE).argmax(0)]

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        positions, kinds = read_observations(self.game, checked(self.game, self.view, observations, masks)[0])
        is_up = positions[:, UP] != NO_CARD
        seconds = positions[is_up]
        positions[:, UP] = NO_CARD
        wanted = self._best(positions, _FIRST_FLIPS)
        # Near the stall limit it matters whether the card that is up was known. Its own first flip tells.
        seconds[:, IS_NEW] = ~follows_from(wanted[is_up], seconds)
        wanted[is_up] = self._best(seconds, _SECOND_FLIPS)
        return evenly(kinds == wanted[:, None])

"""The policies that the package itself provides."""

from abc import ABC, abstractmethod

import numpy as np

State = tuple[np.ndarray, ...]  # Each part has one row for each game.


class BuiltinPolicy(ABC):
    """It is handed uint8 observations as they are, and its probabilities are not checked."""

    # These shorten the search for a best reply; see `solvers.target.Target`.
    is_deterministic = ignores_slots = ignores_order = only_compares = False

    @property
    def view(self) -> dict[str, bool]:
        return {}

    @abstractmethod
    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """(N, A), from observations (N, D) and masks (N, A)."""


class UniformPolicy(BuiltinPolicy):
    ignores_slots = ignores_order = only_compares = True

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return masks / masks.sum(1, keepdims=True)


class BuiltinRecurrentPolicy(ABC):
    """As `BuiltinPolicy`, with a state of its own."""

    @abstractmethod
    def initial_state(self, n_games: int) -> State: ...

    @abstractmethod
    def step(self, observations: np.ndarray, masks: np.ndarray, state: State) -> tuple[np.ndarray, State]: ...

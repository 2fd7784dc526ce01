"""One handcrafted agent."""

import numpy as np

from tests.toy_game.game import Draft
from throwdown_env.core.policy import BuiltinPolicy


class Highest(BuiltinPolicy):
    def __init__(self, game: Draft) -> None:
        self._layout = game.layout

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return np.eye(masks.shape[1])[np.where(masks, self._layout.part(observations, "numbers"), -2).argmax(1)]

"""Networks on the raw observation, with a logit for each action. Nothing about a game is built in."""

import numpy as np

from throwdown_env.core.game import Game
from throwdown_env.core.networks.feed_forward import FeedForwardNetwork
from throwdown_env.core.recipe import MLP
from throwdown_env.support.tensor_file import Tensors


class RawNetwork(FeedForwardNetwork):
    network, reads_all = MLP, True

    def __init__(self, game: Game, weights: Tensors) -> None:
        super().__init__(game, weights)
        self.n_features, self.n_choices = game.layout.size, game.n_actions

    def encode(self, observations: np.ndarray, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        choices = np.where(masks, np.arange(self.n_choices, dtype=np.int16), np.int16(self.n_choices))
        return observations.astype(np.float32, order="C"), choices


def networks_of(game: Game) -> dict[str, type]:
    """The built-in ones, by the name that agent files store. The game's own come first."""
    return (game.part("networks") if "networks" in game.spec.parts else {}) | {MLP: RawNetwork}

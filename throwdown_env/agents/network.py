"""Playing a trained network with NumPy alone."""

import numpy as np

from throwdown_env.agents.encoders import encoder_for
from throwdown_env.agents.policy import BuiltinPolicy
from throwdown_env.compiled import kernel
from throwdown_env.games.base import Game

Layers = list[tuple[np.ndarray, np.ndarray]]  # weights (inputs, outputs) and biases, float32

_ROWS_AT_ONCE = 1024  # Keeps the activations in the processor's cache.


@kernel
def _add_and_rectify(values: np.ndarray, bias: np.ndarray) -> None:
    for row in range(len(values)):
        for column in range(len(bias)):
            values[row, column] = max(values[row, column] + bias[column], np.float32(0))


@kernel
def _spread(logits: np.ndarray, choices: np.ndarray, counts: np.ndarray, probabilities: np.ndarray) -> None:
    """A softmax over the legal choices, each shared equally among its actions."""
    n_choices = logits.shape[1]
    for row in range(len(logits)):
        counts[:] = 0
        highest = -np.inf
        for choice in choices[row]:
            if choice < n_choices:
                counts[choice] += 1
                highest = max(highest, logits[row, choice])
        total = 0.0
        for action, choice in enumerate(choices[row]):
            if choice < n_choices:
                probabilities[row, action] = np.exp(logits[row, choice] - highest) / counts[choice]
                total += probabilities[row, action]
        for action in range(choices.shape[1]):
            probabilities[row, action] /= total


class NetworkPolicy(BuiltinPolicy):
    """An encoder and ReLU layers. `game` is the one that it was trained on, in its own view."""

    ignores_slots = ignores_order = True

    def __init__(self, game: Game, layers: Layers) -> None:
        self.game, self.layers = game, layers
        self.encoder = encoder_for(game)

    @property
    def view(self) -> dict[str, bool]:
        return self.game.view_flags

    def logits(self, features: np.ndarray) -> np.ndarray:
        for weights, bias in self.layers[:-1]:
            features = features @ weights
            _add_and_rectify(features, bias)
        weights, bias = self.layers[-1]
        return features @ weights + bias

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        probabilities = np.zeros(masks.shape)
        counts = np.empty(self.encoder.n_choices, np.int64)
        for start in range(0, len(masks), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            features, choices = self.encoder.encode(observations[rows])
            _spread(self.logits(features), choices, counts, probabilities[rows])
        return probabilities

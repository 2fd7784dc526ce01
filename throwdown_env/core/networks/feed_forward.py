"""A fixed encoder, then ReLU layers.

The encoder pools an observation into features, and groups the actions into *choices*: actions that differ only in
where a piece or card happens to lie. The layers give one logit for each choice, and its actions share it equally.
"""

from abc import abstractmethod

import numpy as np

from throwdown_env.core.kernels.compiling import inlined, kernel
from throwdown_env.core.networks.network import Network, Shapes
from throwdown_env.core.policy import masked_softmax

MAX_LEAD = 8  # In features, a larger lead counts as this one.
_ROWS_AT_ONCE = 1024  # Keeps the activations in the processor's cache.


@inlined
def hot_index(observation: np.ndarray, start: int, length: int) -> int:
    """Where the one lies in a one-hot part."""
    found = 0
    for index in range(length):
        found += index * observation[start + index]
    return min(found, length - 1)


@kernel
def _add_and_rectify(values: np.ndarray, bias: np.ndarray) -> None:
    for row in range(len(values)):
        for column in range(len(bias)):
            values[row, column] = max(values[row, column] + bias[column], np.float32(0))


@kernel
def _count(choices: np.ndarray, counts: np.ndarray) -> None:
    for row in range(len(choices)):
        for choice in choices[row]:
            if choice < counts.shape[1]:
                counts[row, choice] += 1


@kernel
def _share(by_choice: np.ndarray, choices: np.ndarray, counts: np.ndarray, by_action: np.ndarray) -> None:
    for row in range(len(choices)):
        for action, choice in enumerate(choices[row]):
            if choice < counts.shape[1]:
                by_action[row, action] = by_choice[row, choice] / counts[row, choice]


class FeedForwardNetwork(Network):
    format_version = 1
    n_features: int
    n_choices: int
    n_privileged = 0  # Features of the true state, which only the critic gets in training.

    @abstractmethod
    def encode(self, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Features (N, F) float32, and each action's choice (N, A); `n_choices` for an action not to be taken."""

    def privileged_features(self, states: np.ndarray) -> np.ndarray:
        """(N, n_privileged) float32, for each game's mover."""
        raise NotImplementedError

    def count_actions(self, choices: np.ndarray) -> np.ndarray:
        """(N, n_choices): how many actions each choice has."""
        _count(choices, counts := np.zeros((len(choices), self.n_choices), np.int16))
        return counts

    def shapes(self) -> Shapes:
        hidden = [self.weights[f"layers.{index}.bias"].size for index in range(len(self.weights) // 2 - 1)]
        widths = [self.n_features, *hidden, self.n_choices]
        shapes: Shapes = {}
        for index, width in enumerate(widths[1:]):
            shapes |= {f"layers.{index}.weights": (widths[index], width), f"layers.{index}.bias": (width,)}
        return shapes

    def logits(self, features: np.ndarray) -> np.ndarray:
        last = len(self.weights) // 2 - 1
        for index in range(last):
            features = features @ self.weights[f"layers.{index}.weights"]
            _add_and_rectify(features, self.weights[f"layers.{index}.bias"])
        return features @ self.weights[f"layers.{last}.weights"] + self.weights[f"layers.{last}.bias"]

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        probabilities = np.zeros(masks.shape)
        for start in range(0, len(masks), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            features, choices = self.encode(observations[rows])
            counts = self.count_actions(choices)
            _share(masked_softmax(self.logits(features), counts), choices, counts, probabilities[rows])
        return probabilities

"""Trained networks as policies, without torch. They are what an agent file holds."""

from abc import ABC, abstractmethod
from functools import cache
from typing import Any, ClassVar

import numpy as np

from throwdown_env.core.game import MOVER, Game
from throwdown_env.core.kernels.compiling import inlined, kernel, row, small_kernel
from throwdown_env.core.kernels.packing import pack, pack_numbers
from throwdown_env.core.kernels.sampling import by_weight
from throwdown_env.core.policy import BuiltinPolicy, Lookup
from throwdown_env.core.recipe import MLP
from throwdown_env.support.files import Tensors
from throwdown_env.support.process import OwnsArrays

Shapes = dict[str, tuple[int, ...]]
MAX_LEAD = 8  # In features, a larger lead counts as this one.
_ROWS_AT_ONCE = 1024  # Keeps the activations in the processor's cache.


class Network(BuiltinPolicy, ABC):
    """Trained weights, and the game and view that they were trained on. New features or layers need a new name."""

    network: ClassVar[str]  # its name in agent files
    format_version: ClassVar[int]  # the lowest version of agent file that can hold it
    reads_all: ClassVar[bool] = False  # It reads the whole observation, so another game's must have the same parts.

    def __init__(self, game: Game, weights: Tensors) -> None:
        self.game, self.weights = game, weights

    @property
    def view(self) -> dict[str, bool]:
        return self.game.view_flags

    @abstractmethod
    def shapes(self) -> Shapes:
        """What `weights` must hold, given the widths of their hidden layers."""


@inlined
def hot_index(observation: np.ndarray, start: int, length: int) -> int:
    """Where the one lies in a one-hot part."""
    found = 0
    for index in range(length):
        found += index * observation[start + index]
    return min(found, length - 1)


@kernel
def add_and_rectify(values: np.ndarray, bias: np.ndarray) -> None:
    for index in range(len(values)):
        for column in range(len(bias)):
            values[index, column] = max(values[index, column] + bias[column], np.float32(0))


@kernel
def _count(choices: np.ndarray, counts: np.ndarray) -> None:
    for index in range(len(choices)):
        for choice in choices[index]:
            if choice < counts.shape[1]:
                counts[index, choice] += 1


@inlined
def _share_row(logits: np.ndarray, choices: np.ndarray, counts: np.ndarray, out: np.ndarray) -> None:
    """The softmax over the choices that have actions, shared among those. It overwrites `counts`."""
    n_choices, highest, total = len(counts), -np.inf, 0.0
    counts[:] = 0
    for choice in choices:
        if choice < n_choices:
            counts[choice] += 1
            highest = max(highest, logits[choice])
    for choice in range(n_choices):
        if counts[choice]:
            weight = np.exp(np.float64(logits[choice]) - highest)
            counts[choice], total = weight / counts[choice], total + weight
    for action, choice in enumerate(choices):
        out[action] = counts[choice] / total if choice < n_choices else 0


@kernel
def _share(logits: np.ndarray, choices: np.ndarray, counts: np.ndarray, out: np.ndarray) -> None:
    for index in range(len(choices)):
        _share_row(logits[index], choices[index], counts, out[index])


@inlined
def _forward(layers: Any, features: np.ndarray, choices: np.ndarray, out: np.ndarray) -> None:
    """All layers for a batch of one, where NumPy's calls would cost more than the arithmetic."""
    weights, biases, activations, counts = layers
    inputs, n_layers = row(features, 0), len(weights)
    for layer in range(n_layers):
        outputs, (n_inputs, n_outputs) = row(activations, layer), weights[layer].shape
        for unit in range(n_outputs):
            outputs[unit] = biases[layer][unit]
        for source in range(n_inputs):
            value, own = inputs[source], row(weights[layer], source)
            if value > 0 or (layer == 0 and value):  # After the first layer, this is the ReLU.
                for unit in range(n_outputs):
                    outputs[unit] += value * own[unit]
        inputs = outputs
    _share_row(activations[n_layers - 1], choices[0], counts, out)


@small_kernel
def _forward_one(packed: Any, features: np.ndarray, choices: np.ndarray, out: np.ndarray) -> None:
    _forward(packed[0], features, choices, row(out, 0))


@cache
def _move_by(observe: Any, encode: Any) -> Any:
    @inlined
    def move(setup: Any, tables: Any, state: Any, mask: Any, room: Any, weights: Any, drawn: float) -> int:
        layers, view, settings, observations, features, choices = tables
        observations[:], features[:] = 0, 0
        observe(view, state, int(state[MOVER]), row(observations, 0))
        encode((settings,), observations, features, choices)
        _forward(layers, features, choices, weights)
        return by_weight(weights, choices.size, drawn)

    return move


class FeedForwardNetwork(OwnsArrays, Network):
    """A fixed encoder, then ReLU layers.

    The encoder pools an observation into features, and groups the actions into *choices*: actions that differ only in
    where a piece or card happens to lie. The layers give one logit for each choice, and its actions share it equally.
    """

    format_version = 1
    transient = ("_packed_weights", "_packed")
    _packed_weights: Tensors | None = None
    is_layers = True  # If not, it has its own `logits`, and is trained as the spec's `torch_module`.
    encoder: ClassVar[Any] = None  # a kernel: `(packed settings, observations, features, choices)`
    settings: Any
    choice_type: ClassVar[type] = np.int16
    n_features: int
    n_choices: int
    n_privileged = 0  # Features of the true state, which only the critic gets in training.

    def encode(self, observations: np.ndarray, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Features (N, F) float32, and each action's choice (N, A); `n_choices` for an action not to be taken."""
        features = np.zeros((len(masks), self.n_features), np.float32)
        choices: np.ndarray = np.empty(masks.shape, self.choice_type)
        type(self).encoder(pack_numbers(self.settings), observations, features, choices)
        return features, choices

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
            add_and_rectify(features, self.weights[f"layers.{index}.bias"])
        return features @ self.weights[f"layers.{last}.weights"] + self.weights[f"layers.{last}.bias"]

    def _layers(self) -> tuple[Any, ...]:
        layers = range(len(self.weights) // 2)
        weights, biases = ([self.weights[f"layers.{index}.{name}"] for index in layers] for name in ("weights", "bias"))
        activations = np.empty((len(layers), max(map(len, biases))), np.float32)
        matrices, vectors = (tuple(np.require(each, "f4", ["C", "W"]) for each in part) for part in (weights, biases))
        return matrices, vectors, activations, np.empty(self.n_choices)

    def lookup(self, game: Game, n_games: int, observe: Any) -> Lookup | None:
        """With the weights as they are now. For more games, NumPy's matrix products are faster."""
        if n_games > 1 or type(self).encoder is None:
            return None
        view = game.in_view(self.view)
        observations, features = np.empty((1, view.layout.size), np.uint8), np.empty((1, self.n_features), np.float32)
        rooms: Any = observations, features, np.empty((1, game.n_actions), self.choice_type)
        move = _move_by(observe, type(self).encoder)
        return Lookup(move, pack((self._layers(), view.offsets, self.settings, *rooms)))

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        probabilities = np.empty(masks.shape)
        if len(masks) == 1 and self.is_layers:
            if self._packed_weights is not self.weights:
                self._packed, self._packed_weights = pack(self._layers()), self.weights
            _forward_one(self._packed, *self.encode(observations, masks), probabilities)
            return probabilities
        for start in range(0, len(masks), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            features, choices = self.encode(observations[rows], masks[rows])
            _share(self.logits(features), choices, np.empty(self.n_choices), probabilities[rows])
        return probabilities


class RawNetwork(FeedForwardNetwork):
    """On the raw observation, with a logit for each action. Nothing about a game is built in."""

    network, reads_all = MLP, True

    def __init__(self, game: Game, weights: Tensors) -> None:
        super().__init__(game, weights)
        self.n_features, self.n_choices = game.layout.size, game.n_actions

    def encode(self, observations: np.ndarray, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        choices = np.where(masks, np.arange(self.n_choices, dtype=np.int16), np.int16(self.n_choices))
        return observations.astype(np.float32, order="C"), choices

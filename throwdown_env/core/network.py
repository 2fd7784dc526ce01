"""An agent file holds a trained network, and these classes play it as a policy, without torch."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import ClassVar, NamedTuple

import numpy as np

from throwdown_env.core.game import MOVER, Game
from throwdown_env.core.kernels.compiling import inlined, row
from throwdown_env.core.kernels.layers import (
    Layers,
    add_action_counts,
    add_and_rectify,
    run_layers,
    run_packed_layers,
    write_probabilities,
)
from throwdown_env.core.kernels.packing import pack, pack_numbers
from throwdown_env.core.kernels.sampling import by_weight
from throwdown_env.core.policy import Lookup, TrustedPolicy
from throwdown_env.core.recipe import MLP
from throwdown_env.support.copying import OwnsArrays
from throwdown_env.support.files import Tensors

Shapes = dict[str, tuple[int, ...]]  # of a network's weights, by name
MAX_LEAD = 8  # In features, a larger lead counts as this one.
_ROWS_AT_ONCE = 1024  # Keeps the activations in the processor's cache.


def layer_shapes(name: str, n_inputs: int, n_outputs: int) -> Shapes:
    """Return the shapes of a linear layer's weights, as torch names and stores them.

    Plain ReLU layers are stored in another format, transposed: see `FeedForwardNetwork.shapes`.
    """
    return {f"{name}.weight": (n_outputs, n_inputs), f"{name}.bias": (n_outputs,)}


@inlined
def hot_index(observation: np.ndarray, start: int, length: int) -> int:
    """Return where the one lies in a one-hot part of an observation, or 0 if the part is all zeros."""
    # Written for the processor: a sum has no branch to mispredict, as a search would.
    found = 0
    for index in range(length):
        found += index * observation[start + index]
    return min(found, length - 1)  # A part with several ones must not lead outside an array.


class Network(TrustedPolicy, ABC):
    """A network holds trained weights, and the game and view that they were trained on.

    Attributes:
        name_in_files: What agent files call it. New features or layers need a new name.
        format_version: The lowest version of agent file that can hold it.
        reads_all: Whether it reads the whole observation, so that another game's must have the same parts.
    """

    name_in_files: ClassVar[str]
    format_version: ClassVar[int]
    reads_all: ClassVar[bool] = False
    runs_user_code = False

    def __init__(self, game: Game, weights: Tensors) -> None:
        self.game = game
        self.weights = weights

    @property
    def view(self) -> dict[str, bool]:
        return self.game.view_flags

    @abstractmethod
    def shapes(self) -> Shapes:
        """Return the shapes that `weights` must have, given the widths of their hidden layers."""


class _MoveTables(NamedTuple):
    """This is all that a feed-forward network needs to move inside a kernel."""

    layers: Layers
    offsets: tuple[int, ...]  # of the view that it observes
    settings: tuple[object, ...]  # for its encoder
    # These are room for a batch of one game.
    observations: np.ndarray
    features: np.ndarray
    choices: np.ndarray


@cache
def _move_kernel(observe: Callable[..., None], encode: Callable[..., None]) -> Callable[..., int]:
    """Return the kernel of a `Lookup` that observes, encodes, runs the layers and draws an action."""

    @inlined
    def move(
        setup: tuple[object, ...],
        tables: _MoveTables,
        state: np.ndarray,
        mask: np.ndarray,
        notes: np.ndarray,
        probabilities: np.ndarray,
        drawn: float,
    ) -> int:
        tables.observations[:] = 0
        tables.features[:] = 0
        observe(tables.offsets, state, int(state[MOVER]), row(tables.observations, 0))
        packed_settings = (tables.settings,)  # A packed argument has its contents as item 0.
        encode(packed_settings, tables.observations, tables.features, tables.choices)
        run_layers(tables.layers, tables.features, tables.choices, probabilities)
        return by_weight(probabilities, tables.choices.size, drawn)

    return move


class FeedForwardNetwork(OwnsArrays, Network):
    """This network has a fixed encoder, and then ReLU layers.

    The encoder pools an observation into features, and groups the actions into *choices*: actions that differ only in
    where a piece or card happens to lie. The layers give one logit for each choice, and its actions share it equally.

    Attributes:
        has_plain_layers: Whether plain ReLU layers follow the encoder. If not, the subclass has its own `logits`, and
            is trained as the spec's `torch_module`.
        encoder: A kernel that takes `(packed settings, observations, features, choices)`, and writes the last two.
        settings: The numbers that the encoder needs.
        choice_type: The dtype in which the encoder writes the choices.
        n_privileged: The number of features of the true state, which only the critic gets in training.
    """

    format_version = 1
    has_plain_layers = True
    encoder: ClassVar[Callable[..., None] | None] = None
    settings: tuple[object, ...]
    choice_type: ClassVar[type] = np.int16
    n_features: int
    n_choices: int
    n_privileged = 0

    transient = ("_packed_weights", "_packed")
    _packed_weights: Tensors | None = None  # those from which `_packed` was made

    def encode(self, observations: np.ndarray, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the features (N, F) in float32, and each action's choice (N, A).

        An action that is not to be taken has the choice `n_choices`.
        """
        encoder = type(self).encoder  # Taken from the instance, a kernel would be bound like a method.
        assert encoder is not None
        features = np.zeros((len(masks), self.n_features), np.float32)
        choices: np.ndarray = np.empty(masks.shape, self.choice_type)
        encoder(pack_numbers(self.settings), observations, features, choices)
        return features, choices

    def privileged_features(self, states: np.ndarray) -> np.ndarray:
        """Return the critic's extra features for each game's mover, as (N, n_privileged) in float32."""
        raise NotImplementedError

    def count_actions(self, choices: np.ndarray) -> np.ndarray:
        """Return how many actions each choice has, as (N, n_choices)."""
        counts = np.zeros((len(choices), self.n_choices), np.int16)
        add_action_counts(choices, counts)
        return counts

    def shapes(self) -> Shapes:
        n_layers = len(self.weights) // 2
        hidden_widths = [self.weights[f"layers.{layer}.bias"].size for layer in range(n_layers - 1)]
        widths = [self.n_features, *hidden_widths, self.n_choices]
        shapes: Shapes = {}
        for layer, (n_inputs, n_outputs) in enumerate(pairwise(widths)):
            shapes[f"layers.{layer}.weights"] = (n_inputs, n_outputs)
            shapes[f"layers.{layer}.bias"] = (n_outputs,)
        return shapes

    def logits(self, features: np.ndarray) -> np.ndarray:
        """Return the unmasked logits of the choices, as (N, n_choices)."""
        last_layer = len(self.weights) // 2 - 1
        hidden = features
        for layer in range(last_layer):
            hidden = hidden @ self.weights[f"layers.{layer}.weights"]
            add_and_rectify(hidden, self.weights[f"layers.{layer}.bias"])
        return hidden @ self.weights[f"layers.{last_layer}.weights"] + self.weights[f"layers.{last_layer}.bias"]

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        probabilities = np.empty(masks.shape)
        if len(masks) == 1 and self.has_plain_layers:
            if self._packed_weights is not self.weights:
                self._packed = pack(self._layers_for_kernels())
                self._packed_weights = self.weights
            features, choices = self.encode(observations, masks)
            run_packed_layers(self._packed, features, choices, probabilities)
            return probabilities

        shares = np.empty(self.n_choices)
        for start in range(0, len(masks), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            features, choices = self.encode(observations[rows], masks[rows])
            write_probabilities(self.logits(features), choices, shares, probabilities[rows])
        return probabilities

    def lookup(self, game: Game, n_games: int, observe: Callable[..., None]) -> Lookup | None:
        """Return how the network moves inside a kernel, with its present weights.

        That is only for a single game. For more, NumPy's matrix products are faster.
        """
        encoder = type(self).encoder
        if n_games > 1 or encoder is None or not self.has_plain_layers:
            return None
        view = game.in_view(self.view)
        tables = _MoveTables(
            layers=self._layers_for_kernels(),
            offsets=view.offsets,
            settings=self.settings,
            observations=np.empty((1, view.layout.size), view.observation_dtype),
            features=np.empty((1, self.n_features), np.float32),
            choices=np.empty((1, game.n_actions), self.choice_type),
        )
        return Lookup(_move_kernel(observe, encoder), pack(tables))

    def _layers_for_kernels(self) -> Layers:
        def for_kernels(name: str) -> np.ndarray:
            # A kernel can index a tuple only if all its arrays are of one type, which includes these flags.
            return np.require(self.weights[name], np.float32, ["C", "W"])

        n_layers = len(self.weights) // 2
        weights = tuple(for_kernels(f"layers.{layer}.weights") for layer in range(n_layers))
        biases = tuple(for_kernels(f"layers.{layer}.bias") for layer in range(n_layers))
        widest = max(len(bias) for bias in biases)
        activations = np.empty((n_layers, widest), np.float32)
        return Layers(weights, biases, activations, shares=np.empty(self.n_choices))


class RawNetwork(FeedForwardNetwork):
    """This network reads the raw observation, and has a logit for each action. Nothing about a game is built in."""

    name_in_files = MLP
    reads_all = True

    def __init__(self, game: Game, weights: Tensors) -> None:
        super().__init__(game, weights)
        self.n_features = game.layout.size
        self.n_choices = game.n_actions

    def encode(self, observations: np.ndarray, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        actions = np.arange(self.n_choices, dtype=np.int16)
        no_choice = np.int16(self.n_choices)
        choices = np.where(masks, actions, no_choice)
        features = observations.astype(np.float32, order="C")
        return features, choices

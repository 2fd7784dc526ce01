"""These networks can play inside a kernel. Most are feed-forward: a fixed encoder, and then layers."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple

import numpy as np

from throwdown_env.core.compiled_policy import Answer, answers_kernel, lookup_by
from throwdown_env.core.game import Game
from throwdown_env.core.kernels.compiling import as_int64, flat, inlined, kernel, row
from throwdown_env.core.kernels.layers import (
    add_action_counts,
    add_and_rectify,
    as_layer,
    plain_layers,
    run_plain_layers,
    share_among_actions,
    write_probabilities,
)
from throwdown_env.core.kernels.loops import clear
from throwdown_env.core.kernels.packing import pack, pack_numbers
from throwdown_env.core.network import Network, Shapes
from throwdown_env.core.policy import Lookup
from throwdown_env.core.recipe import MLP
from throwdown_env.errors import InputError
from throwdown_env.support.copying import OwnsArrays
from throwdown_env.support.files import Tensors

_ROWS_AT_ONCE = 1024  # Keeps the activations in the processor's cache.
_MOST_WEIGHTS_IN_THE_CACHE = 2**17  # A kernel reads them for each game, and a matrix product once for many.

Encoder = Callable[[Any, np.ndarray, np.ndarray, np.ndarray, np.ndarray], None]
Forward = Callable[[Any, np.ndarray], np.ndarray]


class CompiledNetwork(OwnsArrays, Network):
    """This network can play in a kernel. It lays its weights out for that, again whenever they have been replaced."""

    transient = ("_packed_weights", "_packed")
    _packed_weights: Tensors | None = None  # those from which `_packed` was made

    @abstractmethod
    def _new_tables(self) -> tuple[Any, ...]:
        """Return the present weights as its kernels read them, with new room to work in."""

    def _packed_tables(self) -> Any:
        """Return the tables that all calls share, so a kernel that takes them must hold the GIL."""
        if self._packed_weights is not self.weights:
            self._packed = pack(self._new_tables())
            self._packed_weights = self.weights
        return self._packed

    @property
    def n_entries_read(self) -> int:
        """How many entries it may read, from the start of an observation."""
        return self.game.layout.size

    def _require_shapes(self, observations: np.ndarray, masks: np.ndarray) -> None:
        """Refuse arrays that are not this network's, since a kernel would read past their ends."""
        n_games = len(masks)
        size = self.game.layout.size
        n_actions = self.game.n_actions
        # A larger view starts with the same parts.
        fits = observations.ndim == 2 and len(observations) == n_games and observations.shape[1] >= self.n_entries_read
        if not fits or masks.shape != (n_games, n_actions):
            raise InputError(
                f"this network plays {self.game.name}, so it takes observations (N, {size}) and masks "
                f"(N, {n_actions}), not {observations.shape} and {masks.shape}"
            )


class Tables(NamedTuple):
    """A feed-forward network's answer takes these tables."""

    settings: tuple[object, ...]  # for its encoder
    layers: Any  # for its `forward`
    even_logits: np.ndarray  # zeros. With only one choice to make, they spare it the layers.
    # These are room for one game.
    features: np.ndarray
    choices: np.ndarray
    shares: np.ndarray


@inlined
def _has_several_choices(choices: np.ndarray, n_actions: int, n_choices: int) -> bool:
    lowest = n_choices
    highest = 0
    for action in range(n_actions):
        choice = as_int64(choices[action])
        lowest = min(lowest, choice)
        highest = max(highest, choice * (choice < n_choices))
    return lowest < highest


@cache
def _answer_kernel(encode: Encoder, forward: Forward) -> Answer:
    """Define the answer that encodes an observation, runs the layers and takes the softmax."""

    @inlined
    def answer(
        tables: Tables, observation: np.ndarray, mask: np.ndarray, hidden_state: np.ndarray, probabilities: np.ndarray
    ) -> None:
        features = flat(tables.features)
        choices = flat(tables.choices)
        clear(features, 0, len(tables.features))
        encode(tables.settings, observation, mask, features, choices)
        n_actions = len(tables.choices)
        if _has_several_choices(choices, n_actions, len(tables.shares)):
            logits = forward(tables.layers, features)
        else:
            logits = flat(tables.even_logits)
        share_among_actions(logits, choices, n_actions, tables.shares, probabilities)

    return answer


@cache
def _encoding_kernel(encode: Encoder) -> Callable[..., None]:
    """Define an encoder's loop over N games."""

    @kernel
    def encode_many(
        packed: tuple[Any], observations: np.ndarray, masks: np.ndarray, features: np.ndarray, choices: np.ndarray
    ) -> None:
        for index in range(len(masks)):
            encode(packed[0], row(observations, index), row(masks, index), row(features, index), row(choices, index))

    return encode_many


class FeedForwardNetwork(CompiledNetwork):
    """This network has a fixed encoder, and then layers.

    The encoder pools an observation into features, and groups the actions into *choices*: actions that differ only in
    where a piece or card happens to lie. The layers give one logit for each choice, and its actions share it equally.

    Attributes:
        has_plain_layers: Whether plain ReLU layers follow the encoder. If not, the subclass has its own `logits`, and
            is trained as the spec's `torch_module`.
        encoder: Inlined: `(settings, observation, mask, features, choices)` writes the last two for one game. The
            features start as zeros.
        forward: Inlined: `(layers, features)` returns one game's logits. It is `None` if only `logits` gives them.
        settings: The numbers that the encoder needs.
        choice_type: The dtype in which the encoder writes the choices.
        n_privileged: The number of features of the true state, which only the critic gets in training.
    """

    format_version = 1
    has_plain_layers = True
    encoder: Encoder
    forward: Forward | None = staticmethod(run_plain_layers)
    settings: tuple[object, ...]
    choice_type: ClassVar[type] = np.int16
    n_features: int
    n_choices: int
    n_privileged = 0

    def encode(self, observations: np.ndarray, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the features (N, F) in float32, and each action's choice (N, A).

        An action that is not to be taken has the choice `n_choices`.
        """
        features = np.zeros((len(masks), self.n_features), np.float32)
        choices: np.ndarray = np.empty(masks.shape, self.choice_type)
        _encoding_kernel(self.encoder)(pack_numbers(self.settings), observations, masks, features, choices)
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
        self._require_shapes(observations, masks)
        observations = np.ascontiguousarray(observations, self.game.observation_dtype)
        masks = np.ascontiguousarray(masks, np.int8)
        probabilities = np.empty(masks.shape)
        answer = self._answer_for(len(masks))
        if answer:
            answers_kernel(answer)(self._packed_tables(), observations, masks, probabilities)
            return probabilities

        shares = np.empty(self.n_choices)
        for start in range(0, len(masks), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            features, choices = self.encode(observations[rows], masks[rows])
            write_probabilities(self.logits(features), choices, shares, probabilities[rows])
        return probabilities

    def lookup(self, game: Game, n_games: int) -> Lookup | None:
        answer = self._answer_for(n_games)
        if answer is None:
            return None
        return lookup_by(answer, self._new_tables(), game.in_view(self.view))

    def _answer_for(self, n_games: int) -> Answer | None:
        """Return its answer in a kernel, unless it has none, or `logits` is faster for this many games."""
        if self.forward is None or self.in_training:
            return None
        if n_games > 1 and self.has_plain_layers and self._count_weights() > _MOST_WEIGHTS_IN_THE_CACHE:
            return None
        return _answer_kernel(self.encoder, self.forward)

    def _count_weights(self) -> int:
        return sum(array.size for array in self.weights.values())

    def _new_tables(self) -> Tables:
        return Tables(
            settings=self.settings,
            layers=self._new_layers(),
            even_logits=np.zeros(self.n_choices, np.float32),
            features=np.empty(self.n_features, np.float32),
            choices=np.empty(self.game.n_actions, self.choice_type),
            shares=np.empty(self.n_choices),
        )

    def _new_layers(self) -> tuple[Any, ...]:
        """Return the first argument of `forward`."""
        layers = []
        for index in range(len(self.weights) // 2):
            layers.append(as_layer(self.weights[f"layers.{index}.weights"], self.weights[f"layers.{index}.bias"]))
        return plain_layers(layers)


class _RawSizes(NamedTuple):
    n_entries: int  # of an observation
    n_actions: int


@inlined
def _encode_raw(
    sizes: _RawSizes, observation: np.ndarray, mask: np.ndarray, features: np.ndarray, choices: np.ndarray
) -> None:
    for entry in range(sizes.n_entries):
        features[entry] = observation[entry]
    for action in range(sizes.n_actions):
        choices[action] = action if mask[action] else sizes.n_actions


class RawNetwork(FeedForwardNetwork):
    """This network reads the raw observation, and has a logit for each action. Nothing about a game is built in."""

    name_in_files = MLP
    reads_all = True
    encoder = staticmethod(_encode_raw)

    def __init__(self, game: Game, weights: Tensors) -> None:
        super().__init__(game, weights)
        self.n_features = game.layout.size
        self.n_choices = game.n_actions
        self.settings = _RawSizes(self.n_features, self.n_choices)

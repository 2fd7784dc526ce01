"""Playing a trained recurrent network with NumPy alone. `throwdown_env.recurrent` explains and trains them."""

from abc import ABC, abstractmethod
from math import prod
from typing import ClassVar

import numpy as np
from scipy.special import expit, softmax

from throwdown_env.agents.policy import BuiltinRecurrentPolicy, State
from throwdown_env.games.base import Game
from throwdown_env.ram import refuse_unless_fits
from throwdown_env.tensor_file import Tensors

N_FLAGS = 3  # of a cell: shown, taken, face up
N_CELL_FEATURES = N_FLAGS + 3
GATE_GAIN = 4  # A gate must come very near 0 or 1, and Adam moves each weight at much the same pace.

Shapes = dict[str, tuple[int, ...]]


def summary_size(n_cells: int, observation_size: int) -> int:
    n_pairs = n_cells // 2
    return 2 * N_CELL_FEATURES + 2 * (n_pairs + 1) + observation_size - n_cells * (n_pairs + 2)


def _layer_shapes(name: str, n_inputs: int, n_outputs: int) -> Shapes:
    return {f"{name}.weight": (n_outputs, n_inputs), f"{name}.bias": (n_outputs,)}


class RecurrentNetwork(BuiltinRecurrentPolicy, ABC):
    """`game` is the one that it was trained on, in its own view. `weights` have the names that torch gave them."""

    network: ClassVar[str]

    def __init__(self, game: Game, weights: Tensors) -> None:
        self.game, self.weights = game, weights

    @property
    def view(self) -> dict[str, bool]:
        return self.game.view_flags

    @abstractmethod
    def shapes(self) -> Shapes:
        """What `weights` must hold, given the widths of their hidden layers."""

    @abstractmethod
    def logits(self, observations: np.ndarray, state: State) -> tuple[np.ndarray, State]: ...

    def _width(self, layer: str) -> int:
        return self.weights[f"{layer}.bias"].size

    def _apply(self, layer: str, inputs: np.ndarray) -> np.ndarray:
        outputs = inputs.reshape(-1, inputs.shape[-1]) @ self.weights[f"{layer}.weight"].T
        outputs += self.weights[f"{layer}.bias"]
        return outputs.reshape(*inputs.shape[:-1], outputs.shape[-1])

    def _actor_shapes(self, n_inputs: int, n_outputs: int) -> Shapes:
        width = self._width("actor.0")
        return _layer_shapes("actor.0", n_inputs, width) | _layer_shapes("actor.2", width, n_outputs)

    def _actor(self, inputs: np.ndarray) -> np.ndarray:
        return self._apply("actor.2", np.maximum(self._apply("actor.0", inputs), 0))

    def step(self, observations: np.ndarray, masks: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        logits, state = self.logits(observations.astype(np.float32), state)
        return softmax(np.where(masks != 0, logits.astype(np.float64), -np.inf), axis=1), state


class LstmNetwork(RecurrentNetwork):
    network = "lstm"

    @property
    def _size(self) -> int:
        return self.weights["lstm.bias_ih"].size // 4

    def shapes(self) -> Shapes:
        size = self._size
        return self._actor_shapes(size, self.game.n_actions) | {
            "lstm.weight_ih": (4 * size, self.game.layout.size),
            "lstm.weight_hh": (4 * size, size),
            "lstm.bias_ih": (4 * size,),
            "lstm.bias_hh": (4 * size,),
        }

    def initial_state(self, n_games: int) -> State:
        return tuple(np.zeros((n_games, self._size), np.float32) for _ in range(2))

    def logits(self, observations: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        weights, (hidden, held) = self.weights, state
        gates = observations @ weights["lstm.weight_ih"].T + hidden @ weights["lstm.weight_hh"].T
        gates += weights["lstm.bias_ih"] + weights["lstm.bias_hh"]
        # A sigmoid is a tanh of half the input, shifted; and tanh is far faster than expit.
        squashed = np.tanh(gates * np.repeat(np.array([0.5, 0.5, 1, 0.5], np.float32), self._size))
        written, kept, new, shown = np.split(squashed, 4, axis=1)
        held = ((kept + 1) * held + (written + 1) * new) / 2
        hidden = (shown + 1) / 2 * np.tanh(held)
        return self._actor(hidden), (hidden, held)


class BoardNetwork(RecurrentNetwork):
    network = "board"

    def shapes(self) -> Shapes:
        width, n_summary = self._width("cell"), summary_size(self.game.n_actions, self.game.layout.size)
        shapes = _layer_shapes("gate", N_FLAGS, 1) | _layer_shapes("cell", N_CELL_FEATURES, width)
        return shapes | self._actor_shapes(n_summary, width)

    def initial_state(self, n_games: int) -> State:
        shape = (n_games, *self.game.layout.shapes["faces"])
        refuse_unless_fits(8 * prod(shape), f"the states of {n_games:,} seats")
        return (np.zeros(shape, np.float32),)

    def logits(self, observations: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        layout = self.game.layout
        faces, taken, face_up = (layout.part(observations, name) for name in ("faces", "taken", "face_up"))
        n_pairs = faces.shape[-1]
        flags = np.stack([np.einsum("ncf->nc", faces), taken, face_up], -1)
        gates = expit(GATE_GAIN * self._apply("gate", flags))
        held = gates * faces + (1 - gates) * state[0]
        strength = np.einsum("ncf,ncf->nc", held, held)[..., None]
        others = np.stack([1 - taken, face_up], -1)
        alike = held @ (held.swapaxes(1, 2) @ others) - strength * others
        cells = np.concatenate([flags, strength, alike], -1)
        totals = np.einsum("nck,nc->nk", cells, 1 - taken)
        wholes = np.arange(n_pairs + 1, dtype=np.float32)
        counts = (totals[:, N_FLAGS], taken.sum(1) / 2)
        spread = [np.maximum(1 - abs(count[:, None] - wholes), 0) for count in counts]
        rest = observations[:, layout.starts["points"] :]
        summary = np.concatenate([np.minimum(totals, 1), totals / n_pairs, *spread, rest], 1)
        return np.einsum("nch,nh->nc", np.maximum(self._apply("cell", cells), 0), self._actor(summary)), (held,)


NETWORKS: dict[str, type[RecurrentNetwork]] = {"board": BoardNetwork, "lstm": LstmNetwork}

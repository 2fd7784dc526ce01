"""Playing a trained recurrent network with NumPy alone. `throwdown_env.recurrent` explains and trains them."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from throwdown_env.core.networks.network import Network, Shapes
from throwdown_env.core.policy import HiddenState, masked_softmax


def layer_shapes(name: str, n_inputs: int, n_outputs: int) -> Shapes:
    return {f"{name}.weight": (n_outputs, n_inputs), f"{name}.bias": (n_outputs,)}


class RecurrentNetwork(Network):
    """Its weights have the names that torch gave them."""

    format_version = 2
    sb3_policy: ClassVar[str]  # the name of the torch policy that trains it

    @staticmethod
    @abstractmethod
    def policy_kwargs(recurrent_size: int, head_size: int) -> dict[str, Any]: ...

    @abstractmethod
    def initial_state(self, n_games: int) -> HiddenState: ...

    @abstractmethod
    def logits(self, observations: np.ndarray, state: HiddenState) -> tuple[np.ndarray, HiddenState]: ...

    def _width(self, layer: str) -> int:
        return self.weights[f"{layer}.bias"].size

    def _apply(self, layer: str, inputs: np.ndarray) -> np.ndarray:
        outputs = inputs.reshape(-1, inputs.shape[-1]) @ self.weights[f"{layer}.weight"].T
        outputs += self.weights[f"{layer}.bias"]
        return outputs.reshape(*inputs.shape[:-1], outputs.shape[-1])

    def _actor_shapes(self, n_inputs: int, n_outputs: int) -> Shapes:
        width = self._width("actor.0")
        return layer_shapes("actor.0", n_inputs, width) | layer_shapes("actor.2", width, n_outputs)

    def _actor(self, inputs: np.ndarray) -> np.ndarray:
        return self._apply("actor.2", np.maximum(self._apply("actor.0", inputs), 0))

    def step(self, observations: np.ndarray, masks: np.ndarray, state: HiddenState) -> tuple[np.ndarray, HiddenState]:
        logits, state = self.logits(observations.astype(np.float32), state)
        return masked_softmax(logits, masks), state


class LstmNetwork(RecurrentNetwork):
    network, sb3_policy = "lstm", "MlpLstmPolicy"

    @staticmethod
    def policy_kwargs(recurrent_size: int, head_size: int) -> dict[str, Any]:
        return {"lstm_hidden_size": recurrent_size, "net_arch": [head_size]}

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

    def initial_state(self, n_games: int) -> HiddenState:
        return tuple(np.zeros((n_games, self._size), np.float32) for _ in range(2))

    def logits(self, observations: np.ndarray, state: HiddenState) -> tuple[np.ndarray, HiddenState]:
        weights, (hidden, cell) = self.weights, state
        gates = observations @ weights["lstm.weight_ih"].T + hidden @ weights["lstm.weight_hh"].T
        gates += weights["lstm.bias_ih"] + weights["lstm.bias_hh"]
        # A sigmoid is a tanh of half the input, shifted; and tanh is far faster than expit.
        squashed = np.tanh(gates * np.repeat(np.array([0.5, 0.5, 1, 0.5], np.float32), self._size))
        input_gate, forget_gate, candidate, output_gate = np.split(squashed, 4, axis=1)
        cell = ((forget_gate + 1) * cell + (input_gate + 1) * candidate) / 2
        hidden = (output_gate + 1) / 2 * np.tanh(cell)
        return self._actor(hidden), (hidden, cell)

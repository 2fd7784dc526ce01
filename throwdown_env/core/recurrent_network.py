"""Playing a trained recurrent network without torch. `throwdown_env.recurrent` explains and trains them."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from throwdown_env.core.kernels.sampling import masked_softmax
from throwdown_env.core.network import Network, Shapes
from throwdown_env.core.policy import HiddenState

ATTENTION_HEADS, ATTENTION_WINDOW = 4, 32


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

    def _linear(self, layer: str, inputs: np.ndarray) -> np.ndarray:
        return inputs @ self.weights[f"{layer}.weight"].T + self.weights[f"{layer}.bias"]

    def _actor(self, inputs: np.ndarray) -> np.ndarray:
        return self._linear("actor.2", np.maximum(self._linear("actor.0", inputs), 0))

    def _actor_shapes(self, n_inputs: int, n_outputs: int) -> Shapes:
        width = self._width("actor.0")
        return layer_shapes("actor.0", n_inputs, width) | layer_shapes("actor.2", width, n_outputs)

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


class AttentionNetwork(RecurrentNetwork):
    network, sb3_policy, format_version = "attention", "MlpAttentionPolicy", 3

    @staticmethod
    def policy_kwargs(recurrent_size: int, head_size: int) -> dict[str, Any]:
        return {"key_size": recurrent_size, "hidden_size": head_size}

    def shapes(self) -> Shapes:
        n_inputs, size, width = self.game.layout.size, self._width("key"), self._width("embedding")
        shapes = self._actor_shapes(width + ATTENTION_HEADS * size, self.game.n_actions)
        for name, n_outputs in (("embedding", width), ("key", size), ("query", ATTENTION_HEADS * size)):
            shapes |= layer_shapes(name, n_inputs, n_outputs)
        return shapes | {"age_bias": (ATTENTION_HEADS, ATTENTION_WINDOW)}

    def initial_state(self, n_games: int) -> HiddenState:
        past = np.zeros((n_games, ATTENTION_WINDOW - 1, self._width("key")), np.float32)
        return past, np.zeros((n_games, 1), np.float32)

    def logits(self, observations: np.ndarray, state: HiddenState) -> tuple[np.ndarray, HiddenState]:
        (past, n_past), ages = state, np.arange(ATTENTION_WINDOW)[::-1]
        keys = np.concatenate([past, self._linear("key", observations)[:, None]], 1)
        queries = self._linear("query", observations).reshape(len(keys), ATTENTION_HEADS, -1)
        scores = np.where(
            ages <= n_past[:, None], queries @ keys.swapaxes(1, 2) + self.weights["age_bias"][:, ages], -np.inf
        )
        weights = np.exp(scores - scores.max(2, keepdims=True))
        read = (weights / weights.sum(2, keepdims=True) @ keys).reshape(len(keys), -1)
        hidden = np.concatenate([np.maximum(self._linear("embedding", observations), 0), read], 1)
        return self._actor(hidden), (keys[:, 1:], n_past + 1)

"""These classes play a trained recurrent network without torch. `throwdown_env.recurrent` explains and trains them.

They do not share their code with training through `Operations`, because the two sides compute different things.
Training runs a whole sequence at once, through torch's own `LSTMCell` or one masked attention matrix, while play takes
a single step. A test holds each network here to its torch policy.
"""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from throwdown_env.core.kernels.sampling import masked_softmax
from throwdown_env.core.network import Network, Shapes, layer_shapes
from throwdown_env.core.policy import HiddenState

ATTENTION_HEADS = 4
ATTENTION_WINDOW = 32  # the observations that it attends to, with the present one

_N_GATES = 4  # of an LSTM, in torch's order: input, forget, candidate, output
# sigmoid(x) = (tanh(x / 2) + 1) / 2, and tanh is far faster than expit. Only the candidate is a plain tanh.
_GATE_SCALES = np.array([0.5, 0.5, 1, 0.5], np.float32)


class RecurrentNetwork(Network):
    """This network carries a hidden state from move to move. Its weights have the names that torch gave them.

    Attributes:
        sb3_policy: The name of the torch policy that trains it.
    """

    format_version = 2
    sb3_policy: ClassVar[str]

    @staticmethod
    @abstractmethod
    def policy_kwargs(recurrent_size: int, head_size: int) -> dict[str, object]:
        """Return the arguments that give `sb3_policy` these widths, which are a recipe's `hidden`."""

    @abstractmethod
    def initial_state(self, n_games: int) -> HiddenState:
        """Return the hidden state at the start of a game."""

    @abstractmethod
    def logits(self, observations: np.ndarray, state: HiddenState) -> tuple[np.ndarray, HiddenState]:
        """Return the unmasked logits (N, A), and the next hidden state."""

    def step(self, observations: np.ndarray, masks: np.ndarray, state: HiddenState) -> tuple[np.ndarray, HiddenState]:
        """Return each action's probability (N, A), and the next hidden state."""
        logits, next_state = self.logits(observations, state)
        return masked_softmax(logits, masks), next_state

    def _width(self, layer: str) -> int:
        return self.weights[f"{layer}.bias"].size

    def _linear(self, layer: str, inputs: np.ndarray) -> np.ndarray:
        return inputs @ self.weights[f"{layer}.weight"].T + self.weights[f"{layer}.bias"]

    def _actor(self, inputs: np.ndarray) -> np.ndarray:
        """Run the actor's head: a linear layer, a ReLU and a linear layer, which torch numbers 0, 1 and 2."""
        hidden = np.maximum(self._linear("actor.0", inputs), 0)
        return self._linear("actor.2", hidden)

    def _actor_shapes(self, n_inputs: int, n_outputs: int) -> Shapes:
        width = self._width("actor.0")
        return layer_shapes("actor.0", n_inputs, width) | layer_shapes("actor.2", width, n_outputs)


class LstmNetwork(RecurrentNetwork):
    """This network plays what `LstmPolicy` has learned. Its hidden state is the LSTM's output and its cell."""

    name_in_files = "lstm"
    sb3_policy = "MlpLstmPolicy"

    @staticmethod
    def policy_kwargs(recurrent_size: int, head_size: int) -> dict[str, object]:
        return {"lstm_hidden_size": recurrent_size, "net_arch": [head_size]}

    @property
    def _lstm_size(self) -> int:
        return self.weights["lstm.bias_ih"].size // _N_GATES

    def shapes(self) -> Shapes:
        size = self._lstm_size
        lstm_shapes: Shapes = {
            "lstm.weight_ih": (_N_GATES * size, self.game.layout.size),
            "lstm.weight_hh": (_N_GATES * size, size),
            "lstm.bias_ih": (_N_GATES * size,),
            "lstm.bias_hh": (_N_GATES * size,),
        }
        return self._actor_shapes(size, self.game.n_actions) | lstm_shapes

    def initial_state(self, n_games: int) -> HiddenState:
        hidden = np.zeros((n_games, self._lstm_size), np.float32)
        cell = np.zeros((n_games, self._lstm_size), np.float32)
        return hidden, cell

    def logits(self, observations: np.ndarray, state: HiddenState) -> tuple[np.ndarray, HiddenState]:
        observations = observations.astype(np.float32)
        hidden, cell = state
        weights = self.weights
        gates = observations @ weights["lstm.weight_ih"].T + hidden @ weights["lstm.weight_hh"].T
        gates += weights["lstm.bias_ih"] + weights["lstm.bias_hh"]
        squashed = np.tanh(gates * np.repeat(_GATE_SCALES, self._lstm_size))
        # Each gate runs from -1 to 1 here, so `(gate + 1) / 2` is its sigmoid.
        input_gate, forget_gate, candidate, output_gate = np.split(squashed, _N_GATES, axis=1)
        cell = ((forget_gate + 1) * cell + (input_gate + 1) * candidate) / 2
        hidden = (output_gate + 1) / 2 * np.tanh(cell)
        return self._actor(hidden), (hidden, cell)


class AttentionNetwork(RecurrentNetwork):
    """This network plays what `AttentionPolicy` has learned.

    Its hidden state is the keys of the past observations in the window, oldest first, and the number of moves so far.
    """

    name_in_files = "attention"
    sb3_policy = "MlpAttentionPolicy"
    format_version = 3

    @staticmethod
    def policy_kwargs(recurrent_size: int, head_size: int) -> dict[str, object]:
        return {"key_size": recurrent_size, "hidden_size": head_size}

    def shapes(self) -> Shapes:
        n_inputs = self.game.layout.size
        key_size = self._width("key")
        embedding_size = self._width("embedding")
        shapes = self._actor_shapes(embedding_size + ATTENTION_HEADS * key_size, self.game.n_actions)
        shapes |= layer_shapes("embedding", n_inputs, embedding_size)
        shapes |= layer_shapes("key", n_inputs, key_size)
        shapes |= layer_shapes("query", n_inputs, ATTENTION_HEADS * key_size)
        shapes["age_bias"] = (ATTENTION_HEADS, ATTENTION_WINDOW)
        return shapes

    def initial_state(self, n_games: int) -> HiddenState:
        past_keys = np.zeros((n_games, ATTENTION_WINDOW - 1, self._width("key")), np.float32)
        n_past = np.zeros((n_games, 1), np.float32)
        return past_keys, n_past

    def logits(self, observations: np.ndarray, state: HiddenState) -> tuple[np.ndarray, HiddenState]:
        observations = observations.astype(np.float32)
        past_keys, n_past = state
        n_games = len(observations)
        new_key = self._linear("key", observations)
        keys = np.concatenate([past_keys, new_key[:, None]], 1)  # (N, window, key_size)
        queries = self._linear("query", observations).reshape(n_games, ATTENTION_HEADS, -1)

        ages = np.arange(ATTENTION_WINDOW)[::-1]
        scores = queries @ keys.swapaxes(1, 2) + self.weights["age_bias"][:, ages]  # (N, heads, window)
        is_of_this_game = ages <= n_past[:, None]
        scores = np.where(is_of_this_game, scores, -np.inf)
        exponentials = np.exp(scores - scores.max(2, keepdims=True))
        attention = exponentials / exponentials.sum(2, keepdims=True)
        attended = (attention @ keys).reshape(n_games, -1)  # A key is also its observation's value.

        embedding = np.maximum(self._linear("embedding", observations), 0)
        logits = self._actor(np.concatenate([embedding, attended], 1))
        return logits, (keys[:, 1:], n_past + 1)

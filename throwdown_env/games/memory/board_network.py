"""The recurrent network `board` plays here, in a kernel. `board_policy.py` explains it, and trains it in torch.

It does not share its code with training through `Operations`. A step is dozens of operations on tiny arrays, and in
NumPy their calls would cost far more than the arithmetic. A test holds the kernel to the torch policy.
"""

from math import prod
from typing import NamedTuple

import numpy as np

from throwdown_env.core.kernels.compiling import inlined, kernel, row
from throwdown_env.core.kernels.packing import pack
from throwdown_env.core.network import Shapes, layer_shapes
from throwdown_env.core.policy import HiddenState
from throwdown_env.core.recurrent_network import RecurrentNetwork
from throwdown_env.errors import InputError
from throwdown_env.games.memory.game import Memory, Offsets, faces_at_cells
from throwdown_env.support.copying import OwnsArrays
from throwdown_env.support.files import Tensors
from throwdown_env.support.ram import refuse_unless_fits

# These are a cell's features. The first three, its flags, come from the observation, the rest from the hidden state.
IN_VIEW = 0  # whether this observation shows the cell's card
TAKEN = 1
FACE_UP = 2
NORM = 3  # the squared norm of the cell's vector: near 1 once its card is known
MATCHES_ON_BOARD = 4  # the sum of its vector's dot products with those of the other cells that are not taken
MATCHES_FACE_UP = 5  # the same with the other cells that are face up
N_FLAGS = 3
N_CELL_FEATURES = 6

GATE_GAIN = 4  # A gate must come very near 0 or 1, and Adam moves each weight at much the same pace.
_N_ROOM_ROWS = 6


class _Layer(NamedTuple):
    weights: np.ndarray  # (inputs, outputs)
    biases: np.ndarray


class _Parameters(NamedTuple):
    offsets: Offsets  # of the view that shows each card at its cell
    gate: _Layer
    cell: _Layer
    actor_hidden: _Layer
    actor_query: _Layer


def summary_size(n_cells: int, n_other_entries: int) -> int:
    """Count the inputs of `board`'s heads. The other entries are those of an observation that belong to no cell."""
    n_pairs = n_cells // 2
    return 2 * N_CELL_FEATURES + 2 * (n_pairs + 1) + n_other_entries


@inlined
def _apply(layer: _Layer, inputs: np.ndarray, outputs: np.ndarray) -> None:
    """Write the outputs of a linear layer."""
    n_outputs = len(layer.biases)
    for unit in range(n_outputs):
        outputs[unit] = layer.biases[unit]
    for source in range(len(layer.weights)):
        value = inputs[source]
        if value:
            weights = row(layer.weights, source)
            for unit in range(n_outputs):
                outputs[unit] += value * weights[unit]


@inlined
def _remember(
    parameters: _Parameters,
    observation: np.ndarray,
    last_hidden: np.ndarray,
    hidden: np.ndarray,
    cell_features: np.ndarray,
) -> None:
    """Write each cell's flags, and let its gate mix the card that it shows into its hidden state."""
    offsets = parameters.offsets
    gate = parameters.gate
    n_pairs = offsets.n_cells // 2
    for cell in range(offsets.n_cells):
        # The cell has these entries both in the hidden state and in the observation's `faces`.
        start = cell * n_pairs
        stop = start + n_pairs

        in_view = np.float32(0)
        for entry in range(start, stop):
            in_view += observation[offsets.faces + entry]
        features = row(cell_features, cell)
        features[IN_VIEW] = in_view
        features[TAKEN] = observation[offsets.taken + cell]
        features[FACE_UP] = observation[offsets.face_up + cell]

        gate_logit = gate.biases[0]
        for flag in range(N_FLAGS):
            gate_logit += gate.weights[flag, 0] * features[flag]
        written_share = np.float32(1 / (1 + np.exp(-GATE_GAIN * gate_logit)))
        kept_share = np.float32(1) - written_share
        for entry in range(start, stop):
            hidden[entry] = written_share * observation[offsets.faces + entry] + kept_share * last_hidden[entry]


@inlined
def _match_cells(
    n_pairs: int, hidden: np.ndarray, cell_features: np.ndarray, on_board_sum: np.ndarray, face_up_sum: np.ndarray
) -> None:
    """Write each cell's norm and its two sums of matches. The last two arguments are room for sums of vectors."""
    n_cells = len(cell_features)
    for pair in range(n_pairs):
        on_board_sum[pair] = 0
        face_up_sum[pair] = 0
    for cell in range(n_cells):
        features = row(cell_features, cell)
        is_on_board = np.float32(1) - features[TAKEN]
        is_face_up = features[FACE_UP]
        for pair in range(n_pairs):
            on_board_sum[pair] += is_on_board * hidden[cell * n_pairs + pair]
            face_up_sum[pair] += is_face_up * hidden[cell * n_pairs + pair]

    for cell in range(n_cells):
        norm = np.float32(0)
        matches_on_board = np.float32(0)
        matches_face_up = np.float32(0)
        for pair in range(n_pairs):
            value = hidden[cell * n_pairs + pair]
            norm += value * value
            matches_on_board += value * on_board_sum[pair]
            matches_face_up += value * face_up_sum[pair]
        # The sums include the cell itself, so its match with itself is taken out.
        features = row(cell_features, cell)
        features[NORM] = norm
        features[MATCHES_ON_BOARD] = matches_on_board - norm * (1 - features[TAKEN])
        features[MATCHES_FACE_UP] = matches_face_up - norm * features[FACE_UP]


@inlined
def _summarise(
    offsets: Offsets, observation: np.ndarray, observation_size: int, cell_features: np.ndarray, summary: np.ndarray
) -> None:
    """Write the actor's inputs.

    They are each feature's total over the cells not taken, both clipped and as a share, then the counts of the known
    cards and of the taken pairs, and then the rest of the observation.
    """
    n_pairs = offsets.n_cells // 2
    n_known = 0.0
    for feature in range(N_CELL_FEATURES):
        total = 0.0
        for cell in range(offsets.n_cells):
            features = row(cell_features, cell)
            total += features[feature] * (1 - features[TAKEN])
        summary[feature] = min(total, 1.0)
        summary[N_CELL_FEATURES + feature] = total / n_pairs
        if feature == NORM:
            n_known = total

    n_taken = 0.0
    for cell in range(offsets.n_cells):
        n_taken += observation[offsets.taken + cell]
    start = 2 * N_CELL_FEATURES
    for count in (n_known, n_taken / 2):  # Each is two-hot: the whole numbers on either side of it share a 1.
        for whole in range(n_pairs + 1):
            summary[start + whole] = max(1 - abs(count - whole), 0.0)
        start += n_pairs + 1

    for entry in range(observation_size - offsets.points):
        summary[start + entry] = observation[offsets.points + entry]


@kernel
def _forward(
    packed: tuple[_Parameters],
    observations: np.ndarray,
    last_hidden: np.ndarray,
    cell_features: np.ndarray,
    room: np.ndarray,
    hidden: np.ndarray,
    logits: np.ndarray,
) -> None:
    """Write the next hidden state and the logits of N games. `cell_features` and `room` are room to work in."""
    parameters = packed[0]
    offsets = parameters.offsets
    summary = row(room, 0)
    actor_hidden = row(room, 1)
    query = row(room, 2)
    embedding = row(room, 3)
    on_board_sum = row(room, 4)
    face_up_sum = row(room, 5)
    for index in range(len(observations)):
        observation = row(observations, index)
        _remember(parameters, observation, row(last_hidden, index), row(hidden, index), cell_features)
        _match_cells(offsets.n_cells // 2, row(hidden, index), cell_features, on_board_sum, face_up_sum)
        _summarise(offsets, observation, observations.shape[1], cell_features, summary)

        _apply(parameters.actor_hidden, summary, actor_hidden)
        for unit in range(len(parameters.actor_hidden.biases)):
            actor_hidden[unit] = max(actor_hidden[unit], np.float32(0))
        _apply(parameters.actor_query, actor_hidden, query)

        for cell in range(offsets.n_cells):
            _apply(parameters.cell, row(cell_features, cell), embedding)
            logit = np.float32(0)
            for unit in range(len(parameters.cell.biases)):
                logit += max(embedding[unit], np.float32(0)) * query[unit]
            row(logits, index)[cell] = logit


class BoardNetwork(OwnsArrays, RecurrentNetwork):
    """This network plays what `BoardPolicy` has learned. Its hidden state is a vector for each cell."""

    name_in_files = "board"
    sb3_policy = "BoardPolicy"
    game: Memory

    transient = ("_packed_weights", "_packed")
    _packed_weights: Tensors | None = None  # those from which `_packed` was made

    @staticmethod
    def policy_kwargs(recurrent_size: int, head_size: int) -> dict[str, object]:
        return {"cell_size": recurrent_size, "hidden_size": head_size}

    def shapes(self) -> Shapes:
        layout = self.game.layout
        n_other_entries = 0 if self.game.last_flip else layout.size - layout.starts["points"]
        cell_size = self._width("cell")
        shapes = layer_shapes("gate", N_FLAGS, 1)
        shapes |= layer_shapes("cell", N_CELL_FEATURES, cell_size)
        shapes |= self._actor_shapes(summary_size(self.game.n_cells, n_other_entries), cell_size)
        return shapes

    def initial_state(self, n_games: int) -> HiddenState:
        shape = (n_games, self.game.n_cells, self.game.n_pairs)
        n_bytes = 8 * prod(shape)  # A step holds the last hidden state and the next, both in float32.
        refuse_unless_fits(n_bytes, f"the hidden states of {n_games:,} seats")
        return (np.zeros(shape, np.float32),)

    def logits(self, observations: np.ndarray, state: HiddenState) -> tuple[np.ndarray, HiddenState]:
        layout = self.game.layout
        n_cells = self.game.n_cells
        n_pairs = self.game.n_pairs
        n_games = len(observations)
        last_hidden = np.ascontiguousarray(state[0], np.float32)
        if observations.shape != (n_games, layout.size) or last_hidden.shape != (n_games, n_cells, n_pairs):
            raise InputError(
                f"this network plays {self.game.name}, so it takes observations (N, {layout.size}) and a hidden state "
                f"(N, {n_cells}, {n_pairs}), not {observations.shape} and {last_hidden.shape}"
            )
        if self._packed_weights is not self.weights:
            self._pack_weights()

        flat_shape = (n_games, n_cells * n_pairs)
        if self.game.last_flip:  # The kernel reads the cells' parts as the other views have them.
            parts = layout.split(observations)
            faces = faces_at_cells(parts["turned"], parts["face"]).reshape(flat_shape)
            observations = np.concatenate([faces, parts["taken"], parts["face_up"]], 1)
        observations = np.ascontiguousarray(observations, np.float32)

        cell_features = np.empty((n_cells, N_CELL_FEATURES), np.float32)
        room = np.empty((_N_ROOM_ROWS, self._widest), np.float32)
        hidden = np.empty(flat_shape, np.float32)
        logits = np.empty((n_games, n_cells), np.float32)
        _forward(self._packed, observations, last_hidden.reshape(flat_shape), cell_features, room, hidden, logits)
        return logits, (hidden.reshape(last_hidden.shape),)

    def _pack_weights(self) -> None:
        layers = []
        for name in ("gate", "cell", "actor.0", "actor.2"):  # in the order of `_Parameters`
            weights = self.weights[f"{name}.weight"].T.astype(np.float32, order="C")
            biases = self.weights[f"{name}.bias"].astype(np.float32, order="C")
            layers.append(_Layer(weights, biases))
        self._widest = max(max(layer.weights.shape) for layer in layers)  # The summary alone exceeds `n_pairs`.
        self._packed = pack(_Parameters(self.game.board_view.offsets, *layers))
        self._packed_weights = self.weights

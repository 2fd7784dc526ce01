"""Memory's networks, without torch. `board_policy.py` and `equivariant_policy.py` explain theirs, and train them."""

from itertools import pairwise
from math import prod
from typing import Any

import numpy as np

from throwdown_env.core.kernels.compiling import inlined, kernel, row, scratch
from throwdown_env.core.kernels.packing import pack
from throwdown_env.core.network import MAX_LEAD, FeedForwardNetwork, RawNetwork, Shapes, hot_index
from throwdown_env.core.policy import HiddenState
from throwdown_env.core.recurrent_network import AttentionNetwork, LstmNetwork, RecurrentNetwork, layer_shapes
from throwdown_env.errors import InputError
from throwdown_env.games.memory.agents import IN_KNOWN_PAIR, MATCH, N_KINDS, SINGLE, UNAVAILABLE, UNSEEN, classify
from throwdown_env.games.memory.game import FOR_EVER, Memory, Offsets, faces_at_cells
from throwdown_env.support.files import Tensors
from throwdown_env.support.process import OwnsArrays, refuse_unless_fits

N_FLAGS = 3  # of a cell: shown, taken, face up
N_CELL_FEATURES = N_FLAGS + 3
GATE_GAIN = 4  # A gate must come very near 0 or 1, and Adam moves each weight at much the same pace.

_SHOWN, _TAKEN, _FACE_UP, _NORM, _MATCHES_ANY, _MATCHES_UP = range(N_CELL_FEATURES)
_LAYERS = "gate", "cell", "actor.0", "actor.2"

Array = np.ndarray
Layer = tuple[Array, Array]  # weights (inputs, outputs), and biases
N_WAVES = 64
_N_LEADS = 2 * MAX_LEAD + 1


def summary_size(n_cells: int, n_other_entries: int) -> int:
    """Count the inputs of `board`'s heads. The other entries are those of an observation that belong to no cell."""
    n_pairs = n_cells // 2
    return 2 * N_CELL_FEATURES + 2 * (n_pairs + 1) + n_other_entries


def require_board_view(game: Memory, network: str) -> None:
    """Refuse the view `last_flip` for a network that has no hidden state, and compares the cards that it is shown."""
    if game.last_flip:
        raise InputError(
            f"the network {network} compares the cards in view, and last_flip shows only one. "
            "Choose one with a hidden state: board, attention or lstm"
        )


@inlined
def _apply(layer: Layer, inputs: Array, outputs: Array) -> None:
    weights, biases = layer
    for unit in range(len(biases)):
        outputs[unit] = biases[unit]
    for source in range(len(weights)):
        value = inputs[source]
        if value:
            for unit in range(len(biases)):
                outputs[unit] += value * row(weights, source)[unit]


@inlined
def _remember(at: Offsets, gate: Layer, observation: Array, before: Array, hidden: Array, cells: Array) -> None:
    """Write each cell's flags, and let its gate mix what it shows into its hidden state."""
    n_pairs, (weights, bias) = at.n_cells // 2, gate
    for cell in range(at.n_cells):
        features, shown, opening = row(cells, cell), np.float32(0), bias[0]
        for entry in range(cell * n_pairs, (cell + 1) * n_pairs):
            shown += observation[at.faces + entry]
        features[_SHOWN], features[_TAKEN] = shown, observation[at.taken + cell]
        features[_FACE_UP] = observation[at.face_up + cell]
        for flag in range(N_FLAGS):
            opening += weights[flag, 0] * features[flag]
        share = np.float32(1 / (1 + np.exp(-GATE_GAIN * opening)))
        for entry in range(cell * n_pairs, (cell + 1) * n_pairs):
            hidden[entry] = share * observation[at.faces + entry] + (np.float32(1) - share) * before[entry]


@inlined
def _compare(n_pairs: int, hidden: Array, cells: Array, on_board: Array, face_up: Array) -> None:
    """Write how each cell matches itself, the others on the board, and the other that is face up."""
    for pair in range(n_pairs):
        on_board[pair] = face_up[pair] = 0
    for cell in range(len(cells)):
        is_left, is_up = np.float32(1) - row(cells, cell)[_TAKEN], row(cells, cell)[_FACE_UP]
        for pair in range(n_pairs):
            on_board[pair] += is_left * hidden[cell * n_pairs + pair]
            face_up[pair] += is_up * hidden[cell * n_pairs + pair]
    for cell in range(len(cells)):
        features = row(cells, cell)
        norm = with_any = with_up = np.float32(0)
        for pair in range(n_pairs):
            own = hidden[cell * n_pairs + pair]
            norm, with_any, with_up = norm + own * own, with_any + own * on_board[pair], with_up + own * face_up[pair]
        features[_NORM] = norm
        features[_MATCHES_ANY] = with_any - norm * (1 - features[_TAKEN])
        features[_MATCHES_UP] = with_up - norm * features[_FACE_UP]


@inlined
def _summarise(at: Offsets, observation: Array, size: int, cells: Array, summary: Array) -> None:
    n_pairs, known, taken = at.n_cells // 2, 0.0, 0.0
    for feature in range(N_CELL_FEATURES):
        total = 0.0
        for cell in range(at.n_cells):
            total += row(cells, cell)[feature] * (1 - row(cells, cell)[_TAKEN])
        summary[feature], summary[N_CELL_FEATURES + feature] = min(total, 1.0), total / n_pairs
        known = total if feature == _NORM else known
    for cell in range(at.n_cells):
        taken += observation[at.taken + cell]
    start = 2 * N_CELL_FEATURES
    for count in (known, taken / 2):  # Each is two-hot.
        for whole in range(n_pairs + 1):
            summary[start + whole] = max(1 - abs(count - whole), 0.0)
        start += n_pairs + 1
    for entry in range(size - at.points):
        summary[start + entry] = observation[at.points + entry]


@kernel
def _forward(
    packed: Any, observations: Array, before: Array, cells: Array, room: Array, hidden: Array, logits: Array
) -> None:
    at, (gate, of_cell, of_summary, of_head) = packed[0]
    summary, head, query, key = row(room, 0), row(room, 1), row(room, 2), row(room, 3)
    for index in range(len(observations)):
        observation = row(observations, index)
        _remember(at, gate, observation, row(before, index), row(hidden, index), cells)
        _compare(at.n_cells // 2, row(hidden, index), cells, query, key)
        _summarise(at, observation, observations.shape[1], cells, summary)
        _apply(of_summary, summary, head)
        for unit in range(len(of_summary[1])):
            head[unit] = max(head[unit], np.float32(0))
        _apply(of_head, head, query)
        for cell in range(at.n_cells):
            _apply(of_cell, row(cells, cell), key)
            logit = np.float32(0)
            for unit in range(len(of_cell[1])):
                logit += max(key[unit], np.float32(0)) * query[unit]
            row(logits, index)[cell] = logit


class BoardNetwork(OwnsArrays, RecurrentNetwork):
    network, sb3_policy = "board", "BoardPolicy"
    transient = ("_packed_weights", "_packed")
    _packed_weights: Tensors | None = None
    game: Memory

    @staticmethod
    def policy_kwargs(recurrent_size: int, head_size: int) -> dict[str, Any]:
        return {"cell_size": recurrent_size, "hidden_size": head_size}

    def shapes(self) -> Shapes:
        game = self.game
        n_other_entries = 0 if game.last_flip else game.layout.size - game.layout.starts["points"]
        n_summary = summary_size(game.n_cells, n_other_entries)
        width = self._width("cell")
        shapes = layer_shapes("gate", N_FLAGS, 1) | layer_shapes("cell", N_CELL_FEATURES, width)
        return shapes | self._actor_shapes(n_summary, width)

    def initial_state(self, n_games: int) -> HiddenState:
        shape = (n_games, self.game.n_cells, self.game.n_pairs)
        refuse_unless_fits(8 * prod(shape), f"the hidden states of {n_games:,} seats")
        return (np.zeros(shape, np.float32),)

    def _pack_weights(self) -> None:
        layers = tuple(
            tuple(self.weights[f"{name}.{part}"].T.astype(np.float32, order="C") for part in ("weight", "bias"))
            for name in _LAYERS
        )
        self._widest = max(max(weights.shape) for weights, _ in layers)
        self._packed = pack((self.game.board_view.offsets, layers))
        self._packed_weights = self.weights

    def logits(self, observations: np.ndarray, state: HiddenState) -> tuple[np.ndarray, HiddenState]:
        layout = self.game.layout
        n_cells = self.game.n_cells
        n_pairs = self.game.n_pairs
        count = len(observations)
        before = np.ascontiguousarray(state[0], np.float32)
        if observations.shape != (count, layout.size) or before.shape != (count, n_cells, n_pairs):
            raise InputError(
                f"this network plays {self.game.name}, so it takes observations (N, {layout.size}) and a hidden state "
                f"(N, {n_cells}, {n_pairs}), not {observations.shape} and {before.shape}"
            )
        if self._packed_weights is not self.weights:
            self._pack_weights()
        rows = (count, n_cells * n_pairs)
        if self.game.last_flip:  # The kernel reads the cells' parts as the other views have them.
            parts = layout.split(observations)
            faces = faces_at_cells(parts["turned"], parts["face"]).reshape(rows)
            observations = np.concatenate([faces, parts["taken"], parts["face_up"]], 1)
        observations = np.ascontiguousarray(observations, np.float32)
        cells = np.empty((n_cells, N_CELL_FEATURES), np.float32)
        room = np.empty((4, self._widest), np.float32)
        hidden = np.empty(rows, np.float32)
        logits = np.empty((count, n_cells), np.float32)
        _forward(self._packed, observations, before.reshape(rows), cells, room, hidden, logits)
        return logits, (hidden.reshape(before.shape),)


class EquivariantNetwork(RawNetwork):
    network, format_version, is_layers = "equivariant", 3, False

    @property
    def _actor(self) -> list[str]:
        return [f"actor.{2 * index}" for index in range(max(1, len(self.weights) // 2 - 3))]

    def shapes(self) -> Shapes:
        cells, width = self.n_choices, self.weights["cell.bias"].size
        hidden = [self.weights[f"{name}.bias"].size for name in self._actor[:-1]]
        shapes = layer_shapes("message", N_FLAGS, width) | layer_shapes("cell", N_FLAGS + width, width)
        shapes |= layer_shapes("waves", N_FLAGS, N_WAVES)
        n_rest = self.n_features - cells * (cells // 2 + 2)
        for name, sizes in zip(self._actor, pairwise([width + N_WAVES + n_rest, *hidden, width]), strict=True):
            shapes |= layer_shapes(name, *sizes)
        return shapes

    def _linear(self, name: str, inputs: np.ndarray) -> np.ndarray:
        outputs = inputs.reshape(-1, inputs.shape[-1]) @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]
        return outputs.reshape(*inputs.shape[:-1], -1)

    def logits(self, features: np.ndarray) -> np.ndarray:
        n = self.n_choices
        # In double precision the order of a sum does not show, so like cells get the same logit.
        faces, taken, face_up, rest = np.split(features.astype(float), np.cumsum([n * n // 2, n, n]), 1)
        faces = faces.reshape(-1, n, n // 2)
        flags = np.stack([faces.sum(2), taken, face_up], 2)
        messages = np.maximum(self._linear("message", flags), 0)
        received = faces @ (faces.swapaxes(1, 2) @ messages) - flags[..., :1] * messages
        cells = np.maximum(self._linear("cell", np.concatenate([flags, received], 2)), 0)
        query = np.concatenate([cells.sum(1), np.sin(self._linear("waves", flags.sum(1))), rest], 1)
        for name in self._actor[:-1]:
            query = np.maximum(self._linear(name, query), 0)
        return (cells @ self._linear(self._actor[-1], query)[..., None])[..., 0].astype(np.float32)


@kernel
def _encode(packed: Any, observations: np.ndarray, features: np.ndarray, kinds: np.ndarray) -> None:
    at, with_lead = packed[0]
    n_pairs, cell_of_pair = at.n_cells // 2, scratch(at.n_cells // 2, np.int32)
    for index in range(len(kinds)):
        observation, out, kind = row(observations, index), row(features, index), row(kinds, index)
        classify(at, FOR_EVER, observation, cell_of_pair, kind)
        is_up = taken = 0
        for cell in range(at.n_cells):
            is_up |= observation[at.face_up + cell]
            taken += observation[at.taken + cell]
            out[kind[cell]] += 1
        unseen, singles, paired = int(out[UNSEEN]), int(out[SINGLE]), int(out[IN_KNOWN_PAIR])
        unseen_faces = max(0, unseen - singles - is_up + int(out[MATCH])) // 2
        out[UNSEEN], out[SINGLE], out[IN_KNOWN_PAIR] = unseen / n_pairs, singles / n_pairs, min(paired, 1)
        out[UNAVAILABLE] = is_up
        # Counts as one-hot rows too: good play depends on exact numbers, not on rough shares.
        start = N_KINDS + 1
        for count in (unseen_faces, singles, paired // 2, taken // 2):
            out[start + min(count, n_pairs)] = 1
            start += n_pairs + 1
        if with_lead:
            best_other = 0
            for other in range(1, at.n_seats):
                best_other = max(best_other, hot_index(observation, at.points + other * (n_pairs + 1), n_pairs + 1))
            lead = hot_index(observation, at.points, n_pairs + 1) - best_other
            out[start + MAX_LEAD + max(-MAX_LEAD, min(MAX_LEAD, lead))] = 1


class CellNetwork(FeedForwardNetwork):
    """Memory with all cells treated alike: pooled over equal faces into kinds, then counted."""

    network, encoder, choice_type = "cells", _encode, np.uint8

    def __init__(self, game: Memory, weights: Tensors) -> None:
        require_board_view(game, self.network)
        super().__init__(game, weights)
        with_lead = int(game.reward == "win" and game.n_seats > 1)
        self.settings = game.without_history.offsets, with_lead
        self.n_features = N_KINDS + 1 + 4 * (game.n_pairs + 1) + with_lead * _N_LEADS
        self.n_choices = N_KINDS


NETWORKS = {
    each.network: each for each in (CellNetwork, EquivariantNetwork, BoardNetwork, LstmNetwork, AttentionNetwork)
}

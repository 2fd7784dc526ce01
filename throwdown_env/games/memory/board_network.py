"""The recurrent network `board` plays here, in a kernel. `board_policy.py` explains it, and trains it in torch.

It does not share its code with training through `Operations`. A step is dozens of operations on tiny arrays, and in
NumPy their calls would cost far more than the arithmetic. A test holds the kernel to the torch policy.

The kernels work on 16 cells at once. So the cells are the last axis of each array, which is padded with empty ones.
"""

from math import prod
from typing import NamedTuple

import numpy as np

from throwdown_env.core.compiled_network import CompiledNetwork
from throwdown_env.core.compiled_policy import lookup_by
from throwdown_env.core.game import Game
from throwdown_env.core.kernels.compiling import after, flat, inlined, row, small_kernel
from throwdown_env.core.kernels.lanes import (
    N_LANES,
    aligned_zeros,
    load,
    multiply,
    multiply_add,
    padded,
    rectified,
    spread,
    store,
    subtract,
    total_of,
)
from throwdown_env.core.kernels.layers import PlainLayers, as_layer, plain_layers, run_plain_layers
from throwdown_env.core.kernels.sampling import write_softmax
from throwdown_env.core.network import Shapes, layer_shapes
from throwdown_env.core.policy import HiddenState, Lookup
from throwdown_env.core.recurrent_network import RecurrentNetwork
from throwdown_env.errors import InputError
from throwdown_env.games.memory.game import Memory, Offsets, faces_at_cells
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


class _Tables(NamedTuple):
    """This holds the weights for the kernels, and room to work in."""

    offsets: Offsets  # of the view that shows each card at its cell
    n_other_entries: int
    written_shares: np.ndarray  # what the gate gives, by a cell's three flags
    cell_layer: np.ndarray
    cell_size: int
    actor: PlainLayers
    # These are room.
    cell_features: np.ndarray  # (features, cells)
    kept_shares: np.ndarray  # (cells,)
    is_on_board: np.ndarray  # (cells,)
    summary: np.ndarray
    logits: np.ndarray  # (cells,)


def summary_size(n_cells: int, n_other_entries: int) -> int:
    """Count the inputs of `board`'s heads. The other entries are those of an observation that belong to no cell."""
    n_pairs = n_cells // 2
    return 2 * N_CELL_FEATURES + 2 * (n_pairs + 1) + n_other_entries


@inlined
def _remember(tables: _Tables, observation: np.ndarray, hidden: np.ndarray) -> None:
    """Write each cell's flags, and let its gate mix the card that it shows into its hidden state."""
    offsets = tables.offsets
    features = tables.cell_features
    n_pairs = offsets.n_cells // 2
    width = features.shape[1]
    kept_shares = flat(tables.kept_shares)
    for cell in range(offsets.n_cells):
        face = after(observation, offsets.faces + cell * n_pairs)
        in_view = 0
        for pair in range(n_pairs):
            in_view += face[pair] != 0
        is_taken = observation[offsets.taken + cell] != 0
        is_up = observation[offsets.face_up + cell] != 0
        row(features, IN_VIEW)[cell] = in_view
        row(features, TAKEN)[cell] = is_taken
        row(features, FACE_UP)[cell] = is_up
        flat(tables.is_on_board)[cell] = 1 - is_taken
        kept_shares[cell] = 1 - flat(tables.written_shares)[4 * in_view + 2 * is_taken + is_up]

    for start in range(0, width, N_LANES):
        for pair in range(n_pairs):
            entry = pair * width + start
            store(hidden, entry, multiply(load(kept_shares, start), load(hidden, entry)))
    for cell in range(offsets.n_cells):
        if row(features, IN_VIEW)[cell]:
            face = after(observation, offsets.faces + cell * n_pairs)
            for pair in range(n_pairs):
                hidden[pair * width + cell] += (1 - kept_shares[cell]) * (face[pair] != 0)


@inlined
def _dot_product(one: np.ndarray, other: np.ndarray, width: int) -> np.float32:
    products = spread(np.float32(0))
    for start in range(0, width, N_LANES):
        products = multiply_add(load(one, start), load(other, start), products)
    return total_of(products)


@inlined
def _match_cells(tables: _Tables, hidden: np.ndarray) -> None:
    """Write each cell's norm and its two sums of matches."""
    features = tables.cell_features
    width = features.shape[1]
    is_on_board = flat(tables.is_on_board)
    is_up = row(features, FACE_UP)
    norms = row(features, NORM)
    matches_on_board = row(features, MATCHES_ON_BOARD)
    matches_face_up = row(features, MATCHES_FACE_UP)
    for sums in (norms, matches_on_board, matches_face_up):
        for start in range(0, width, N_LANES):
            store(sums, start, spread(np.float32(0)))

    for pair in range(tables.offsets.n_cells // 2):
        entries = after(hidden, pair * width)
        on_board_sum = spread(_dot_product(entries, is_on_board, width))
        face_up_sum = spread(_dot_product(entries, is_up, width))
        for start in range(0, width, N_LANES):
            own = load(entries, start)
            # The sums include the cell itself, so it is taken out.
            others_on_board = subtract(on_board_sum, multiply(own, load(is_on_board, start)))
            others_face_up = subtract(face_up_sum, multiply(own, load(is_up, start)))
            store(norms, start, multiply_add(own, own, load(norms, start)))
            store(matches_on_board, start, multiply_add(own, others_on_board, load(matches_on_board, start)))
            store(matches_face_up, start, multiply_add(own, others_face_up, load(matches_face_up, start)))


@inlined
def _summarise(tables: _Tables, observation: np.ndarray) -> None:
    """Write the actor's inputs.

    They are each feature's total over the cells not taken, both clipped and as a share, then the counts of the known
    cards and of the taken pairs, and then the rest of the observation.
    """
    offsets = tables.offsets
    features = tables.cell_features
    summary = flat(tables.summary)
    n_pairs = offsets.n_cells // 2
    width = features.shape[1]
    n_known = np.float32(0)
    for feature in range(N_CELL_FEATURES):
        total = _dot_product(row(features, feature), flat(tables.is_on_board), width)
        summary[feature] = min(total, np.float32(1))
        summary[N_CELL_FEATURES + feature] = total / np.float32(n_pairs)
        if feature == NORM:
            n_known = total

    n_taken_pairs = _dot_product(row(features, TAKEN), row(features, TAKEN), width) / np.float32(2)
    start = 2 * N_CELL_FEATURES
    for count in (n_known, n_taken_pairs):  # Each is two-hot: the whole numbers on either side of it share a 1.
        for whole in range(n_pairs + 1):
            summary[start + whole] = max(1 - abs(count - whole), 0.0)
        start += n_pairs + 1

    for entry in range(tables.n_other_entries):
        summary[start + entry] = observation[offsets.points + entry]


@inlined
def _forward(tables: _Tables, observation: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """Bring one game's hidden state up to date, and return its logits."""
    _remember(tables, observation, hidden)
    _match_cells(tables, hidden)
    _summarise(tables, observation)
    query = run_plain_layers(tables.actor, flat(tables.summary))

    features = tables.cell_features
    logits = flat(tables.logits)
    for start in range(0, features.shape[1], N_LANES):
        scores = spread(np.float32(0))
        for unit in range(tables.cell_size):
            embeddings = spread(row(tables.cell_layer, 0)[unit])
            for feature in range(N_CELL_FEATURES):
                weight = spread(row(tables.cell_layer, 1 + feature)[unit])
                embeddings = multiply_add(weight, load(row(features, feature), start), embeddings)
            scores = multiply_add(rectified(embeddings), spread(query[unit]), scores)
        store(logits, start, scores)
    return logits


@inlined
def _answer(
    tables: _Tables, observation: np.ndarray, mask: np.ndarray, hidden: np.ndarray, probabilities: np.ndarray
) -> None:
    logits = _forward(tables, observation, hidden)
    write_softmax(logits, mask, tables.offsets.n_cells, probabilities)


@small_kernel
def _write_logits(packed: tuple[_Tables], observations: np.ndarray, hidden: np.ndarray, logits: np.ndarray) -> None:
    for index in range(len(observations)):
        found = _forward(packed[0], row(observations, index), row(hidden, index))
        for cell in range(logits.shape[1]):
            row(logits, index)[cell] = found[cell]


class BoardNetwork(CompiledNetwork, RecurrentNetwork):
    """This network plays what `BoardPolicy` has learned. Its hidden state is a vector for each cell."""

    name_in_files = "board"
    sb3_policy = "BoardPolicy"
    game: Memory

    @staticmethod
    def policy_kwargs(recurrent_size: int, head_size: int) -> dict[str, object]:
        return {"cell_size": recurrent_size, "hidden_size": head_size}

    @property
    def _n_other_entries(self) -> int:
        layout = self.game.layout
        return 0 if self.game.last_flip else layout.size - layout.starts["points"]

    @property
    def _shape_of_a_hidden_state(self) -> tuple[int, int]:
        return self.game.n_pairs, padded(self.game.n_cells)

    def shapes(self) -> Shapes:
        cell_size = self._width("cell")
        shapes = layer_shapes("gate", N_FLAGS, 1)
        shapes |= layer_shapes("cell", N_CELL_FEATURES, cell_size)
        shapes |= self._actor_shapes(summary_size(self.game.n_cells, self._n_other_entries), cell_size)
        return shapes

    def initial_state(self, n_games: int) -> HiddenState:
        shape = (n_games, *self._shape_of_a_hidden_state)
        n_bytes = 8 * prod(shape)  # A step holds the last hidden state and the next, both in float32.
        refuse_unless_fits(n_bytes, f"the hidden states of {n_games:,} seats")
        return (np.zeros(shape, np.float32),)

    def logits(self, observations: np.ndarray, state: HiddenState) -> tuple[np.ndarray, HiddenState]:
        layout = self.game.layout
        n_games = len(observations)
        n_pairs, width = self._shape_of_a_hidden_state
        hidden = np.array(state[0], np.float32, order="C")  # The kernel changes this copy.
        if observations.shape != (n_games, layout.size) or hidden.shape != (n_games, n_pairs, width):
            raise InputError(
                f"this network plays {self.game.name}, so it takes observations (N, {layout.size}) and a hidden state "
                f"(N, {n_pairs}, {width}), not {observations.shape} and {hidden.shape}"
            )
        if self.game.last_flip:  # The kernel reads the cells' parts as the other views have them.
            parts = layout.split(observations)
            faces = faces_at_cells(parts["turned"], parts["face"]).reshape(n_games, self.game.n_cells * n_pairs)
            observations = np.concatenate([faces, parts["taken"], parts["face_up"]], 1)
        observations = np.ascontiguousarray(observations, np.uint8)
        logits = np.empty((n_games, self.game.n_cells), np.float32)
        _write_logits(self._packed_tables(), observations, hidden.reshape(n_games, n_pairs * width), logits)
        return logits, (hidden,)

    def lookup(self, game: Game, n_games: int) -> Lookup | None:
        if self.game.last_flip or self.in_training:
            return None
        return lookup_by(_answer, self._new_tables(), game.in_view(self.view))

    def _layer(self, name: str) -> np.ndarray:
        return as_layer(self.weights[f"{name}.weight"].T, self.weights[f"{name}.bias"])

    def _written_shares(self) -> np.ndarray:
        """Return the gate's output (pairs + 1, 2, 2) for all flags. Only nonsense shows several cards at one cell."""
        flags = np.indices((self.game.n_pairs + 1, 2, 2))
        gate_logits = np.tensordot(self.weights["gate.weight"][0], flags, 1) + self.weights["gate.bias"]
        sigmoids = (np.tanh(GATE_GAIN * gate_logits / 2) + 1) / 2
        return sigmoids.astype(np.float32)

    def _new_tables(self) -> _Tables:
        width = padded(self.game.n_cells)
        return _Tables(
            offsets=self.game.board_view.offsets,
            n_other_entries=self._n_other_entries,
            written_shares=self._written_shares(),
            cell_layer=self._layer("cell"),
            cell_size=self._width("cell"),
            actor=plain_layers([self._layer("actor.0"), self._layer("actor.2")]),
            cell_features=aligned_zeros(N_CELL_FEATURES, width),
            kept_shares=aligned_zeros(width),
            is_on_board=aligned_zeros(width),
            summary=aligned_zeros(summary_size(self.game.n_cells, self._n_other_entries)),
            logits=aligned_zeros(width),
        )

"""The network `equivariant` reads Memory's raw observation, and treats all cells alike and all faces alike.

Each cell sends a learned message to the others that show its face. From its own flags and what it receives, it gets an
embedding. The sum of those and the rest of the observation give the value, and a query that scores each cell.
The flags' own sums also pass through learned sine waves, since ReLU layers are slow to tell a count from the next.

`forward` is written once, for NumPy and for torch. `equivariant_policy.py` trains it.
"""

from itertools import pairwise

import numpy as np

from throwdown_env.core.compiled_network import RawNetwork
from throwdown_env.core.network import Shapes, layer_shapes
from throwdown_env.core.operations import Array, NumpyOperations, Operations

N_FLAGS = 3  # of a cell: in view, taken, face up
N_WAVES = 64
_N_LAYERS_BEFORE_ACTOR = 3  # `message`, `cell` and `waves`


def count_cell_entries(n_cells: int) -> int:
    """Count the entries at the start of an observation that belong to cells: `faces`, `taken` and `face_up`."""
    n_pairs = n_cells // 2
    return n_cells * n_pairs + 2 * n_cells


def _actor_layer(index: int) -> str:
    """Return the name of one of the actor's linear layers. Torch numbers the ReLUs between them too."""
    return f"actor.{2 * index}"


def forward(ops: Operations[Array], observations: Array, n_cells: int, n_actor_layers: int) -> tuple[Array, Array]:
    """Return the logits, and the summary of the board, which the critic reads."""
    n_pairs = n_cells // 2
    taken_start = n_cells * n_pairs
    face_up_start = taken_start + n_cells
    rest_start = face_up_start + n_cells
    faces = observations[:, :taken_start].reshape(-1, n_cells, n_pairs)
    in_view = faces.sum(2)[..., None]
    taken = observations[:, taken_start:face_up_start, None]
    face_up = observations[:, face_up_start:rest_start, None]
    rest = observations[:, rest_start:]
    flags = ops.concatenate([in_view, taken, face_up])  # (N, cells, N_FLAGS)

    messages = ops.relu(ops.linear("message", flags))
    messages_by_face = faces.swapaxes(1, 2) @ messages
    received = faces @ messages_by_face - in_view * messages  # A cell does not receive its own message.
    embeddings = ops.relu(ops.linear("cell", ops.concatenate([flags, received])))

    embedding_sum = embeddings.sum(1)
    waves = ops.sin(ops.linear("waves", flags.sum(1)))
    summary = ops.concatenate([embedding_sum, waves, rest])

    hidden = summary
    for index in range(n_actor_layers - 1):
        hidden = ops.relu(ops.linear(_actor_layer(index), hidden))
    query = ops.linear(_actor_layer(n_actor_layers - 1), hidden)
    return ops.dot_rows(embeddings, query), summary


class EquivariantNetwork(RawNetwork):
    """This network plays Memory in NumPy, with the weights that the module `Equivariant` has learned."""

    name_in_files = "equivariant"
    format_version = 3
    has_plain_layers = False
    forward = None

    @property
    def _n_actor_layers(self) -> int:
        n_layers = len(self.weights) // 2
        return max(1, n_layers - _N_LAYERS_BEFORE_ACTOR)

    def shapes(self) -> Shapes:
        cell_size = self.weights["cell.bias"].size
        shapes = layer_shapes("message", N_FLAGS, cell_size)
        shapes |= layer_shapes("cell", N_FLAGS + cell_size, cell_size)
        shapes |= layer_shapes("waves", N_FLAGS, N_WAVES)

        n_other_entries = self.n_features - count_cell_entries(self.n_choices)
        summary_size = cell_size + N_WAVES + n_other_entries
        n_hidden_layers = self._n_actor_layers - 1
        hidden_widths = [self.weights[f"{_actor_layer(index)}.bias"].size for index in range(n_hidden_layers)]
        for index, (n_inputs, n_outputs) in enumerate(pairwise([summary_size, *hidden_widths, cell_size])):
            shapes |= layer_shapes(_actor_layer(index), n_inputs, n_outputs)
        return shapes

    def logits(self, features: np.ndarray) -> np.ndarray:
        # In double precision the order of a sum does not show, so like cells get the same logit.
        observations = features.astype(np.float64)
        logits, _ = forward(NumpyOperations(self.weights), observations, self.n_choices, self._n_actor_layers)
        return logits.astype(np.float32)

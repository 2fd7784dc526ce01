"""The network `table` treats all rows of a table alike, and all columns alike. Both games on a table have it.

Each member has an embedding. At first it comes from features that the game chooses, such as its status and its row of
the table, pooled by sorting. In each layer, an entry of the table combines its chance with the embeddings of its row
and its column, and each member takes in the sum over its entries, and both teams' means. The entries of paired members
are left out. All of it is written once, for NumPy and for torch.
"""

from abc import abstractmethod

import numpy as np

from throwdown_env.core.game import Layout
from throwdown_env.core.network import RawNetwork, Shapes, layer_shapes
from throwdown_env.core.operations import Array, NumpyOperations, Operations

SIDES = ("own", "opponent")  # The seat's own members are the table's rows, and the opponent's its columns.
_CHANCE_SCALE = 4  # Drawn chances then have a variance of about 1.
_LEFT_OUT = 1e4  # This masks entries: added, it sorts them last, and subtracted, it makes a ReLU zero them.


def layer_sizes(n_member_features: int, widths: tuple[int, ...]) -> dict[str, tuple[int, int]]:
    """Return each linear layer's numbers of inputs and outputs, by name, in the order in which torch makes them.

    The first of `widths` is that of a member's embedding. Each further one is that of the table's entries in a layer.
    """
    member_width, *entry_widths = widths
    sizes: dict[str, tuple[int, int]] = {}
    for side in SIDES:
        sizes[f"{side}_start"] = (n_member_features, member_width)
        sizes[f"{side}_head"] = (member_width, member_width)
        sizes[f"{side}_logit"] = (member_width, 1)
    for layer, entry_width in enumerate(entry_widths):
        sizes[f"chance_{layer}"] = (1, entry_width)
        for side in SIDES:
            sizes[f"{side}_entry_{layer}"] = (member_width, entry_width)
            sizes[f"{side}_update_{layer}"] = (member_width + entry_width, member_width)
            sizes[f"{side}_teams_{layer}"] = (2 * member_width, member_width)
    return sizes


def centred(chances: Array) -> Array:
    """Scale chances so that an even one is 0, and so that the other team's are their negatives."""
    return (chances - 0.5) * _CHANCE_SCALE


def pooled_rows(ops: Operations[Array], chances: Array, other_statuses: Array, is_left_out: Array) -> Array:
    """Pool each member's row, as (N, members, members + statuses): its chances sorted, and summed by status.

    Args:
        ops: The array operations, in NumPy or in torch.
        chances: (N, members, members), centred.
        other_statuses: (N, members, statuses), one-hot, of the team whose members are the columns.
        is_left_out: (N, members), 1 for the columns that the sorted chances leave out.
    """
    sorted_chances = ops.sort(chances + _LEFT_OUT * is_left_out[:, None])
    sorted_chances = sorted_chances * (sorted_chances < _LEFT_OUT / 2)  # Those that are left out become 0.
    chances_by_status = chances @ other_statuses
    return ops.concatenate([sorted_chances, chances_by_status])


def team_means_of(ops: Operations[Array], embeddings: dict[str, Array]) -> Array:
    return ops.concatenate([embeddings[side].mean(1) for side in SIDES])


def _next_embeddings(
    ops: Operations[Array], layer: int, chances: Array, is_paired: dict[str, Array], embeddings: dict[str, Array]
) -> dict[str, Array]:
    """Run one layer: from the members to the table's entries, and back to the members."""
    sent = {}
    for side in SIDES:  # What a paired member sends makes the ReLU zero its whole row or column.
        sent[side] = ops.linear(f"{side}_entry_{layer}", embeddings[side]) - _LEFT_OUT * is_paired[side][..., None]
    from_chances = ops.linear(f"chance_{layer}", chances[..., None])
    entries = ops.relu(from_chances + sent["own"][:, :, None] + sent["opponent"][:, None])  # (N, rows, columns, W)

    team_means = team_means_of(ops, embeddings)
    updated = {}
    for side, other_sides_axis in (("own", 2), ("opponent", 1)):
        received = entries.sum(other_sides_axis)
        from_entries = ops.linear(f"{side}_update_{layer}", ops.concatenate([embeddings[side], received]))
        from_teams = ops.linear(f"{side}_teams_{layer}", team_means)
        updated[side] = embeddings[side] + ops.relu(from_entries + from_teams[:, None])
    return updated


def embed_members(
    ops: Operations[Array], chances: Array, features: dict[str, Array], is_paired: dict[str, Array], n_layers: int
) -> dict[str, Array]:
    """Return each side's embeddings (N, members, W), from its features (N, members, F) and the centred chances."""
    embeddings = {side: ops.linear(f"{side}_start", features[side]) for side in SIDES}
    for layer in range(n_layers):
        embeddings = _next_embeddings(ops, layer, chances, is_paired, embeddings)
    return embeddings


def member_logits(ops: Operations[Array], side: str, embeddings: Array) -> Array:
    """Return a logit for each member of one side, as (N, members, 1)."""
    hidden = ops.relu(ops.linear(f"{side}_head", embeddings))
    return ops.linear(f"{side}_logit", hidden)


class TableNetwork(RawNetwork):
    """This network plays in NumPy, with the weights that `TableModule` has learned. Each game has a subclass."""

    name_in_files = "table"
    format_version = 3
    has_plain_layers = False

    @staticmethod
    @abstractmethod
    def count_member_features(n_members: int) -> int:
        """Return how many features a member's embedding starts from."""

    @staticmethod
    @abstractmethod
    def forward(ops: Operations[Array], layout: Layout, observations: Array, n_layers: int) -> tuple[Array, Array]:
        """Return the logits, and both teams' mean embeddings, which the critic reads."""

    @property
    def _n_layers(self) -> int:
        n_chance_arrays = sum(name.startswith("chance_") for name in self.weights)
        return n_chance_arrays // 2  # Each layer has a weight and a bias for the chances.

    def shapes(self) -> Shapes:
        member_width = self.weights["own_start.bias"].size
        entry_widths = [self.weights[f"chance_{layer}.bias"].size for layer in range(self._n_layers)]
        n_members = self.game.layout.shapes["own"][0]
        sizes = layer_sizes(self.count_member_features(n_members), (member_width, *entry_widths))
        shapes: Shapes = {}
        for name, (n_inputs, n_outputs) in sizes.items():
            shapes |= layer_shapes(name, n_inputs, n_outputs)
        return shapes

    def logits(self, features: np.ndarray) -> np.ndarray:
        """Return the logits. This network's `features` are the observations themselves."""
        logits, _ = self.forward(NumpyOperations(self.weights), self.game.layout, features, self._n_layers)
        return logits

"""The network `table` treats all rows of the match-up table alike, and all columns alike.

Each member has an embedding. At first it comes from its status and its row of the table, pooled by sorting and by the
other team's statuses. In each layer, an entry of the table combines its chance with the embeddings of its row and its
column, and each member takes in the sum over its entries, and both teams' means. The entries of paired members are left
out. `forward` is written once, for NumPy and for torch.
"""

import numpy as np

from throwdown_env.core.game import Layout
from throwdown_env.core.network import RawNetwork, Shapes, layer_shapes
from throwdown_env.core.operations import Array, NumpyOperations, Operations
from throwdown_env.games.matchup.game import FIRST_OFFERED, IS_ACTIVE, N_STATUSES, PAIRED, SECOND_OFFERED

_SIDES = ("own", "opponent")  # The seat's own members are the table's rows, and the opponent's its columns.
_CHANCE_SCALE = 4  # Drawn chances then have a variance of about 1.
_LEFT_OUT = 1e4  # An entry that this is added to sorts last. One that it is taken from does not pass a ReLU.


def layer_sizes(n_members: int, widths: tuple[int, ...]) -> dict[str, tuple[int, int]]:
    """Return each linear layer's numbers of inputs and outputs, by name, in the order in which torch makes them.

    The first of `widths` is that of a member's embedding. Each further one is that of the table's entries in a layer.
    """
    member_width, *entry_widths = widths
    n_member_features = 2 * N_STATUSES + n_members + 1
    sizes: dict[str, tuple[int, int]] = {}
    for side in _SIDES:
        sizes[f"{side}_start"] = (n_member_features, member_width)
        sizes[f"{side}_head"] = (member_width, member_width)
        sizes[f"{side}_logit"] = (member_width, 1)
    for layer, entry_width in enumerate(entry_widths):
        sizes[f"chance_{layer}"] = (1, entry_width)
        for side in _SIDES:
            sizes[f"{side}_entry_{layer}"] = (member_width, entry_width)
            sizes[f"{side}_update_{layer}"] = (member_width + entry_width, member_width)
            sizes[f"{side}_teams_{layer}"] = (2 * member_width, member_width)
    return sizes


def _member_features(
    ops: Operations[Array], chances: Array, pairings: Array, statuses: Array, other_statuses: Array
) -> Array:
    """Return the features (N, members, F) of the team whose members are the rows of `chances` and `pairings`."""
    is_left_out = other_statuses[..., PAIRED] + other_statuses[..., IS_ACTIVE]
    sorted_chances = ops.sort(chances + _LEFT_OUT * is_left_out[:, None])
    sorted_chances = sorted_chances * (sorted_chances < _LEFT_OUT / 2)  # Those that are left out become 0.
    chances_by_status = chances @ other_statuses
    is_unpaired = 1 - statuses[..., PAIRED, None]
    pooled_row = ops.concatenate([sorted_chances, chances_by_status]) * is_unpaired
    chance_in_pairing = (chances * pairings).sum(2)[..., None]
    return ops.concatenate([statuses, pooled_row, chance_in_pairing])


def _team_means(ops: Operations[Array], embeddings: dict[str, Array]) -> Array:
    return ops.concatenate([embeddings[side].mean(1) for side in _SIDES])


def _next_embeddings(
    ops: Operations[Array], layer: int, chances: Array, statuses: dict[str, Array], embeddings: dict[str, Array]
) -> dict[str, Array]:
    """Run one layer: from the members to the table's entries, and back to the members."""
    sent = {}
    for side in _SIDES:
        is_paired = statuses[side][..., PAIRED, None]
        sent[side] = ops.linear(f"{side}_entry_{layer}", embeddings[side]) - _LEFT_OUT * is_paired
    from_chances = ops.linear(f"chance_{layer}", chances[..., None])
    entries = ops.relu(from_chances + sent["own"][:, :, None] + sent["opponent"][:, None])  # (N, rows, columns, W)

    team_means = _team_means(ops, embeddings)
    updated = {}
    for side, other_sides_axis in (("own", 2), ("opponent", 1)):
        received = entries.sum(other_sides_axis)
        from_entries = ops.linear(f"{side}_update_{layer}", ops.concatenate([embeddings[side], received]))
        from_teams = ops.linear(f"{side}_teams_{layer}", team_means)
        updated[side] = embeddings[side] + ops.relu(from_entries + from_teams[:, None])
    return updated


def _member_logits(ops: Operations[Array], side: str, embeddings: Array) -> Array:
    """Return a logit for each member of one side, as (N, members, 1)."""
    hidden = ops.relu(ops.linear(f"{side}_head", embeddings))
    return ops.linear(f"{side}_logit", hidden)


def forward(ops: Operations[Array], layout: Layout, observations: Array, n_layers: int) -> tuple[Array, Array]:
    """Return the logits, and both teams' mean embeddings, which the critic reads."""
    parts = layout.split(observations)
    chances = (parts["chances"] - 0.5) * _CHANCE_SCALE
    pairings = parts["pairings"]
    statuses = {side: parts[side] for side in _SIDES}

    own_features = _member_features(ops, chances, pairings, statuses["own"], statuses["opponent"])
    opponent_features = _member_features(
        ops, -chances.swapaxes(1, 2), pairings.swapaxes(1, 2), statuses["opponent"], statuses["own"]
    )
    embeddings = {
        "own": ops.linear("own_start", own_features),
        "opponent": ops.linear("opponent_start", opponent_features),
    }
    for layer in range(n_layers):
        embeddings = _next_embeddings(ops, layer, chances, statuses, embeddings)

    # An action reveals one of the seat's own members, or chooses one of the two that the opponent has offered.
    own_logits = _member_logits(ops, "own", embeddings["own"])
    opponent_logits = _member_logits(ops, "opponent", embeddings["opponent"])
    is_offered = statuses["opponent"][..., FIRST_OFFERED : SECOND_OFFERED + 1]
    offer_logits = (opponent_logits * is_offered).sum(1)
    logits = ops.concatenate([own_logits[..., 0], offer_logits])
    return logits, _team_means(ops, embeddings)


class TableNetwork(RawNetwork):
    """This network plays the match-up game in NumPy, with the weights that `TableModule` has learned."""

    network = "table"
    format_version = 3
    is_layers = False

    @property
    def _n_layers(self) -> int:
        n_chance_arrays = sum(name.startswith("chance_") for name in self.weights)
        return n_chance_arrays // 2  # Each layer has a weight and a bias for the chances.

    def shapes(self) -> Shapes:
        member_width = self.weights["own_start.bias"].size
        entry_widths = [self.weights[f"chance_{layer}.bias"].size for layer in range(self._n_layers)]
        n_members = self.game.layout.shapes["own"][0]
        shapes: Shapes = {}
        for name, (n_inputs, n_outputs) in layer_sizes(n_members, (member_width, *entry_widths)).items():
            shapes |= layer_shapes(name, n_inputs, n_outputs)
        return shapes

    def logits(self, features: np.ndarray) -> np.ndarray:
        logits, _ = forward(NumpyOperations(self.weights), self.game.layout, features, self._n_layers)
        return logits

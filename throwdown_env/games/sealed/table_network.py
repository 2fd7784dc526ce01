"""This module fits the network of `teams/table_network.py` to the sealed game's observations and actions."""

from throwdown_env.core.game import Layout
from throwdown_env.core.operations import Array, Operations
from throwdown_env.games.sealed.game import FREE, MEETING, N_PHASES, N_STATUSES, PAIRED
from throwdown_env.games.teams.table_network import (
    SIDES,
    TableNetwork,
    centred,
    embed_members,
    member_logits,
    pooled_rows,
    team_means_of,
)


def _member_features(
    ops: Operations[Array], chances: Array, phase: Array, statuses: Array, other_statuses: Array
) -> Array:
    """Return the features (N, members, F) of the team whose members are the rows of `chances`."""
    is_not_free = 1 - other_statuses[..., FREE]
    is_unpaired = 1 - statuses[..., PAIRED, None]
    pooled_row = pooled_rows(ops, chances, other_statuses, is_not_free) * is_unpaired
    return ops.concatenate([statuses, pooled_row, phase[:, None] * is_unpaired])


class SealedNetwork(TableNetwork):
    """A member starts from its status, its pooled row, and the phase."""

    @staticmethod
    def count_member_features(n_members: int) -> int:
        pooled_row_width = n_members + N_STATUSES
        return N_STATUSES + pooled_row_width + N_PHASES

    @staticmethod
    def forward(ops: Operations[Array], layout: Layout, observations: Array, n_layers: int) -> tuple[Array, Array]:
        parts = layout.split(observations)
        chances = centred(parts["chances"])
        phase = parts["phase"]
        own = parts["own"]
        opponent = parts["opponent"]
        features = {
            "own": _member_features(ops, chances, phase, own, opponent),
            "opponent": _member_features(ops, -chances.swapaxes(1, 2), phase, opponent, own),
        }
        is_paired = {side: parts[side][..., PAIRED] for side in SIDES}
        embeddings = embed_members(ops, chances, features, is_paired, n_layers)

        # An action is one of the seat's own members, but in the last phase one of the opponent's.
        own_logits = member_logits(ops, "own", embeddings["own"])[..., 0]
        opponent_logits = member_logits(ops, "opponent", embeddings["opponent"])[..., 0]
        is_meeting = phase[:, MEETING, None]
        logits = (1 - is_meeting) * own_logits + is_meeting * opponent_logits
        return logits, team_means_of(ops, embeddings)

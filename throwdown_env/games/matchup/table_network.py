"""This module fits the network of `teams/table_network.py` to the match-up game's observations and actions."""

from throwdown_env.core.game import Layout
from throwdown_env.core.operations import Array, Operations
from throwdown_env.games.matchup.game import FIRST_OFFERED, IS_ACTIVE, N_STATUSES, PAIRED, SECOND_OFFERED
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
    ops: Operations[Array], chances: Array, pairings: Array, statuses: Array, other_statuses: Array
) -> Array:
    """Return the features (N, members, F) of the team whose members are the rows of `chances` and `pairings`."""
    # The chance against the active member need not be sorted, since the sums by status hold it.
    is_left_out = other_statuses[..., PAIRED] + other_statuses[..., IS_ACTIVE]
    is_unpaired = 1 - statuses[..., PAIRED, None]
    pooled_row = pooled_rows(ops, chances, other_statuses, is_left_out) * is_unpaired
    chance_in_pairing = (chances * pairings).sum(2)[..., None]
    return ops.concatenate([statuses, pooled_row, chance_in_pairing])


class MatchupNetwork(TableNetwork):
    """A member starts from its status, its pooled row, and its chance in the pairing that it has."""

    @staticmethod
    def count_member_features(n_members: int) -> int:
        pooled_row_width = n_members + N_STATUSES
        return N_STATUSES + pooled_row_width + 1

    @staticmethod
    def forward(ops: Operations[Array], layout: Layout, observations: Array, n_layers: int) -> tuple[Array, Array]:
        parts = layout.split(observations)
        chances = centred(parts["chances"])
        pairings = parts["pairings"]
        own = parts["own"]
        opponent = parts["opponent"]
        features = {
            "own": _member_features(ops, chances, pairings, own, opponent),
            "opponent": _member_features(ops, -chances.swapaxes(1, 2), pairings.swapaxes(1, 2), opponent, own),
        }
        is_paired = {side: parts[side][..., PAIRED] for side in SIDES}
        embeddings = embed_members(ops, chances, features, is_paired, n_layers)

        # An action reveals one of the seat's own members, or chooses one of the two that the opponent has offered.
        own_logits = member_logits(ops, "own", embeddings["own"])
        opponent_logits = member_logits(ops, "opponent", embeddings["opponent"])
        is_offered = opponent[..., FIRST_OFFERED : SECOND_OFFERED + 1]
        offer_logits = (opponent_logits * is_offered).sum(1)
        logits = ops.concatenate([own_logits[..., 0], offer_logits])
        return logits, team_means_of(ops, embeddings)

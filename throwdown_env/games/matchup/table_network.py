"""This module fits the network of `teams/table_network.py` to the match-up game's observations and actions."""

from typing import NamedTuple

import numpy as np

from throwdown_env.core.kernels.compiling import inlined
from throwdown_env.games.matchup.game import FIRST_OFFERED, SECOND_OFFERED, UNREVEALED, Matchup
from throwdown_env.games.teams.table_features import (
    OPPONENT,
    OWN,
    FeatureLayout,
    encode_members,
    feature_layout,
    member_row,
)
from throwdown_env.games.teams.table_network import TableNetwork
from throwdown_env.support.files import Tensors

# The chance against the active member need not be sorted, since the sums by status hold it.
_SORTED_STATUSES = (UNREVEALED, FIRST_OFFERED, SECOND_OFFERED)


class _Settings(NamedTuple):
    layout: FeatureLayout
    observed_pairings: int  # where that part starts


@inlined
def _encode(
    settings: _Settings, observation: np.ndarray, mask: np.ndarray, features: np.ndarray, choices: np.ndarray
) -> None:
    layout = settings.layout
    n = layout.n_members
    encode_members(layout, observation, features)
    for member in range(n):
        for opponent in range(n):
            entry = member * n + opponent
            chance_if_paired = features[entry] * observation[settings.observed_pairings + entry]
            member_row(layout, features, OWN, member)[layout.games_own] += chance_if_paired
            member_row(layout, features, OPPONENT, opponent)[layout.games_own] -= chance_if_paired

    # An action reveals one of the seat's own members, or chooses one of the two that the opponent has offered.
    no_choice = 2 * n
    for member in range(n):
        choices[member] = member if mask[member] else no_choice
    for place in range(2):
        offered = 0
        for opponent in range(n):
            if member_row(layout, features, OPPONENT, opponent)[FIRST_OFFERED + place]:
                offered = opponent
        choices[n + place] = n + offered if mask[n + place] else no_choice


class MatchupNetwork(TableNetwork):
    """A member's row of features ends with its chance in the pairing that it has."""

    encoder = staticmethod(_encode)

    def __init__(self, game: Matchup, weights: Tensors) -> None:
        super().__init__(game, weights, feature_layout(game.layout, _SORTED_STATUSES, n_games_own=1))
        self.settings = _Settings(self.feature_layout, game.offsets.pairings)

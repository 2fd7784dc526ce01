"""This module fits the network of `teams/table_network.py` to the sealed game's observations and actions."""

from typing import NamedTuple

import numpy as np

from throwdown_env.core.kernels.compiling import inlined
from throwdown_env.games.sealed.game import FREE, MEETING, N_PHASES, PAIRED, Sealed
from throwdown_env.games.teams.table_features import FeatureLayout, encode_members, feature_layout, member_row
from throwdown_env.games.teams.table_network import TableNetwork
from throwdown_env.support.files import Tensors


class _Settings(NamedTuple):
    layout: FeatureLayout
    observed_phase: int  # where that part starts


@inlined
def _encode(
    settings: _Settings, observation: np.ndarray, mask: np.ndarray, features: np.ndarray, choices: np.ndarray
) -> None:
    layout = settings.layout
    n = layout.n_members
    encode_members(layout, observation, features)
    for side in range(2):
        for member in range(n):
            own_row = member_row(layout, features, side, member)
            is_unpaired = 1 - own_row[PAIRED]
            for phase in range(N_PHASES):
                own_row[layout.games_own + phase] = is_unpaired * observation[settings.observed_phase + phase]

    # An action is one of the seat's own members, but in the last phase one of the opponent's.
    first_choice = n if observation[settings.observed_phase + MEETING] else 0
    no_choice = 2 * n
    for action in range(n):
        choices[action] = first_choice + action if mask[action] else no_choice


class SealedNetwork(TableNetwork):
    """An unpaired member's row of features ends with the phase."""

    encoder = staticmethod(_encode)

    def __init__(self, game: Sealed, weights: Tensors) -> None:
        super().__init__(game, weights, feature_layout(game.layout, sorted_statuses=(FREE,), n_games_own=N_PHASES))
        self.settings = _Settings(self.feature_layout, game.offsets.phase)

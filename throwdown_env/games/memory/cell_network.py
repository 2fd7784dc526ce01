"""The network `cells` sorts Memory's cells into the kinds of `classify`, and sees only how many there are of each.

The choices are the kinds. The features, in order, are:

- the unseen cards and the known singles, each as a share of the board's pairs
- whether there is a known pair, whether the card that is up has a known match, and whether a card is up
- four one-hot counts: of the unseen pairs, the known singles, the known pairs and the taken pairs
- where a win is what pays, the lead, one-hot
"""

from typing import NamedTuple

import numpy as np

from throwdown_env.core.compiled_network import FeedForwardNetwork
from throwdown_env.core.kernels.compiling import inlined, scratch
from throwdown_env.core.network import MAX_LEAD, hot_index
from throwdown_env.errors import InputError
from throwdown_env.games.memory.game import FOR_EVER, Memory, Offsets
from throwdown_env.games.memory.kinds import IN_KNOWN_PAIR, MATCH, N_KINDS, SINGLE, UNAVAILABLE, UNSEEN, classify
from throwdown_env.support.files import Tensors

_CARD_IS_UP = UNAVAILABLE  # The count of that kind is not a feature, and this takes its place.
_FIRST_COUNT = N_KINDS + 1
_N_COUNTS = 4
_N_LEADS = 2 * MAX_LEAD + 1


class _Settings(NamedTuple):
    offsets: Offsets
    has_lead: int  # 0 or 1, since a bool cannot be packed


def require_board_view(game: Memory, network: str) -> None:
    """Refuse the view `last_flip` for a network that has no hidden state, and compares the cards that it is shown."""
    if game.last_flip:
        raise InputError(
            f"the network {network} compares the cards in view, and last_flip shows only one. "
            "Choose one with a hidden state: board, attention or lstm"
        )


@inlined
def _clipped_lead(offsets: Offsets, observation: np.ndarray) -> int:
    """Return the seat's lead over the best of the others, within `MAX_LEAD` either way."""
    n_scores = offsets.n_cells // 2 + 1
    best_other_points = 0
    for other in range(1, offsets.n_seats):
        other_points = hot_index(observation, offsets.points + other * n_scores, n_scores)
        best_other_points = max(best_other_points, other_points)
    lead = hot_index(observation, offsets.points, n_scores) - best_other_points
    return max(-MAX_LEAD, min(MAX_LEAD, lead))


@inlined
def _encode(
    settings: _Settings, observation: np.ndarray, mask: np.ndarray, features: np.ndarray, kinds: np.ndarray
) -> None:
    """Write the features, which start as zeros, and each cell's kind."""
    offsets, has_lead = settings
    n_pairs = offsets.n_cells // 2
    cell_of_pair = scratch(n_pairs, np.int32)
    classify(offsets, FOR_EVER, observation, cell_of_pair, kinds)

    # At first, a kind's feature counts its cells.
    card_is_up = 0
    n_taken = 0
    for cell in range(offsets.n_cells):
        card_is_up |= observation[offsets.face_up + cell]
        n_taken += observation[offsets.taken + cell]
        features[kinds[cell]] += 1
    n_unseen = int(features[UNSEEN])
    n_single = int(features[SINGLE])
    n_in_known_pairs = int(features[IN_KNOWN_PAIR])
    n_matches = int(features[MATCH])
    # Each single card has an unseen partner, and so has a card that is up, unless its match is known.
    n_unseen_pairs = max(0, n_unseen - n_single - card_is_up + n_matches) // 2

    features[UNSEEN] = n_unseen / n_pairs
    features[SINGLE] = n_single / n_pairs
    features[IN_KNOWN_PAIR] = min(n_in_known_pairs, 1)
    features[MATCH] = n_matches
    features[_CARD_IS_UP] = card_is_up

    # The counts are one-hot too: good play depends on exact numbers, not on rough shares.
    start = _FIRST_COUNT
    for count in (n_unseen_pairs, n_single, n_in_known_pairs // 2, n_taken // 2):
        features[start + min(count, n_pairs)] = 1
        start += n_pairs + 1
    if has_lead:
        features[start + MAX_LEAD + _clipped_lead(offsets, observation)] = 1


class CellNetwork(FeedForwardNetwork):
    """This network plays Memory with all cells of one kind treated alike."""

    name_in_files = "cells"
    encoder = staticmethod(_encode)
    choice_type = np.uint8

    def __init__(self, game: Memory, weights: Tensors) -> None:
        require_board_view(game, self.name_in_files)
        super().__init__(game, weights)
        has_lead = game.reward == "win" and game.n_seats > 1
        self.settings = _Settings(game.without_history.offsets, int(has_lead))
        self.n_choices = N_KINDS
        self.n_features = _FIRST_COUNT + _N_COUNTS * (game.n_pairs + 1)
        if has_lead:
            self.n_features += _N_LEADS

    @property
    def n_entries_read(self) -> int:
        """It ignores the later parts, so it also plays games whose stall limit takes fewer bits."""
        return self.game.layout.starts["to_move"]

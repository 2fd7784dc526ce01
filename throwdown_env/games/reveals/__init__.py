"""What the pairing game and the match-up game share: the order of reveals and pairings. This file needs no Numba."""

import numpy as np

from throwdown_env.core.solving import RowOracle

# The state row. Columns 0 and 1 are MOVER and OVER.
PHASE = 2
ACTIVE = 3
OFFER = 4  # two columns
FIRST_OFFERED_SLOT = 6
N_REVEALED = 7
POINTS = 8  # two columns
# Then, for n pieces: both hands (2n); when each piece was revealed, counted from 1, or 0 (2n);
# and which offered piece each pairing chose (n).
HANDS = 10

OPENING, FIRST_REVEAL, SECOND_REVEAL, PAIRING = range(4)
N_PHASES = 4


_KIND_OF_PHASE = np.array([0, 1, 1, 2])  # An offer takes two reveals.

ORDER_OF_PLAY = (
    "{opener} puts up one {piece}, which becomes the active {piece}. Then, again and again: the other player offers "
    "two {piece}s, one move each; the owner of the active {piece} chooses which of the two it is paired with; and the "
    "one that was not chosen becomes the active {piece}, so the roles swap. The last two {piece}s are paired "
    "without a choice."
)


class RevealsOracle(RowOracle):
    """There is one kind of mistake for each kind of decision."""

    mistake_kinds = ("opening", "offer", "pairing")

    def mistakes(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        return _KIND_OF_PHASE[rows[:, PHASE].astype(int), None].repeat(values.shape[1], 1)

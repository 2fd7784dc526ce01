"""The pairing game and the match-up game share an order of reveals and pairings, and the state row that tracks it.

`rules.py` has the moves. This file has the columns of the state row, and needs no Numba. Kernels reach the fields
through `state.py`, and NumPy code reaches them through `rows.py`.
"""

import numpy as np

from throwdown_env.core.solving import RowOracle

# A phase says what the mover is to do: open, offer a first piece, offer a second one, or choose a pairing.
OPENING, FIRST_REVEAL, SECOND_REVEAL, PAIRING = range(4)
N_PHASES = 4

# The state row. Columns 0 and 1 are MOVER and OVER. The pieces on the table are not cleared when they leave it, so
# only the phase tells which of them count.
PHASE = 2
ACTIVE = 3  # the piece that waits to be paired
OFFER = 4  # two columns: the pieces that are offered against it
FIRST_OFFERED_SLOT = 6  # where the first of them lay in its hand
N_REVEALED = 7  # by both seats together
POINTS = 8  # two columns, by seat
# From here on, with n pieces in a hand, the row has three fields:
#   2n columns, by seat and slot: the pieces of both hands;
#   2n columns, by seat and slot: each piece's reveal number, which counts from 1 and is 0 until it is revealed;
#   n columns, by pairing: its choice, which is 0 for the first offered piece and 1 for the second.
HANDS = 10

ORDER_OF_PLAY = (
    "{opener} puts up one {piece}, which becomes the active {piece}. Then, again and again: the other player offers "
    "two {piece}s, one move each; the owner of the active {piece} chooses which of the two it is paired with; and the "
    "one that was not chosen becomes the active {piece}, so the roles swap. The last two {piece}s are paired "
    "without a choice."
)

_MISTAKE_KIND_BY_PHASE = np.array([0, 1, 1, 2])  # An offer takes two reveals.


class RevealsOracle(RowOracle):
    """This oracle tells mistakes apart by the kind of decision in which they are made."""

    mistake_kinds = ("opening", "offer", "pairing")

    def mistakes(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        phases = rows[:, PHASE].astype(int)
        n_actions = values.shape[1]
        return _MISTAKE_KIND_BY_PHASE[phases, None].repeat(n_actions, axis=1)

"""The pairing game and the match-up game share an order of reveals and pairings, and the state row that tracks it.

Each seat holds n *pieces*, one in each *slot* of its hand. A piece is an index: of a number in the pairing game's deck,
or of a team's member in the match-up game. A *pairing* is the meeting of a piece of each seat, and each game scores it
in its own way. The seats reveal their pieces in the order 0, 1 1, 0 0, 1 1 and so on, if seat 0 opens.

- This file has the phases, the row's columns, and the oracles' base. It needs no Numba.
- `rules.py` has the moves, and `jax_rules.py` has them in JAX.
- Kernels reach the row's fields through `state.py`, and NumPy code reaches them through `rows.py`.
- `text.py` tells a language model the order of play, and what it is to do.
- `mixture_graph.py` serves both games' searches for a best response to a mixture.
"""

import numpy as np

from throwdown_env.core.solving import RowOracle

# A phase says what the mover is to do: open, offer a first piece, offer a second one, or choose a pairing. The
# last three repeat. A phase's number is also the count of the pieces on the table: the active one and those on offer.
OPENING, FIRST_REVEAL, SECOND_REVEAL, PAIRING = range(4)
N_PHASES = 4

# The state row. Columns 0 and 1 are MOVER and OVER. The pieces on the table are not cleared when they leave it, so
# only the phase tells which of them count.
PHASE = 2
ACTIVE = 3  # the piece that waits to be paired
OFFER = 4  # two columns: the pieces that are offered against it
FIRST_OFFERED_SLOT = 6  # where the first of them lay in its hand, which the pairing game shows to its owner
N_REVEALED = 7  # by both seats together
POINTS = 8  # two columns, by seat
# From here on, with n pieces in a hand, the row has three fields:
#   2n columns, by seat and slot: the pieces of both hands;
#   2n columns, by seat and slot: each piece's reveal number, which counts from 1 and is 0 until it is revealed;
#   n columns, by pairing: its choice, which is 0 for the first offered piece and 1 for the second. It is also
#   0 until the pairing is made, and for the last pairing, which has no choice.
HANDS = 10


_MISTAKE_KIND_BY_PHASE = np.array([0, 1, 1, 2])  # An offer takes two reveals.


class RevealsOracle(RowOracle):
    """This oracle tells mistakes apart by the kind of decision in which they are made."""

    mistake_kinds = ("opening", "offer", "pairing")

    def mistakes(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return the kind of mistake that each action would be, as (rows, actions) indexes into `mistake_kinds`."""
        phases = rows[:, PHASE].astype(int)
        n_actions = values.shape[1]
        return _MISTAKE_KIND_BY_PHASE[phases, None].repeat(n_actions, axis=1)

"""The pairing game's state row (uint8), and the tuples that its kernels take.

A piece is stored as its rank: its index in the sorted deck.
"""

from typing import NamedTuple

import numpy as np

# Columns 0 and 1 are MOVER and OVER.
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


class Setup(NamedTuple):
    n_pieces: int
    deck_size: int
    shuffle: int
    fixed_hands: int
    pays_margin: int
    open_hands: int
    outcomes: np.ndarray


class Offsets(NamedTuple):
    n_pieces: int
    deck_size: int
    copies: int
    hand: int
    unrevealed: int
    first_offered: int
    opponent_revealed: int
    opponent_unrevealed: int
    active: int
    offer: int
    points: int
    phase: int
    seat: int
    to_move: int
    reveals: int
    revealed_slots: int
    pairings: int

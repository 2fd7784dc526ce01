"""The tuples that the pairing game's kernels take.

Its state row is uint8, with the columns of `reveal_columns.py`. A piece is stored as its index in the sorted deck.
"""

from typing import NamedTuple

import numpy as np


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

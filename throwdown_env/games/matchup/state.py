"""The match-up game's state row (float64), and the tuples that its kernels take.

It starts with the columns of `reveal_columns.py`, in which a piece is a member's index. `Columns` says what follows.
"""

from typing import NamedTuple

import numpy as np

UNREVEALED, IS_ACTIVE, FIRST_OFFERED, SECOND_OFFERED, PAIRED = range(5)  # a member's status
N_STATUSES = 5


class Columns(NamedTuple):
    result: int  # what `player_0` has been paid
    partners: int  # for each member of `player_0`: 1 more than the member that it is paired with, or 0
    wins: int  # n + 1 columns to work in
    table: int  # n × n chances, with the members of `player_0` as rows


class Setup(NamedTuple):
    n_pieces: int
    first_player: int
    pays_margin: int
    columns: Columns
    fixed_table: np.ndarray  # flat, and empty if each game draws its own


class Offsets(NamedTuple):
    n_pieces: int
    partners: int  # these two in a state row
    table: int
    chances: int
    own: int
    opponent: int
    pairings: int
    phase: int
    to_move: int

"""Memory's state row (uint32), and the tuples that its kernels take.

Flips are counted from 1, so a card is face up when `FLIPS` is odd, and a time of 0 means never.
"""

from typing import NamedTuple

# Columns 0 and 1 are MOVER and OVER.
FLIPS = 2
FIRST_CELL = 3  # the first flip of this turn, or of the one just ended
LAST_CELL = 4
SAW_UNSEEN = 5  # whether this turn has shown an unseen card
STALL = 6
PAIRS_LEFT = 7
FACE_SEED = 8  # decides which symbol and colour each pair number is drawn with
POINTS = 9  # one column for each seat; the `Columns` follow

AGE_BITS = 8
MAX_AGE = 2**AGE_BITS - 1
FOR_EVER = 2**32  # a span that no age reaches


class Columns(NamedTuple):
    last_flip: int  # for each seat, the time of its last flip
    layout: int  # for each cell, its pair number
    shown_at: int  # for each cell, the time that it was last shown
    taken_by: int  # for each cell, the seat that took it plus 1, or 0


class Setup(NamedTuple):
    n_cells: int
    n_seats: int
    first_player: int  # negative: drawn
    stall_limit: int
    pays_margin: int
    last_flip: int
    layout: int
    shown_at: int
    taken_by: int


class Offsets(NamedTuple):
    n_cells: int
    n_seats: int
    stall_bits: int
    last_flip: int
    layout: int
    shown_at: int
    taken_by: int
    taken: int
    face_up: int
    points: int
    to_move: int
    faces: int
    stall: int
    age: int

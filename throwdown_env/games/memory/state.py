"""These accessors name the fields of Memory's state row.

Kernels call the inlined functions on one row. NumPy code takes views of one row or of many from `fields_of`. A field
that is a single number may also be indexed by its column in `game.py`, as in `state[STALL]` or `states[:, STALL]`.
"""

from typing import NamedTuple

import numpy as np

from throwdown_env.core.game import MOVER
from throwdown_env.core.kernels.compiling import as_int64, inlined
from throwdown_env.games.memory.game import FLIPS, LAST_CELL, PAIRS_LEFT, POINTS, Memory, Offsets, Setup


class Fields(NamedTuple):
    """These are views of state rows, so writing to one changes the rows."""

    points: np.ndarray  # (..., seats): the pairs that a seat has taken
    flipped_at: np.ndarray  # (..., seats): the time of a seat's last flip
    faces: np.ndarray  # (..., cells): a card's pair number
    shown_at: np.ndarray  # (..., cells): the time that a card was last shown
    taken_by: np.ndarray  # (..., cells): the seat that took a card plus 1, or 0


def fields_of(game: Memory, states: np.ndarray) -> Fields:
    """Return views of the fields of one state row, or of many."""
    columns = game.columns
    return Fields(
        points=states[..., game.points_columns],
        flipped_at=states[..., columns.flipped_at : columns.pair_numbers],
        faces=states[..., game.face_columns],
        shown_at=states[..., columns.shown_at : columns.taken_by],
        taken_by=states[..., columns.taken_by :],
    )


@inlined
def mover_of(state: np.ndarray) -> int:
    return as_int64(state[MOVER])


@inlined
def is_card_up(state: np.ndarray) -> bool:
    """Tell whether the first card of a turn lies face up, at `FIRST_CELL`."""
    return (state[FLIPS] & 1) != 0


@inlined
def points_of(state: np.ndarray, seat: int) -> int:
    return as_int64(state[POINTS + seat])


@inlined
def time_of_last_flip(columns: Setup | Offsets, state: np.ndarray, seat: int) -> int:
    """Return when a seat last turned a card, or 0 if it never did."""
    return as_int64(state[columns.flipped_at + seat])


@inlined
def face_of(columns: Setup | Offsets, state: np.ndarray, cell: int) -> int:
    """Return the pair number of the card at a cell, even if nobody has seen it."""
    return as_int64(state[columns.pair_numbers + cell])


@inlined
def time_shown(columns: Setup | Offsets, state: np.ndarray, cell: int) -> int:
    """Return when the card at a cell was last shown, or 0 if it is unseen."""
    return as_int64(state[columns.shown_at + cell])


@inlined
def was_shown(columns: Setup | Offsets, state: np.ndarray, cell: int) -> bool:
    return state[columns.shown_at + cell] != 0


@inlined
def is_taken(columns: Setup | Offsets, state: np.ndarray, cell: int) -> bool:
    return state[columns.taken_by + cell] != 0


@inlined
def set_face(setup: Setup, state: np.ndarray, cell: int, face: int) -> None:
    state[setup.pair_numbers + cell] = face


@inlined
def record_flip(setup: Setup, state: np.ndarray, seat: int, cell: int, time: int) -> None:
    """Write that the latest flip is this seat's, of this cell, at this time."""
    state[FLIPS] = time
    state[LAST_CELL] = cell
    state[setup.shown_at + cell] = time
    state[setup.flipped_at + seat] = time


@inlined
def record_pair(setup: Setup, state: np.ndarray, seat: int, first: int, second: int) -> None:
    """Write that a seat has taken the cards at these two cells."""
    state[setup.taken_by + first] = seat + 1
    state[setup.taken_by + second] = seat + 1
    state[POINTS + seat] += 1
    state[PAIRS_LEFT] -= 1

"""These functions give NumPy code the fields of one state row, or of many, by name. They need no Numba.

A field is returned as a view, so writing into it changes the rows. `n` is the number of pieces in a hand. A field of
one column is simply `rows[:, PHASE]`.
"""

from typing import TypeVar

import numpy as np

from throwdown_env.games.reveals import HANDS, OFFER, POINTS

POINTS_COLUMNS = slice(POINTS, POINTS + 2)
Numbers = TypeVar("Numbers", int, np.ndarray)


def revealing_seat(reveal_number: Numbers) -> Numbers:
    """Return who makes the reveal with this number, which counts from 1, if seat 0 opens: 0, 1, 1, 0, 0 and so on."""
    return reveal_number // 2 % 2


def shared_width(n: int) -> int:
    """Return how many columns the shared fields take. A game's own columns follow them."""
    return HANDS + 5 * n


def offers_of(rows: np.ndarray) -> np.ndarray:
    """Return the first and the second offered piece, as (..., 2)."""
    return rows[..., OFFER : OFFER + 2]


def points_of(rows: np.ndarray) -> np.ndarray:
    """Return the points, as (..., seat)."""
    return rows[..., POINTS_COLUMNS]


def hands_of(n: int, rows: np.ndarray) -> np.ndarray:
    """Return the pieces of both hands, revealed or not, as (..., seat, slot)."""
    return rows[..., HANDS : HANDS + 2 * n].reshape(*rows.shape[:-1], 2, n)


def reveal_numbers_of(n: int, rows: np.ndarray) -> np.ndarray:
    """Return when each piece was revealed, counted from 1, or 0 if it has not been, as (..., seat, slot)."""
    return rows[..., HANDS + 2 * n : HANDS + 4 * n].reshape(*rows.shape[:-1], 2, n)


def choices_of(n: int, rows: np.ndarray) -> np.ndarray:
    """Return the place in the offer, 0 or 1, that each pairing chose, as (..., n). It is 0 if none was chosen."""
    return rows[..., HANDS + 4 * n : HANDS + 5 * n]

"""These accessors give kernels the fields of one state row by name. `n` is the number of pieces in a hand.

They serve the uint8 row of the pairing game and the float64 row of the match-up game alike, except that the two for
points take whole numbers. A field of one column is simply `state[PHASE]`.
"""

import numpy as np

from throwdown_env.core.game import MOVER
from throwdown_env.core.kernels.compiling import as_int64, inlined
from throwdown_env.games.reveals import ACTIVE, HANDS, OFFER, POINTS


@inlined
def mover_of(state: np.ndarray) -> int:
    return as_int64(state[MOVER])


@inlined
def active_piece(state: np.ndarray) -> int:
    return as_int64(state[ACTIVE])


@inlined
def offered_piece(state: np.ndarray, place: int) -> int:
    """Return the first offered piece for the place 0, and the second for 1."""
    return as_int64(state[OFFER + place])


@inlined
def set_offered_piece(state: np.ndarray, place: int, piece: int) -> None:
    state[OFFER + place] = piece


@inlined
def points_won(state: np.ndarray, seat: int) -> int:
    """Return a seat's points in the pairing game, where they are whole numbers."""
    return as_int64(state[POINTS + seat])


@inlined
def add_points(state: np.ndarray, seat: int, points: int) -> None:
    state[POINTS + seat] += points


@inlined
def piece_in(n: int, state: np.ndarray, seat: int, slot: int) -> int:
    """Return the piece in a slot of a seat's hand. It stays there once it is revealed."""
    return as_int64(state[HANDS + seat * n + slot])


@inlined
def set_piece(n: int, state: np.ndarray, seat: int, slot: int, piece: int) -> None:
    state[HANDS + seat * n + slot] = piece


@inlined
def is_revealed(n: int, state: np.ndarray, seat: int, slot: int) -> bool:
    return state[HANDS + (2 + seat) * n + slot] != 0


@inlined
def reveal_number(n: int, state: np.ndarray, seat: int, slot: int) -> int:
    """Return when a piece was revealed, counting both seats' reveals from 1, or 0 if it has not been."""
    return as_int64(state[HANDS + (2 + seat) * n + slot])


@inlined
def set_reveal_number(n: int, state: np.ndarray, seat: int, slot: int, number: int) -> None:
    state[HANDS + (2 + seat) * n + slot] = number


@inlined
def choice_in(n: int, state: np.ndarray, pairing: int) -> int:
    """Return the place in the offer, 0 or 1, that was chosen in a pairing. Pairings are counted from 0."""
    return as_int64(state[HANDS + 4 * n + pairing])


@inlined
def set_choice(n: int, state: np.ndarray, pairing: int, place: int) -> None:
    state[HANDS + 4 * n + pairing] = place


@inlined
def clear_all_but_hands(n: int, state: np.ndarray) -> None:
    for column in range(HANDS):
        state[column] = 0
    for column in range(HANDS + 2 * n, HANDS + 5 * n):
        state[column] = 0

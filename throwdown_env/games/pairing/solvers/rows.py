"""These functions read from state rows what several solvers need. A row need not be a position: see `known_rows.py`."""

import numpy as np

from throwdown_env.core.game import MOVER
from throwdown_env.core.kernels.compiling import as_int64, inlined
from throwdown_env.core.kernels.loops import kernels_of
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.reveals import FIRST_OFFERED_SLOT, PHASE, SECOND_REVEAL
from throwdown_env.games.reveals.rows import hands_of, offers_of, points_of
from throwdown_env.games.reveals.state import is_revealed, piece_in, reveal_number

NO_SLOT = -1


@inlined
def seat_to_move(state: np.ndarray) -> int:
    """Return the mover as 0 or 1, whatever the row holds."""
    return 1 if state[MOVER] else 0


@inlined
def seat_of_reveal(number: int) -> int:
    """Return who makes the reveal with this number, which counts from 1: the seats 0, 1, 1, 0, 0, 1, 1 and so on.

    This is `revealing_seat` of `games/reveals/rows.py` for kernels.
    """
    return number // 2 % 2


@inlined
def half_offered_slot(state: np.ndarray) -> int:
    """Return the slot of the first piece of an offer that is half made, or else `NO_SLOT`."""
    return as_int64(state[FIRST_OFFERED_SLOT]) if state[PHASE] == SECOND_REVEAL else NO_SLOT


@inlined
def sort_slots(n: int, state: np.ndarray, seat: int, are_spent: bool, extra_slot: int, slots: np.ndarray) -> int:
    """List the seat's spent or unspent slots, and `extra_slot`, by rising rank. Return how many there are."""
    count = 0
    for slot in range(n):  # To spare the processor a branch, every slot is written. The next overwrites one not listed.
        slots[count] = slot
        is_listed = (is_revealed(n, state, seat, slot) == are_spent) | (slot == extra_slot)
        count += is_listed

    is_hand_sorted = True
    for slot in range(1, n):
        is_hand_sorted &= piece_in(n, state, seat, slot - 1) <= piece_in(n, state, seat, slot)
    if is_hand_sorted:
        return count

    for index in range(count):  # an insertion sort
        slot = slots[index]
        place = index
        while place > 0 and piece_in(n, state, seat, slots[place - 1]) > piece_in(n, state, seat, slot):
            slots[place] = slots[place - 1]
            place -= 1
        slots[place] = slot
    return count


@inlined
def list_reveals(n: int, state: np.ndarray, reveals: np.ndarray) -> None:
    """Write the rank of the `k`-th reveal into `reveals[k]`. Of its 2n + 1 entries, the first means nothing."""
    for seat in range(2):
        for slot in range(n):
            reveals[reveal_number(n, state, seat, slot)] = piece_in(n, state, seat, slot)


def leads(states: np.ndarray) -> np.ndarray:
    """Return the mover's points minus the opponent's, as int8 (N, 1)."""
    points = points_of(states)
    openers_lead = points[:, :1].astype(np.int8) - points[:, 1:].astype(np.int8)
    return np.where(states[:, MOVER, None], -openers_lead, openers_lead)


def ranks_by_action(game: Pairing, states: np.ndarray) -> np.ndarray:
    """Return the piece that each action reveals or pairs with, as int16 (N, A)."""
    hands = hands_of(game.n_pieces, states)
    movers_hands = np.where(states[:, MOVER, None], hands[:, 1], hands[:, 0])
    return np.concatenate([movers_hands, offers_of(states)], 1, dtype=np.int16)


def observe(view: Pairing, states: np.ndarray, rows: np.ndarray, seat: int) -> np.ndarray:
    """Return what the seat observes in these rows of `states`."""
    observations = np.zeros((len(rows), view.layout.size), np.uint8)
    seats = np.full(len(rows), seat)
    kernels_of(view).observe_many(view.offsets, states, rows, seats, observations)
    return observations

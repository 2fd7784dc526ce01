"""What a seat observes of Memory."""

import numpy as np

from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.kernels.compiling import inlined, set_flag, small_kernel
from throwdown_env.core.kernels.loops import clear
from throwdown_env.core.layout import ABSENT
from throwdown_env.games.memory.state import (
    AGE_BITS,
    FIRST_CELL,
    FLIPS,
    LAST_CELL,
    MAX_AGE,
    POINTS,
    STALL,
    Offsets,
)

_BITS_AS_BYTES = np.array([sum((number >> bit & 1) << 8 * bit for bit in range(8)) for number in range(256)])


@inlined
def _show_number(out: np.ndarray, start: int, n_bits: int, number: int) -> None:
    if n_bits == 8:  # The usual case compiles to one store.
        spread = _BITS_AS_BYTES[np.uint8(number)]
        for bit in range(8):
            out[start + bit] = np.uint8(spread >> 8 * bit)
        return
    for bit in range(n_bits):
        out[start + bit] = (number >> bit) & 1


@inlined
def _show_card(at: Offsets, state: np.ndarray, cell: int, out: np.ndarray, is_known: bool) -> None:
    set_flag(out, at.faces + cell * (at.n_cells >> 1) + state[at.layout + cell], is_known)


@inlined
def _show_points(at: Offsets, state: np.ndarray, seat: int, out: np.ndarray) -> None:
    for places_on in range(at.n_seats):
        other = seat + places_on
        other -= at.n_seats * (other >= at.n_seats)
        out[at.points + places_on * ((at.n_cells >> 1) + 1) + state[POINTS + other]] = 1


@small_kernel
def observe(at: Offsets, state: np.ndarray, seat: int, out: np.ndarray) -> None:
    """Write one seat's observation into `out`, which holds zeros."""
    recall = at.stall != ABSENT
    since = 1 if recall else max(1, np.int64(state[at.last_flip + seat]))
    for cell in range(at.n_cells):
        set_flag(out, at.taken + cell, state[at.taken_by + cell] != 0)
        _show_card(at, state, cell, out, state[at.shown_at + cell] >= since)
    for cell in range(at.n_cells * (at.age != ABSENT)):
        shown_at = state[at.shown_at + cell]
        age = min(int(np.int64(state[FLIPS]) - shown_at), MAX_AGE) * (shown_at >= since)
        _show_number(out, at.age + cell * AGE_BITS, AGE_BITS, age)
    out[at.face_up + state[FIRST_CELL]] = state[FLIPS] & 1
    _show_points(at, state, seat, out)
    if not state[OVER]:
        places_on = np.int64(state[MOVER]) - seat
        out[at.to_move + places_on + at.n_seats * (places_on < 0)] = 1
    if recall:
        _show_number(out, at.stall, at.stall_bits, state[STALL])


@inlined
def update(at: Offsets, state: np.ndarray, out: np.ndarray) -> bool:
    """Bring the plain recall view up to date in place, as a flip changes few entries. Returns whether it did."""
    if at.stall == ABSENT or at.age != ABSENT or not state[FLIPS]:
        return False
    first, last = state[FIRST_CELL], state[LAST_CELL]
    _show_card(at, state, last, out, True)
    out[at.face_up + first] = state[FLIPS] & 1
    if not state[FLIPS] & 1:
        out[at.taken + first] = out[at.taken + last] = state[at.layout + first] == state[at.layout + last]
        clear(out, at.points, at.to_move)
        _show_points(at, state, state[MOVER], out)
        _show_number(out, at.stall, at.stall_bits, state[STALL])
    return True

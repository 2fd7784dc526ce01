"""Memory's kernels: its deal, its moves, and what a seat observes."""

import numpy as np

from throwdown_env.core.game import ABSENT, MOVER, OVER
from throwdown_env.core.kernels.compiling import inlined, set_flag, small_kernel
from throwdown_env.core.kernels.loops import clear
from throwdown_env.core.kernels.rng import below
from throwdown_env.games.memory.game import (
    AGE_BITS,
    FACE_SEED,
    FIRST_CELL,
    FLIPS,
    LAST_CELL,
    MAX_AGE,
    PAIRS_LEFT,
    POINTS,
    SAW_UNSEEN,
    STALL,
    Offsets,
    Setup,
)

_BITS_AS_BYTES = np.array([sum((number >> bit & 1) << 8 * bit for bit in range(8)) for number in range(256)])


@small_kernel
def deal(setup: Setup, state: np.ndarray, mask: np.ndarray, streams: np.ndarray, game: int) -> None:
    for column in range(setup.taken_by + setup.n_cells):
        state[column] = 0
    for cell in range(setup.n_cells):  # Fisher-Yates, filling as it shuffles.
        other = setup.layout + below(streams, game, cell + 1)
        state[setup.layout + cell] = state[other]
        state[other] = cell // 2
        mask[cell] = 1
    starter = below(streams, game, setup.n_seats)
    state[MOVER] = starter if setup.first_player < 0 else setup.first_player
    state[FACE_SEED] = below(streams, game, 2**32)
    state[PAIRS_LEFT] = setup.n_cells // 2


@inlined
def _take_pair(setup: Setup, state: np.ndarray, rewards: np.ndarray, first: int, second: int) -> None:
    seat = state[MOVER]
    state[setup.taken_by + first] = state[setup.taken_by + second] = seat + 1
    state[POINTS + seat] += 1
    state[PAIRS_LEFT] -= 1
    state[STALL] = 0
    if setup.n_seats == 1:
        rewards[0] += 1
    elif setup.pays_margin:
        for other in range(setup.n_seats):
            rewards[other] += 1 if other == seat else -1 / (setup.n_seats - 1)


@inlined
def _miss(setup: Setup, state: np.ndarray, mask: np.ndarray, rewards: np.ndarray, first: int) -> None:
    mask[first] = mask[state[LAST_CELL]] = 1
    state[STALL] = (state[STALL] + 1) * (1 - state[SAW_UNSEEN])
    following = state[MOVER] + 1
    state[MOVER] = 0 if following == setup.n_seats else following
    if setup.n_seats == 1:
        rewards[0] -= 1


@inlined
def _finish(setup: Setup, state: np.ndarray, mask: np.ndarray, rewards: np.ndarray) -> None:
    state[OVER] = 1
    for cell in range(setup.n_cells):
        mask[cell] = 0
    n = setup.n_seats
    if n == 1 or setup.pays_margin:
        return
    most, winners = state[POINTS], 0
    for seat in range(n):
        most = max(most, state[POINTS + seat])
    for seat in range(n):
        winners += state[POINTS + seat] == most
    for seat in range(n):
        rewards[seat] += (n * (state[POINTS + seat] == most) / winners - 1) / (n - 1)


@small_kernel
def move(setup: Setup, state: np.ndarray, mask: np.ndarray, rewards: np.ndarray, cell: int) -> bool:
    """Flip one legal card. Returns false only if nothing was paid and the game goes on."""
    if not mask[cell]:  # Another thread has moved since the action was checked.
        return False
    now = state[FLIPS] + 1
    unseen = state[setup.shown_at + cell] == 0
    state[FLIPS] = state[setup.shown_at + cell] = state[setup.flipped_at + state[MOVER]] = now
    state[LAST_CELL] = cell
    mask[cell] = 0
    if now & 1:
        state[FIRST_CELL], state[SAW_UNSEEN] = cell, unseen
        return False
    state[SAW_UNSEEN] |= unseen
    first = state[FIRST_CELL]
    matched = state[setup.layout + first] == state[setup.layout + cell]
    if matched:
        _take_pair(setup, state, rewards, first, cell)
    else:
        _miss(setup, state, mask, rewards, first)
    if state[PAIRS_LEFT] == 0 or state[STALL] == setup.stall_limit:
        _finish(setup, state, mask, rewards)
    return matched or setup.n_seats == 1 or state[OVER] == 1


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


@inlined
def _show_last_flip(at: Offsets, state: np.ndarray, out: np.ndarray) -> None:
    if state[FLIPS]:
        turned = state[LAST_CELL]
        out[at.turned + turned] = 1
        out[at.face + state[at.layout + turned]] = 1
    for cell in range(at.n_cells):
        set_flag(out, at.taken + cell, state[at.taken_by + cell] != 0)
    out[at.face_up + state[FIRST_CELL]] = state[FLIPS] & 1


@small_kernel
def observe(at: Offsets, state: np.ndarray, seat: int, out: np.ndarray) -> None:
    """Write one seat's observation into `out`, which holds zeros."""
    if at.turned != ABSENT:
        _show_last_flip(at, state, out)
        return
    recall = at.stall != ABSENT
    since = 1 if recall else max(1, np.int64(state[at.flipped_at + seat]))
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

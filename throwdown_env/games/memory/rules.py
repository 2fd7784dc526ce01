"""These kernels are Memory's rules: they deal, flip a card, and write what a seat observes.

A turn is two flips. If the faces are equal, the mover takes the pair and goes again. If not, the turn is a miss, and
the next seat moves. The game ends with the last pair, or after `stall_limit` misses in a row that show no unseen card.

Where a flag is used as a number, the code is written for the processor, which would mispredict a branch on it.
"""

import numpy as np

from throwdown_env.core.game import ABSENT, MOVER, OVER
from throwdown_env.core.kernels.compiling import as_int64, inlined, set_flag, small_kernel
from throwdown_env.core.kernels.loops import clear
from throwdown_env.core.kernels.rng import below
from throwdown_env.games.memory.game import (
    AGE_BITS,
    DRAWN,
    FACE_SEED,
    FIRST_CELL,
    FLIPS,
    LAST_CELL,
    MAX_AGE,
    PAIRS_LEFT,
    SAW_UNSEEN,
    STALL,
    Offsets,
    Setup,
)
from throwdown_env.games.memory.state import (
    face_of,
    is_card_up,
    is_taken,
    mover_of,
    points_of,
    record_flip,
    record_pair,
    set_face,
    time_of_last_flip,
    time_shown,
    was_shown,
)


@small_kernel
def deal(setup: Setup, state: np.ndarray, mask: np.ndarray, streams: np.ndarray, game: int) -> None:
    """Shuffle the cards, and draw the seat that starts. `game` is the index of this game's random stream.

    A seed's deals depend on the order of these draws.
    """
    state_width = setup.taken_by + setup.n_cells
    clear(state, 0, state_width)
    for cell in range(setup.n_cells):  # This is Fisher and Yates's shuffle, which here fills the board as it goes.
        other_cell = below(streams, game, cell + 1)
        set_face(setup, state, cell, face_of(setup, state, other_cell))
        set_face(setup, state, other_cell, cell // 2)
        mask[cell] = 1
    drawn_seat = below(streams, game, setup.n_seats)
    state[MOVER] = drawn_seat if setup.first_player == DRAWN else setup.first_player
    state[FACE_SEED] = below(streams, game, 2**32)
    state[PAIRS_LEFT] = setup.n_cells // 2


@small_kernel
def move(setup: Setup, state: np.ndarray, mask: np.ndarray, rewards: np.ndarray, cell: int) -> bool:
    """Flip one legal card, and tell whether the caller must look for new points, new rewards or the game's end."""
    if not mask[cell]:  # The caller has checked the action. Should a thread have moved since, the row must stay sound.
        return False
    is_second_flip = is_card_up(state)
    is_unseen = not was_shown(setup, state, cell)
    record_flip(setup, state, mover_of(state), cell, state[FLIPS] + 1)
    mask[cell] = 0
    if not is_second_flip:
        state[FIRST_CELL] = cell
        state[SAW_UNSEEN] = is_unseen
        return False

    state[SAW_UNSEEN] |= is_unseen
    first_cell = as_int64(state[FIRST_CELL])
    is_match = face_of(setup, state, first_cell) == face_of(setup, state, cell)
    if is_match:
        _take_pair(setup, state, rewards, first_cell, cell)
    else:
        _miss(setup, state, mask, rewards, first_cell, cell)
    if state[PAIRS_LEFT] == 0 or state[STALL] == setup.stall_limit:
        _end_game(setup, state, mask, rewards)
    return is_match or setup.n_seats == 1 or state[OVER] == 1


@inlined
def _take_pair(setup: Setup, state: np.ndarray, rewards: np.ndarray, first: int, second: int) -> None:
    """Give the cards at these two cells to the mover, who goes again."""
    mover = mover_of(state)
    record_pair(setup, state, mover, first, second)
    state[STALL] = 0
    if setup.n_seats == 1:
        rewards[0] += 1
    elif setup.pays_margin:
        n_others = setup.n_seats - 1
        for seat in range(setup.n_seats):
            rewards[seat] += 1 if seat == mover else -1 / n_others


@inlined
def _miss(setup: Setup, state: np.ndarray, mask: np.ndarray, rewards: np.ndarray, first: int, second: int) -> None:
    """Turn the cards at these two cells face down, and pass the turn to the next seat."""
    mask[first] = 1
    mask[second] = 1
    is_idle = 1 - state[SAW_UNSEEN]
    state[STALL] = (state[STALL] + 1) * is_idle  # An unseen card sets the count back to 0.
    next_seat = mover_of(state) + 1
    state[MOVER] = 0 if next_seat == setup.n_seats else next_seat
    if setup.n_seats == 1:
        rewards[0] -= 1


@inlined
def _end_game(setup: Setup, state: np.ndarray, mask: np.ndarray, rewards: np.ndarray) -> None:
    """End the game. With the reward `win`, pay each seat for its share of first place."""
    state[OVER] = 1
    clear(mask, 0, setup.n_cells)
    n_seats = setup.n_seats
    if n_seats == 1 or setup.pays_margin:
        return
    most_points = 0
    for seat in range(n_seats):
        most_points = max(most_points, points_of(state, seat))
    n_winners = 0
    for seat in range(n_seats):
        n_winners += points_of(state, seat) == most_points
    for seat in range(n_seats):
        is_winner = points_of(state, seat) == most_points
        rewards[seat] += (n_seats * is_winner / n_winners - 1) / (n_seats - 1)


@small_kernel
def observe(offsets: Offsets, state: np.ndarray, seat: int, out: np.ndarray) -> None:
    """Write one seat's observation into `out`, which holds zeros."""
    is_last_flip_view = offsets.turned != ABSENT
    if is_last_flip_view:
        _observe_last_flip(offsets, state, out)
        return

    # A card is in view if it has been shown since this time: ever, or without recall from the seat's last flip on.
    has_recall = offsets.stall != ABSENT
    in_view_since = 1
    if not has_recall:
        in_view_since = max(1, time_of_last_flip(offsets, state, seat))

    for cell in range(offsets.n_cells):
        set_flag(out, offsets.taken + cell, is_taken(offsets, state, cell))
        is_in_view = time_shown(offsets, state, cell) >= in_view_since
        _write_face(offsets, state, cell, out, is_in_view)
    has_history = offsets.age != ABSENT
    if has_history:
        _write_ages(offsets, state, in_view_since, out)
    set_flag(out, offsets.face_up + state[FIRST_CELL], is_card_up(state))
    _write_points(offsets, state, seat, out)
    if not state[OVER]:
        places_on = mover_of(state) - seat
        places_on += offsets.n_seats * (places_on < 0)  # modulo the number of seats
        out[offsets.to_move + places_on] = 1
    if has_recall:
        _write_bits(out, offsets.stall, offsets.stall_bits, as_int64(state[STALL]))


@inlined
def _observe_last_flip(offsets: Offsets, state: np.ndarray, out: np.ndarray) -> None:
    """Write an observation in the view `last_flip`."""
    if state[FLIPS]:
        last_cell = as_int64(state[LAST_CELL])
        out[offsets.turned + last_cell] = 1
        out[offsets.face + face_of(offsets, state, last_cell)] = 1
    for cell in range(offsets.n_cells):
        set_flag(out, offsets.taken + cell, is_taken(offsets, state, cell))
    set_flag(out, offsets.face_up + state[FIRST_CELL], is_card_up(state))


@inlined
def update(offsets: Offsets, state: np.ndarray, out: np.ndarray) -> bool:
    """Turn the last mover's observation into the new mover's, in place, and tell whether that was possible.

    This serves the view with recall and without history, of which a flip changes few entries. The game must
    not be over. The observer is always the mover, so the part `to_move` stays as it is.
    """
    has_recall = offsets.stall != ABSENT
    has_history = offsets.age != ABSENT
    is_new_deal = state[FLIPS] == 0
    if not has_recall or has_history or is_new_deal:
        return False
    first_cell = as_int64(state[FIRST_CELL])
    last_cell = as_int64(state[LAST_CELL])
    _write_face(offsets, state, last_cell, out, True)
    set_flag(out, offsets.face_up + first_cell, is_card_up(state))
    if not is_card_up(state):  # A turn has just ended.
        is_match = face_of(offsets, state, first_cell) == face_of(offsets, state, last_cell)
        set_flag(out, offsets.taken + first_cell, is_match)
        set_flag(out, offsets.taken + last_cell, is_match)
        end_of_points = offsets.to_move
        clear(out, offsets.points, end_of_points)
        _write_points(offsets, state, mover_of(state), out)
        _write_bits(out, offsets.stall, offsets.stall_bits, as_int64(state[STALL]))
    return True


@inlined
def _write_face(offsets: Offsets, state: np.ndarray, cell: int, out: np.ndarray, is_in_view: bool) -> None:
    """Write a cell's row of the part `faces`: its pair number one-hot, or zeros if the card is not in view."""
    n_pairs = offsets.n_cells >> 1
    row_start = offsets.faces + cell * n_pairs
    set_flag(out, row_start + face_of(offsets, state, cell), is_in_view)


@inlined
def _write_ages(offsets: Offsets, state: np.ndarray, in_view_since: int, out: np.ndarray) -> None:
    """Write the part `age`: how many flips ago each card in view was shown, and 0 for the others."""
    for cell in range(offsets.n_cells):
        shown_at = time_shown(offsets, state, cell)
        age = min(as_int64(state[FLIPS]) - shown_at, MAX_AGE)
        is_in_view = shown_at >= in_view_since
        _write_bits(out, offsets.age + cell * AGE_BITS, AGE_BITS, age * is_in_view)


@inlined
def _write_points(offsets: Offsets, state: np.ndarray, observer: int, out: np.ndarray) -> None:
    """Write the part `points`: each seat's pairs one-hot, with the seats counted from the observer on."""
    n_pairs = offsets.n_cells >> 1
    for places_on in range(offsets.n_seats):
        seat = observer + places_on
        seat -= offsets.n_seats * (seat >= offsets.n_seats)  # modulo the number of seats
        row_start = offsets.points + places_on * (n_pairs + 1)
        out[row_start + points_of(state, seat)] = 1


def _bits_as_bytes(number: int) -> int:
    """Spread the eight bits of a number over the eight bytes of another."""
    bits = [(number >> bit) & 1 for bit in range(8)]
    return int.from_bytes(bytes(bits), "little")


_BITS_AS_BYTES = np.array([_bits_as_bytes(number) for number in range(256)])


@inlined
def _write_bits(out: np.ndarray, start: int, n_bits: int, number: int) -> None:
    """Write a number in binary from `start` on, with the lowest bit first."""
    if n_bits == 8:  # This is the usual case, written for the processor: it compiles to one store.
        spread = _BITS_AS_BYTES[np.uint8(number)]
        for bit in range(8):
            out[start + bit] = np.uint8(spread >> (8 * bit))
        return
    for bit in range(n_bits):
        out[start + bit] = (number >> bit) & 1

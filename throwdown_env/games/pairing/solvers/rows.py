"""State rows: making them from observations, and looking them up in the minimax table.

A caller's observation may be any zeros and ones, so a row made from it need not be a position. Kernels that read such
rows may give any answer, but stay within their arrays.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from throwdown_env.core.game import ABSENT, MOVER, OVER
from throwdown_env.core.kernels.compiling import inlined, kernel, row, scratch
from throwdown_env.core.kernels.packing import pack, pack_numbers
from throwdown_env.core.network import hot_index
from throwdown_env.errors import InputError
from throwdown_env.games.pairing.game import Offsets, Pairing
from throwdown_env.games.pairing.solvers.minimax import Minimax
from throwdown_env.games.pairing.solvers.subsets import binomials
from throwdown_env.games.reveals import (
    ACTIVE,
    FIRST_OFFERED_SLOT,
    HANDS,
    N_PHASES,
    N_REVEALED,
    OFFER,
    OPENING,
    PAIRING,
    PHASE,
    POINTS,
    SECOND_REVEAL,
)
from throwdown_env.support.process import OwnsArrays

NO_SLOT = -1
NO_MOVE = -128  # in place of a margin
_NOT_IN_STOCK = -1
KEPT_BITS = 13


@inlined
def _list_counted(at: Offsets, observation: np.ndarray, start: int, state: np.ndarray, hand: int, count: int) -> int:
    """Add the pieces that a part counts by value to a hand that has `count`. Returns how many it has then."""
    for copy in range(at.copies):
        for rank in range(at.deck_size):
            if observation[start + copy * at.deck_size + rank] and count < at.n_pieces:
                state[hand + count] = rank
                count += 1
    return count


@inlined
def _read_history(at: Offsets, observation: np.ndarray, state: np.ndarray, seat: int, n_revealed: int) -> None:
    n = at.n_pieces
    for order in range(n_revealed):
        if (order + 1) // 2 % 2 == seat:
            piece = HANDS + seat * n + hot_index(observation, at.revealed_slots + order // 2 * n, n)
        else:
            piece = HANDS + (1 - seat) * n + order // 2
            state[piece] = hot_index(observation, at.reveals + order * at.deck_size, at.deck_size)
        state[piece + 2 * n] = order + 1
    for pairing in range(n - 1):
        state[HANDS + 4 * n + pairing] = observation[at.pairings + 2 * pairing + 1]


@kernel
def _read_observations(packed: Any, observations: np.ndarray, states: np.ndarray) -> None:
    at = packed[0]
    n, deck = at.n_pieces, at.deck_size
    for index in range(len(states)):
        observation, state = row(observations, index), row(states, index)
        seat = 1 if observation[at.seat + 1] else 0
        own, other = HANDS + seat * n, HANDS + (1 - seat) * n
        state[MOVER], state[PHASE] = seat, hot_index(observation, at.phase, N_PHASES)
        state[ACTIVE] = hot_index(observation, at.active, deck)
        state[FIRST_OFFERED_SLOT] = hot_index(observation, at.first_offered, n)
        for place in range(2):
            state[OFFER + place] = hot_index(observation, at.offer + place * deck, deck)
        n_revealed = _list_counted(at, observation, at.opponent_revealed, state, other, 0)
        if at.opponent_unrevealed != ABSENT:
            _list_counted(at, observation, at.opponent_unrevealed, state, other, n_revealed)
        for slot in range(n_revealed):
            state[other + 2 * n + slot] = 1
        for slot in range(n):
            state[own + slot] = hot_index(observation, at.hand + slot * deck, deck)
            state[own + 2 * n + slot] = is_spent = 1 - observation[at.unrevealed + slot]
            n_revealed += is_spent
        state[N_REVEALED] = n_revealed
        if at.reveals != ABSENT:
            _read_history(at, observation, state, seat, n_revealed)


def known_rows(game: Pairing, observations: np.ndarray) -> np.ndarray:
    """State rows of what the movers observe, in any view.

    They lack the points and the opponent's slots, and a hidden piece reads as rank 0. Without `history`, all reveals
    are numbered 1.
    """
    rows = np.zeros((len(observations), game.state_width), np.uint8)
    at = game.view_of_size(observations.shape[1]).offsets
    _read_observations(pack_numbers(at), np.ascontiguousarray(observations), rows)
    return rows


@inlined
def offered_slot(state: np.ndarray) -> int:
    """The slot of the first piece of an offer that is half made."""
    return np.int64(state[FIRST_OFFERED_SLOT]) if state[PHASE] == SECOND_REVEAL else NO_SLOT  # type: ignore[return-value]


@inlined
def sort_slots(n: int, state: np.ndarray, seat: int, are_spent: bool, also: int, slots: np.ndarray) -> int:
    """List the seat's spent or unspent slots, and the slot `also`, by rising rank. Returns how many there are."""
    hand, count = HANDS + seat * n, 0
    for slot in range(n):  # Without a branch, which would be mispredicted.
        slots[count] = slot
        count += ((state[hand + 2 * n + slot] != 0) == are_spent) | (slot == also)
    is_sorted = True
    for slot in range(1, n):
        is_sorted &= state[hand + slot - 1] <= state[hand + slot]
    for index in range(0 if is_sorted else count):
        place, slot = index, slots[index]
        while place > 0 and state[hand + slots[place - 1]] > state[hand + slot]:
            slots[place] = slots[place - 1]
            place -= 1
        slots[place] = slot
    return count


@inlined
def list_reveals(n: int, state: np.ndarray, reveals: np.ndarray) -> None:
    """`reveals[k]` becomes the rank of the `k`-th reveal, counted from 1. It must have `2n + 1` entries."""
    for piece in range(HANDS, HANDS + 2 * n):
        reveals[state[piece + 2 * n]] = state[piece]


def leads(rows: np.ndarray) -> np.ndarray:
    """int8 (N, 1): the mover's points minus the opponent's."""
    first_seats = rows[:, POINTS, None].astype(np.int8) - rows[:, POINTS + 1, None].astype(np.int8)
    return np.where(rows[:, MOVER, None], -first_seats, first_seats)


def ranks_by_action(game: Pairing, rows: np.ndarray) -> np.ndarray:
    """int16 (N, A): the piece that each action reveals or pairs with."""
    n = game.n_pieces
    own_hands = np.where(rows[:, MOVER, None], rows[:, HANDS + n : HANDS + 2 * n], rows[:, HANDS : HANDS + n])
    return np.concatenate([own_hands, rows[:, OFFER : OFFER + 2]], 1, dtype=np.int16)


@inlined
def find_last_margins(n: int, outcomes: np.ndarray, state: np.ndarray, out: np.ndarray) -> None:
    for action in range(n + 2):
        out[action] = NO_MOVE
    if state[PHASE] != PAIRING or state[N_REVEALED] != 2 * n - 1:
        return
    seat = 1 if state[MOVER] else 0
    last = hand = HANDS + seat * n
    for piece in range(hand, hand + n):
        if state[piece + 2 * n] < state[last + 2 * n]:
            last = piece
    for chosen in range(2):
        now = outcomes[seat, state[ACTIVE], state[OFFER + chosen]]
        out[n + chosen] = now + outcomes[seat, state[last], state[OFFER + 1 - chosen]]


@kernel
def _find_last_margins(n: int, outcomes: np.ndarray, states: np.ndarray, margins: np.ndarray) -> None:
    for index in range(len(states)):
        find_last_margins(n, outcomes, row(states, index), row(margins, index))


def last_margins(game: Pairing, rows: np.ndarray) -> np.ndarray:
    """int8 (N, A): the margin still to come after each choice of the last pairing, and `NO_MOVE` elsewhere.

    Nothing is hidden there any more.
    """
    _find_last_margins(game.n_pieces, game.outcomes, rows, margins := np.empty((len(rows), game.n_actions), np.int8))
    return margins


class _Margins(NamedTuple):
    n_pieces: int
    size: int  # of a stock
    is_open: int
    places: np.ndarray  # (seat, rank): the first place in its stock with that rank or a higher one. Then `size`.
    outcomes: np.ndarray
    binomials: np.ndarray
    starts: np.ndarray
    margins: np.ndarray


@inlined
def _to_places(
    n: int, t: _Margins, state: np.ndarray, seat: int, slots: np.ndarray, count: int, places: np.ndarray
) -> bool:
    """Sorted slots as places in the stock, where equal pieces take successive ones. False if it lacks a piece."""
    place, first_place = -1, row(t.places, seat)
    for index in range(count):
        rank = np.int64(state[HANDS + seat * n + slots[index]])
        places[index] = place = max(first_place[rank], place + 1)
        if place >= first_place[rank + 1]:
            return False
    return True


@inlined
def _number(t: _Margins, places: np.ndarray, count: int, without: int, and_without: int) -> int:
    """The number of a subset, leaving out up to two of its members."""
    number, kept = 0, 0
    for index in range(count):
        is_kept = (index != without) & (index != and_without)
        kept += is_kept
        number += row(t.binomials, kept)[places[index]] * is_kept
    return number


@inlined
def _opponent(n: int, t: _Margins, state: np.ndarray, seat: int, slots: np.ndarray, places: np.ndarray) -> int:
    """The number of the subset that this seat still holds, from what the other may know."""
    count = sort_slots(n, state, seat, not t.is_open, NO_SLOT, slots)
    if not _to_places(n, t, state, seat, slots, count, places):
        return _NOT_IN_STOCK
    number = _number(t, places, count, NO_SLOT, NO_SLOT)
    # A hidden hand is the whole stock, and complements are numbered in reverse.
    return number if t.is_open else row(t.binomials, count)[t.size] - 1 - number


@inlined
def _margin(t: _Margins, held: int, revealer: int, active: int, other: int) -> int:
    index = (
        t.starts[np.uint64(held)] + (revealer * t.size + active) * row(t.binomials, max(held - 1, 0))[t.size] + other
    )
    return np.int64(t.margins[np.uint64(min(index, len(t.margins) - 1))])  # type: ignore[return-value]


@inlined
def find_margins(
    n: int, t: _Margins, state: np.ndarray, slots: np.ndarray, places: np.ndarray, out: np.ndarray
) -> bool:
    """Returns false for hands that the table was not made for."""
    for action in range(n + 2):
        out[action] = NO_MOVE
    if state[OVER]:
        return True
    seat, first = 1 if state[MOVER] else 0, offered_slot(state)
    other = _opponent(n, t, state, 1 - seat, slots, places)
    held = sort_slots(n, state, seat, False, first, slots)
    if other == _NOT_IN_STOCK or not _to_places(n, t, state, seat, slots, held, places):
        return False
    if state[PHASE] == OPENING:
        for piece in range(held):
            out[slots[piece]] = -_margin(t, n, other, places[piece], _number(t, places, held, piece, NO_SLOT))
    elif state[PHASE] == PAIRING:
        own = _number(t, places, held, NO_SLOT, NO_SLOT)
        for chosen in range(2):
            left = t.places[1 - seat, state[OFFER + 1 - chosen]]
            now = t.outcomes[seat, state[ACTIVE], state[OFFER + chosen]]
            out[n + chosen] = now + _margin(t, held, own, left, other)
    else:
        against = row(t.outcomes[1 - seat], state[ACTIVE])
        for high in range(held):
            for low in range(high):
                one, two = slots[low], slots[high]
                if first not in (NO_SLOT, one, two):
                    continue
                rest = _number(t, places, held, low, high)
                reply = max(
                    against[state[HANDS + seat * n + one]] + _margin(t, held - 1, other, places[high], rest),
                    against[state[HANDS + seat * n + two]] + _margin(t, held - 1, other, places[low], rest),
                )
                out[one], out[two] = max(out[one], -reply), max(out[two], -reply)
        if first != NO_SLOT:
            out[first] = NO_MOVE
    return True


@kernel
def _look_up(packed: Any, states: np.ndarray, margins: np.ndarray) -> bool:
    t, is_known = packed[0][0], True
    slots, places = scratch(t.n_pieces, np.int64), scratch(t.n_pieces, np.int64)
    for index in range(len(states)):
        is_known &= find_margins(t.n_pieces, t, row(states, index), slots, places, row(margins, index))
    return is_known


class MarginTable(OwnsArrays):
    """For a game in which both hands are known."""

    transient = ("packed",)

    def __init__(self, game: Pairing) -> None:
        solved, n = Minimax(game), game.n_pieces
        places = np.array([np.searchsorted(stock, np.arange(game.deck_size + 1)) for stock in solved.stocks])
        size, is_open, self._game = solved.stocks.shape[1], int(game.open_hands), game
        self._table = _Margins(n, size, is_open, places, game.outcomes, binomials(n), solved.starts, solved.table)

    @cached_property
    def packed(self) -> Any:
        return pack((self._table, np.zeros(2**KEPT_BITS, np.int64)))  # with room for the moves that were found

    def margins(self, rows: np.ndarray) -> np.ndarray:
        """int8 (N, A): the mover's margin still to come after each action, or `NO_MOVE` where it is illegal."""
        game = self._game
        margins = np.empty((len(rows), game.n_actions), np.int8)
        if not _look_up(self.packed, rows, margins):
            raise InputError(f"{game.name} was solved for its own hands, and was dealt others")
        return margins

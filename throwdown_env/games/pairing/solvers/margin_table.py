"""These kernels look state rows up in the result of `Minimax`, and give the margin still to come after each action.

Minimax stores only the start of each round. So an action is followed to the start of the next one, with the best play
in between. The last pairing needs no table, and nothing is hidden there, so `last_margins` serves any game.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from throwdown_env.core.game import OVER
from throwdown_env.core.kernels.compiling import as_int64, inlined, kernel, row, scratch
from throwdown_env.core.kernels.packing import pack
from throwdown_env.errors import InputError
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.solvers.minimax import Minimax
from throwdown_env.games.pairing.solvers.rows import NO_SLOT, half_offered_slot, seat_to_move, sort_slots
from throwdown_env.games.pairing.solvers.subsets import binomials
from throwdown_env.games.reveals import N_REVEALED, OPENING, PAIRING, PHASE
from throwdown_env.games.reveals.state import active_piece, offered_piece, piece_in, reveal_number
from throwdown_env.support.copying import OwnsArrays

NO_MOVE = -128  # in place of a margin
TRANSPOSITION_BITS = 13
_NOT_IN_STOCK = -1  # in place of a hand's number
_NO_PIECE = -1  # in place of a piece's index in a sorted hand


@inlined
def find_last_margins(n: int, outcomes: np.ndarray, state: np.ndarray, out: np.ndarray) -> None:
    """Write one row of `last_margins`."""
    for action in range(n + 2):
        out[action] = NO_MOVE
    if state[PHASE] != PAIRING or state[N_REVEALED] != 2 * n - 1:
        return
    seat = seat_to_move(state)
    last_slot = 0
    for slot in range(n):  # The only unrevealed piece has the lowest number.
        if reveal_number(n, state, seat, slot) < reveal_number(n, state, seat, last_slot):
            last_slot = slot
    last_piece = piece_in(n, state, seat, last_slot)
    for chosen in range(2):
        outcome = outcomes[seat, active_piece(state), offered_piece(state, chosen)]
        last_outcome = outcomes[seat, last_piece, offered_piece(state, 1 - chosen)]
        out[n + chosen] = outcome + last_outcome


@kernel
def _find_many_last_margins(n: int, outcomes: np.ndarray, states: np.ndarray, margins: np.ndarray) -> None:
    for index in range(len(states)):
        find_last_margins(n, outcomes, row(states, index), row(margins, index))


def last_margins(game: Pairing, rows: np.ndarray) -> np.ndarray:
    """Return the margin to come after each choice of the last pairing, and `NO_MOVE` elsewhere, as int8 (N, A)."""
    margins = np.empty((len(rows), game.n_actions), np.int8)
    _find_many_last_margins(game.n_pieces, game.outcomes, rows, margins)
    return margins


class MarginArrays(NamedTuple):
    """Kernels take the result of `Minimax` in this form."""

    n_pieces: int
    stock_size: int
    open_hands: int
    first_places: np.ndarray  # (seat, rank): the first place in its stock with that rank or a higher one, or its size
    outcomes: np.ndarray
    binomials: np.ndarray
    starts: np.ndarray
    margins: np.ndarray


class MarginLookup(NamedTuple):
    """The compiled `optimal` reads the margins, and keeps the best moves that it has found in a transposition table."""

    table: MarginArrays
    transpositions: np.ndarray


@inlined
def _find_places(
    n: int, table: MarginArrays, state: np.ndarray, seat: int, slots: np.ndarray, count: int, places: np.ndarray
) -> bool:
    """Turn sorted slots into places in the stock, and tell whether it has them. Equal pieces take successive places."""
    first_places = row(table.first_places, seat)
    place = -1
    for index in range(count):
        rank = piece_in(n, state, seat, slots[index])
        place = max(first_places[rank], place + 1)
        places[index] = place
        if place >= first_places[rank + 1]:
            return False
    return True


@inlined
def _hand_number(table: MarginArrays, places: np.ndarray, count: int, without: int, and_without: int) -> int:
    """Return the number of a hand, less up to two of its pieces. For the processor's sake it has no branches."""
    number = 0
    n_kept = 0
    for index in range(count):
        is_kept = (index != without) & (index != and_without)
        n_kept += is_kept
        number += row(table.binomials, n_kept)[places[index]] * is_kept
    return number


@inlined
def _opponents_hand(
    n: int, table: MarginArrays, state: np.ndarray, opponent: int, slots: np.ndarray, places: np.ndarray
) -> int:
    """Return the number of the hand that the opponent still holds, from what the mover may know, or `_NOT_IN_STOCK`."""
    # A hand that is known but not open is the whole stock, so the spent pieces tell what is left of it.
    lists_spent = not table.open_hands
    count = sort_slots(n, state, opponent, lists_spent, NO_SLOT, slots)
    if not _find_places(n, table, state, opponent, slots, count, places):
        return _NOT_IN_STOCK
    number = _hand_number(table, places, count, _NO_PIECE, _NO_PIECE)
    if lists_spent:  # Complements are numbered in reverse.
        return row(table.binomials, count)[table.stock_size] - 1 - number
    return number


@inlined
def _margin(table: MarginArrays, n_held: int, offering_hand: int, active_place: int, other_hand: int) -> int:
    """Return `Minimax.margins(n_held)[offering_hand, active_place, other_hand]`, without ever leaving the array."""
    n_other_hands = row(table.binomials, max(n_held - 1, 0))[table.stock_size]
    # An unsigned index spares the processor the test for a negative one.
    start = table.starts[np.uint64(n_held)]
    index = start + (offering_hand * table.stock_size + active_place) * n_other_hands + other_hand
    last_index = len(table.margins) - 1
    return as_int64(table.margins[np.uint64(min(index, last_index))])


@inlined
def find_margins(
    n: int, table: MarginArrays, state: np.ndarray, slots: np.ndarray, places: np.ndarray, out: np.ndarray
) -> bool:
    """Write one row of `MarginTable.margins`, and tell whether the table was made for these hands.

    `slots` and `places` are room for n numbers each.
    """
    for action in range(n + 2):
        out[action] = NO_MOVE
    if state[OVER]:
        return True
    seat = seat_to_move(state)
    other_hand = _opponents_hand(n, table, state, 1 - seat, slots, places)
    offered_slot = half_offered_slot(state)  # That piece counts as held, since the table knows only whole offers.
    n_held = sort_slots(n, state, seat, False, offered_slot, slots)
    if other_hand == _NOT_IN_STOCK or not _find_places(n, table, state, seat, slots, n_held, places):
        return False

    if state[PHASE] == OPENING:
        for index in range(n_held):
            rest = _hand_number(table, places, n_held, index, _NO_PIECE)
            out[slots[index]] = -_margin(table, n, other_hand, places[index], rest)
        return True

    if state[PHASE] == PAIRING:
        hand = _hand_number(table, places, n_held, _NO_PIECE, _NO_PIECE)
        for chosen in range(2):
            outcome = table.outcomes[seat, active_piece(state), offered_piece(state, chosen)]
            next_active = table.first_places[1 - seat, offered_piece(state, 1 - chosen)]
            out[n + chosen] = outcome + _margin(table, n_held, hand, next_active, other_hand)
        return True

    # A reveal is worth the best offer that it can be a part of. An offer leaves the opponent its better pairing.
    opponents_outcomes = row(table.outcomes[1 - seat], active_piece(state))
    for high in range(n_held):
        for low in range(high):
            low_slot = slots[low]
            high_slot = slots[high]
            if offered_slot not in (NO_SLOT, low_slot, high_slot):
                continue
            rest = _hand_number(table, places, n_held, low, high)
            with_low = opponents_outcomes[piece_in(n, state, seat, low_slot)]
            with_high = opponents_outcomes[piece_in(n, state, seat, high_slot)]
            after_low = _margin(table, n_held - 1, other_hand, places[high], rest)
            after_high = _margin(table, n_held - 1, other_hand, places[low], rest)
            margin = -max(with_low + after_low, with_high + after_high)
            out[low_slot] = max(out[low_slot], margin)
            out[high_slot] = max(out[high_slot], margin)
    if offered_slot != NO_SLOT:
        out[offered_slot] = NO_MOVE
    return True


@kernel
def _find_many_margins(packed: tuple[MarginLookup], states: np.ndarray, margins: np.ndarray) -> bool:
    table = packed[0].table
    slots = scratch(table.n_pieces, np.int64)
    places = scratch(table.n_pieces, np.int64)
    are_all_known = True
    for index in range(len(states)):
        are_all_known &= find_margins(table.n_pieces, table, row(states, index), slots, places, row(margins, index))
    return are_all_known


class MarginTable(OwnsArrays):
    """This table solves a game in which both hands are known, and then gives the margin of any action."""

    transient = ("packed",)

    def __init__(self, game: Pairing) -> None:
        solved = Minimax(game)
        ranks = np.arange(game.deck_size + 1)
        self._game = game
        self._table = MarginArrays(
            n_pieces=game.n_pieces,
            stock_size=solved.stocks.shape[1],
            open_hands=int(game.open_hands),
            first_places=np.array([np.searchsorted(stock, ranks) for stock in solved.stocks]),
            outcomes=game.outcomes,
            binomials=binomials(game.n_pieces),
            starts=solved.starts,
            margins=solved.table,
        )

    @cached_property
    def packed(self) -> tuple[MarginLookup]:
        return pack(MarginLookup(self._table, np.zeros(2**TRANSPOSITION_BITS, np.int64)))

    def margins(self, rows: np.ndarray) -> np.ndarray:
        """Return the mover's margin to come after each action, or `NO_MOVE` where it is illegal, as int8 (N, A)."""
        margins = np.empty((len(rows), self._game.n_actions), np.int8)
        if not _find_many_margins(self.packed, rows, margins):
            raise InputError(f"{self._game.name} was solved for its own hands, and was dealt others")
        return margins

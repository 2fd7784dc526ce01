"""Looking up state rows in the minimax table."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.kernels.compiling import flat, inlined, kernel, row
from throwdown_env.core.kernels.packing import pack
from throwdown_env.errors import InputError
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.solvers.minimax import Minimax
from throwdown_env.games.pairing.solvers.rows import NO_MOVE, NO_SLOT, offered_slot, sort_slots
from throwdown_env.games.pairing.solvers.subsets import binomials
from throwdown_env.games.reveals import ACTIVE, HANDS, OFFER, OPENING, PAIRING, PHASE
from throwdown_env.support.copying import OwnsArrays

_NOT_IN_STOCK = -1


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
def _to_places(t: _Margins, state: np.ndarray, seat: int, slots: np.ndarray, count: int, places: np.ndarray) -> bool:
    """Sorted slots as places in the stock, where equal pieces take successive ones. False if it lacks a piece."""
    place, first_place = -1, row(t.places, seat)
    for index in range(count):
        rank = np.int64(state[HANDS + seat * t.n_pieces + slots[index]])
        places[index] = place = max(first_place[rank], place + 1)
        if place >= first_place[rank + 1]:
            return False
    return True


@inlined
def _number(t: _Margins, places: np.ndarray, count: int, without: int, and_without: int) -> int:
    """The number of a subset, leaving out up to two of its members."""
    number, kept = 0, 0
    for index in range(count):
        if index not in (without, and_without):
            kept += 1
            number += row(t.binomials, kept)[places[index]]
    return number


@inlined
def _opponent(t: _Margins, state: np.ndarray, seat: int, slots: np.ndarray, places: np.ndarray) -> int:
    """The number of the subset that this seat still holds, from what the other may know."""
    count = sort_slots(t.n_pieces, state, seat, not t.is_open, NO_SLOT, slots)
    if not _to_places(t, state, seat, slots, count, places):
        return _NOT_IN_STOCK
    number = _number(t, places, count, NO_SLOT, NO_SLOT)
    # A hidden hand is the whole stock, and complements are numbered in reverse.
    return number if t.is_open else row(t.binomials, count)[t.size] - 1 - number


@inlined
def _margin(t: _Margins, held: int, revealer: int, active: int, other: int) -> int:
    index = t.starts[held] + (revealer * t.size + active) * row(t.binomials, max(held - 1, 0))[t.size] + other
    return np.int64(t.margins[min(index, len(t.margins) - 1)])  # type: ignore[return-value]


@kernel
def _look_up(packed: Any, states: np.ndarray, scratch: np.ndarray, margins: np.ndarray) -> bool:
    t = packed[0]
    n, slots, places = t.n_pieces, flat(scratch), row(scratch, 1)
    for index in range(len(states)):
        state, out = row(states, index), row(margins, index)
        for action in range(n + 2):
            out[action] = NO_MOVE
        if state[OVER]:
            continue
        seat, first = 1 if state[MOVER] else 0, offered_slot(state)
        other = _opponent(t, state, 1 - seat, slots, places)
        held = sort_slots(n, state, seat, False, first, slots)
        if other == _NOT_IN_STOCK or not _to_places(t, state, seat, slots, held, places):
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
            for high in range(held):
                for low in range(high):
                    one, two = slots[low], slots[high]
                    if first not in (NO_SLOT, one, two):
                        continue
                    rest, reply = _number(t, places, held, low, high), NO_MOVE
                    for paired, left in ((one, high), (two, low)):
                        now = t.outcomes[1 - seat, state[ACTIVE], state[HANDS + seat * n + paired]]
                        reply = max(reply, now + _margin(t, held - 1, other, places[left], rest))
                    for slot in (one, two):
                        if slot != first:
                            out[slot] = max(out[slot], -reply)
    return True


class MarginTable(OwnsArrays):
    """For a game in which both hands are known."""

    transient = ("_packed",)

    def __init__(self, game: Pairing) -> None:
        solved, n = Minimax(game), game.n_pieces
        places = np.array([np.searchsorted(stock, np.arange(game.deck_size + 1)) for stock in solved.stocks])
        size, is_open, self._game = solved.stocks.shape[1], int(game.open_hands), game
        self._table = _Margins(n, size, is_open, places, game.outcomes, binomials(n), solved.starts, solved.table)

    @cached_property
    def _packed(self) -> Any:
        return pack(self._table)

    def margins(self, rows: np.ndarray) -> np.ndarray:
        """int8 (N, A): the mover's margin still to come after each action, or `NO_MOVE` where it is illegal."""
        game = self._game
        margins = np.empty((len(rows), game.n_actions), np.int8)
        if not _look_up(self._packed, rows, np.empty((2, game.n_pieces), np.int64), margins):
            raise InputError(f"{game.name} was solved for its own hands, and was dealt others")
        return margins

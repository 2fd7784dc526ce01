"""Looking up state rows in a table over the public tree."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.kernels.compiling import flat, inlined, kernel, row
from throwdown_env.core.kernels.packing import pack
from throwdown_env.core.reveal_columns import HANDS, N_REVEALED, OFFER, OPENING, PAIRING, PHASE, SECOND_REVEAL
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.solvers.rows import NO_SLOT, list_reveals, offered_slot, sort_slots
from throwdown_env.games.pairing.solvers.subsets import binomials
from throwdown_env.support.copying import OwnsArrays


class _Table(NamedTuple):
    n_pieces: int
    deck_size: int
    binomials: np.ndarray
    levels: np.ndarray  # for each: where it starts, its hands, and its actions
    entries: np.ndarray


@inlined
def _place(reveals: np.ndarray, n_before: int, seat: int, rank: int) -> int:
    """A rank's place among those that the seat had not spent in the first `n_before` reveals."""
    place = np.int64(rank)
    for order in range(1, n_before + 1):
        place -= order // 2 % 2 == seat and reveals[order] < rank
    return max(place, 0)  # type: ignore[return-value]


@inlined
def _node(t: _Table, state: np.ndarray, reveals: np.ndarray, level: int) -> int:
    """Levels are the opening, and then each round's offer and pairing."""
    node = reveals[1] if level else 0
    for before in range(1, level):
        turn = (before - 1) // 2
        first, second = reveals[2 * turn + 2], reveals[2 * turn + 3]
        if before % 2:
            low = _place(reveals, before, 1 - turn % 2, min(first, second))
            high = _place(reveals, before, 1 - turn % 2, max(first, second))
            node = node * t.binomials[2, t.deck_size - turn] + t.binomials[2, high] + low
        else:
            node = 2 * node + (state[HANDS + 4 * t.n_pieces + turn] != (first > second))
    return node


@inlined
def _entry(t: _Table, index: int) -> float:
    return float(t.entries[max(0, min(index, len(t.entries) - 1))])


@kernel
def _look_up(packed: Any, are_values: bool, states: np.ndarray, scratch: np.ndarray, by_action: np.ndarray) -> None:
    t = packed[0]
    n, slots, reveals = t.n_pieces, flat(scratch), row(scratch, 1)
    for index in range(len(states)):
        state, out = row(states, index), row(by_action, index)
        for action in range(n + 2):
            out[action] = -np.inf if are_values else 0.0
        level = np.int64(state[N_REVEALED]) - (state[PHASE] >= SECOND_REVEAL)
        if state[OVER] or not 0 <= level < len(t.levels):
            continue
        seat, first = 1 if state[MOVER] else 0, offered_slot(state)
        list_reveals(n, state, reveals)
        held, hand = sort_slots(n, state, seat, False, first, slots), 0
        for piece in range(held):
            hand += t.binomials[piece + 1, _place(reveals, level, seat, state[HANDS + seat * n + slots[piece]])]
        shape = row(t.levels, level)
        start = shape[0] + (_node(t, state, reveals, level) * shape[1] + hand) * shape[2]
        if state[PHASE] == OPENING:
            for piece in range(held):
                out[slots[piece]] = _entry(t, start + piece)
        elif state[PHASE] == PAIRING:
            for chosen in range(2):
                out[n + chosen] = _entry(t, start + (chosen != (state[OFFER] > state[OFFER + 1])))
        else:
            for high in range(held):
                for low in range(high):
                    entry, one, two = _entry(t, start + high * (high - 1) // 2 + low), slots[low], slots[high]
                    if first in (NO_SLOT, one):
                        slot = one if first == NO_SLOT else two
                        out[slot] = max(out[slot], entry) if are_values else out[slot] + entry
                    if are_values and first in (NO_SLOT, two):
                        slot = two if first == NO_SLOT else one
                        out[slot] = max(out[slot], entry)


class TreeTable(OwnsArrays):
    """A number for each node, hand and action of the first levels. Rows need the order of their reveals."""

    transient = ("_packed",)

    def __init__(self, game: Pairing, levels: list[np.ndarray]) -> None:
        starts = np.cumsum([0, *(level.size for level in levels[:-1])])
        shapes = np.array([(start, *level.shape[1:]) for start, level in zip(starts, levels, strict=True)])
        entries = np.concatenate([level.ravel() for level in levels])
        self._table = _Table(game.n_pieces, game.deck_size, binomials(game.n_pieces), shapes, entries)

    @cached_property
    def _packed(self) -> Any:
        return pack(self._table)

    def values(self, rows: np.ndarray) -> np.ndarray:
        """(N, A), and −inf where it has none. A first reveal is worth its best offer."""
        return self._by_action(rows, True)

    def weights(self, rows: np.ndarray) -> np.ndarray:
        """(N, A), and 0 where it has none. An offer's weight goes to revealing its lower piece first."""
        return self._by_action(rows, False)

    def _by_action(self, rows: np.ndarray, are_values: bool) -> np.ndarray:
        n = self._table.n_pieces
        by_action = np.empty((len(rows), n + 2))
        _look_up(self._packed, are_values, rows, np.zeros((2, 2 * n + 1), np.int64), by_action)
        return by_action

"""These kernels find a state row's information state in the public tree, and read its actions' entries from a table.

The entries are an equilibrium's weights for `optimal`, or action values for the oracle. The tree knows only whole,
unordered offers, so they are turned into the game's two reveals here.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from throwdown_env.core.game import OVER
from throwdown_env.core.kernels.compiling import as_int64, inlined, kernel, row, scratch
from throwdown_env.core.kernels.packing import pack
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.solvers.rows import (
    NO_SLOT,
    half_offered_slot,
    list_reveals,
    seat_of_reveal,
    seat_to_move,
    sort_slots,
)
from throwdown_env.games.pairing.solvers.subsets import binomials
from throwdown_env.games.reveals import N_REVEALED, OPENING, PAIRING, PHASE, SECOND_REVEAL
from throwdown_env.games.reveals.state import choice_in, offered_piece, piece_in
from throwdown_env.support.copying import OwnsArrays

_START, _N_HANDS, _N_ACTIONS = range(3)  # the columns of `TreeArrays.levels`


class TreeArrays(NamedTuple):
    """Kernels take a `TreeTable` in this form."""

    n_pieces: int
    deck_size: int
    binomials: np.ndarray
    levels: np.ndarray  # for each: where its entries start, and how many hands and actions a node has
    entries: np.ndarray  # flat, by level, node, hand and action


@inlined
def _place_among_unspent(reveals: np.ndarray, n_reveals: int, seat: int, rank: int) -> int:
    """Return a rank's place among those that the seat had not spent in the first `n_reveals` reveals."""
    place = rank
    for number in range(1, n_reveals + 1):
        if seat_of_reveal(number) == seat:
            place -= reveals[number] < rank
    return max(place, 0)


@inlined
def _find_node(table: TreeArrays, state: np.ndarray, reveals: np.ndarray, level: int) -> int:
    """Follow the public history down to a level, and return its node there."""
    if level == 0:
        return 0
    node = reveals[1]
    for passed_level in range(1, level):
        round_number = (passed_level - 1) // 2
        first = reveals[2 * round_number + 2]
        second = reveals[2 * round_number + 3]
        is_offer = passed_level % 2 == 1
        if is_offer:
            seat = 1 - round_number % 2
            low = _place_among_unspent(reveals, passed_level, seat, min(first, second))
            high = _place_among_unspent(reveals, passed_level, seat, max(first, second))
            n_offers = table.binomials[2, table.deck_size - round_number]
            offer = table.binomials[2, high] + low
            node = node * n_offers + offer
        else:
            place_of_lower = as_int64(first > second)
            chose_higher = choice_in(table.n_pieces, state, round_number) != place_of_lower
            node = 2 * node + chose_higher
    return node


@inlined
def _entry(table: TreeArrays, index: int) -> float:
    """Return an entry, without ever leaving the array."""
    last_index = len(table.entries) - 1
    return float(table.entries[max(0, min(index, last_index))])


@inlined
def _spread_offers(
    table: TreeArrays, are_values: bool, start: int, slots: np.ndarray, n_held: int, offered_slot: int, out: np.ndarray
) -> None:
    """Give each reveal the entries of the offers that it begins or completes: the best value, or the summed weight.

    For values, an offer may be made in either order. Its weight goes to its lower piece first.
    """
    for high in range(n_held):
        for low in range(high):
            offer = high * (high - 1) // 2 + low
            entry = _entry(table, start + offer)
            low_slot = slots[low]
            high_slot = slots[high]
            if are_values:
                if offered_slot in (NO_SLOT, high_slot):
                    out[low_slot] = max(out[low_slot], entry)
                if offered_slot in (NO_SLOT, low_slot):
                    out[high_slot] = max(out[high_slot], entry)
            elif offered_slot == NO_SLOT:
                out[low_slot] += entry
            elif offered_slot == low_slot:
                out[high_slot] += entry


@inlined
def find_entries(
    n: int,
    table: TreeArrays,
    are_values: bool,
    state: np.ndarray,
    slots: np.ndarray,
    reveals: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write each action's value or weight into `out`. Where the table has none, that is −inf or 0.

    `slots` and `reveals` are room for n and 2n + 1 numbers.
    """
    for number in range(2 * n + 1):
        reveals[number] = 0
    for action in range(n + 2):
        out[action] = -np.inf if are_values else 0.0
    level = as_int64(state[N_REVEALED])
    if state[PHASE] >= SECOND_REVEAL:  # An offer's two reveals are one level.
        level -= 1
    if state[OVER] or not 0 <= level < len(table.levels):
        return

    seat = seat_to_move(state)
    list_reveals(n, state, reveals)
    offered_slot = half_offered_slot(state)  # That piece counts as held.
    n_held = sort_slots(n, state, seat, False, offered_slot, slots)
    hand = 0
    for index in range(n_held):
        place = _place_among_unspent(reveals, level, seat, piece_in(n, state, seat, slots[index]))
        hand += table.binomials[index + 1, place]
    layout = row(table.levels, level)
    information_state = _find_node(table, state, reveals, level) * layout[_N_HANDS] + hand
    start = layout[_START] + information_state * layout[_N_ACTIONS]

    if state[PHASE] == OPENING:
        for index in range(n_held):
            out[slots[index]] = _entry(table, start + index)
    elif state[PHASE] == PAIRING:
        place_of_lower = as_int64(offered_piece(state, 0) > offered_piece(state, 1))
        out[n + place_of_lower] = _entry(table, start)
        out[n + 1 - place_of_lower] = _entry(table, start + 1)
    else:
        _spread_offers(table, are_values, start, slots, n_held, offered_slot, out)


@kernel
def _find_values(packed: tuple[TreeArrays], states: np.ndarray, values: np.ndarray) -> None:
    table = packed[0]
    slots = scratch(table.n_pieces, np.int64)
    reveals = scratch(2 * table.n_pieces + 1, np.int64)
    for index in range(len(states)):
        find_entries(table.n_pieces, table, True, row(states, index), slots, reveals, row(values, index))


class TreeTable(OwnsArrays):
    """This table holds an array (nodes, hands, actions) for each of the first levels of the public tree.

    The rows that are looked up need the order of their reveals.
    """

    transient = ("packed",)

    def __init__(self, game: Pairing, levels: list[np.ndarray]) -> None:
        layouts = []
        start = 0
        for level in levels:
            _, n_hands, n_actions = level.shape
            layouts.append((start, n_hands, n_actions))
            start += level.size
        self._table = TreeArrays(
            n_pieces=game.n_pieces,
            deck_size=game.deck_size,
            binomials=binomials(game.n_pieces),
            levels=np.array(layouts, np.int64),
            entries=np.concatenate([level.ravel() for level in levels]),
        )

    @cached_property
    def packed(self) -> tuple[TreeArrays]:
        return pack(self._table)

    def values(self, rows: np.ndarray) -> np.ndarray:
        """Return the entries as values (N, A), and −inf where there is none. A first reveal is worth its best offer."""
        values = np.empty((len(rows), self._table.n_pieces + 2))
        _find_values(self.packed, rows, values)
        return values

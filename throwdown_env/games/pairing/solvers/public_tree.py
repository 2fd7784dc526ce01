"""The pairing game with hidden hands, as a tree of what both seats have seen.

All nodes of a level have the same shape if a seat's possible hands are numbered as subsets of its
unspent ranks. An offer is an unordered pair here, which changes no value. In the last round the offer
is forced and the chooser knows everything, so that round is a table of payoffs and not a level.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from math import comb, prod
from typing import Any, NamedTuple

import numpy as np

from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.kernels.compiling import inlined, kernel, row, scratch
from throwdown_env.core.kernels.packing import pack
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.solvers.rows import NO_SLOT, list_reveals, offered_slot, sort_slots
from throwdown_env.games.pairing.solvers.subsets import all_subsets, binomials, index_of_unsorted, ways_to_give
from throwdown_env.games.reveals import HANDS, N_REVEALED, OFFER, OPENING, PAIRING, PHASE, SECOND_REVEAL
from throwdown_env.support.process import OwnsArrays


def revealer(order: int) -> int:
    """Who makes the reveal with this number: a, b, b, a, a, b, b..."""
    return (order + 1) // 2 % 2


@kernel
def _list_others(ranks: np.ndarray, others: np.ndarray) -> None:
    """Fill each row with the lowest ranks that its row of `ranks` lacks."""
    for index in range(len(others)):
        rank = count = 0
        while count < others.shape[1]:
            row(others, index)[count], is_new = rank, True
            for place in range(ranks.shape[1]):
                is_new &= row(ranks, index)[place] != rank
            rank, count = rank + 1, count + is_new


@dataclass(frozen=True)
class Nodes:
    """Public histories of equal length, a row each."""

    reveals: np.ndarray  # ranks, in order
    pairings: np.ndarray  # which offered piece each pairing chose
    active: np.ndarray
    points: np.ndarray  # (N, 2)

    @classmethod
    def root(cls) -> "Nodes":
        empty = np.zeros((1, 0), np.uint8)
        return cls(empty, empty, np.zeros(1, np.uint8), np.zeros((1, 2), np.uint8))

    def __len__(self) -> int:
        return len(self.active)

    def take(self, rows: np.ndarray) -> "Nodes":
        return Nodes(*(array.take(rows, 0) for array in vars(self).values()))

    def spent(self, seat: int) -> np.ndarray:
        return self.reveals[:, [order for order in range(self.reveals.shape[1]) if revealer(order) == seat]]

    def holding(self, game: Pairing, seat: int) -> tuple[int, int]:
        """How many ranks the seat has not spent, and how many of them it holds."""
        n_spent = sum(revealer(order) == seat for order in range(self.reveals.shape[1]))
        return game.deck_size - n_spent, game.n_pieces - n_spent

    def unspent(self, seat: int, deck_size: int) -> np.ndarray:
        spent = np.ascontiguousarray(self.spent(seat))
        _list_others(spent, left := np.empty((len(self), deck_size - spent.shape[1]), np.uint8))
        return left

    def revealing(self, ranks: np.ndarray) -> "Nodes":
        """After each node has revealed its own row of `ranks`."""
        reveals = np.concatenate([self.reveals, ranks], 1)
        return replace(self, reveals=reveals, active=self.active if self.reveals.size else ranks[:, 0])

    def offering(self, offers: np.ndarray, deck_size: int) -> "Nodes":
        """Each node followed by each of `offers`, which are places among the revealer's unspent ranks."""
        ranks = self.unspent(revealer(self.reveals.shape[1]), deck_size)[:, offers]
        return self.take(np.arange(len(self)).repeat(len(offers))).revealing(ranks.reshape(-1, offers.shape[1]))

    def pairing(self, chosen: np.ndarray, outcomes: np.ndarray) -> "Nodes":
        first, second = self.reveals[:, -2], self.reveals[:, -1]
        paired, left = np.where(chosen, second, first), np.where(chosen, first, second)
        owner = revealer(self.reveals.shape[1])
        points, outcome = self.points.copy(), outcomes[owner, self.active, paired]
        points[:, owner] += outcome > 0
        points[:, 1 - owner] += outcome < 0
        return Nodes(self.reveals, np.concatenate([self.pairings, chosen[:, None].astype(np.uint8)], 1), left, points)

    def keys(self, deck_size: int) -> tuple[np.ndarray, int]:
        """A number for each node, the same for those that differ only in their past; and how many numbers there are."""
        n_reveals = self.reveals.shape[1]
        on_offer = self.reveals[:, 1 + 2 * self.pairings.shape[1] :]
        spent = [self.spent(seat) for seat in range(2)]
        columns = [*map(index_of_unsorted, spent), self.active, *on_offer.T, *self.points.T]
        sizes = [comb(deck_size, each.shape[1]) for each in spent]
        sizes += [deck_size] * (1 + on_offer.shape[1]) + [n_reveals // 2 + 1] * 2
        return np.ravel_multi_index(columns, sizes), prod(sizes)

    def alike(self, deck_size: int) -> tuple[np.ndarray, np.ndarray]:
        """Group the nodes by their keys: one node of each group, and each node's group."""
        keys, n_keys = self.keys(deck_size)
        if n_keys > 20 * len(keys):
            return np.unique(keys, return_index=True, return_inverse=True)[1:]
        one_node = np.full(n_keys, -1)  # Where the keys lie close, a table beats sorting.
        one_node[keys] = np.arange(len(keys))
        present = one_node >= 0
        return one_node[present], (np.cumsum(present) - 1)[keys]


def last_round_payoffs(game: Pairing, nodes: Nodes) -> np.ndarray:
    """(choice, the chooser's last piece, nodes): the chooser's return, once the last offer is made."""
    chooser = revealer(nodes.reveals.shape[1])
    offer, outcomes = nodes.reveals[:, -2:].T, game.outcomes[chooser]
    last = nodes.unspent(chooser, game.deck_size).T
    lead = nodes.points[:, chooser].astype(np.int16) - nodes.points[:, 1 - chooser]
    margin = (lead + outcomes[nodes.active, offer])[:, None] + outcomes[np.ascontiguousarray(last), offer[::-1, None]]
    return margin if game.reward == "margin" else np.sign(margin)


@inlined
def expected_payoff(chances: np.ndarray, n_others: int, payoffs: np.ndarray, own: int, n_own: int) -> float:
    """Of one hand, against the other seat's hands. `payoffs` is a flat table (the other's hands, own hands)."""
    value = 0.0
    for other in range(n_others):
        value += chances[other] * payoffs[other * n_own + own]
    return value


@dataclass(frozen=True)
class Level:
    seat: int
    n_nodes: int
    n_children: int  # of each node
    # (hands, actions): where each action leads, as child * (the seat's hands after it) + hand.
    leads_to: np.ndarray


def count_endings(game: Pairing) -> int:
    """Last-round nodes times both seats' possible hands there."""
    n, deck = game.n_pieces, game.deck_size
    size = deck
    for round_number in range(n - 1):
        size *= comb(deck - round_number, 2) * 2
    return size // 2 * (deck - n + 1)


class PublicTree:
    """For two pieces or more."""

    def __init__(self, game: Pairing) -> None:
        n, deck = game.n_pieces, game.deck_size
        self.levels: list[Level] = []
        nodes = self._add_reveals(Nodes.root(), deck, 0, n, 1)
        for round_number in range(n - 2):
            nodes = self._add_reveals(nodes, deck, round_number, n, 2)
            n_hands = comb(deck - round_number - 1, n - round_number - 1)
            leads_to = np.arange(2 * n_hands).reshape(2, n_hands).T.copy()
            self.levels.append(Level(round_number % 2, len(nodes), 2, leads_to))
            nodes = nodes.take(np.arange(len(nodes)).repeat(2)).pairing(np.tile([0, 1], len(nodes)), game.outcomes)
        first, self.payoff_of_node = nodes.alike(deck)
        offers = all_subsets(deck - n + 2, 2)
        best = last_round_payoffs(game, nodes.take(first).offering(offers, deck)).max(0).T
        chooser = n % 2
        for_chooser = best.reshape(len(first), len(offers), -1).astype(np.int8, order="C")
        # By seat: (group, the other seat's hand, its own hand).
        self.payoffs = {
            chooser: for_chooser,
            1 - chooser: np.ascontiguousarray(-for_chooser.transpose(0, 2, 1)),
        }
        self.n_hands = comb(deck, n)

    def _add_reveals(self, nodes: Nodes, deck: int, n_spent: int, n_pieces: int, count: int) -> Nodes:
        gifts, rests = ways_to_give(deck - n_spent, n_pieces - n_spent, count)
        offers = all_subsets(deck - n_spent, count)
        hands_after = comb(deck - n_spent - count, n_pieces - n_spent - count)
        seat = revealer(nodes.reveals.shape[1])
        self.levels.append(Level(seat, len(nodes), len(offers), gifts * hands_after + rests))
        return nodes.offering(offers, deck)


class _TreeIndex(NamedTuple):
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
def _node(t: _TreeIndex, state: np.ndarray, reveals: np.ndarray, level: int) -> int:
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
def _entry(t: _TreeIndex, index: int) -> float:
    return float(t.entries[max(0, min(index, len(t.entries) - 1))])


@inlined
def find_entries(
    n: int, t: _TreeIndex, are_values: bool, state: np.ndarray, slots: Any, reveals: Any, out: Any
) -> None:
    """`slots` and `reveals` are room for n and 2n + 1 numbers. An offer's weight goes to its lower piece first."""
    for order in range(2 * n + 1):
        reveals[order] = 0
    for action in range(n + 2):
        out[action] = -np.inf if are_values else 0.0
    level = np.int64(state[N_REVEALED]) - (state[PHASE] >= SECOND_REVEAL)
    if state[OVER] or not 0 <= level < len(t.levels):
        return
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


@kernel
def _find_values(packed: Any, states: np.ndarray, values: np.ndarray) -> None:
    t = packed[0]
    slots, reveals = scratch(t.n_pieces, np.int64), scratch(2 * t.n_pieces + 1, np.int64)
    for index in range(len(states)):
        find_entries(t.n_pieces, t, True, row(states, index), slots, reveals, row(values, index))


class TreeTable(OwnsArrays):
    """A number for each node, hand and action of the first levels. Rows need the order of their reveals."""

    transient = ("packed",)

    def __init__(self, game: Pairing, levels: list[np.ndarray]) -> None:
        starts = np.cumsum([0, *(level.size for level in levels[:-1])])
        shapes = np.array([(start, *level.shape[1:]) for start, level in zip(starts, levels, strict=True)])
        entries = np.concatenate([level.ravel() for level in levels])
        self._table = _TreeIndex(game.n_pieces, game.deck_size, binomials(game.n_pieces), shapes, entries)

    @cached_property
    def packed(self) -> Any:
        return pack(self._table)

    def values(self, rows: np.ndarray) -> np.ndarray:
        """(N, A), and −inf where it has none. A first reveal is worth its best offer."""
        _find_values(self.packed, rows, values := np.empty((len(rows), self._table.n_pieces + 2)))
        return values

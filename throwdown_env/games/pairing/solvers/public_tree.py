"""The public tree has a node for each history that both seats have seen, in the pairing game with hidden hands.

An information state is a node together with the mover's hand. So a solver can work on all hands of a node at once, as
a vector. All nodes of a level have the same shape if a seat's possible hands are numbered as subsets of its unspent
ranks.

An offer is an unordered pair in `PublicTree`, which changes no value. In the last round the offer is forced and the
chooser knows everything, so that round is a table of payoffs and not a level.
"""

from dataclasses import dataclass
from math import comb, prod

import numpy as np

from throwdown_env.core.kernels.compiling import inlined, kernel, row
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.solvers.subsets import all_subsets, index_of_unsorted, ways_to_reveal
from throwdown_env.games.reveals.rows import revealing_seat

_MOST_KEYS_FOR_A_NODE = 20  # Where the keys lie this close, a table of them beats sorting.


@kernel
def _list_unspent(spent: np.ndarray, unspent: np.ndarray) -> None:
    """Fill each row of `unspent` with the lowest ranks that its row of `spent` lacks."""
    for index in range(len(unspent)):
        rank = 0
        count = 0
        while count < unspent.shape[1]:
            # To spare the processor a branch, every rank is written. A spent one is overwritten by the next.
            row(unspent, index)[count] = rank
            is_unspent = True
            for place in range(spent.shape[1]):
                is_unspent &= row(spent, index)[place] != rank
            count += is_unspent
            rank += 1


@dataclass(frozen=True)
class Nodes:
    """These are nodes of the public tree at one depth, a row each. Each holds one public history."""

    reveals: np.ndarray  # ranks, in order
    pairings: np.ndarray  # which offered piece each pairing chose
    active: np.ndarray
    points: np.ndarray  # (N, 2)

    @classmethod
    def root(cls) -> "Nodes":
        empty = np.zeros((1, 0), np.uint8)
        return cls(reveals=empty, pairings=empty, active=np.zeros(1, np.uint8), points=np.zeros((1, 2), np.uint8))

    def __len__(self) -> int:
        return len(self.active)

    @property
    def n_reveals(self) -> int:
        return self.reveals.shape[1]

    @property
    def n_pairings(self) -> int:
        return self.pairings.shape[1]

    @property
    def phase(self) -> int:
        """Return the phase, whose number is that of the pieces on the table."""
        return self.n_reveals - 2 * self.n_pairings

    @property
    def mover(self) -> int:
        """Return the seat to move. The seat that chooses a pairing also makes the next reveal."""
        return revealing_seat(self.n_reveals + 1)

    @property
    def on_offer(self) -> np.ndarray:
        """Return the offered pieces that are on the table: none, one or two in each row."""
        return self.reveals[:, 1 + 2 * self.n_pairings :]

    def take(self, rows: np.ndarray) -> "Nodes":
        return Nodes(
            self.reveals.take(rows, 0), self.pairings.take(rows, 0), self.active.take(rows), self.points.take(rows, 0)
        )

    def _reveals_by(self, seat: int) -> list[int]:
        return [column for column in range(self.n_reveals) if revealing_seat(column + 1) == seat]

    def spent(self, seat: int) -> np.ndarray:
        """Return the ranks that the seat has revealed, in order."""
        return self.reveals[:, self._reveals_by(seat)]

    def unspent(self, seat: int, deck_size: int) -> np.ndarray:
        """Return the ranks that the seat may still hold, rising."""
        spent = np.ascontiguousarray(self.spent(seat))
        unspent = np.empty((len(self), deck_size - spent.shape[1]), np.uint8)
        _list_unspent(spent, unspent)
        return unspent

    def holding(self, game: Pairing, seat: int) -> tuple[int, int]:
        """Return how many ranks the seat has not spent, and how many of them it holds."""
        n_spent = len(self._reveals_by(seat))
        return game.deck_size - n_spent, game.n_pieces - n_spent

    def after_reveals(self, ranks: np.ndarray) -> "Nodes":
        """Return the nodes after each has revealed its own row of `ranks`."""
        reveals = np.concatenate([self.reveals, ranks], 1)
        active = self.active if self.n_reveals else ranks[:, 0]
        return Nodes(reveals, self.pairings, active, self.points)

    def after_each_offer(self, offers: np.ndarray, deck_size: int) -> "Nodes":
        """Return each node followed by each of `offers`, which are places among the mover's unspent ranks."""
        ranks = self.unspent(self.mover, deck_size)[:, offers]
        parents = np.arange(len(self)).repeat(len(offers))
        return self.take(parents).after_reveals(ranks.reshape(-1, offers.shape[1]))

    def after_pairing(self, chosen: np.ndarray, outcomes: np.ndarray) -> "Nodes":
        """Return the nodes after each has paired with the offered piece at its place `chosen`."""
        first = self.on_offer[:, 0]
        second = self.on_offer[:, 1]
        paired = np.where(chosen, second, first)
        next_active = np.where(chosen, first, second)
        outcome = outcomes[self.mover, self.active, paired]
        points = self.points.copy()
        points[:, self.mover] += outcome > 0
        points[:, 1 - self.mover] += outcome < 0
        pairings = np.concatenate([self.pairings, chosen[:, None].astype(np.uint8)], 1)
        return Nodes(self.reveals, pairings, next_active, points)

    def keys(self, deck_size: int) -> tuple[np.ndarray, int]:
        """Return a key for each node, the same for those that differ only in their past, and how many there can be."""
        digits = []
        bases = []
        for seat in range(2):
            spent = self.spent(seat)
            digits.append(index_of_unsorted(spent))
            bases.append(comb(deck_size, spent.shape[1]))
        for piece in (self.active, *self.on_offer.T):
            digits.append(piece)
            bases.append(deck_size)
        for points in self.points.T:
            digits.append(points)
            bases.append(self.n_reveals // 2 + 1)
        return np.ravel_multi_index(digits, bases), prod(bases)

    def distinct(self, deck_size: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the row of one node for each key that occurs, and for each node the place of its key among those."""
        keys, n_keys = self.keys(deck_size)
        if n_keys > _MOST_KEYS_FOR_A_NODE * len(keys):
            _, rows, places = np.unique(keys, return_index=True, return_inverse=True)
            return rows, places
        row_of_key = np.full(n_keys, -1)
        row_of_key[keys] = np.arange(len(keys))
        occurs = row_of_key >= 0
        place_of_key = np.cumsum(occurs) - 1
        return row_of_key[occurs], place_of_key[keys]


def last_offers(game: Pairing) -> np.ndarray:
    """Return the hands that the last offer can come from, as places among the offering seat's unspent ranks."""
    return all_subsets(game.deck_size - game.n_pieces + 2, 2)


def last_chooser(game: Pairing) -> int:
    """Return the seat that chooses the last pairing."""
    return game.n_pieces % 2


def last_round_payoffs(game: Pairing, nodes: Nodes) -> np.ndarray:
    """Return the chooser's return once the last offer is made, as (choice, the chooser's last piece, nodes)."""
    chooser = nodes.mover
    outcomes = game.outcomes[chooser]
    paired = np.ascontiguousarray(nodes.on_offer.T)  # by choice. The result is laid out as this is.
    left_over = paired[::-1, None]
    last_pieces = np.ascontiguousarray(nodes.unspent(chooser, game.deck_size).T)
    lead = nodes.points[:, chooser].astype(np.int16) - nodes.points[:, 1 - chooser]
    lead_after_choice = lead + outcomes[nodes.active, paired]
    places_in_outcomes = last_pieces.astype(np.int32) * outcomes.shape[1] + left_over  # `take` beats two indices.
    margin = lead_after_choice[:, None] + outcomes.take(places_in_outcomes)
    return margin if game.reward == "margin" else np.sign(margin)


def best_choice_payoffs(game: Pairing, nodes: Nodes) -> tuple[np.ndarray, np.ndarray]:
    """Solve the last round from these nodes at its start, for a chooser that plays its best.

    Returns:
        The chooser's returns as (tables, the other seat's hand, the chooser's hand), and which table each node has.
    """
    rows, table_of_node = nodes.distinct(game.deck_size)
    offers = last_offers(game)
    after_offers = nodes.take(rows).after_each_offer(offers, game.deck_size)
    best = last_round_payoffs(game, after_offers).max(0).T
    return best.reshape(len(rows), len(offers), -1), table_of_node


@inlined
def expected_payoff(reach: np.ndarray, n_other_hands: int, payoffs: np.ndarray, hand: int, n_hands: int) -> float:
    """Weigh one hand's payoffs by the other seat's `reach`. `payoffs` is a flat table (the other's hands, hands)."""
    value = 0.0
    for other_hand in range(n_other_hands):
        value += reach[other_hand] * payoffs[other_hand * n_hands + hand]
    return value


def count_endings(game: Pairing) -> int:
    """Return the number of nodes in the last round, times both seats' possible hands there."""
    n_nodes = game.deck_size  # after the opening
    for round_number in range(game.n_pieces - 1):
        n_offers = comb(game.deck_size - round_number, 2)
        n_nodes *= n_offers * 2
    n_last_offers = n_nodes // 2  # The last choice is no branch of the tree.
    n_last_pieces = game.deck_size - game.n_pieces + 1
    return n_last_offers * n_last_pieces


@dataclass(frozen=True)
class Level:
    """These are all nodes of one depth. The children of each lie together in the next level.

    Attributes:
        seat: The mover.
        n_children: How many each node has.
        leads_to: (hands, actions): where each action leads, as child * (the mover's hands after it) + hand.
    """

    seat: int
    n_nodes: int
    n_children: int
    leads_to: np.ndarray


class PublicTree:
    """This is the whole tree of a game with two pieces or more.

    Attributes:
        n_hands: How many a seat can be dealt.
        levels: The opening, and then the offer and the pairing of each round but the last.
        payoffs: By seat, its returns in the last round: (tables, the other seat's hand, its own hand).
        table_of_node: Which of those tables each node of the last round has.
    """

    def __init__(self, game: Pairing) -> None:
        self._game = game
        self.n_hands = comb(game.deck_size, game.n_pieces)
        self.levels: list[Level] = []
        nodes = self._add_reveals(Nodes.root(), 1)
        for _ in range(game.n_pieces - 2):
            nodes = self._add_reveals(nodes, 2)
            nodes = self._add_pairings(nodes)

        payoffs, self.table_of_node = best_choice_payoffs(game, nodes)
        for_chooser = payoffs.astype(np.int8, order="C")
        for_other_seat = np.ascontiguousarray(-for_chooser.transpose(0, 2, 1))
        chooser = last_chooser(game)
        self.payoffs = {chooser: for_chooser, 1 - chooser: for_other_seat}

    def _add_reveals(self, nodes: Nodes, count: int) -> Nodes:
        """Add the level at which the mover reveals `count` pieces, and return its children."""
        n_unspent, n_held = nodes.holding(self._game, nodes.mover)
        revealed, rests = ways_to_reveal(n_unspent, n_held, count)
        offers = all_subsets(n_unspent, count)
        n_hands_after = comb(n_unspent - count, n_held - count)
        self.levels.append(Level(nodes.mover, len(nodes), len(offers), revealed * n_hands_after + rests))
        return nodes.after_each_offer(offers, self._game.deck_size)

    def _add_pairings(self, nodes: Nodes) -> Nodes:
        """Add the level at which the mover chooses a pairing, and return its children."""
        n_hands = comb(*nodes.holding(self._game, nodes.mover))
        leads_to = np.arange(2 * n_hands).reshape(2, n_hands).T.copy()  # Either choice keeps the hand.
        self.levels.append(Level(nodes.mover, len(nodes), 2, leads_to))
        parents = np.arange(len(nodes)).repeat(2)
        chosen = np.tile([0, 1], len(nodes))
        return nodes.take(parents).after_pairing(chosen, self._game.outcomes)

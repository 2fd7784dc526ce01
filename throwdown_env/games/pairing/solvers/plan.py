"""A best response's moves, as a graph that a game's public history leads through, and the policy that follows it.

A node is a point of the game. The agent's nodes have an edge for each move that it may make, and the responder's have
only the edge of its best move. Lines that a search merged share their nodes. A move is named by its piece's rank, plus
`deck_size` if it pairs with the second of two equal pieces.

A search finds values from the end backwards, and learns only at the root which points its moves lead to. So beside the
values of each layer's points, it returns a `Follow`, which adds just the points that it is given, and all after them.
"""

from collections.abc import Callable, Sequence
from math import comb
from typing import NamedTuple

import numpy as np

from throwdown_env.core.game import MOVER
from throwdown_env.core.kernels.compiling import flat, inlined, kernel, row
from throwdown_env.core.policy import BuiltinPolicy
from throwdown_env.errors import InputError
from throwdown_env.games.pairing.agents import BatchedPicker
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.solvers.oracle import OptimalOpen, settle_last_pairings
from throwdown_env.games.pairing.solvers.rows import known_rows, list_reveals, ranks_by_action
from throwdown_env.games.pairing.solvers.subsets import binomials
from throwdown_env.games.reveals import HANDS, N_REVEALED, PAIRING, PHASE
from throwdown_env.support.process import refuse_unless_fits

OFF_PLAN = -1

Array = np.ndarray
Follow = Callable[[Array], Array] | None  # from points to their nodes. None: the plan has no more to say.


def moves_by_action(game: Pairing, rows: Array) -> Array:
    """int16 (N, A)."""
    moves = ranks_by_action(game, rows)
    moves[:, -1] += (moves[:, -1] == moves[:, -2]) * game.deck_size
    return moves


def _nodes_of(follow: Follow, points: Array) -> Array:
    return follow(points) if follow and len(points) else np.full(len(points), OFF_PLAN, np.int32)


def standing_for(follow: Follow, same_as: Array, n_hands: int = 1) -> Follow:
    """For a layer whose `i`-th run of `n_hands` points was searched as the run `same_as[i]`, or not at all if −1."""

    def merged(points: Array) -> Array:
        nodes, runs = np.full(len(points), OFF_PLAN, np.int32), same_as[points // n_hands]
        nodes[runs >= 0] = _nodes_of(follow, (runs * n_hands + points % n_hands)[runs >= 0])
        return nodes

    return follow and merged


def joined(follows: Sequence[Follow], n_first: int) -> Follow:
    """For a layer that was searched in two parts."""

    def whole(points: Array) -> Array:
        nodes, is_first = np.empty(len(points), np.int32), points < n_first
        nodes[is_first] = _nodes_of(follows[0], points[is_first])
        nodes[~is_first] = _nodes_of(follows[1], points[~is_first] - n_first)
        return nodes

    return whole if any(follows) else None


class Plan(NamedTuple):
    n_pieces: int
    deck_size: int
    is_open: bool
    n_hands: int  # that a seat can be dealt
    binomials: Array
    roots: Array  # (seat, the opponent's hand if it is open * n_hands + the own hand)
    first_edges: Array  # by node, and then the number of edges
    moves: Array  # by edge
    children: Array

    def moves_at(self, rows: Array) -> Array:
        """(N,): the mover's move, or `OFF_PLAN`. Rows need the order of their reveals."""
        _walk(self, rows, np.zeros((1, 2 * self.n_pieces + 1), np.int64), moves := np.empty(len(rows), np.int16))
        return moves


@inlined
def _hand_number(plan: Plan, state: Array, seat: int) -> int:
    hand, number = HANDS + seat * plan.n_pieces, 0
    for piece in range(hand, hand + plan.n_pieces):
        place = 1
        for other in range(hand, hand + plan.n_pieces):
            place += state[other] < state[piece]
        number += row(plan.binomials, place)[state[piece]]
    return min(number, plan.n_hands - 1)  # Fixed hands are the only ones, whatever their ranks.


@inlined
def _after(plan: Plan, node: int, move: int) -> int:
    if node != OFF_PLAN:
        for edge in range(plan.first_edges[node], plan.first_edges[node + 1]):
            if plan.moves[edge] == move:
                return np.int64(plan.children[edge])  # type: ignore[return-value]
    return OFF_PLAN


@kernel
def _walk(plan: Plan, states: Array, scratch: Array, moves: Array) -> None:
    n, reveals = plan.n_pieces, flat(scratch)
    for index in range(len(states)):
        state = row(states, index)
        seat, n_revealed = 1 if state[MOVER] else 0, np.int64(state[N_REVEALED])
        theirs = _hand_number(plan, state, 1 - seat) if plan.is_open else 0
        node = row(plan.roots, seat)[theirs * plan.n_hands + _hand_number(plan, state, seat)]
        list_reveals(n, state, reveals)
        for order in range(1, n_revealed + 1):
            node = _after(plan, node, reveals[order])
            if order % 2 and order > 1 and (order < n_revealed or state[PHASE] != PAIRING):
                chosen = state[HANDS + 4 * n + order // 2 - 1]
                is_second_equal = chosen and reveals[order - 1] == reveals[order]
                node = _after(plan, node, reveals[order - 1 + chosen] + (plan.deck_size if is_second_equal else 0))
        moves[index] = OFF_PLAN if node == OFF_PLAN else plan.moves[plan.first_edges[node]]


class PlanBuilder:
    def __init__(self, game: Pairing) -> None:
        self._game, self._n_nodes, self._n_edges = game, 0, 0
        self._roots: list[Array] = []
        self._counts, self._moves, self._children = (
            [np.zeros(size, dtype)] for size, dtype in ((1, np.int16), (0, np.int16), (0, np.int32))
        )

    def add_nodes(self, counts: Array, moves: Array, children: Array) -> Array:
        """Add nodes with so many edges each, and return their numbers."""
        self._counts.append(counts.astype(np.int16))
        self._moves.append(moves.astype(np.int16))
        self._children.append(children)
        self._n_nodes, self._n_edges = self._n_nodes + len(counts), self._n_edges + len(moves)
        refuse_unless_fits(14 * self._n_edges, f"a best response that plays {self._game.name}")
        return np.arange(self._n_nodes - len(counts), self._n_nodes, dtype=np.int32)

    def responder_moves(self, choose: Callable[[Array], tuple[Array, Array]], then: Follow) -> Follow:
        """`choose` gives the best move at each of some points, and the point that it leads to."""

        def follow(points: Array) -> Array:
            distinct, same_as = np.unique(points, return_inverse=True)
            moves, after = choose(distinct)
            return self.add_nodes(np.ones(len(distinct)), moves, _nodes_of(then, after))[same_as]

        return follow

    def agent_moves(self, parents: Array, moves: Array, then: Follow, n_hands: int = 1) -> Follow:
        """`moves[i]` leads from the run `parents[i]` of `n_hands` points to the run `i`. `parents` rises."""

        def follow(points: Array) -> Array:
            distinct, same_as = np.unique(points, return_inverse=True)
            runs, hands = np.divmod(distinct, n_hands)
            starts = np.searchsorted(parents, runs)
            counts = np.searchsorted(parents, runs, "right") - starts
            after = np.arange(counts.sum()) + (starts + counts - counts.cumsum()).repeat(counts)
            children = _nodes_of(then, after * n_hands + hands.repeat(counts))
            return self.add_nodes(counts, moves[after], children)[same_as]

        return then and follow

    def add_roots(self, follow: Follow, count: int) -> None:
        """The next deals, in the order of `Plan.roots`."""
        self._roots.append(_nodes_of(follow, np.arange(count)))

    def finished(self) -> Plan:
        game, n = self._game, self._game.n_pieces
        return Plan(
            n,
            game.deck_size,
            game.open_hands,
            1 if game.hands else comb(game.deck_size, n),
            binomials(n),
            np.concatenate(self._roots).reshape(2, -1),
            np.concatenate(self._counts).cumsum(dtype=np.int64),
            np.concatenate(self._moves),
            np.concatenate(self._children),
        )


class Responder(BuiltinPolicy):
    """It follows its plan. Where that ends, it plays as `perfect` does, or else as `thrifty`.

    A plan ends after a move that its target never makes. It also leaves out what needs no plan: the last pairing, and
    a game that `perfect` is sure to win.
    """

    is_deterministic = ignores_slots = True

    def __init__(self, game: Pairing, name: str, plan: Plan, perfect: OptimalOpen | None) -> None:
        self._game, self.name, self._plan = game.in_view(self.view), name, plan
        self._otherwise = perfect or BatchedPicker(game, "thrifty")

    @property
    def view(self) -> dict[str, bool]:
        return {"history": True}

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        game, (observations, masks) = self._game, self._checked(np.asarray(observations), np.asarray(masks))
        rows, weights = known_rows(game, observations), np.zeros(masks.shape)
        planned = (moves_by_action(game, rows) == self._plan.moves_at(rows)[:, None]) & (masks != 0)
        weights[np.arange(len(rows)), planned.argmax(1)] = planned.any(1)
        settle_last_pairings(game, rows, weights)
        rest = np.flatnonzero(~weights.any(1))
        if len(rest):
            weights[rest] = self._otherwise.probabilities(observations[rest], masks[rest])
        return weights

    def _checked(self, observations: np.ndarray, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Users hold this policy themselves, and may hand it anything."""
        size, n_actions = self._game.layout.size, self._game.n_actions
        if observations.shape[1:] != (size,) or masks.shape != (len(observations), n_actions):
            raise InputError(
                f"{self.name} was made for {self._game.name} with history=true, so it takes observations (N, {size}) "
                f"and masks (N, {n_actions}), not {observations.shape} and {masks.shape}"
            )
        return np.ascontiguousarray(observations != 0).view(np.uint8), np.ascontiguousarray(masks != 0).view(np.int8)

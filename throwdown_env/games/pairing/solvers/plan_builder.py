"""A search records its best response through this module, which keeps only what that response can reach.

A search finds values from the end backwards, and learns only at the root which information states its own moves lead
to. So beside the values of each layer, it returns a *tracer*. Given some of the layer's information states by number,
a tracer adds just those to the plan, with all that follow them, and returns their nodes. `None` in its place says that
the plan ends there.

Where a layer has `n_hands` information states for each history, their numbers are history * n_hands + hand.
"""

from collections.abc import Callable
from math import comb

import numpy as np

from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.solvers.plan import OFF_PLAN, Plan
from throwdown_env.games.pairing.solvers.subsets import binomials
from throwdown_env.support.ram import refuse_unless_fits

NOT_SEARCHED = -1
_BYTES_FOR_AN_EDGE = 14

Tracer = Callable[[np.ndarray], np.ndarray]
# For some information states, this gives the best move in each, and the one in the next layer that it leads to.
BestMoves = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def _trace(tracer: Tracer | None, information_states: np.ndarray) -> np.ndarray:
    if tracer is None or len(information_states) == 0:
        return np.full(len(information_states), OFF_PLAN, np.int32)
    return tracer(information_states)


def tracer_of_merged(tracer: Tracer | None, searched_as: np.ndarray, n_hands: int = 1) -> Tracer | None:
    """Return the tracer of a layer whose history `i` was searched as `searched_as[i]`, or is `NOT_SEARCHED`."""
    if tracer is None:
        return None

    def trace(information_states: np.ndarray) -> np.ndarray:
        histories, hands = np.divmod(information_states, n_hands)
        stand_ins = searched_as[histories]
        was_searched = stand_ins != NOT_SEARCHED
        nodes = np.full(len(information_states), OFF_PLAN, np.int32)
        nodes[was_searched] = _trace(tracer, (stand_ins * n_hands + hands)[was_searched])
        return nodes

    return trace


def tracer_of_halves(first: Tracer | None, second: Tracer | None, n_in_first: int) -> Tracer | None:
    """Return the tracer of a layer that was searched in two parts."""
    if first is None and second is None:
        return None

    def trace(information_states: np.ndarray) -> np.ndarray:
        is_in_first = information_states < n_in_first
        nodes = np.empty(len(information_states), np.int32)
        nodes[is_in_first] = _trace(first, information_states[is_in_first])
        nodes[~is_in_first] = _trace(second, information_states[~is_in_first] - n_in_first)
        return nodes

    return trace


class PlanBuilder:
    """This builder collects the nodes of a `Plan`, and makes the tracers that add them."""

    def __init__(self, game: Pairing) -> None:
        self._game = game
        self._n_nodes = 0
        self._n_edges = 0
        self._roots: list[np.ndarray] = []
        self._edge_counts = [np.zeros(1, np.int16)]  # The first node's edges start at this 0.
        self._moves = [np.zeros(0, np.int16)]
        self._children = [np.zeros(0, np.int32)]

    def add_nodes(self, edge_counts: np.ndarray, moves: np.ndarray, children: np.ndarray) -> np.ndarray:
        """Add nodes with so many edges each, and return their numbers."""
        first_node = self._n_nodes
        self._edge_counts.append(edge_counts.astype(np.int16))
        self._moves.append(moves.astype(np.int16))
        self._children.append(children)
        self._n_nodes += len(edge_counts)
        self._n_edges += len(moves)
        refuse_unless_fits(_BYTES_FOR_AN_EDGE * self._n_edges, f"a best response that plays {self._game.name}")
        return np.arange(first_node, self._n_nodes, dtype=np.int32)

    def responder_tracer(self, best_moves: BestMoves, next_tracer: Tracer | None) -> Tracer:
        """Return the tracer of a layer in which the responder moves."""

        def trace(information_states: np.ndarray) -> np.ndarray:
            distinct, same_as = np.unique(information_states, return_inverse=True)
            moves, next_states = best_moves(distinct)
            children = _trace(next_tracer, next_states)
            nodes = self.add_nodes(np.ones(len(distinct)), moves, children)
            return nodes[same_as]

        return trace

    def agent_tracer(
        self, parents: np.ndarray, moves: np.ndarray, next_tracer: Tracer | None, n_hands: int = 1
    ) -> Tracer | None:
        """Return the tracer of a layer in which the agent moves.

        `moves[i]` leads from the history `parents[i]` to the next layer's history `i`. `parents` rises.
        """
        if next_tracer is None:
            return None

        def trace(information_states: np.ndarray) -> np.ndarray:
            distinct, same_as = np.unique(information_states, return_inverse=True)
            histories, hands = np.divmod(distinct, n_hands)
            first_moves = np.searchsorted(parents, histories)
            n_moves = np.searchsorted(parents, histories, "right") - first_moves
            first_edges = n_moves.cumsum() - n_moves
            next_histories = np.arange(n_moves.sum()) + (first_moves - first_edges).repeat(n_moves)
            children = _trace(next_tracer, next_histories * n_hands + hands.repeat(n_moves))
            nodes = self.add_nodes(n_moves, moves[next_histories], children)
            return nodes[same_as]

        return trace

    def add_roots(self, tracer: Tracer | None, count: int) -> None:
        """Add the next `count` roots, in the order of `Plan.roots`, with all that follows them."""
        self._roots.append(_trace(tracer, np.arange(count)))

    def finished(self) -> Plan:
        game = self._game
        return Plan(
            n_pieces=game.n_pieces,
            deck_size=game.deck_size,
            is_open=game.open_hands,
            n_hands=1 if game.hands else comb(game.deck_size, game.n_pieces),
            binomials=binomials(game.n_pieces),
            roots=np.concatenate(self._roots).reshape(2, -1),
            first_edges=np.concatenate(self._edge_counts).cumsum(dtype=np.int64),
            moves=np.concatenate(self._moves),
            children=np.concatenate(self._children),
        )

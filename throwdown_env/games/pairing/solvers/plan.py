"""A plan holds a best response's moves, as a graph that a game's public history leads through.

It has a root for each thing that the responder can know at the deal. A node is one of its information states. Where
the agent moves, a node has an edge for each move that the agent may make. Where the responder moves, it has only the
edge of the best move. Histories that a search merged share their nodes.

A move is named by its piece's rank, plus `deck_size` if it pairs with the second of two equal pieces.
"""

from typing import NamedTuple

import numpy as np

from throwdown_env.core.kernels.compiling import as_int64, inlined, kernel, row, scratch
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.solvers.rows import list_reveals, ranks_by_action, seat_to_move
from throwdown_env.games.reveals import N_REVEALED, PAIRING, PHASE
from throwdown_env.games.reveals.state import choice_in, piece_in

OFF_PLAN = -1  # in place of a node or a move


def moves_by_action(game: Pairing, rows: np.ndarray) -> np.ndarray:
    """Return a plan's name for each action, as int16 (N, A)."""
    moves = ranks_by_action(game, rows)
    is_offer_equal = moves[:, -1] == moves[:, -2]
    moves[is_offer_equal, -1] += game.deck_size
    return moves


class Plan(NamedTuple):
    """This is the graph of a best response, for both seats, in a form that kernels can read."""

    n_pieces: int
    deck_size: int
    is_open: bool
    n_hands: int  # that a seat can be dealt
    binomials: np.ndarray
    roots: np.ndarray  # (seat, the opponent's hand if it is open * n_hands + the own hand)
    first_edges: np.ndarray  # by node, and then the number of edges
    moves: np.ndarray  # by edge
    children: np.ndarray  # by edge

    def moves_at(self, rows: np.ndarray) -> np.ndarray:
        """Return the mover's move in each row, or `OFF_PLAN`. Rows need the order of their reveals."""
        moves = np.empty(len(rows), np.int16)
        _find_moves(self, rows, moves)
        return moves


@inlined
def _dealt_hand(plan: Plan, state: np.ndarray, seat: int) -> int:
    """Return the number of the hand that the seat was dealt, in whatever order its pieces lie."""
    n = plan.n_pieces
    number = 0
    for slot in range(n):
        rank = piece_in(n, state, seat, slot)
        n_lower = 0
        for other_slot in range(n):
            n_lower += piece_in(n, state, seat, other_slot) < rank
        number += row(plan.binomials, n_lower + 1)[rank]
    return min(number, plan.n_hands - 1)  # With fixed hands `n_hands` is 1, so this gives 0.


@inlined
def _child(plan: Plan, node: int, move: int) -> int:
    """Return the node that a move leads to, or `OFF_PLAN`."""
    if node == OFF_PLAN:
        return OFF_PLAN
    for edge in range(plan.first_edges[node], plan.first_edges[node + 1]):
        if plan.moves[edge] == move:
            return as_int64(plan.children[edge])
    return OFF_PLAN


@inlined
def _find_node(plan: Plan, state: np.ndarray, reveals: np.ndarray) -> int:
    """Follow a row's history from the mover's root. `reveals` is room for 2n + 1 numbers."""
    seat = seat_to_move(state)
    opponents_hand = _dealt_hand(plan, state, 1 - seat) if plan.is_open else 0
    deal = opponents_hand * plan.n_hands + _dealt_hand(plan, state, seat)
    node = as_int64(row(plan.roots, seat)[deal])

    list_reveals(plan.n_pieces, state, reveals)
    n_revealed = as_int64(state[N_REVEALED])
    for number in range(1, n_revealed + 1):
        node = _child(plan, node, reveals[number])
        completes_offer = number > 1 and number % 2 == 1
        awaits_choice = number == n_revealed and state[PHASE] == PAIRING
        if completes_offer and not awaits_choice:
            chosen = choice_in(plan.n_pieces, state, number // 2 - 1)
            move = reveals[number - 1 + chosen]
            if chosen and reveals[number - 1] == reveals[number]:
                move += plan.deck_size
            node = _child(plan, node, move)
    return node


@kernel
def _find_moves(plan: Plan, states: np.ndarray, moves: np.ndarray) -> None:
    reveals = scratch(2 * plan.n_pieces + 1, np.int64)
    for number in range(2 * plan.n_pieces + 1):
        reveals[number] = 0
    for index in range(len(states)):
        node = _find_node(plan, row(states, index), reveals)
        moves[index] = OFF_PLAN if node == OFF_PLAN else plan.moves[plan.first_edges[node]]

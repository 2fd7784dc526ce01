"""This module finds the best response to a mixture, by expectimax over histories on a graph of positions.

A mixture draws one of its *policies* by weight before the game, and plays it throughout. The responder sees everything
but that draw. The policies have no hidden state, so each is asked once about each position. Each game builds the graph:
see `pairing/solvers/mixture_search.py` and `matchup/solvers/best_response.py`.

The responder's best move also depends on the history, since the moves so far tell it about the policy. A history is
thus a position with its *reach probabilities*: for each policy, the chance that it was drawn and played to there.

There are far more histories than positions. But a history needs no search once only one policy reaches it, or once its
position is *settled*, which means that one way to play on is best against all policies. Its value is then the sum,
over the policies, of the reach probability times the best response's value against that policy alone.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

END = -1  # in place of a position, where the result is known. As an index, it finds a last row that stands for it.
_ENTRIES_AT_ONCE = 2**17  # Histories are expanded in parts of this many reach probabilities, to bound the RAM.


class Layer(NamedTuple):
    """A layer holds the moves from all positions of one depth. One side moves in all of them, and never chance.

    Attributes:
        parents: (moves,): the position that each starts from. They are sorted, and every position has a move.
        children: (moves,): the position in the next layer that each leads to, or `END`.
        rewards: (moves,): what each pays the responder.
        probabilities: (moves, policies): each policy's chance of making each move, or `None` where the responder moves.
    """

    parents: np.ndarray
    children: np.ndarray
    rewards: np.ndarray
    probabilities: np.ndarray | None


class Branching(NamedTuple):
    """A branching holds moves from some histories of one layer, with a row for each move.

    Attributes:
        histories: The index of the history that it starts from. They are sorted.
        moves: Its index in the layer.
        reach: (moves, policies): the reach probabilities after it.
    """

    histories: np.ndarray
    moves: np.ndarray
    reach: np.ndarray

    def take(self, rows: np.ndarray) -> "Branching":
        return Branching(self.histories[rows], self.moves[rows], self.reach[rows])


def first_occurrences(sorted_indexes: np.ndarray) -> np.ndarray:
    """Return where each number first occurs in a sorted array of indexes, as `reduceat` takes it."""
    return np.flatnonzero(np.diff(sorted_indexes, prepend=-1))


class MixtureGraph:
    """This graph finds what a best response wins against the mixture, and how it plays.

    The positions of the first layer are the *roots*, such as the deals. `weights` has a positive sum, and an entry for
    each policy. Its share of that sum is the policy's reach probability at a root.
    """

    def __init__(self, layers: Sequence[Layer], weights: np.ndarray) -> None:
        self._layers = layers
        # By depth and position: the index of its first move. A last entry ends the moves of the last position.
        self._first_moves = [np.append(first_occurrences(layer.parents), len(layer.parents)) for layer in layers]
        n_roots = layers[0].parents[-1] + 1
        self._roots = np.arange(n_roots)
        self._root_reach = np.tile(weights / weights.sum(), (n_roots, 1))

        # By depth and position: the value against each policy alone, and whether the position is settled.
        # Each has one more row, for `END`. The depth past the last layer has only that row.
        self._values_by_policy = {len(layers): np.zeros((1, len(weights)))}
        self._is_settled = {len(layers): np.ones(1, bool)}
        for depth in reversed(range(len(layers))):
            self._respond_to_each_policy(depth)

    def root_values(self) -> np.ndarray:
        """Return what the best response wins from each root."""
        return self._history_values(0, self._roots, self._root_reach)

    def best_play(self) -> Iterator[Branching]:
        """Yield for each layer the moves that the best response makes, or that the mixture may make against it.

        The first layer's histories are the roots. After that, each yielded move that does not lead to `END` makes one
        history of the next layer, in order. It stops early once all moves lead to `END`.
        """
        positions = self._roots
        reach = self._root_reach
        for depth, layer in enumerate(self._layers):
            branching = self._expand(depth, positions, reach)
            if layer.probabilities is None:
                played_rows = self._best_rows(depth, branching)
            else:
                played_rows = np.flatnonzero(branching.reach.any(1))
            played = branching.take(played_rows)
            yield played

            children = layer.children[played.moves]
            goes_on = children != END
            if not goes_on.any():
                return
            positions = children[goes_on]
            reach = played.reach[goes_on]

    def _respond_to_each_policy(self, depth: int) -> None:
        """Value one layer's positions as if the responder knew the policy, and find which of them are settled."""
        layer = self._layers[depth]
        first_moves = self._first_moves[depth][:-1]
        move_values = self._values_by_policy[depth + 1].take(layer.children, 0) + layer.rewards[:, None]
        leads_to_settled = self._is_settled[depth + 1][layer.children]
        if layer.probabilities is None:
            values = np.maximum.reduceat(move_values, first_moves)
            # The responder's position is settled if one move is best against all policies, and leads to a settled one.
            is_best_for_all = (move_values == values.take(layer.parents, 0)).all(1)
            is_settled = np.logical_or.reduceat(is_best_for_all & leads_to_settled, first_moves)
        else:
            values = np.add.reduceat(layer.probabilities * move_values, first_moves)
            # The mixture's position is settled if all its moves lead to settled ones.
            is_settled = np.logical_and.reduceat(leads_to_settled, first_moves)
        values_at_the_end = np.zeros(values.shape[1])
        self._values_by_policy[depth] = np.vstack([values, values_at_the_end])
        self._is_settled[depth] = np.append(is_settled, True)

    def _expand(self, depth: int, positions: np.ndarray, reach: np.ndarray) -> Branching:
        """Return all moves from the histories with these positions and reach probabilities."""
        first_moves = self._first_moves[depth][positions]
        n_moves = self._first_moves[depth][positions + 1] - first_moves
        histories = np.arange(len(positions)).repeat(n_moves)
        # `moves` joins the ranges from each history's first move: [7, 2] with the lengths [2, 3] give [7, 8, 2, 3, 4].
        first_rows = n_moves.cumsum() - n_moves
        offsets = (first_moves - first_rows).repeat(n_moves)
        moves = np.arange(len(histories)) + offsets

        reach_after = reach.take(histories, 0)
        probabilities = self._layers[depth].probabilities
        if probabilities is not None:
            reach_after *= probabilities.take(moves, 0)
        return Branching(histories, moves, reach_after)

    def _history_values(self, depth: int, positions: np.ndarray, reach: np.ndarray) -> np.ndarray:
        """Return each history's value for the responder, times the chance that the mixture plays to it."""
        # Start from the value if the responder were told the policy.
        values = np.einsum("hp,hp->h", reach, self._values_by_policy[depth].take(positions, 0))

        # That value is exact, unless the position is not settled and several policies reach it.
        unsettled = np.flatnonzero(~self._is_settled[depth][positions])
        n_policies_reaching = np.count_nonzero(reach.take(unsettled, 0), axis=1)
        to_search = unsettled[n_policies_reaching > 1]
        at_once = max(1, _ENTRIES_AT_ONCE // reach.shape[1])
        for start in range(0, len(to_search), at_once):
            part = to_search[start : start + at_once]
            branching = self._expand(depth, positions[part], reach.take(part, 0))
            move_values = self._move_values(depth, branching)
            if self._layers[depth].probabilities is None:
                values[part] = np.maximum.reduceat(move_values, first_occurrences(branching.histories))
            else:  # A plain sum is enough, since the values are already weighted by the moves' probabilities.
                values[part] = np.bincount(branching.histories, move_values)
        return values

    def _move_values(self, depth: int, branching: Branching) -> np.ndarray:
        """Return each move's value for the responder, times the chance that the mixture plays to its result."""
        layer = self._layers[depth]
        rewards = np.einsum("h,hp->h", layer.rewards[branching.moves], branching.reach)
        children = layer.children[branching.moves]
        return rewards + self._history_values(depth + 1, children, branching.reach)

    def _best_rows(self, depth: int, branching: Branching) -> np.ndarray:
        """Return the row of each history's first best move."""
        move_values = self._move_values(depth, branching)
        highest = np.maximum.reduceat(move_values, first_occurrences(branching.histories))
        best_rows = np.flatnonzero(move_values == highest[branching.histories])
        return best_rows[first_occurrences(branching.histories[best_rows])]

"""The best response to a mixture, in a game where the responder sees everything but which member it plays.

The members have no hidden state, so each is asked once about each position, and the positions form a graph. The
responder's best move depends on the history too, since the moves so far tell it about the member. A history is thus a
position with its *reach* (members,): the chance that each member was drawn and played to there.

There are far more histories than positions. But a history needs no search once only one member reaches it, or once
one way to play on is best against all members. Its value is then the sum of its reach times each member's own value.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

END = -1  # in place of a position, where the result is known
_ENTRIES_AT_ONCE = 2**17  # of the reach of the histories that are expanded together


class Layer(NamedTuple):
    """The moves from all positions of one depth.

    Attributes:
        parents: (moves,): the position that each starts from. They rise from 0, and leave none out.
        children: (moves,): the position in the next layer that each leads to, or `END`.
        rewards: (moves,): what each pays the responder.
        probabilities: (moves, members), or `None` where the responder moves.
    """

    parents: np.ndarray
    children: np.ndarray
    rewards: np.ndarray
    probabilities: np.ndarray | None


class Branching(NamedTuple):
    """Moves from some histories. For each move: the history's index, its own index in the layer, and the new reach."""

    histories: np.ndarray
    moves: np.ndarray
    reach: np.ndarray

    def take(self, rows: np.ndarray) -> "Branching":
        return Branching(self.histories[rows], self.moves[rows], self.reach[rows])


def _starts_of_runs(rising: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(rising, prepend=-1))


class MixtureGraph:
    """The positions of the first layer are the roots, where a member's reach is its share of the `weights`."""

    def __init__(self, layers: Sequence[Layer], weights: np.ndarray) -> None:
        self._layers = layers
        self._first_moves = [np.append(_starts_of_runs(layer.parents), len(layer.parents)) for layer in layers]
        self._roots = np.arange(layers[0].parents[-1] + 1)
        self._root_reach = np.tile(weights / weights.sum(), (len(self._roots), 1))
        # By depth and position: the value against each member alone, and whether one way to play wins all of those.
        # The last row of each is that of `END`.
        self._member_values = {len(layers): np.zeros((1, len(weights)))}
        self._is_settled = {len(layers): np.ones(1, bool)}
        for depth in reversed(range(len(layers))):
            self._respond_to_each_member(depth)

    def _respond_to_each_member(self, depth: int) -> None:
        layer = self._layers[depth]
        starts = self._first_moves[depth][:-1]
        move_values = self._member_values[depth + 1].take(layer.children, 0) + layer.rewards[:, None]
        leads_to_settled = self._is_settled[depth + 1][layer.children]
        if layer.probabilities is None:
            values = np.maximum.reduceat(move_values, starts)
            is_best_for_all = (move_values == values.take(layer.parents, 0)).all(1)
            is_settled = np.logical_or.reduceat(is_best_for_all & leads_to_settled, starts)
        else:
            values = np.add.reduceat(layer.probabilities * move_values, starts)
            is_settled = np.logical_and.reduceat(leads_to_settled, starts)
        self._member_values[depth] = np.vstack([values, np.zeros(values.shape[1])])
        self._is_settled[depth] = np.append(is_settled, True)

    def root_values(self) -> np.ndarray:
        """Return what the best response wins from each root."""
        return self._values(0, self._roots, self._root_reach)

    def best_play(self) -> Iterator[Branching]:
        """Yield for each layer the moves that the best response makes, or that the mixture may make against it.

        A layer's histories are the moves yielded for the layer before, less those that lead to `END`.
        """
        positions = self._roots
        reach = self._root_reach
        for depth, layer in enumerate(self._layers):
            branching = self._expand(depth, positions, reach)
            if layer.probabilities is None:
                played = branching.take(self._best_moves(depth, branching))
            else:
                played = branching.take(np.flatnonzero(branching.reach.any(1)))
            yield played
            children = layer.children[played.moves]
            positions = children[children != END]
            reach = played.reach[children != END]
            if not len(positions):
                return

    def _expand(self, depth: int, positions: np.ndarray, reach: np.ndarray) -> Branching:
        first_moves = self._first_moves[depth][positions]
        n_moves = self._first_moves[depth][positions + 1] - first_moves
        histories = np.arange(len(positions)).repeat(n_moves)
        first_rows = n_moves.cumsum() - n_moves
        moves = np.arange(len(histories)) + (first_moves - first_rows).repeat(n_moves)
        reach = reach.take(histories, 0)
        probabilities = self._layers[depth].probabilities
        if probabilities is not None:
            reach *= probabilities.take(moves, 0)
        return Branching(histories, moves, reach)

    def _values(self, depth: int, positions: np.ndarray, reach: np.ndarray) -> np.ndarray:
        """Return each history's value for the responder, times the chance that the mixture plays to it."""
        values = np.einsum("hm,hm->h", reach, self._member_values[depth].take(positions, 0))
        unsettled = np.flatnonzero(~self._is_settled[depth][positions])
        searched = unsettled[np.count_nonzero(reach.take(unsettled, 0), axis=1) > 1]
        at_once = max(1, _ENTRIES_AT_ONCE // reach.shape[1])
        for start in range(0, len(searched), at_once):
            part = searched[start : start + at_once]
            branching = self._expand(depth, positions[part], reach.take(part, 0))
            move_values = self._move_values(depth, branching)
            if self._layers[depth].probabilities is None:
                values[part] = np.maximum.reduceat(move_values, _starts_of_runs(branching.histories))
            else:
                values[part] = np.bincount(branching.histories, move_values)
        return values

    def _move_values(self, depth: int, branching: Branching) -> np.ndarray:
        layer = self._layers[depth]
        paid = np.einsum("h,hm->h", layer.rewards[branching.moves], branching.reach)
        return paid + self._values(depth + 1, layer.children[branching.moves], branching.reach)

    def _best_moves(self, depth: int, branching: Branching) -> np.ndarray:
        """Return the row of each history's first best move."""
        move_values = self._move_values(depth, branching)
        highest = np.maximum.reduceat(move_values, _starts_of_runs(branching.histories))
        best = np.flatnonzero(move_values == highest[branching.histories])
        return best[_starts_of_runs(branching.histories[best])]

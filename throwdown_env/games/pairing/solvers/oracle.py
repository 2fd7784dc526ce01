"""The oracles say what every legal move is worth under perfect play, where `optimal` knows only what to play.

Where hands are known, that is the move's minimax value. Where they are hidden, it is the value of a best response to
the Nash equilibrium, under the belief about the opponent's hand that the equilibrium's reach probabilities give.
"""

import numpy as np

from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.solvers.equilibrium import (
    Equilibrium,
    find_equilibrium,
    last_round_values,
    spread_reach,
)
from throwdown_env.games.pairing.solvers.margin_table import NO_MOVE, MarginTable, last_margins
from throwdown_env.games.pairing.solvers.public_tree import PublicTree, last_chooser
from throwdown_env.games.pairing.solvers.rows import leads
from throwdown_env.games.pairing.solvers.tree_table import TreeTable
from throwdown_env.games.reveals import RevealsOracle
from throwdown_env.games.reveals.rows import hands_of

# This gives a belief after a move that perfect play never makes. It is added to weights that sum to about 65535.
_TREMBLE = 1e-3
_IN_POINTS = "{} point{} of margin"
_IN_RETURN = "{} of expected return"


def _reach_of_nodes(reach: np.ndarray, n_nodes: int) -> np.ndarray:
    """Return each node's reach probability with any hand. Successive nodes may share a row of `reach`."""
    return reach.sum(1).repeat(n_nodes // len(reach))


def _trembling_reach(tree: PublicTree, equilibrium: Equilibrium, seat: int) -> tuple[np.ndarray, list[np.ndarray]]:
    """Play the seat's part of the equilibrium, with rare slips.

    Returns:
        Its reach probabilities by hand in the last round, and for each level those of the nodes, with any hand.
    """
    reach = np.full((1, tree.n_hands), 1 / tree.n_hands)
    node_reach = []
    for level, weights in zip(tree.levels, equilibrium.weights, strict=True):
        node_reach.append(_reach_of_nodes(reach, level.n_nodes))
        if level.seat == seat:
            trembling = weights.reshape(level.n_nodes, -1) + _TREMBLE
            reach_after = np.empty_like(trembling)
            # With no weight in the average, the array that is given for the sums is not touched.
            spread_reach(reach, trembling, level.leads_to, 0.0, reach_after, reach_after)
            reach = reach_after.reshape(level.n_nodes * level.n_children, -1)
    return reach, node_reach


def _hidden_action_values(game: Pairing) -> list[np.ndarray]:
    """Return the mover's whole return if it responds best to the equilibrium, by level as (nodes, hands, actions).

    The last offer is a level too here, with one action. A counterfactual value becomes an expected one when it is
    divided by the other seat's reach probability.
    """
    equilibrium = find_equilibrium(game)
    tree = PublicTree(game)
    by_depth = {}
    for seat in range(2):
        reach, node_reach = _trembling_reach(tree, equilibrium, 1 - seat)
        values = last_round_values(tree, seat, reach)
        if seat != last_chooser(game):
            expected = values / _reach_of_nodes(reach, len(values))[:, None]
            by_depth[len(tree.levels)] = expected.astype(np.float32)[..., None]
        for depth, level in reversed(list(enumerate(tree.levels))):
            if level.seat == seat:
                by_action = values.reshape(level.n_nodes, -1)[:, level.leads_to]
                by_depth[depth] = (by_action / node_reach[depth][:, None, None]).astype(np.float32)
                values = by_action.max(2)
            else:
                values = values.reshape(level.n_nodes, level.n_children, -1).sum(1)
    return [by_depth[depth] for depth in range(len(by_depth))]


def _returns_to_come(game: Pairing, rows: np.ndarray, margins: np.ndarray) -> np.ndarray:
    """Turn margins that are sure to come into the returns that are still to come."""
    if game.reward == "margin":
        return margins
    return np.sign(leads(rows) + margins)


class OpenOracle(RevealsOracle):
    """This oracle serves games in which both hands are known.

    Its hints are in points, whatever the reward: with no chance left, the best margin gives the best outcome.
    """

    unit = _IN_POINTS
    tolerance = 0.0

    def __init__(self, game: Pairing) -> None:
        self._game = game
        self._table = MarginTable(game)

    def values(self, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return _returns_to_come(self._game, rows, self.hint_values(rows, masks))

    def hint_values(self, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return np.where(masks, self._table.margins(rows), np.float64(np.nan))


class HiddenOracle(RevealsOracle):
    """This oracle serves games with hidden hands of two pieces or more."""

    tolerance = 0.005

    def __init__(self, game: Pairing) -> None:
        self._game = game
        self._table = TreeTable(game, _hidden_action_values(game))
        self.unit = _IN_RETURN if game.reward == "win" else _IN_POINTS

    def values(self, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        game = self._game
        values = self._table.values(rows)
        if game.reward == "margin":  # The table holds whole returns, and the lead has been paid already.
            values -= leads(rows)
        margins = last_margins(game, rows)  # The table leaves out the last pairing.
        values = np.where(margins == NO_MOVE, values, _returns_to_come(game, rows, margins))
        return np.where(masks, values, np.nan)


class OnePieceOracle(RevealsOracle):
    """This oracle serves one hidden piece each. The opening meets any piece of the deck, and ends the game."""

    unit = _IN_RETURN
    tolerance = 0.0

    def __init__(self, game: Pairing) -> None:
        self._value_by_rank = game.outcomes[0].mean(1)

    def values(self, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        openers_hands = hands_of(1, rows)[:, 0]
        return np.where(masks, self._value_by_rank[openers_hands], np.nan)

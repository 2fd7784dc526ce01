"""What every legal move is worth against perfect play."""

import numpy as np

from throwdown_env.core.reveal_columns import HANDS
from throwdown_env.core.solving import Oracle
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.solvers.equilibrium import find_equilibrium, spread_reach, weigh_payoffs
from throwdown_env.games.pairing.solvers.margin_table import MarginTable
from throwdown_env.games.pairing.solvers.minimax import hands_are_known
from throwdown_env.games.pairing.solvers.public_tree import PublicTree
from throwdown_env.games.pairing.solvers.rows import NO_MOVE, last_margins, leads
from throwdown_env.games.pairing.solvers.tree_table import TreeTable

_TREMBLE = 1e-3  # Far below the least stored weight. It gives a belief after a move that perfect play never makes.


def _hidden_action_values(game: Pairing) -> list[np.ndarray]:
    """By level, (nodes, hands, actions): the mover's whole return, if it then responds best to the Nash equilibrium.

    The last offer is a level too here, with one action.
    """
    equilibrium = find_equilibrium(game)
    tree, found = PublicTree(game), {}
    for seat in range(2):
        reach, chances = np.full((1, tree.n_hands), 1 / tree.n_hands), []
        for level, weights in zip(tree.levels, equilibrium.weights, strict=True):
            chances.append(reach.sum(1).repeat(level.n_nodes // len(reach)))
            if level.seat != seat:
                trembling = weights.reshape(level.n_nodes, -1) + _TREMBLE
                after = np.empty_like(trembling)
                spread_reach(reach, trembling, level.leads_to, 0.0, after, after)
                reach = after.reshape(level.n_nodes * level.n_children, -1)
        payoffs = tree.payoffs[seat]
        values = np.empty((len(tree.payoff_of_node), payoffs.shape[2]))
        weigh_payoffs(reach, payoffs.reshape(len(payoffs), -1), tree.payoff_of_node, values)
        if seat != game.n_pieces % 2:
            chance = reach.sum(1).repeat(len(values) // len(reach))
            found[len(tree.levels)] = (values / chance[:, None]).astype(np.float32)[..., None]
        for index, level in reversed(list(enumerate(tree.levels))):
            if level.seat == seat:
                by_action = values.reshape(level.n_nodes, -1)[:, level.leads_to]
                found[index] = (by_action / chances[index][:, None, None]).astype(np.float32)
                values = by_action.max(2)
            else:
                values = values.reshape(level.n_nodes, level.n_children, -1).sum(1)
    return [found[index] for index in range(len(found))]


def _in_reward(game: Pairing, rows: np.ndarray, margins: np.ndarray) -> np.ndarray:
    """From a margin that is sure to come to the return still to come."""
    return margins if game.reward == "margin" else np.sign(leads(rows) + margins)


class OpenOracle:
    """Its hints are in points, whatever the reward: with no chance left, the best margin gives the best outcome."""

    unit, tolerance = "{} point{} of margin", 0.0

    def __init__(self, game: Pairing) -> None:
        self._game, self._table = game, MarginTable(game)

    def values(self, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return _in_reward(self._game, rows, self.hint_values(rows, masks))

    def hint_values(self, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return np.where(masks, self._table.margins(rows), np.float64(np.nan))


class HiddenOracle:
    tolerance = 0.005

    def __init__(self, game: Pairing) -> None:
        self._game, self._table = game, TreeTable(game, _hidden_action_values(game))
        self.unit = "{} of expected return" if game.reward == "win" else "{} point{} of margin"

    def values(self, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        game, values = self._game, self._table.values(rows)
        if game.reward == "margin":
            values -= leads(rows)
        last = last_margins(game, rows)
        values = np.where(last == NO_MOVE, values, _in_reward(game, rows, last))
        return np.where(masks, values, np.nan)

    hint_values = values


class OnePieceOracle:
    """The opening meets any piece of the deck, and ends the game."""

    unit, tolerance = "{} of expected return", 0.0

    def __init__(self, game: Pairing) -> None:
        self._by_rank = game.outcomes[0].mean(1)

    def values(self, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return np.where(masks, self._by_rank[rows[:, HANDS, None]], np.nan)

    hint_values = values


def make_oracle(game: Pairing) -> Oracle:
    if hands_are_known(game):
        return OpenOracle(game)
    return HiddenOracle(game) if game.n_pieces > 1 else OnePieceOracle(game)

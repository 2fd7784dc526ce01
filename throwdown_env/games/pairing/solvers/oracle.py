"""What every legal move is worth against perfect play."""

import numpy as np

from throwdown_env.core.game import MOVER
from throwdown_env.core.solving import Oracle
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.solvers.equilibrium import Equilibrium, spread_reach, weigh_payoffs
from throwdown_env.games.pairing.solvers.minimax import hands_are_known
from throwdown_env.games.pairing.solvers.optimal import OnlyMove, OptimalHidden, OptimalOpen, Parts, last_margins
from throwdown_env.games.pairing.solvers.public_tree import PublicTree
from throwdown_env.games.pairing.solvers.subsets import all_subsets
from throwdown_env.games.pairing.state import FIRST_REVEAL, OPENING

_TREMBLE = 1e-3  # Far below the least stored weight. It gives a belief after a move that perfect play never makes.


def _hidden_action_values(game: Pairing, equilibrium: Equilibrium) -> list[np.ndarray]:
    """By level, (nodes, hands, actions): the mover's return, if it then responds best to the Nash equilibrium."""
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
        for index, level in reversed(list(enumerate(tree.levels))):
            if level.seat == seat:
                by_action = values.reshape(level.n_nodes, -1)[:, level.leads_to]
                found[index] = (by_action / chances[index][:, None, None]).astype(np.float32)
                values = by_action.max(2)
            else:
                values = values.reshape(level.n_nodes, level.n_children, -1).sum(1)
    return [found[index] for index in range(len(tree.levels))]


class OpenOracle(OptimalOpen):
    """In points, whatever the reward: with no chance left, the best margin also gives the best outcome."""

    unit, tolerance = "{} point{} of margin", 0.0

    def _reveal_weights(self, parts: Parts, phase: int, hand: np.ndarray, first: np.ndarray) -> np.ndarray:
        return self.reveal_margins(parts, phase, hand, first)

    def _pairing_weights(self, parts: Parts, hand: np.ndarray) -> np.ndarray:
        return self.pairing_margins(parts, hand)

    action_values = OptimalOpen.by_action


class HiddenOracle(OptimalHidden):
    tolerance = 0.005

    def __init__(self, game: Pairing) -> None:
        super().__init__(game)
        self._values = _hidden_action_values(game, self.equilibrium)
        self.unit = "{} of expected return" if game.reward == "win" else "{} point{} of margin"

    def _weights(self, parts: Parts, hand: np.ndarray, level: int) -> np.ndarray:
        return self._values[level][self._place(parts, hand, level)]

    def _reveal_weights(self, parts: Parts, phase: int, hand: np.ndarray, first: np.ndarray) -> np.ndarray:
        held = hand.shape[1]
        if phase == OPENING:
            return self._weights(parts, hand, 0)
        offers, (lower, higher) = np.full((len(hand), held, held), -np.inf), all_subsets(held, 2).T
        values = self._weights(parts, hand, 2 * (self._game.n_pieces - held) + 1) if held > 2 else 0
        offers[:, lower, higher] = offers[:, higher, lower] = values
        return offers.max(2) if phase == FIRST_REVEAL else offers[np.arange(len(hand)), first]

    def _pairing_weights(self, parts: Parts, hand: np.ndarray) -> np.ndarray:
        if hand.shape[1] > 1:
            return super()._pairing_weights(parts, hand)
        points = parts["points"].argmax(2)
        margins = points[:, :1] - points[:, 1:] + last_margins(self._game, parts, hand)
        return margins if self.reward == "margin" else np.sign(margins)

    action_values = OptimalHidden.by_action


class _NothingToDecide(OnlyMove):
    unit, tolerance, action_values = "{} of expected return", 0.0, OnlyMove.probabilities


class _OnRows:
    def __init__(self, game: Pairing, oracle: OpenOracle | HiddenOracle | _NothingToDecide) -> None:
        self._view, self._oracle = game.in_view(oracle.view), oracle
        self.unit, self.tolerance = oracle.unit, oracle.tolerance

    def values(self, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        observations = np.array([self._view.observation(row, row[MOVER]) for row in rows])
        return np.where(masks, self._oracle.action_values(observations, masks), np.nan)

    hint_values = values


def make_oracle(game: Pairing) -> Oracle:
    if game.n_pieces == 1:
        return _OnRows(game, _NothingToDecide(game))
    return _OnRows(game, OpenOracle(game) if hands_are_known(game) else HiddenOracle(game))

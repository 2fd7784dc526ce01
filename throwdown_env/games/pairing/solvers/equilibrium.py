"""Discounted CFR (Brown and Sandholm, 2019) finds a Nash equilibrium where hands are hidden, and minimax cannot.

It runs on the public tree, for all hands at once, and the seats take turns to update. An update carries the other
seat's reach probabilities down the tree, and then the seat's own counterfactual values up. The current strategy is
regret matching, and it is the average strategy that converges. Both best responses to that bound the game's value,
and the solver stops once they are close.

A level's weights, regrets and reach probabilities have a row for each node, with a column for each hand and action.
"""

from dataclasses import dataclass
from math import log

import numpy as np

from throwdown_env.core.kernels.compiling import kernel, row
from throwdown_env.core.solving import cached, require_within
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.solvers.public_tree import Level, PublicTree, count_endings, expected_payoff
from throwdown_env.support.files import Tensors
from throwdown_env.support.progress import report
from throwdown_env.support.ram import refuse_unless_fits

MAX_ENDINGS = 150_000_000
TARGET_GAP = 0.0008
_ITERATIONS_BETWEEN_CHECKS = 16
_BYTES_FOR_AN_ACTION = 56  # of one information state
_FULL_WEIGHT = 2**16 - 1
_NEGLIGIBLE = 1e-3  # Rarer moves are what is left of early iterations, and are dropped.
# Alpha and a beta of 0, which halves negative regrets in every iteration, are the paper's discounts. Its gamma is 2.
_ALPHA = 1.5  # for positive regrets
_GAMMA = 3  # for the average strategy
_NEGATIVE_DISCOUNT = 0.5


@dataclass(frozen=True)
class Equilibrium:
    """These are both seats' strategies, with the bounds on the game's value that they give."""

    weights: list[np.ndarray]  # by level: (nodes, hands, actions), in proportion to the probabilities
    low: float  # the opener's return against the best response to it
    high: float  # the return of the best response to the second seat


@kernel
def spread_reach(
    reach: np.ndarray,
    weights: np.ndarray,
    leads_to: np.ndarray,
    average_weight: float,
    strategy_sums: np.ndarray,
    reach_after: np.ndarray,
) -> None:
    """Carry a seat's reach probabilities through a level of its own, into `reach_after`.

    The seat plays in proportion to its positive `weights`, or uniformly if it has none. The other seat's moves do not
    change `reach`, so successive nodes share a row of it. Unless `average_weight` is 0, the result is also added to
    `strategy_sums` with that weight.
    """
    n_hands, n_actions = leads_to.shape
    nodes_in_a_row = len(weights) // len(reach)
    for node in range(len(weights)):
        node_reach = row(reach, node // nodes_in_a_row)
        node_weights = row(weights, node)
        out = row(reach_after, node)
        for hand in range(n_hands):
            start = hand * n_actions
            total_weight = 0.0
            for action in range(n_actions):
                total_weight += max(node_weights[start + action], 0.0)
            # One of these two is 0, which spares the processor a branch for each action.
            scale = node_reach[hand] / total_weight if total_weight > 0 else 0.0
            uniform = 0.0 if total_weight > 0 else node_reach[hand] / n_actions
            for action in range(n_actions):
                action_reach = max(node_weights[start + action], 0.0) * scale + uniform
                out[row(leads_to, hand)[action]] = action_reach
                if average_weight:
                    row(strategy_sums, node)[start + action] += average_weight * action_reach


@kernel
def _weigh_payoffs(reach: np.ndarray, payoffs: np.ndarray, table_of_node: np.ndarray, values: np.ndarray) -> None:
    """Multiply each node's reach by its table, which is one flat row of `payoffs`."""
    nodes_in_a_row = len(values) // len(reach)
    n_hands = values.shape[1]
    for node in range(len(values)):
        node_reach = row(reach, node // nodes_in_a_row)
        table = row(payoffs, table_of_node[node])
        for hand in range(n_hands):
            row(values, node)[hand] = expected_payoff(node_reach, reach.shape[1], table, hand, n_hands)


def last_round_values(tree: PublicTree, seat: int, reach: np.ndarray) -> np.ndarray:
    """Return the seat's counterfactual values (nodes, hands) in the last round, from the other seat's reach there."""
    payoffs = tree.payoffs[seat]
    values = np.empty((len(tree.table_of_node), payoffs.shape[2]))
    _weigh_payoffs(reach, payoffs.reshape(len(payoffs), -1), tree.table_of_node, values)
    return values


@kernel
def _update_regrets(
    values_after: np.ndarray, regrets: np.ndarray, leads_to: np.ndarray, positive_discount: float, values: np.ndarray
) -> None:
    """Back a seat's counterfactual values up through a level of its own, into `values`, and update its regrets."""
    n_hands, n_actions = leads_to.shape
    for node in range(len(regrets)):
        child_values = row(values_after, node)
        node_regrets = row(regrets, node)
        for hand in range(n_hands):
            start = hand * n_actions
            children = row(leads_to, hand)
            total_weight = 0.0
            weighted_sum = 0.0
            plain_sum = 0.0
            for action in range(n_actions):
                weight = max(node_regrets[start + action], 0.0)
                total_weight += weight
                weighted_sum += weight * child_values[children[action]]
                plain_sum += child_values[children[action]]
            value = weighted_sum / total_weight if total_weight > 0 else plain_sum / n_actions
            row(values, node)[hand] = value
            for action in range(n_actions):
                regret = node_regrets[start + action] + child_values[children[action]] - value
                positive_part = max(regret, 0.0)
                # The small shift keeps regrets that halve for ever from becoming slow subnormal numbers.
                negative_part = min(regret, -1e-30)
                node_regrets[start + action] = positive_part * positive_discount + negative_part * _NEGATIVE_DISCOUNT


def _sum_over_children(level: Level, values: np.ndarray) -> np.ndarray:
    """Back counterfactual values up through a level of the other seat, whose probabilities they already hold."""
    return np.einsum("nch->nh", values.reshape(level.n_nodes, level.n_children, -1))


class _DiscountedCFR:
    """This solver holds both seats' regrets, and the sums from which their average strategy comes."""

    def __init__(self, game: Pairing) -> None:
        self._tree = PublicTree(game)
        shapes = [(level.n_nodes, level.leads_to.size) for level in self._tree.levels]
        n_actions = sum(n_rows * n_columns for n_rows, n_columns in shapes)
        refuse_unless_fits(_BYTES_FOR_AN_ACTION * n_actions, f"solving {game.name}")
        self._regrets = [np.zeros(shape) for shape in shapes]
        self._strategy_sums = [np.zeros(shape) for shape in shapes]
        self._reach_after = [np.empty(shape) for shape in shapes]
        self._n_iterations = 0

    def iterate(self) -> None:
        """Update each seat's regrets once. Each update also adds the other seat's strategy to the average."""
        self._n_iterations += 1
        average_weight = float(self._n_iterations) ** _GAMMA
        positive_discount = self._n_iterations**_ALPHA / (self._n_iterations**_ALPHA + 1)
        for seat in range(2):
            reach = self._reach_of(1 - seat, self._regrets, average_weight)
            self._update(seat, reach, positive_discount)

    def average(self) -> Equilibrium:
        """Return the average strategy, rounded as it is stored, with both best responses to just that."""
        rounded = []
        for level, flat_sums in zip(self._tree.levels, self._strategy_sums, strict=True):
            sums = flat_sums.reshape(level.n_nodes, *level.leads_to.shape)
            probabilities = sums / (np.einsum("nha->nh", sums)[..., None] + 1e-300)
            probabilities[probabilities <= _NEGLIGIBLE] = 0
            rounded.append((probabilities * _FULL_WEIGHT).round().astype(np.uint16))
        weights = [level.reshape(len(level), -1).astype(float) for level in rounded]
        high = self._best_response_value(0, weights)
        low = -self._best_response_value(1, weights)
        return Equilibrium(rounded, low, high)

    def _reach_of(self, seat: int, weights: list[np.ndarray], average_weight: float) -> np.ndarray:
        """Return the probability that the seat is dealt each hand, and plays to each node of the last round."""
        tree = self._tree
        reach = np.full((1, tree.n_hands), 1 / tree.n_hands)
        for depth, level in enumerate(tree.levels):
            if level.seat == seat:
                after = self._reach_after[depth]
                spread_reach(reach, weights[depth], level.leads_to, average_weight, self._strategy_sums[depth], after)
                reach = after.reshape(level.n_nodes * level.n_children, -1)
        return reach

    def _update(self, seat: int, other_seats_reach: np.ndarray, positive_discount: float) -> None:
        """Update the seat's regrets, from the last round up."""
        values = last_round_values(self._tree, seat, other_seats_reach)
        for level, regrets in zip(reversed(self._tree.levels), reversed(self._regrets), strict=True):
            if level.seat == seat:
                values_after = values.reshape(level.n_nodes, -1)
                values = np.empty((level.n_nodes, len(level.leads_to)))
                _update_regrets(values_after, regrets, level.leads_to, positive_discount, values)
            else:
                values = _sum_over_children(level, values)

    def _best_response_value(self, seat: int, weights: list[np.ndarray]) -> float:
        """Return what the seat wins with its best response, if the other seat plays by `weights`."""
        reach = self._reach_of(1 - seat, weights, average_weight=0.0)
        values = last_round_values(self._tree, seat, reach)
        for level in reversed(self._tree.levels):
            if level.seat == seat:
                values_after = values.reshape(level.n_nodes, -1)
                values = np.maximum.reduce([values_after[:, children] for children in level.leads_to.T])
            else:
                values = _sum_over_children(level, values)
        return float(values.mean())


def _solve(game: Pairing) -> Tensors:
    """Iterate until the bounds are close enough, and return the equilibrium as the cache stores it."""
    solver = _DiscountedCFR(game)
    while True:
        for _ in range(_ITERATIONS_BETWEEN_CHECKS):
            solver.iterate()
        equilibrium = solver.average()
        gap = max(equilibrium.high - equilibrium.low, TARGET_GAP)
        # The gap falls roughly as a power of the iterations.
        report(f"solving {game.name}", max(0.0, log(gap) / log(TARGET_GAP)) ** 3)
        if gap <= TARGET_GAP:
            break
    tensors = {f"weights.{depth}": weights for depth, weights in enumerate(equilibrium.weights)}
    tensors["bounds"] = np.array([equilibrium.low, equilibrium.high])
    return tensors


def find_equilibrium(game: Pairing) -> Equilibrium:
    """Return an equilibrium of a game with hidden hands and two pieces or more, from the cache if it is there."""
    require_within(count_endings(game), MAX_ENDINGS, game, "to solve")
    question = {"n_pieces": game.n_pieces, "deck_size": game.deck_size, "reward": game.reward}
    tensors = cached("equilibrium", question, lambda: _solve(game))
    n_levels = len(tensors) - 1
    weights = [tensors[f"weights.{depth}"] for depth in range(n_levels)]
    low, high = tensors["bounds"].tolist()
    return Equilibrium(weights, low, high)

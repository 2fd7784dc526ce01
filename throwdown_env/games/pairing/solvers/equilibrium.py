"""An equilibrium for hidden hands, by discounted CFR (Brown and Sandholm, 2019) on the public tree."""

from dataclasses import dataclass
from math import log

import numpy as np

from throwdown_env.core.kernels.compiling import kernel, row
from throwdown_env.core.solving import cached, require_within
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.solvers.public_tree import PublicTree, count_endings, expected_payoff
from throwdown_env.support.files import Tensors
from throwdown_env.support.process import refuse_unless_fits
from throwdown_env.support.progress import report

MAX_ENDINGS = 150_000_000
TARGET_GAP = 0.0008
_ITERATIONS_BETWEEN_CHECKS = 16
_FULL_WEIGHT = 2**16 - 1
_NEGLIGIBLE = 1e-3  # Rarer moves are what is left of early iterations, and are dropped.


@dataclass(frozen=True)
class Equilibrium:
    weights: list[np.ndarray]  # by level: (nodes, hands, actions), in proportion to the probabilities
    low: float  # the opener's return against the best response to it
    high: float  # the return of the best response to the second seat


@kernel
def spread_reach(
    reach: np.ndarray,
    weights: np.ndarray,
    leads_to: np.ndarray,
    share: float,
    total: np.ndarray,
    after: np.ndarray,
) -> None:
    """Carry a seat's reach through its own level, playing in proportion to the positive `weights`."""
    n_hands, n_actions = leads_to.shape
    repeats = len(weights) // len(reach)
    for node in range(len(weights)):
        before, weight, out = row(reach, node // repeats), row(weights, node), row(after, node)
        for hand in range(n_hands):
            start, positive = hand * n_actions, 0.0
            for action in range(n_actions):
                positive += max(weight[start + action], 0.0)
            scale = before[hand] / positive if positive > 0 else 0.0
            even = 0.0 if positive > 0 else before[hand] / n_actions
            for action in range(n_actions):
                reached = max(weight[start + action], 0.0) * scale + even
                out[row(leads_to, hand)[action]] = reached
                if share:
                    row(total, node)[start + action] += share * reached


@kernel
def weigh_payoffs(reach: np.ndarray, payoffs: np.ndarray, payoff_of_node: np.ndarray, values: np.ndarray) -> None:
    """`values[node] = reach[node] @ payoffs[group]`, with each group's matrix as one flat row."""
    repeats, n_own = len(values) // len(reach), values.shape[1]
    for node in range(len(values)):
        chances, payoff = row(reach, node // repeats), row(payoffs, payoff_of_node[node])
        for own in range(n_own):
            row(values, node)[own] = expected_payoff(chances, reach.shape[1], payoff, own, n_own)


@kernel
def _update_regrets(
    after: np.ndarray, regrets: np.ndarray, leads_to: np.ndarray, keep_positive: float, values: np.ndarray
) -> None:
    n_hands, n_actions = leads_to.shape
    for node in range(len(regrets)):
        outcome, regret = row(after, node), row(regrets, node)
        for hand in range(n_hands):
            start, target = hand * n_actions, row(leads_to, hand)
            positive = weighted = plain = 0.0
            for action in range(n_actions):
                weight = max(regret[start + action], 0.0)
                positive += weight
                weighted += weight * outcome[target[action]]
                plain += outcome[target[action]]
            value = weighted / positive if positive > 0 else plain / n_actions
            row(values, node)[hand] = value
            for action in range(n_actions):
                updated = regret[start + action] + outcome[target[action]] - value
                # The small shift keeps regrets that halve for ever from becoming slow subnormal numbers.
                regret[start + action] = max(updated, 0.0) * keep_positive + min(updated, -1e-30) * 0.5


class _Solver:
    def __init__(self, game: Pairing) -> None:
        self.tree = tree = PublicTree(game)
        shapes = [(level.n_nodes, level.leads_to.size) for level in tree.levels]
        refuse_unless_fits(56 * sum(rows * columns for rows, columns in shapes), f"solving {game.name}")
        self.regrets = [np.zeros(shape) for shape in shapes]
        self.totals = [np.zeros(shape) for shape in shapes]
        self._reaches = [np.empty(shape) for shape in shapes]

    def _last_round_values(self, seat: int, weights: list[np.ndarray], share: float) -> np.ndarray:
        """What each of the seat's hands is worth there, weighted by how the other seat gets there."""
        tree = self.tree
        reach = np.full((1, tree.n_hands), 1 / tree.n_hands)
        for level, weight, total, after in zip(tree.levels, weights, self.totals, self._reaches, strict=True):
            if level.seat != seat:
                spread_reach(reach, weight, level.leads_to, share, total, after)
                reach = after.reshape(level.n_nodes * level.n_children, -1)
        payoffs = tree.payoffs[seat]
        values = np.empty((len(tree.payoff_of_node), payoffs.shape[2]))
        weigh_payoffs(reach, payoffs.reshape(len(payoffs), -1), tree.payoff_of_node, values)
        return values

    def _back_up(self, seat: int, values: np.ndarray, keep_positive: float | None) -> float:
        """Update the seat's regrets, or, without `keep_positive`, let it play its best response."""
        for level, regrets in zip(self.tree.levels[::-1], self.regrets[::-1], strict=True):
            after = values.reshape(level.n_nodes, -1)
            if level.seat != seat:
                values = np.einsum("nch->nh", after.reshape(level.n_nodes, level.n_children, -1))
            elif keep_positive is None:
                values = np.maximum.reduce([after[:, targets] for targets in level.leads_to.T])
            else:
                values = np.empty((level.n_nodes, len(level.leads_to)))
                _update_regrets(after, regrets, level.leads_to, keep_positive, values)
        return float(values.mean())

    def iterate(self, number: int) -> None:
        for seat in range(2):
            values = self._last_round_values(seat, self.regrets, float(number) ** 3)
            self._back_up(seat, values, number**1.5 / (number**1.5 + 1))

    def average(self) -> Equilibrium:
        """The average strategy, rounded as it is stored, and both best responses to just that."""
        rounded = []
        for level, total in zip(self.tree.levels, self.totals, strict=True):
            total = total.reshape(level.n_nodes, *level.leads_to.shape)
            shares = total / (np.einsum("nha->nh", total)[..., None] + 1e-300)
            rounded.append((shares * (shares > _NEGLIGIBLE) * _FULL_WEIGHT).round().astype(np.uint16))
        weights = [each.reshape(len(each), -1).astype(float) for each in rounded]
        high, reply = (self._back_up(seat, self._last_round_values(seat, weights, 0.0), None) for seat in range(2))
        return Equilibrium(rounded, -reply, high)


def _solve(game: Pairing) -> Tensors:
    solver, number = _Solver(game), 0
    while True:
        for _ in range(_ITERATIONS_BETWEEN_CHECKS):
            solver.iterate(number := number + 1)
        found = solver.average()
        gap = max(found.high - found.low, TARGET_GAP)
        # The gap falls roughly as a power of the iterations.
        report(f"solving {game.name}", max(0.0, log(gap) / log(TARGET_GAP)) ** 3)
        if gap <= TARGET_GAP:
            weights = {f"weights.{index}": each for index, each in enumerate(found.weights)}
            return weights | {"bounds": np.array([found.low, found.high])}


def find_equilibrium(game: Pairing) -> Equilibrium:
    require_within(count_endings(game), MAX_ENDINGS, game, "to solve")
    question = {"n_pieces": game.n_pieces, "deck_size": game.deck_size, "reward": game.reward}
    tensors = cached("equilibrium", question, lambda: _solve(game))
    low, high = tensors["bounds"].tolist()
    return Equilibrium([tensors[f"weights.{index}"] for index in range(len(tensors) - 1)], low, high)

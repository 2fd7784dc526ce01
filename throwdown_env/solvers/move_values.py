"""What every legal move is worth against perfect play, the bad ones too."""

import numpy as np

from throwdown_env.games.memory.game import Memory
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.solvers.equilibrium import Equilibrium, spread_reach, weigh_payoffs
from throwdown_env.solvers.memory_table import solve_memory
from throwdown_env.solvers.public_tree import PublicTree

_TREMBLE = 1e-3  # Far below the least stored weight. It gives a belief after a move that perfect play never makes.


class FlipValues:
    """The return still to come in Memory, for the seat to move. It does not count on a stall that is under way.

    A position is `u` wholly unseen pairs, `k` known singles, `p` known pairs and the mover's lead.
    The counts include a card that is face up.
    """

    def __init__(self, game: Memory) -> None:
        self._table = solve_memory(game, keep_layers=True)
        self._is_solo = game.n_players == 1
        self._worth_of_a_pair = int(self._is_solo or game.reward == "margin")

    def _turn(self, u: int, k: int, p: int, lead: int) -> float:
        """Perfect play takes the known pairs first."""
        values = self._table.layers[2 * u + k]
        return p * self._worth_of_a_pair + float(values[u, self._table.scoring.column(lead + p)])

    def taking(self, u: int, k: int, p: int, lead: int) -> float:
        """Of a pair that the counts already leave out."""
        return self._worth_of_a_pair + self._turn(u, k, p, lead + 1)

    def missing(self, u: int, k: int, p: int, lead: int) -> float:
        return self._turn(u, k, p, lead) - 1 if self._is_solo else -self._turn(u, k, p, -lead)

    def second_unseen(self, u: int, k: int, p: int, lead: int, match_is_known: bool) -> float:
        matching = 0 if match_is_known else 1
        total = matching and self.taking(u, k - 1, p, lead)
        if k > matching:
            total += (k - matching) * self.missing(u, k - 1, p + 1, lead)
        if u:
            total += 2 * u * self.missing(u - 1, k + 1, p, lead)
        return total / (2 * u + k)

    def best_second(self, u: int, k: int, p: int, lead: int, match_is_known: bool) -> float:
        options = [self.taking(u, k, p - 1, lead)] if match_is_known else []
        if k + 2 * p > 1 + match_is_known:
            options.append(self.missing(u, k, p, lead))
        if u or k:
            options.append(self.second_unseen(u, k, p, lead, match_is_known))
        return max(options)

    def first_unseen(self, u: int, k: int, p: int, lead: int) -> float:
        on_match = k and k * self.best_second(u, k - 1, p + 1, lead, True)
        on_new = u and 2 * u * self.best_second(u - 1, k + 1, p, lead, False)
        return (on_match + on_new) / (2 * u + k)


def hidden_move_values(game: Pairing, equilibrium: Equilibrium) -> list[np.ndarray]:
    """By level, (nodes, hands, actions): the mover's return, if it then replies best to the other's equilibrium."""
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

"""Perfect play: the `optimal` agent, which plays from observations alone, and what every legal move is worth."""

import numpy as np

from throwdown_env.core.game import MOVER
from throwdown_env.core.kernels.compiling import kernel, row
from throwdown_env.core.policy import OptimalPolicy
from throwdown_env.core.solving import Oracle
from throwdown_env.games.pairing.game import MAX_DECK, Pairing
from throwdown_env.games.pairing.solvers.equilibrium import find_equilibrium, spread_reach, weigh_payoffs
from throwdown_env.games.pairing.solvers.minimax import hands_are_known
from throwdown_env.games.pairing.solvers.public_tree import PublicTree, TreeTable
from throwdown_env.games.pairing.solvers.rows import NO_MOVE, MarginTable, known_rows, last_margins, leads
from throwdown_env.games.reveals import FIRST_REVEAL, HANDS, N_REVEALED, OFFER, PHASE, RevealsOracle

_TREMBLE = 1e-3  # Far below the least stored weight. It gives a belief after a move that perfect play never makes.


@kernel
def _choose_best(margins: np.ndarray, states: np.ndarray, weights: np.ndarray) -> None:
    """Where a row has margins, give all its weight to the best move.

    Of equally good moves it takes the lowest piece, so that neither slots nor the order of an offer matter.
    """
    n = margins.shape[1] - 2
    for index in range(len(states)):
        state, margin, out = row(states, index), row(margins, index), row(weights, index)
        hand = HANDS + (n if state[MOVER] else 0)
        best, highest = -1, NO_MOVE * MAX_DECK
        for action in range(n + 2):
            piece = hand + action if action < n else OFFER + action - n
            score = margin[action] * MAX_DECK - np.int64(state[piece])
            if score > highest:
                best, highest = action, score
        if best >= 0:
            for action in range(n + 2):
                out[action] = action == best


@kernel
def _mark_last_offers(states: np.ndarray, masks: np.ndarray, margins: np.ndarray) -> None:
    """The last two pieces must both be offered, so either is as good to reveal first."""
    n = masks.shape[1] - 2
    for index in range(len(states)):
        if row(states, index)[PHASE] == FIRST_REVEAL and row(states, index)[N_REVEALED] == 2 * n - 3:
            for action in range(n + 2):
                row(margins, index)[action] = row(masks, index)[action]


@kernel
def _normalise(weights: np.ndarray, masks: np.ndarray) -> None:
    """No legal move has weight only after a move that this agent would not have made. Then they share it evenly."""
    for index in range(len(masks)):
        out, mask, total, n_legal = row(weights, index), row(masks, index), 0.0, 0.0
        for action in range(masks.shape[1]):
            total += out[action] * mask[action]
            n_legal += mask[action]
        for action in range(masks.shape[1]):
            out[action] = out[action] * mask[action] / total if total else mask[action] / n_legal


def settle_last_pairings(game: Pairing, rows: np.ndarray, weights: np.ndarray) -> None:
    """Give all the weight of each row at the last pairing to its best choice."""
    _choose_best(last_margins(game, rows), rows, weights)


class _OptimalPairing(OptimalPolicy):
    ignores_slots = ignores_order = True

    def __init__(self, game: Pairing) -> None:
        super().__init__(game)
        self._game = game


class OptimalOpen(_OptimalPairing):
    is_deterministic = ignores_spent = True

    def __init__(self, game: Pairing) -> None:
        super().__init__(game)
        self.table = MarginTable(game)

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        rows, weights = known_rows(self._game, observations), np.zeros(masks.shape)
        _choose_best(self.table.margins(rows), rows, weights)
        _normalise(weights, masks)
        return weights


class OptimalHidden(_OptimalPairing):
    """It finds its node of the public tree from the history view, and offers the lower piece first."""

    def __init__(self, game: Pairing) -> None:
        super().__init__(game)
        found = find_equilibrium(game)
        self.exploitability = (found.high - found.low) / 2
        self._table = TreeTable(game, [each + ~each.any(2, keepdims=True) for each in found.weights])

    @property
    def view(self) -> dict[str, bool]:
        return {"history": True}

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        rows = known_rows(self._game, observations)
        weights, margins = self._table.weights(rows), last_margins(self._game, rows)
        _mark_last_offers(rows, masks, margins)  # The table leaves out the last round.
        _choose_best(margins, rows, weights)
        _normalise(weights, masks)
        return weights


class OnlyMove(OptimalPolicy):
    """One hidden piece each leaves nothing to decide."""

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return masks.astype(float)


def optimal_policy(game: Pairing) -> OptimalPolicy:
    if hands_are_known(game):
        return OptimalOpen(game)
    return OptimalHidden(game) if game.n_pieces > 1 else OnlyMove(game)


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


class OpenOracle(RevealsOracle):
    """Its hints are in points, whatever the reward: with no chance left, the best margin gives the best outcome."""

    unit, tolerance = "{} point{} of margin", 0.0

    def __init__(self, game: Pairing) -> None:
        self._game, self._table = game, MarginTable(game)

    def values(self, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return _in_reward(self._game, rows, self.hint_values(rows, masks))

    def hint_values(self, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return np.where(masks, self._table.margins(rows), np.float64(np.nan))


class HiddenOracle(RevealsOracle):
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


class OnePieceOracle(RevealsOracle):
    """The opening meets any piece of the deck, and ends the game."""

    unit, tolerance = "{} of expected return", 0.0

    def __init__(self, game: Pairing) -> None:
        self._by_rank = game.outcomes[0].mean(1)

    def values(self, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return np.where(masks, self._by_rank[rows[:, HANDS, None]], np.nan)


def make_oracle(game: Pairing) -> Oracle:
    if hands_are_known(game):
        return OpenOracle(game)
    return HiddenOracle(game) if game.n_pieces > 1 else OnePieceOracle(game)

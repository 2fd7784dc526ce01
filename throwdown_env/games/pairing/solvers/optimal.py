"""The `optimal` agent: a solver's solution, played from observations alone."""

import numpy as np

from throwdown_env.core.game import MOVER
from throwdown_env.core.kernels.compiling import kernel, row
from throwdown_env.core.policy import OptimalPolicy
from throwdown_env.core.reveal_columns import FIRST_REVEAL, HANDS, N_REVEALED, OFFER, PHASE
from throwdown_env.games.pairing.game import MAX_DECK, Pairing
from throwdown_env.games.pairing.solvers.equilibrium import find_equilibrium
from throwdown_env.games.pairing.solvers.margin_table import MarginTable
from throwdown_env.games.pairing.solvers.minimax import hands_are_known
from throwdown_env.games.pairing.solvers.rows import NO_MOVE, known_rows, last_margins
from throwdown_env.games.pairing.solvers.tree_table import TreeTable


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

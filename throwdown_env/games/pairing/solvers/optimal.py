"""The `optimal` agent: a solver's solution, played from observations alone."""

from abc import abstractmethod

import numpy as np

from throwdown_env.core.policy import OptimalPolicy
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.solvers.equilibrium import find_equilibrium
from throwdown_env.games.pairing.solvers.margin_table import MarginTable
from throwdown_env.games.pairing.solvers.minimax import hands_are_known
from throwdown_env.games.pairing.solvers.rows import at_last_pairing, known_rows, last_margins, ranks_by_action
from throwdown_env.games.pairing.solvers.tree_table import TreeTable
from throwdown_env.games.pairing.state import FIRST_REVEAL, N_REVEALED, PHASE


def _best(game: Pairing, margins: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """One-hot. Of equally good moves the lowest piece, so that neither slots nor the order of an offer matter."""
    return np.eye(margins.shape[1])[(margins.astype(np.int64) * game.deck_size - ranks).argmax(1)]


def settle_last_pairings(game: Pairing, rows: np.ndarray, weights: np.ndarray) -> None:
    """Give all the weight of each row at the last pairing to its best choice."""
    last = at_last_pairing(game, rows)
    if len(last):
        rows = rows[last]
        weights[last, -2:] = _best(game, last_margins(game, rows), ranks_by_action(game, rows)[:, -2:])


class _OptimalPairing(OptimalPolicy):
    ignores_slots = ignores_order = True

    def __init__(self, game: Pairing) -> None:
        super().__init__(game)
        self._game = game

    @abstractmethod
    def _weights(self, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """(N, A), in proportion to the probabilities."""

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        weights = self._weights(known_rows(self._game, observations), masks) * masks
        unforeseen = ~weights.any(1)  # Only after a move that this agent would not have made.
        weights[unforeseen] = masks[unforeseen]
        return weights / weights.sum(1, keepdims=True)


class OptimalOpen(_OptimalPairing):
    is_deterministic = ignores_spent = True

    def __init__(self, game: Pairing) -> None:
        super().__init__(game)
        self.table = MarginTable(game)

    def _weights(self, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return _best(self._game, self.table.margins(rows), ranks_by_action(self._game, rows))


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

    def _weights(self, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        game, weights = self._game, self._table.weights(rows)
        last = np.flatnonzero((rows[:, PHASE] == FIRST_REVEAL) & (rows[:, N_REVEALED] == 2 * game.n_pieces - 3))
        if len(last):
            weights[last] = _best(game, masks[last], ranks_by_action(game, rows[last]))
        settle_last_pairings(game, rows, weights)
        return weights


class OnlyMove(OptimalPolicy):
    """One hidden piece each leaves nothing to decide."""

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return masks.astype(float)


def optimal_policy(game: Pairing) -> OptimalPolicy:
    if hands_are_known(game):
        return OptimalOpen(game)
    return OptimalHidden(game) if game.n_pieces > 1 else OnlyMove(game)

"""The pairing game where both hands are known, by minimax over all deals at once.

Only the margin is solved: with no chance left, the best margin also gives the best outcome.
A seat's *stock* is all that it could hold: the deck, or its fixed hand. Hands are subsets of it.
"""

from math import comb, prod

import numpy as np

from throwdown_env.core.solving import require_within
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.solvers.subsets import all_subsets, index_of
from throwdown_env.support.progress import report

MAX_POSITIONS = 500_000_000


def hands_are_known(game: Pairing) -> bool:
    return game.open_hands or game.hands is not None or game.deck_size == game.n_pieces


def stocks(game: Pairing) -> np.ndarray:
    """(2, stock size): ranks, rising."""
    if game.hands is None:
        return np.tile(np.arange(game.deck_size), (2, 1))
    return np.array([sorted(map(game.deck.index, hand)) for hand in game.hands])


def _shapes(game: Pairing) -> list[tuple[int, int, int]]:
    size = stocks(game).shape[1]
    return [(comb(size, held), size, comb(size, held - 1)) for held in range(1, game.n_pieces + 1)]


def count_positions(game: Pairing) -> int:
    return sum(map(prod, _shapes(game)))


class Minimax:
    """`margins(r)[x, active, y]`: the margin still to come for the seat that is to reveal from the `r` pieces `x`.

    The other seat holds the `r - 1` pieces `y`, and `active` is a place in that seat's stock. All rounds lie in the
    flat `table`, each from `starts[r]`.
    """

    def __init__(self, game: Pairing) -> None:
        require_within(count_positions(game), MAX_POSITIONS, game, "to solve")
        self.game, self.stocks = game, stocks(game)
        self.starts = np.cumsum([0, 0, *map(prod, _shapes(game))])
        self.table = np.full(self.starts[-1], -128, np.int8)
        self.margins(1)[..., 0] = self._results(1)
        for held in range(2, game.n_pieces + 1):
            self._solve_round(held)
            report(f"solving {game.name}", held / game.n_pieces)

    def margins(self, held: int) -> np.ndarray:
        return self.table[self.starts[held] : self.starts[held + 1]].reshape(_shapes(self.game)[held - 1])

    def _results(self, held: int) -> np.ndarray:
        """(piece, active): the revealing seat's result in each pairing."""
        seat = (self.game.n_pieces - held + 1) % 2
        return self.game.outcomes[seat, self.stocks[seat][:, None], self.stocks[1 - seat]]

    def _solve_round(self, held: int) -> None:
        hands, results = all_subsets(self.stocks.shape[1], held), self._results(held)
        following = np.ascontiguousarray(self.margins(held - 1).transpose(2, 1, 0))
        best = self.margins(held)
        for offer in all_subsets(held, 2):
            one, other = hands[:, offer].T
            rest = index_of(np.delete(hands, offer, 1))
            worse = results[one][:, :, None] - following[rest, other][:, None]
            np.minimum(worse, results[other][:, :, None] - following[rest, one][:, None], out=worse)
            np.maximum(best, worse, out=best)

    def value(self) -> float:
        """The opener's expected return."""
        n = self.game.n_pieces
        hands = all_subsets(self.stocks.shape[1], n)
        best = np.full((len(hands), len(hands)), -128, np.int8)
        for slot in range(n):
            np.maximum(best, -self.margins(n)[:, hands[:, slot], index_of(np.delete(hands, slot, 1))], out=best)
        return float((best if self.game.reward == "margin" else np.sign(best)).mean())

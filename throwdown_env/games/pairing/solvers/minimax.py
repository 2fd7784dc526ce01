"""Minimax solves the pairing game where both hands are known, by backward induction over all deals at once.

The rest of a game depends only on the pieces that are still held, and on the active one. So deals share their
positions, and one table holds them all. Where hands are hidden, `equilibrium.py` takes over.

Only the margin is solved: with no chance left, the best margin also gives the best outcome.
A seat's *stock* is all that it could hold: the deck, or its fixed hand. Hands are subsets of places in it.
"""

from math import comb, prod

import numpy as np

from throwdown_env.core.solving import require_within
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.solvers.subsets import all_subsets, index_of
from throwdown_env.support.progress import report

MAX_POSITIONS = 500_000_000
# What is solved or searched without being asked for, as by `evaluate`: seconds of work, and only once for each game.
POSITIONS_IN_PASSING = 100_000_000
_BELOW_ANY_MARGIN = -128


def hands_are_known(game: Pairing) -> bool:
    """Tell whether each seat knows the other's hand: it is open, or fixed, or the whole deck."""
    return game.open_hands or game.hands is not None or game.deck_size == game.n_pieces


def stocks(game: Pairing) -> np.ndarray:
    """Return the ranks in each seat's stock, rising, as (2, stock size)."""
    if game.hands is None:
        return np.tile(np.arange(game.deck_size), (2, 1))
    return np.array([sorted(map(game.deck.index, hand)) for hand in game.hands])


def _round_shapes(game: Pairing) -> list[tuple[int, int, int]]:
    """Return the shape of each round's margins, from the last round to the first."""
    stock_size = stocks(game).shape[1]
    shapes = []
    for n_held in range(1, game.n_pieces + 1):
        shapes.append((comb(stock_size, n_held), stock_size, comb(stock_size, n_held - 1)))
    return shapes


def count_positions(game: Pairing) -> int:
    return sum(prod(shape) for shape in _round_shapes(game))


class Minimax:
    """This table holds the margin that is still to come at the start of each round, under perfect play.

    A round goes by `n_held`, the number of pieces of the seat that is to offer. The other seat owns the active piece,
    and holds one piece less.

    Attributes:
        table: The margins of all rounds, flat.
        starts: Where each round starts in it, by `n_held`.
    """

    def __init__(self, game: Pairing) -> None:
        require_within(count_positions(game), MAX_POSITIONS, game, "to solve")
        self.game = game
        self.stocks = stocks(game)
        round_sizes = [prod(shape) for shape in _round_shapes(game)]
        self.starts = np.cumsum([0, 0, *round_sizes])
        self.table = np.full(self.starts[-1], _BELOW_ANY_MARGIN, np.int8)

        self.margins(1)[..., 0] = self._outcomes(1)  # The last two pieces meet without a choice.
        for n_held in range(2, game.n_pieces + 1):
            self._solve_round(n_held)
            report(f"solving {game.name}", n_held / game.n_pieces)

    def margins(self, n_held: int) -> np.ndarray:
        """Return the offering seat's margins as a view (its hand, the active piece's place, the other seat's hand)."""
        shape = _round_shapes(self.game)[n_held - 1]
        return self.table[self.starts[n_held] : self.starts[n_held + 1]].reshape(shape)

    def _outcomes(self, n_held: int) -> np.ndarray:
        """Return the offering seat's outcome in each pairing, as (its piece's place, the active piece's place)."""
        seat = (self.game.n_pieces - n_held + 1) % 2
        return self.game.outcomes[seat, self.stocks[seat][:, None], self.stocks[1 - seat]]

    def _solve_round(self, n_held: int) -> None:
        """Give each position its best offer, which is worth the worse of its two pairings."""
        hands = all_subsets(self.stocks.shape[1], n_held)
        outcomes = self._outcomes(n_held)
        # The roles swap, so these are the other seat's margins: (this seat's hand, the active piece, its own hand).
        next_margins = np.ascontiguousarray(self.margins(n_held - 1).transpose(2, 1, 0))
        best = self.margins(n_held)

        def after_pairing(paired: np.ndarray, left_active: np.ndarray, rest: np.ndarray) -> np.ndarray:
            return outcomes[paired][:, :, None] - next_margins[rest, left_active][:, None]

        for offer in all_subsets(n_held, 2):
            lower, higher = hands[:, offer].T
            rest = index_of(np.delete(hands, offer, 1))
            worse = after_pairing(lower, higher, rest)
            np.minimum(worse, after_pairing(higher, lower, rest), out=worse)
            np.maximum(best, worse, out=best)

    def value(self) -> float:
        """Return the opener's expected return, if it opens each deal with its best piece."""
        n = self.game.n_pieces
        hands = all_subsets(self.stocks.shape[1], n)
        best = np.full((len(hands), len(hands)), _BELOW_ANY_MARGIN, np.int8)
        for slot in range(n):
            rest = index_of(np.delete(hands, slot, 1))
            np.maximum(best, -self.margins(n)[:, hands[:, slot], rest], out=best)
        returns = best if self.game.reward == "margin" else np.sign(best)
        return float(returns.mean())

"""The pairing game where both hands are known, by minimax over all deals at once.

Only the margin is solved: with no chance left, the best margin also gives the best outcome.
A seat's *stock* is all that it could hold: the deck, or its fixed hand. Hands are subsets of it.
"""

from math import comb

import numpy as np

from throwdown_env.core.solving import Solution, require_within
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


def count_positions(game: Pairing) -> int:
    size = stocks(game).shape[1]
    return sum(comb(size, held) * comb(size, held - 1) * size for held in range(1, game.n_pieces + 1))


class Minimax:
    """`margins[r][x, y, active]`: the margin still to come for the seat that is to reveal from the `r` pieces `x`.

    The other seat holds the `r - 1` pieces `y`, and `active` is a place in that seat's stock.
    """

    def __init__(self, game: Pairing) -> None:
        require_within(count_positions(game), MAX_POSITIONS, game, "to solve")
        self.game, self.stocks = game, stocks(game)
        self.margins = {1: self._results(1)[:, None]}
        for held in range(2, game.n_pieces + 1):
            self.margins[held] = self._solve_round(held)
            report(f"solving {game.name}", held / game.n_pieces)

    def _results(self, held: int) -> np.ndarray:
        """(piece, active): the revealing seat's result in each pairing."""
        seat = (self.game.n_pieces - held + 1) % 2
        return self.game.outcomes[seat, self.stocks[seat][:, None], self.stocks[1 - seat]]

    def _solve_round(self, held: int) -> np.ndarray:
        hands, results = all_subsets(self.stocks.shape[1], held), self._results(held)
        following = np.ascontiguousarray(self.margins[held - 1].transpose(1, 2, 0))
        best = np.full((len(hands), len(results), following.shape[2]), -128, np.int8)
        for offer in all_subsets(held, 2):
            one, other = hands[:, offer].T
            rest = index_of(np.delete(hands, offer, 1))
            worse = results[one][:, :, None] - following[rest, other][:, None]
            np.minimum(worse, results[other][:, :, None] - following[rest, one][:, None], out=worse)
            np.maximum(best, worse, out=best)
        return best.transpose(0, 2, 1)

    def value(self) -> float:
        """The opener's expected return."""
        n = self.game.n_pieces
        hands = all_subsets(self.stocks.shape[1], n)
        best = np.full((len(hands), len(hands)), -128, np.int8)
        for slot in range(n):
            np.maximum(best, -self.margins[n][:, index_of(np.delete(hands, slot, 1)), hands[:, slot]], out=best)
        return float((best if self.game.reward == "margin" else np.sign(best)).mean())

    # The margin still to come after each move. Pieces are places in their owner's stock, a row for each game.

    def after_openings(self, own: np.ndarray, other: np.ndarray) -> np.ndarray:
        """(N, n)."""
        margins, opponent = self.margins[own.shape[1]], index_of(other)
        slots = range(own.shape[1])
        return np.stack([-margins[opponent, index_of(np.delete(own, slot, 1)), own[:, slot]] for slot in slots], 1)

    def after_offers(self, own: np.ndarray, other: np.ndarray, active: np.ndarray) -> np.ndarray:
        """(N, held, held); the diagonal is lowest."""
        held = own.shape[1]
        after = np.full((len(own), held, held), -128, np.int8)
        for offer in all_subsets(held, 2):
            replies = self.after_pairings(other, np.delete(own, offer, 1), active, own[:, offer])
            after[:, offer[0], offer[1]] = after[:, offer[1], offer[0]] = -replies.max(1)
        return after

    def after_pairings(self, own: np.ndarray, other: np.ndarray, active: np.ndarray, offer: np.ndarray) -> np.ndarray:
        """(N, 2)."""
        held = own.shape[1]
        following = self.margins[held][index_of(own)[:, None], index_of(other)[:, None], offer[:, ::-1]]
        return following - self._results(held + 1)[offer, active[:, None]]


def solve(game: Pairing) -> Solution:
    if hands_are_known(game) or game.n_pieces == 1:
        return Solution(game.name, Minimax(game).value(), "minimax")
    from throwdown_env.games.pairing.solvers.equilibrium import find_equilibrium  # It needs Numba, which loads slowly.

    found = find_equilibrium(game)
    return Solution(game.name, (found.low + found.high) / 2, "discounted CFR", max(0.0, found.high - found.low))

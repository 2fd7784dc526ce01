"""Memory with recall, for one or two seats, by backward induction on the number of unseen cards.

With `m` cards unseen, a position is the number `u` of wholly unseen pairs; the other `k = m - 2u`
unseen cards match known singles. A layer holds one `m` as an array (u, lead). Values are for the
seat to move. Under the margin reward the lead is irrelevant, and that axis has one entry.
A known pair is taken at once, by this seat or the next, so it needs no axis.
"""

from collections import deque
from collections.abc import Iterator
from decimal import Decimal
from math import comb

import numpy as np

from throwdown_env.core.solving import Solution, TooLargeError
from throwdown_env.games.memory.game import Memory
from throwdown_env.support.progress import report

_BARRED = -1e9


class Scoring:
    """What points and turns do to a value."""

    def __init__(self, game: Memory) -> None:
        self._is_solo = game.n_players == 1
        self._counts_lead = game.reward == "win" and not self._is_solo
        # A lead of more than half the pairs cannot be caught up, so all such leads are alike.
        self.reach = game.n_pairs // 2 + 1 if self._counts_lead else 0
        self.standing = np.sign(np.arange(-self.reach, self.reach + 1.0))[None]

    def taking(self, values: np.ndarray) -> np.ndarray:
        """Taking a pair, and moving again with `values`."""
        return np.concatenate([values[:, 1:], values[:, -1:]], 1) if self._counts_lead else values + 1

    def missing(self, values: np.ndarray) -> np.ndarray:
        """A miss, after which whoever moves has `values`."""
        return values - 1 if self._is_solo else -values[:, ::-1]


class Layer:
    """The chances of turning an unseen card when `m` are left."""

    def __init__(self, m: int, scoring: Scoring) -> None:
        self.m, self.scoring = m, scoring
        self.u = np.arange(m // 2 + 1)[:, None]
        self.k = m - 2 * self.u

    def same_u(self, earlier: np.ndarray) -> np.ndarray:
        """An earlier layer, lined up by `u`. Rows that it lacks have no chance, and are filled."""
        return earlier if len(earlier) == len(self.u) else np.concatenate([earlier, earlier[-1:]])

    def one_u_less(self, earlier: np.ndarray) -> np.ndarray:
        return np.concatenate([earlier[:1], earlier])[: len(self.u)]

    def first_unseen(self, on_match: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """The first card matches a known single, or is new and leads to the last layer's `seconds`."""
        return (self.k * on_match + 2 * self.u * self.one_u_less(seconds)) / self.m

    def second_unseen(self, own: np.ndarray, following: np.ndarray, given: np.ndarray | None = None) -> np.ndarray:
        """With one of the `k` singles face up, an unseen card matches it, matches another, or is new.

        `own` and `following` are the last layer's values for this seat and for the next to move. `given` is
        the latter's with a known pair on the board, if it has better than to take it.
        """
        taking, missing = self.scoring.taking, self.scoring.missing
        gift = missing(self.same_u(taking(following) if given is None else given))
        new = missing(self.one_u_less(following))
        return (taking(self.same_u(own)) + (self.k - 1) * gift + 2 * self.u * new) / self.m


def require_solvable(game: Memory) -> None:
    if game.n_players > 2:
        # Each pair is unseen, half seen, or some seat's.
        size = comb(game.n_pairs + game.n_players + 1, game.n_pairs)
        raise TooLargeError(
            f"{game.name} is too large to solve exactly: it has {game.n_players} seats "
            f"(about {Decimal(size):.1e} positions), and the limit is 2 seats, since with more no single value exists",
            "`throwdown evaluate` gives an estimate for any game",
        )


def turn_values(game: Memory) -> Iterator[np.ndarray]:
    """Each layer's values at the start of a turn, from no unseen card on."""
    scoring = Scoring(game)
    turns = seconds = scoring.standing
    yield turns
    for m in range(1, game.n_cells + 1):
        layer = Layer(m, scoring)
        explore = layer.first_unseen(scoring.taking(layer.same_u(turns)), seconds)
        second_unseen = layer.second_unseen(turns, turns)
        # After a pass the other seat explores, or passes too and the game ends as it stands.
        can_pass = (layer.k >= 2) & (game.n_players == 2)
        after_pass = np.where(can_pass, np.minimum(scoring.missing(explore), scoring.standing), _BARRED)
        turns = np.maximum(explore, after_pass)
        seconds = np.maximum(second_unseen, np.where(layer.k >= 2, scoring.missing(turns), _BARRED))
        report(f"solving {game.name}", (m / game.n_cells) ** 2)
        yield turns


def solve(game: Memory) -> Solution:
    require_solvable(game)
    (last,) = deque(turn_values(game), 1)
    value = float(last[-1, Scoring(game).reach])
    note = None if game.recall else "This is the value for players who remember every card."
    return Solution(game.name, value, "backward induction", turns=game.mean_turns(game.n_pairs, value), note=note)


def _declining(layer: Layer, theirs: np.ndarray, theirs_before: np.ndarray) -> np.ndarray:
    """Leaving a match to the opponent. Under the win reward that can pay, against one who never passes."""
    taking, missing = layer.scoring.taking, layer.scoring.missing
    by_known = np.where(layer.k >= 2, missing(taking(layer.same_u(theirs))), _BARRED)
    if layer.m < 2:
        return by_known
    two_gifts = missing(taking(taking(layer.same_u(theirs_before))))
    one_gift = missing(taking(layer.one_u_less(theirs_before)))
    return np.maximum(by_known, ((layer.k - 1) * two_gifts + 2 * layer.u * one_gift) / (layer.m - 1))


def best_response_to_greedy(game: Memory) -> tuple[float, float]:
    """Its return, moving first and second. `greedy` never passes or leaves a pair, so any board is quick."""
    scoring = Scoring(game)
    taking, missing = scoring.taking, scoring.missing
    mine = theirs = theirs_before = my_seconds = their_seconds = scoring.standing
    for m in range(1, game.n_cells + 1):
        layer = Layer(m, scoring)
        # A known pair can be left too, by passing with one of its cards and a single.
        leaving = np.where(Layer(m - 1, scoring).k >= 1, missing(taking(theirs)), _BARRED)
        my_unseen = layer.second_unseen(mine, theirs)
        their_unseen = layer.second_unseen(theirs, mine, np.maximum(taking(mine), leaving))
        on_match = np.maximum(taking(layer.same_u(mine)), _declining(layer, theirs, theirs_before))
        explore = np.maximum(layer.first_unseen(on_match, my_seconds), np.where(layer.k, my_unseen, _BARRED))
        theirs_before, theirs = theirs, layer.first_unseen(taking(layer.same_u(theirs)), their_seconds)
        passing = np.where(layer.k >= 2, missing(theirs), _BARRED)
        mine, my_seconds, their_seconds = np.maximum(explore, passing), np.maximum(my_unseen, passing), their_unseen
        report("finding the best response", (m / game.n_cells) ** 2)
    return float(mine[-1, scoring.reach]), -float(theirs[-1, scoring.reach])

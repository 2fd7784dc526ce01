"""The recursion takes an agent as a table: in each position, its probability of each *option*.

Each option stands for one or two kinds of cell:

               as a first flip           as a second flip
    EXPLORE    an unseen card            an unseen card
    WAIT       a known single            a known card that does not match
    TAKE       a card of a known pair    the known match
"""

from typing import NamedTuple

import numpy as np

from throwdown_env.games.memory.kinds import IN_KNOWN_PAIR, MATCH, SINGLE, UNAVAILABLE, UNSEEN
from throwdown_env.games.memory.solvers.positions import N_COLUMNS, NO_CARD, PAIR_UP, SINGLE_UP, columns_of

# `WAIT` and `TAKE` equal the `card_up` that they bring about as first flips, so the two can be compared.
EXPLORE = 0
WAIT = SINGLE_UP
TAKE = PAIR_UP
N_OPTIONS = 3
_NO_OPTION = N_OPTIONS


def _options_by_kind(of_known_pair: int) -> np.ndarray:
    options = np.full(UNAVAILABLE + 1, _NO_OPTION, np.uint8)
    options[UNSEEN] = EXPLORE
    options[SINGLE] = WAIT
    options[IN_KNOWN_PAIR] = of_known_pair
    options[MATCH] = TAKE
    return options


_FIRST_FLIPS = _options_by_kind(of_known_pair=TAKE)
_SECOND_FLIPS = _options_by_kind(of_known_pair=WAIT)


def options_of(positions: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """Return the option (N, cells) that each cell stands for, or `N_OPTIONS` if it cannot be turned."""
    is_first_flip = columns_of(positions).card_up == NO_CARD
    return np.where(is_first_flip[:, None], _FIRST_FLIPS.take(kinds), _SECOND_FLIPS.take(kinds))


def sum_by_option(probabilities: np.ndarray, positions: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """Add up the cells' probabilities (N, cells) to those of the options (N, N_OPTIONS)."""
    options = options_of(positions, kinds)
    sums = [np.einsum("nc,nc->n", probabilities, options == option) for option in range(N_OPTIONS)]
    return np.stack(sums, 1)


class Grid:
    """The grid numbers the positions by their counts and points, so that a flip which changes those leads downwards.

    Attributes:
        starts: (unseen pairs, singles, known pairs): the number of the position with 0 points. Higher scores follow.
        size: How many numbers there are. The last is that of the deal.
    """

    def __init__(self, n_pairs: int) -> None:
        pairs_left = np.indices((n_pairs + 1,) * 3).sum(0)
        n_scores = np.maximum(n_pairs + 1 - pairs_left, 0).ravel()
        self.starts = (n_scores.cumsum() - n_scores).reshape(pairs_left.shape)
        self.size = int(n_scores.sum())

    def positions(self) -> np.ndarray:
        """Return the position (size, N_COLUMNS) of each number, at the start of a turn with a stall count of 0."""
        starts = self.starts.ravel()
        n_scores = np.diff(starts, append=self.size)
        flat_counts = np.repeat(np.arange(starts.size), n_scores)
        unseen_pairs, singles, known_pairs = np.unravel_index(flat_counts, self.starts.shape)

        positions = np.zeros((self.size, N_COLUMNS), np.int64)
        columns = columns_of(positions)
        columns.unseen_pairs[:] = unseen_pairs
        columns.singles[:] = singles
        columns.known_pairs[:] = known_pairs
        columns.points[:] = np.arange(self.size) - starts[flat_counts]
        return positions

    def numbers(self, positions: np.ndarray) -> np.ndarray:
        """Return the number (N,) of each position."""
        columns = columns_of(positions)
        return self.starts[columns.unseen_pairs, columns.singles, columns.known_pairs] + columns.points


class AgentTable(NamedTuple):
    """These are an agent's probabilities, by (number in the grid, stall count, `card_up`, option).

    The last stall count also stands for all higher ones.
    """

    usual: np.ndarray
    after_new: np.ndarray  # for the second flips that follow an unseen card

"""Backward induction over the rounds of the sealed game, which the equilibrium and the best response share.

What is still to come after a round depends only on who is left, not on who met whom. So the start of a round is a
table with two sets of equally many members, and a *level* holds the value of every start of one size. Levels are
found from the last round to the first. Values are those of the *own* team, whose members are the table's rows.

Within a round, a member goes by its place among the k that are left.
"""

from collections.abc import Callable
from functools import cache
from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np

from throwdown_env.core.kernels.compiling import inlined, kernel, row, scratch
from throwdown_env.games.sealed.game import MOST_IN_A_LAST_ROUND
from throwdown_env.games.teams.table import MAX_MEMBERS
from throwdown_env.support.progress import report

_BINOMIALS = np.array([[comb(n, k) for k in range(MAX_MEMBERS + 1)] for n in range(MAX_MEMBERS)])
_SUM_OF_FOUR_PLACES = 0 + 1 + 2 + 3
_ENTRIES_AT_ONCE = 2**17  # of the rounds that are laid out together


@cache
def subsets(n: int, k: int) -> np.ndarray:
    """Return all sets of k of n members, as rising rows (sets, k), in colexicographic order."""
    return np.array(sorted(combinations(range(n), k), key=lambda members: members[::-1]))


def subset_index(members: np.ndarray) -> np.ndarray:
    """Return the row in `subsets` of each rising set (..., k)."""
    return _BINOMIALS[members, np.arange(1, members.shape[-1] + 1)].sum(-1)


@cache
def _remainders(n: int, k: int) -> np.ndarray:
    """Return, for each set of k and each two places in it, the index of the set that is left without them."""
    kept_places = np.array([np.delete(np.arange(k), pair) for pair in subsets(k, 2)])
    return subset_index(subsets(n, k)[:, kept_places])


@cache
def attacker_pairs(k: int) -> np.ndarray:
    """Return the pairs of attackers (k, pairs, 2) that can go with each defender."""
    among_the_others = subsets(k - 1, 2)
    defenders = np.arange(k)[:, None, None]
    return among_the_others + (among_the_others >= defenders)


def count_pairs(k: int) -> int:
    return comb(k - 1, 2)


class Rounds(NamedTuple):
    """The starts of R rounds with k members a side.

    Attributes:
        margins: (R, k, k): what each pairing pays the own team.
        later: (R, k choose 2, k choose 2): the value of the next round, by the two own members and the two others
            that this one pairs, as `subsets` orders them. In a last round it is empty.
    """

    margins: np.ndarray
    later: np.ndarray

    @property
    def size(self) -> int:
        return self.margins.shape[1]

    def part(self, start: int, stop: int) -> "Rounds":
        return Rounds(self.margins[start:stop], self.later[start:stop])


class Starts(NamedTuple):
    """Where R rounds lie: on which table (R,), and with which members (R, k) of each team."""

    tables: np.ndarray
    own: np.ndarray
    others: np.ndarray


def margins_of(chances: np.ndarray, starts: Starts) -> np.ndarray:
    """Return the `margins` of rounds on tables (T, n, n)."""
    return 2 * chances[starts.tables[:, None, None], starts.own[:, :, None], starts.others[:, None, :]] - 1


def rounds_in_level(
    chances: np.ndarray, k: int, indexes: np.ndarray, below: np.ndarray | None
) -> tuple[Starts, Rounds]:
    """Lay out the rounds at these flat indexes of level k, given the level `below` unless they are last rounds."""
    n_tables, n, _ = chances.shape
    sets = subsets(n, k)
    tables, own_sets, other_sets = np.unravel_index(indexes, (n_tables, len(sets), len(sets)))
    starts = Starts(tables, sets[own_sets], sets[other_sets])
    later = np.empty((len(indexes), 0, 0))
    if below is not None:
        left = _remainders(n, k)
        later = below[tables[:, None, None], left[own_sets, :, None], left[other_sets, None, :]]
    return starts, Rounds(margins_of(chances, starts), later)


def level_below(chances: np.ndarray, k: int, value_of: Callable[[Starts, Rounds], np.ndarray]) -> np.ndarray | None:
    """Return the level that follows rounds of k members, or `None` if they are the last."""
    return level_values(chances, k - 2, value_of) if k > MOST_IN_A_LAST_ROUND else None


def level_values(chances: np.ndarray, k: int, value_of: Callable[[Starts, Rounds], np.ndarray]) -> np.ndarray:
    """Return level k, (T, sets, sets), of tables (T, n, n). `value_of` gets each level's rounds in their flat order."""
    n_tables, n, _ = chances.shape
    below = level_below(chances, k, value_of)
    values = np.empty(n_tables * comb(n, k) ** 2)
    at_once = max(1, _ENTRIES_AT_ONCE // (k * count_pairs(k)) ** 2)
    for start in range(0, len(values), at_once):
        indexes = np.arange(start, min(start + at_once, len(values)))
        values[indexes] = value_of(*rounds_in_level(chances, k, indexes, below))
        report(f"searching the rounds of {k} members", start / len(values))
    return values.reshape(n_tables, comb(n, k), comb(n, k))


@inlined
def _pair_index(one: int, other: int) -> int:
    """Return `subset_index` of two places, given in any order."""
    higher = max(one, other)
    return higher * (higher - 1) // 2 + min(one, other)


@kernel
def _write_payoffs(
    margins: np.ndarray, later: np.ndarray, pairs: np.ndarray, defenders: np.ndarray, out: np.ndarray
) -> None:
    """For rounds that are not the last. A payoff then depends only on the two attackers that are met."""
    k = margins.shape[1]
    n_pairs = pairs.shape[1] // 2
    n_games = n_pairs * n_pairs
    by_attackers = scratch(k * k, np.float64)
    for index in range(len(defenders)):
        round_ = defenders[index, 0]
        defender = defenders[index, 1]
        other_defender = defenders[index, 2]
        for own in range(k):
            for other in range(k):
                if own != defender and other != other_defender:
                    paid = margins[round_, defender, other] + margins[round_, own, other_defender]
                    to_come = later[round_, _pair_index(defender, own), _pair_index(other_defender, other)]
                    by_attackers[own * k + other] = paid + to_come
        own_pairs = row(pairs, defender)
        other_pairs = row(pairs, other_defender)
        payoffs = row(out, index)
        for own_pair in range(n_pairs):
            own_first = own_pairs[2 * own_pair] * k
            own_second = own_pairs[2 * own_pair + 1] * k
            for other_pair in range(n_pairs):
                other_first = other_pairs[2 * other_pair]
                other_second = other_pairs[2 * other_pair + 1]
                game = own_pair * n_pairs + other_pair
                payoffs[game] = by_attackers[own_first + other_first]
                payoffs[n_games + game] = by_attackers[own_second + other_first]
                payoffs[2 * n_games + game] = by_attackers[own_first + other_second]
                payoffs[3 * n_games + game] = by_attackers[own_second + other_second]


@kernel
def _write_last_payoffs(margins: np.ndarray, pairs: np.ndarray, defenders: np.ndarray, out: np.ndarray) -> None:
    """For last rounds, where the refused attackers meet, and so do the members left out."""
    k = len(pairs)
    n_pairs = pairs.shape[1] // 2
    for index in range(len(defenders)):
        margin = row(margins, defenders[index, 0])
        defender = defenders[index, 1]
        other_defender = defenders[index, 2]
        own_pairs = row(pairs, defender)
        other_pairs = row(pairs, other_defender)
        payoffs = row(out, index)
        for own_pair in range(n_pairs):
            for other_pair in range(n_pairs):
                for meeting in range(4):
                    own_met = own_pairs[2 * own_pair + meeting % 2]
                    own_refused = own_pairs[2 * own_pair + 1 - meeting % 2]
                    other_met = other_pairs[2 * other_pair + meeting // 2]
                    other_refused = other_pairs[2 * other_pair + 1 - meeting // 2]
                    paid = margin[defender * k + other_met] + margin[own_met * k + other_defender]
                    paid += margin[own_refused * k + other_refused]
                    if k == MOST_IN_A_LAST_ROUND:
                        own_left_out = _SUM_OF_FOUR_PLACES - defender - own_met - own_refused
                        other_left_out = _SUM_OF_FOUR_PLACES - other_defender - other_met - other_refused
                        paid += margin[own_left_out * k + other_left_out]
                    payoffs[(meeting * n_pairs + own_pair) * n_pairs + other_pair] = paid


def all_defenders(rounds: Rounds) -> np.ndarray:
    """Return `defenders` for `outcome_payoffs`: in each round, each own defender against each other one."""
    shape = (len(rounds.margins), rounds.size, rounds.size)
    return np.ascontiguousarray(np.indices(shape).reshape(3, -1).T)


def outcome_payoffs(rounds: Rounds, defenders: np.ndarray) -> np.ndarray:
    """Return the own team's return from here on, for every way in which a round can go on from its defenders.

    Args:
        rounds: Their starts.
        defenders: (N, 3): a round's index, the own defender and the other one.

    Returns:
        (N, 2, 2, pairs, pairs): by which attacker the own defender meets, which one the other defender meets, the
        own pair of attackers, and the other pair.
    """
    k = rounds.size
    pairs = attacker_pairs(k).reshape(k, -1)
    margins = np.ascontiguousarray(rounds.margins)
    payoffs = np.empty((len(defenders), 4 * count_pairs(k) ** 2))
    if k > MOST_IN_A_LAST_ROUND:
        _write_payoffs(margins, np.ascontiguousarray(rounds.later), pairs, defenders, payoffs)
    else:
        _write_last_payoffs(margins.reshape(-1, k * k), pairs, defenders, payoffs)
    return payoffs.reshape(-1, 2, 2, count_pairs(k), count_pairs(k))

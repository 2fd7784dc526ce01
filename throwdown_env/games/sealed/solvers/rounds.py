"""This module does backward induction over the rounds, for both the equilibrium and the best response.

What is still to come after a round depends only on who is left, not on who met whom. So the start of a round is a
table with two sets of equally many members, and a *level* holds the value of every start of one size. Levels are
found from the last round to the first. Values are those of the *own* team, whose members are the table's rows.

Within a round, a member goes by its *place* among the k that are left. This module gives the payoffs of all ways in
which a round can go, and its caller says what a round with those payoffs is worth.
"""

from collections.abc import Callable
from functools import cache
from math import comb
from typing import NamedTuple

import numpy as np

from throwdown_env.core.kernels.compiling import after, inlined, kernel, row, scratch
from throwdown_env.games.sealed.game import MOST_IN_A_LAST_ROUND
from throwdown_env.games.teams.subsets import subset_index, subsets
from throwdown_env.support.progress import report

_SUM_OF_FOUR_PLACES = 0 + 1 + 2 + 3
_ENTRIES_AT_ONCE = 2**17  # of the rounds that are laid out together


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
    return np.where(among_the_others >= defenders, among_the_others + 1, among_the_others)


def count_pairs(k: int) -> int:
    """Count the pairs of attackers that can go with one defender."""
    return comb(k - 1, 2)


class Rounds(NamedTuple):
    """This is all that the payoffs of R rounds with k members a side depend on.

    Attributes:
        margins: (R, k, k): what each pairing pays the own team.
        later: (R, k choose 2, k choose 2): the value of the next round, by the two own members and the two
            opponents that this one pairs, as `subsets` orders them. In a last round it is empty.
    """

    margins: np.ndarray
    later: np.ndarray

    @property
    def size(self) -> int:
        return self.margins.shape[1]


class Starts(NamedTuple):
    """R rounds start on these tables, with these members left."""

    tables: np.ndarray  # (R,): an index
    own_members: np.ndarray  # (R, k)
    opponents_members: np.ndarray  # (R, k)


RoundValues = Callable[[Starts, Rounds], np.ndarray]  # returns what each of R rounds is worth to the own team.


def _margins_of(chances: np.ndarray, starts: Starts) -> np.ndarray:
    """Return the `margins` of rounds on tables (T, n, n)."""
    tables = starts.tables[:, None, None]
    rows = starts.own_members[:, :, None]
    columns = starts.opponents_members[:, None, :]
    return 2 * chances[tables, rows, columns] - 1


def rounds_in_level(
    chances: np.ndarray, k: int, indexes: np.ndarray, below: np.ndarray | None
) -> tuple[Starts, Rounds]:
    """Lay out the rounds at these flat indexes of level k, given the level `below` unless they are last rounds."""
    n_tables, n, _ = chances.shape
    sets = subsets(n, k)
    tables, own_sets, opponents_sets = np.unravel_index(indexes, (n_tables, len(sets), len(sets)))
    starts = Starts(tables, sets[own_sets], sets[opponents_sets])
    later = np.empty((len(indexes), 0, 0))
    if below is not None:
        remainders = _remainders(n, k)
        later = below[tables[:, None, None], remainders[own_sets, :, None], remainders[opponents_sets, None, :]]
    return starts, Rounds(_margins_of(chances, starts), later)


def first_round(chances: np.ndarray, below: np.ndarray | None) -> tuple[Starts, Rounds]:
    """Lay out the round in which all members are left, on each table (T, n, n)."""
    return rounds_in_level(chances, chances.shape[1], np.arange(len(chances)), below)


def level_below(chances: np.ndarray, k: int, value_of: RoundValues) -> np.ndarray | None:
    """Return the level that follows rounds of k members, or `None` if they are the last."""
    return level_values(chances, k - 2, value_of) if k > MOST_IN_A_LAST_ROUND else None


def level_values(chances: np.ndarray, k: int, value_of: RoundValues) -> np.ndarray:
    """Return level k, (T, sets, sets), of tables (T, n, n). `value_of` gets each level's rounds in their flat order."""
    n_tables, n, _ = chances.shape
    below = level_below(chances, k, value_of)
    values = np.empty(n_tables * comb(n, k) ** 2)
    at_once = max(1, _ENTRIES_AT_ONCE // (k * count_pairs(k)) ** 2)
    for start in range(0, len(values), at_once):
        indexes = np.arange(start, min(start + at_once, len(values)))
        starts, rounds = rounds_in_level(chances, k, indexes, below)
        values[indexes] = value_of(starts, rounds)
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
    """Write `outcome_payoffs` for rounds that are not the last. `pairs` has the flat `attacker_pairs` of each defender.

    The refused attackers stay in play, so a payoff depends only on the two that are met. This is written for the
    processor: those k × k payoffs are worked out once, and then only copied.
    """
    k = margins.shape[1]
    n_pairs = pairs.shape[1] // 2
    n_games = n_pairs * n_pairs
    by_attackers = scratch(k * k, np.float64)
    for index in range(len(defenders)):
        round_index = defenders[index, 0]
        defender = defenders[index, 1]
        their_defender = defenders[index, 2]
        for own_met in range(k):
            for their_met in range(k):
                if own_met != defender and their_met != their_defender:
                    paid = margins[round_index, defender, their_met] + margins[round_index, own_met, their_defender]
                    own_paired = _pair_index(defender, own_met)
                    their_paired = _pair_index(their_defender, their_met)
                    to_come = later[round_index, own_paired, their_paired]
                    by_attackers[own_met * k + their_met] = paid + to_come

        own_pairs = row(pairs, defender)
        their_pairs = row(pairs, their_defender)
        payoffs = row(out, index)
        for own_pair in range(n_pairs):
            if_own_first = after(by_attackers, own_pairs[2 * own_pair] * k)
            if_own_second = after(by_attackers, own_pairs[2 * own_pair + 1] * k)
            for their_pair in range(n_pairs):
                their_first = their_pairs[2 * their_pair]
                their_second = their_pairs[2 * their_pair + 1]
                game = own_pair * n_pairs + their_pair
                payoffs[game] = if_own_first[their_first]
                payoffs[n_games + game] = if_own_second[their_first]
                payoffs[2 * n_games + game] = if_own_first[their_second]
                payoffs[3 * n_games + game] = if_own_second[their_second]


@kernel
def _write_last_payoffs(margins: np.ndarray, pairs: np.ndarray, defenders: np.ndarray, out: np.ndarray) -> None:
    """Write `outcome_payoffs` for last rounds, where the refused attackers meet, and so do the members left out."""
    k = len(pairs)
    n_pairs = pairs.shape[1] // 2
    for index in range(len(defenders)):
        margin = row(margins, defenders[index, 0])
        defender = defenders[index, 1]
        their_defender = defenders[index, 2]
        own_pairs = row(pairs, defender)
        their_pairs = row(pairs, their_defender)
        payoffs = row(out, index)
        for own_pair in range(n_pairs):
            for their_pair in range(n_pairs):
                for meeting in range(4):
                    own_choice = meeting // 2  # of the opponent's two attackers
                    their_choice = meeting % 2
                    own_met = own_pairs[2 * own_pair + their_choice]
                    own_refused = own_pairs[2 * own_pair + 1 - their_choice]
                    their_met = their_pairs[2 * their_pair + own_choice]
                    their_refused = their_pairs[2 * their_pair + 1 - own_choice]
                    paid = margin[defender * k + their_met] + margin[own_met * k + their_defender]
                    paid += margin[own_refused * k + their_refused]
                    if k == MOST_IN_A_LAST_ROUND:
                        own_left_out = _SUM_OF_FOUR_PLACES - defender - own_met - own_refused
                        their_left_out = _SUM_OF_FOUR_PLACES - their_defender - their_met - their_refused
                        paid += margin[own_left_out * k + their_left_out]
                    payoffs[(meeting * n_pairs + own_pair) * n_pairs + their_pair] = paid


def all_defenders(rounds: Rounds) -> np.ndarray:
    """Return `defenders` for `outcome_payoffs`: in each round, each own defender against each opposing one."""
    shape = (len(rounds.margins), rounds.size, rounds.size)
    by_column = np.indices(shape).reshape(3, -1)
    return np.ascontiguousarray(by_column.T)


def outcome_payoffs(rounds: Rounds, defenders: np.ndarray) -> np.ndarray:
    """Return the own team's return from here on, for every way in which a round can go on from its defenders.

    Args:
        rounds: The rounds that `defenders` refers to.
        defenders: (N, 3): a round's index, the own defender and the opponent's.

    Returns:
        (N, 2, 2, pairs, pairs): by which attacker the own defender meets, which one the opponent's defender meets,
        the own pair of attackers, and the opponent's pair.
    """
    k = rounds.size
    n_pairs = count_pairs(k)
    pairs = attacker_pairs(k).reshape(k, -1)
    margins = np.ascontiguousarray(rounds.margins)
    payoffs = np.empty((len(defenders), 4 * n_pairs**2))
    if k > MOST_IN_A_LAST_ROUND:
        _write_payoffs(margins, np.ascontiguousarray(rounds.later), pairs, defenders, payoffs)
    else:
        _write_last_payoffs(margins.reshape(-1, k * k), pairs, defenders, payoffs)
    return payoffs.reshape(-1, 2, 2, n_pairs, n_pairs)

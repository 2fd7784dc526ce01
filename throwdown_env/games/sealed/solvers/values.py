"""This module finds a table's value in a Nash equilibrium, by backward induction over matrix games.

Each choice of a round is a zero-sum matrix game whose entries are the values of the next choice. Whom the defenders
meet is a 2 × 2 game. Those are the entries of the game between the pairs of attackers, since a first attacker is not
shown before the second. Those in turn are the entries of the game between the defenders.

With each game worth what its best pure row guarantees, the same induction gives the maximin value.
"""

from collections.abc import Callable
from functools import partial
from math import comb
from typing import NamedTuple

import numpy as np

from throwdown_env.core.solving import TooLargeError
from throwdown_env.games.sealed.game import round_sizes
from throwdown_env.games.sealed.solvers.matrix_games import equilibria, two_by_two_values
from throwdown_env.games.sealed.solvers.rounds import (
    Rounds,
    RoundValues,
    Starts,
    all_defenders,
    count_pairs,
    level_values,
    outcome_payoffs,
)
from throwdown_env.games.teams.table import FEWER_MEMBERS
from throwdown_env.support.progress import listening, report

MOST_MEMBERS_SOLVED = 12
_PAYOFFS_AT_ONCE = 2**16  # so that they stay in the processor's cache
_OUTCOMES_AT_ONCE = 2**22  # of the tables that are solved together


class Criterion(NamedTuple):
    """A criterion says what a matrix game is worth to its row player.

    Attributes:
        of_meetings: Returns the values (N, ...) of 2 × 2 games (N, 2, 2, ...).
        of_games: Returns the values (N,) of games (N, m, m).
    """

    of_meetings: Callable[[np.ndarray], np.ndarray]
    of_games: Callable[[np.ndarray], np.ndarray]

    def attacker_games(self, rounds: Rounds, defenders: np.ndarray) -> np.ndarray:
        """Return the games (N, pairs, pairs) between the pairs of attackers, after these `defenders`."""
        return self.of_meetings(outcome_payoffs(rounds, defenders))

    def defender_games(self, rounds: Rounds) -> np.ndarray:
        """Return the games (R, k, k) between the defenders."""
        defenders = all_defenders(rounds)
        values = np.empty(len(defenders))
        payoffs_after_two_defenders = 4 * count_pairs(rounds.size) ** 2
        at_once = max(1, _PAYOFFS_AT_ONCE // payoffs_after_two_defenders)
        for start in range(0, len(defenders), at_once):
            part = slice(start, start + at_once)
            values[part] = self.of_games(self.attacker_games(rounds, defenders[part]))
        return values.reshape(rounds.margins.shape)

    def round_values(self, starts: Starts, rounds: Rounds) -> np.ndarray:
        """Return the values (R,) of whole rounds. It is a `RoundValues`, though it needs no `starts`."""
        return self.of_games(self.defender_games(rounds))


def _equilibrium_values(games: np.ndarray) -> np.ndarray:
    return equilibria(games).values


def _maximin_values(games: np.ndarray) -> np.ndarray:
    return games.min(2).max(1)


def _maximin_values_of_two_by_two(games: np.ndarray) -> np.ndarray:
    row_minima = np.minimum(games[:, :, 0], games[:, :, 1])  # NumPy reduces so short an axis slowly.
    return np.maximum(row_minima[:, 0], row_minima[:, 1])


EQUILIBRIUM = Criterion(two_by_two_values, _equilibrium_values)
MAXIMIN = Criterion(_maximin_values_of_two_by_two, _maximin_values)


def require_at_most(most_members: int, n_members: int, what: str, purpose: str, advice: str) -> None:
    """Refuse teams that are too large for a purpose, as in "to solve exactly"."""
    if n_members > most_members:
        raise TooLargeError(
            f"{what} is too large {purpose}: it has {n_members} members in a team, and the limit is {most_members}",
            advice,
        )


def require_solvable(n_members: int, what: str) -> None:
    """Refuse teams that are too large to solve on one table. The message calls the game or the table `what`."""
    require_at_most(MOST_MEMBERS_SOLVED, n_members, what, "to solve exactly", FEWER_MEMBERS)


def count_meetings(n_members: int) -> int:
    """Count the 2 × 2 games on one table, which are most of the work."""
    count = 0
    for k in round_sizes(n_members):
        ways_for_one_team = comb(n_members, k) * k * count_pairs(k)  # who is left, who defends, and who attacks
        count += ways_for_one_team**2
    return count


def values_of_tables(chances: np.ndarray, value_of: RoundValues) -> np.ndarray:
    """Return the values (T,) of the first round on tables (T, n, n)."""
    return level_values(chances, chances.shape[1], value_of).ravel()


def table_by_table(chances: np.ndarray, values_of: Callable[[np.ndarray], np.ndarray], activity: str) -> np.ndarray:
    """Apply `values_of` to a few of the tables (T, n, n) at a time, and report the progress of the activity."""
    if len(chances) == 1:  # Its search reports its own progress.
        return values_of(chances)
    outcomes_on_a_table = 4 * count_meetings(chances.shape[1])
    at_once = max(1, _OUTCOMES_AT_ONCE // outcomes_on_a_table)
    values = []
    for start in range(0, len(chances), at_once):
        report(activity, start / len(chances))
        with listening(None):
            values.append(values_of(chances[start : start + at_once]))
    return np.concatenate(values)


def equilibrium_values(chances: np.ndarray) -> np.ndarray:
    """Return what perfect play returns to the rows' team on each table (T, n, n)."""
    solve = partial(values_of_tables, value_of=EQUILIBRIUM.round_values)
    return table_by_table(chances, solve, "solving tables")

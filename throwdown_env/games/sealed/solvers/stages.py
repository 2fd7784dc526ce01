"""This module solves the stage game of any position, which is the matrix game of the choice at hand.

`values.py` starts from whole tables, and keeps only their values. A policy also needs mixes, in the middle of a round.

Only the members that are left are solved for. Each seat solves the game from its own side, as the row player. That
is an equilibrium, since in a zero-sum game any optimal strategy goes with any of the opponent's.
"""

from collections.abc import Callable

import numpy as np

from throwdown_env.games.sealed.game import DEFENDING, MEETING, MOST_IN_A_LAST_ROUND
from throwdown_env.games.sealed.solvers.matrix_games import equilibria
from throwdown_env.games.sealed.solvers.positions import Positions, distinct
from throwdown_env.games.sealed.solvers.rounds import Rounds, first_round, level_below, outcome_payoffs
from throwdown_env.games.sealed.solvers.values import EQUILIBRIUM, Criterion, table_by_table

_MOST_REMEMBERED = 8192

_Solve = Callable[[np.ndarray, Criterion], np.ndarray]  # It returns an array for each of some tables (T, k, k).
_remembered: dict[tuple[_Solve, Criterion, bytes], np.ndarray] = {}  # by the table's bytes


def _solve_or_recall(solve: _Solve, tables: np.ndarray, criterion: Criterion) -> np.ndarray:
    """Return `solve(tables, criterion)`, but solve only new tables. Games often share one, and a round's moves do."""
    keys = [(solve, criterion, table.tobytes()) for table in tables]
    results = [_remembered.get(key) for key in keys]
    new = [index for index, result in enumerate(results) if result is None]
    if new:
        solved = table_by_table(tables[new], lambda some: solve(some, criterion), "solving tables")
        if len(_remembered) + len(new) > _MOST_REMEMBERED:
            _remembered.clear()
        for index, result in zip(new, solved, strict=True):
            results[index] = result
            _remembered[keys[index]] = result
    return np.array(results)


def _later_values(tables: np.ndarray, criterion: Criterion) -> np.ndarray:
    """Return `Rounds.later` for the first round on each table."""
    below = level_below(tables, tables.shape[1], criterion.round_values)
    _, rounds = first_round(tables, below)
    return rounds.later


def _first_rounds(tables: np.ndarray, criterion: Criterion) -> Rounds:
    """Return the first round on each table (T, k, k), with the later rounds solved."""
    margins = 2 * tables - 1
    if tables.shape[1] <= MOST_IN_A_LAST_ROUND:
        return Rounds(margins, np.empty((len(tables), 0, 0)))
    return Rounds(margins, _solve_or_recall(_later_values, tables, criterion))


def _defender_games(tables: np.ndarray, criterion: Criterion) -> np.ndarray:
    return criterion.defender_games(_first_rounds(tables, criterion))


def stage_games(positions: Positions, criterion: Criterion) -> np.ndarray:
    """Return the mover's return still to come (N, options, options), by its own option and the opponent's."""
    own = positions.own
    opponent = positions.opponent
    games = np.arange(len(positions.rows))
    chances_left = positions.chances[games[:, None, None], own.members[:, :, None], opponent.members[:, None, :]]
    tables, table_indexes = distinct(chances_left)
    if positions.phase == DEFENDING:
        return _solve_or_recall(_defender_games, tables, criterion)[table_indexes]
    rounds = _first_rounds(tables, criterion)
    defenders, defender_indexes = distinct(np.stack([table_indexes, own.defender, opponent.defender], 1))
    if positions.phase == MEETING:
        return outcome_payoffs(rounds, defenders)[defender_indexes, :, :, own.pair, opponent.pair]
    return criterion.attacker_games(rounds, defenders)[defender_indexes]


def optimal_mixes(positions: Positions) -> np.ndarray:
    """Return the probability (N, options) with which `optimal` takes each option."""
    return equilibria(stage_games(positions, EQUILIBRIUM)).row_mixes


def values_against_optimal(positions: Positions) -> np.ndarray:
    """Return each option's return (N, options) against `optimal`'s mix, with perfect play after it."""
    opponents_mixes = optimal_mixes(positions.from_other_side())
    return np.einsum("nij,nj->ni", stage_games(positions, EQUILIBRIUM), opponents_mixes)

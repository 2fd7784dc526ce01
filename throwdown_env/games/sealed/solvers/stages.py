"""This module solves the stage game of any position, which is the matrix game of the choice at hand.

`values.py` starts from whole tables, and keeps only their values. A policy also needs mixes, in the middle of a round.

Only the members that are left are solved for. Each seat solves the game from its own side, as the row player. That
is an equilibrium, since in a zero-sum game any optimal strategy goes with any of the opponent's.
"""

from functools import lru_cache

import numpy as np

from throwdown_env.games.sealed.game import DEFENDING, MEETING, MOST_IN_A_LAST_ROUND
from throwdown_env.games.sealed.solvers.matrix_games import equilibria
from throwdown_env.games.sealed.solvers.positions import Positions, distinct
from throwdown_env.games.sealed.solvers.rounds import Rounds, first_round, level_below, outcome_payoffs
from throwdown_env.games.sealed.solvers.values import EQUILIBRIUM, Criterion
from throwdown_env.support.progress import listening, report


@lru_cache(maxsize=8192)  # Games often share a table, and all moves of a round do.
def _later_values(table: bytes, size: int, criterion: Criterion) -> np.ndarray:
    """Return `Rounds.later` for the first round on one table."""
    chances = np.frombuffer(table).reshape(1, size, size)
    below = level_below(chances, size, criterion.round_values)
    _, rounds = first_round(chances, below)
    return rounds.later[0]


def _first_rounds(tables: np.ndarray, criterion: Criterion) -> Rounds:
    """Return the first round on each table (T, k, k), with the later rounds solved."""
    size = tables.shape[1]
    margins = 2 * tables - 1
    if size <= MOST_IN_A_LAST_ROUND:
        return Rounds(margins, np.empty((len(tables), 0, 0)))
    if len(tables) == 1:  # Its search reports its own progress.
        return Rounds(margins, _later_values(tables.tobytes(), size, criterion)[None])
    later = []
    for index, table in enumerate(tables):
        report("solving tables", index / len(tables))
        with listening(None):
            later.append(_later_values(table.tobytes(), size, criterion))
    return Rounds(margins, np.stack(later))


def stage_games(positions: Positions, criterion: Criterion) -> np.ndarray:
    """Return the mover's return still to come (N, options, options), by its own option and the opponent's."""
    own = positions.own
    opponent = positions.opponent
    games = np.arange(len(positions.rows))
    chances_left = positions.chances[games[:, None, None], own.members[:, :, None], opponent.members[:, None, :]]
    tables, table_indexes = distinct(chances_left)
    rounds = _first_rounds(tables, criterion)
    if positions.phase == DEFENDING:
        return criterion.defender_games(rounds)[table_indexes]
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

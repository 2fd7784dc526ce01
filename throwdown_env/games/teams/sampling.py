"""This module draws seeded samples of tables, on each of which a solver is exact."""

import numpy as np

from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.solving import Solution
from throwdown_env.errors import InputError
from throwdown_env.games.teams.table import TableGame
from throwdown_env.support.statistics import interval

MOST_TABLES = 10_000
_FEWEST_TABLES = 10
_MOST_TABLES_RESPONDED_ON = 1000
_POSITIONS_ASKED = 1_500_000  # of the agent that is exploited, over a whole sample of tables, by default


def drawn_tables(game: TableGame, count: int, seed: int) -> np.ndarray:
    """Return the tables (count, n, n) that a batch with this seed is dealt."""
    batch = BatchState(game, count)
    batch.seed(seed)
    batch.deal(batch.all_games)
    return game.tables(batch.states)


def usual_count(affordable: float) -> int:
    """Return the default size of a sample: the affordable number of tables, rounded and within the limits."""
    count = min(max(affordable, _FEWEST_TABLES), MOST_TABLES)
    to_one_digit = float(f"{count:.1g}")
    return int(to_one_digit)


def usual_count_of_responses(positions_on_a_table: int) -> int:
    """Return the default size of a sample on which to find best responses."""
    affordable = _POSITIONS_ASKED / positions_on_a_table
    return usual_count(min(_MOST_TABLES_RESPONDED_ON, affordable))


def only_table(game: TableGame) -> np.ndarray:
    """Return the fixed table, for a figure that is to be exact."""
    if game.matrix is None:
        raise InputError(f"{game.name} draws its tables, so a figure for all of them is not exact")
    return np.array(game.matrix)


def solution_from(game: TableGame, values: np.ndarray, method: str, seed: int) -> Solution:
    """Return the fixed table's value as a `Solution`, or else the mean of a sample's values with its interval."""
    if game.matrix:
        value = round(values.item(), 12) + 0  # Adding 0 turns −0.0 into 0.0.
        return Solution(game.name, value, method)
    return Solution(game.name, float(values.mean()), method, deals=len(values), seed=seed, interval=interval(values))

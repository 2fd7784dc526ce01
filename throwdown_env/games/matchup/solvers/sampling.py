"""With drawn tables, `solve` and `exploit` are exact on each table of a seeded sample."""

import numpy as np

from throwdown_env.agents.player import Player
from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.games.matchup.game import Matchup
from throwdown_env.games.matchup.solvers.best_response import count_positions, is_perfect, returns_on
from throwdown_env.games.matchup.solvers.values import METHODS, require_small_enough, table_values
from throwdown_env.support.progress import listening, report

_FEWEST_TABLES, _MOST_TABLES = 10, 10_000
_POSITIONS_ASKED = 1_500_000  # in all, by default
_TABLES_AT_ONCE = 256


def is_sampled(game: Matchup) -> bool:
    return game.matrix is None


def _tables(game: Matchup, count: int, seed: int) -> np.ndarray:
    (batch := BatchState(game, count)).seed(seed)
    batch.deal(batch.all_games)
    return game.tables(batch.states)


def _usual_count(work: float) -> int:
    """This many tables, as a round number."""
    return int(float(f"{min(max(work, _FEWEST_TABLES), _MOST_TABLES):.1g}"))


def values(game: Matchup, n_deals: int | None, seed: int) -> tuple[np.ndarray, str]:
    """The first mover's on each table, and how they were found."""
    require_small_enough(game)
    growth = 4.5 ** (game.n_pieces - 7) if game.reward == "margin" else 12.0 ** (game.n_pieces - 5)
    tables, found = _tables(game, n_deals or _usual_count(_MOST_TABLES / growth), seed), []
    at_once = max(1, int(_TABLES_AT_ONCE / max(growth, 1)))
    for at in range(0, len(tables), at_once):
        with listening(None):
            found.append(table_values(game, tables[at : at + at_once]))
        report("solving tables", at / len(tables))
    return np.concatenate(found), METHODS[game.reward]


def best_responses(game: Matchup, player: Player, n_deals: int | None, seed: int) -> np.ndarray:
    """(2, tables): its return when it moves first, and when it moves second."""
    if is_perfect(game, player):
        return values(game, n_deals, seed)[0] * [[1], [-1]]
    usual = _usual_count(min(1000, _POSITIONS_ASKED / count_positions(game, player)))
    tables, returns = _tables(game, n_deals or usual, seed), []
    for index, table in enumerate(tables):
        report("finding the best response on each table", index / len(tables))
        with listening(None):
            returns.append(returns_on(game, table, player))
    return np.array(returns).T

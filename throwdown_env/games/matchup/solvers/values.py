"""Exact values for either reward, and the sizes up to which they are found."""

from functools import lru_cache

import numpy as np

from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.solving import Solution, TooLargeError
from throwdown_env.games.matchup.game import Matchup
from throwdown_env.games.matchup.solvers import margin, win
from throwdown_env.support.progress import listening, report
from throwdown_env.support.statistics import interval

_FEWEST_TABLES, _MOST_TABLES, _TABLES_AT_ONCE = 10, 10_000, 256
MOST_MEMBERS = {"margin": 12, "win": 9}
METHODS = {"margin": "dynamic programming", "win": "alpha-beta search"}
_REMEMBERED_FROM = {"margin": 7, "win": 6}  # members. Games often share a position, and three moves in a row do.


def require_solvable(n_members: int, reward: str, what: str) -> None:
    if n_members > MOST_MEMBERS[reward]:
        advice = (
            f"With the reward margin it is {MOST_MEMBERS['margin']}" if reward == "win" else "Pair some members first"
        )
        raise TooLargeError(
            f"{what} is too large to solve exactly: it has {n_members} members in a team, and the limit for the reward "
            f"{reward} is {MOST_MEMBERS[reward]}",
            advice,
        )


def require_small_enough(game: Matchup) -> None:
    require_solvable(game.n_pieces, game.reward, game.name.partition("matrix=")[0].rstrip(":,"))


def payoffs_after(past: np.ndarray, n_members: int, reward: str) -> np.ndarray:
    """(N, matches left + 1): the return to come for each number of wins, given the chances (N, matches) so far."""
    if reward == "margin":
        left = n_members - past.shape[1]
        return np.tile(2.0 * np.arange(left + 1) - left, (len(past), 1))
    payoffs = np.tile(np.sign(2.0 * np.arange(n_members + 1) - n_members), (len(past), 1))
    for chances in past.T:
        payoffs = payoffs[:, :-1] + chances[:, None] * np.diff(payoffs)
    return payoffs


def _solved(chances: np.ndarray, n_active: int, payoffs: np.ndarray, reward: str) -> np.ndarray:
    return (
        margin.pairing_values(chances, n_active)
        if reward == "margin"
        else win.pairing_values(chances, n_active, payoffs)
    )


@lru_cache(maxsize=8192)
def _remembered(chances: bytes, n_active: int, payoffs: bytes, reward: str) -> np.ndarray:
    size = len(own_payoffs := np.frombuffer(payoffs).copy()) - 1
    return _solved(np.frombuffer(chances).reshape(1, size, size), n_active, own_payoffs[None], reward)[0]


def pairing_values(chances: np.ndarray, n_active: int, payoffs: np.ndarray, reward: str) -> np.ndarray:
    """See `margin.pairing_values`."""
    if chances.shape[1] < _REMEMBERED_FROM[reward]:
        return _solved(chances, n_active, payoffs, reward)
    values = np.empty((len(chances), n_active, *chances.shape[1:]))
    for index, (table, own) in enumerate(zip(chances, payoffs, strict=True)):
        values[index] = _remembered(table.tobytes(), n_active, own.tobytes(), reward)
        report("solving tables", index / len(chances))
    return values


def offer_values(pairings: np.ndarray) -> np.ndarray:
    """(..., m, m): for the owner, who takes the better pairing. Offering one member twice is worth infinity."""
    return np.maximum(pairings, pairings.swapaxes(-1, -2)) + np.diag([np.inf] * pairings.shape[-1])


def opening_values(chances: np.ndarray, reward: str) -> np.ndarray:
    """(N, n): the opener's return after each opening, on tables from its side."""
    n = chances.shape[1]
    if n == 1:
        return 2 * chances[:, 0] - 1
    return offer_values(pairing_values(chances, n, payoffs_after(chances[:, 0, :0], n, reward), reward)).min((2, 3))


def table_values(game: Matchup, tables: np.ndarray) -> np.ndarray:
    """(N,), for the seat that moves first."""
    return opening_values(1 - tables.swapaxes(1, 2) if game.first_player else tables, game.reward).max(1)


def cost_of_a_table(game: Matchup) -> float:
    """As a multiple of about a tenth of a millisecond."""
    return 4.5 ** (game.n_pieces - 7) if game.reward == "margin" else 12.0 ** (game.n_pieces - 5)


def drawn_tables(game: Matchup, count: int, seed: int) -> np.ndarray:
    (batch := BatchState(game, count)).seed(seed)
    batch.deal(batch.all_games)
    return game.tables(batch.states)


def usual_count(work: float) -> int:
    """This many tables, as a round number."""
    return int(float(f"{min(max(work, _FEWEST_TABLES), _MOST_TABLES):.1g}"))


def sampled_values(game: Matchup, n_deals: int | None, seed: int) -> np.ndarray:
    """The first mover's on each table of a sample."""
    require_small_enough(game)
    growth = cost_of_a_table(game)
    tables, found = drawn_tables(game, n_deals or usual_count(_MOST_TABLES / growth), seed), []
    at_once = max(1, int(_TABLES_AT_ONCE / max(growth, 1)))
    for at in range(0, len(tables), at_once):
        with listening(None):
            found.append(table_values(game, tables[at : at + at_once]))
        report("solving tables", at / len(tables))
    return np.concatenate(found)


def solve(game: Matchup, n_deals: int | None, seed: int) -> Solution:
    """With drawn tables, it is exact on each table of a seeded sample."""
    require_small_enough(game)
    method = METHODS[game.reward]
    if game.matrix:
        return Solution(game.name, round(table_values(game, np.array([game.matrix])).item(), 12) + 0, method)
    values = sampled_values(game, n_deals, seed)
    return Solution(game.name, float(values.mean()), method, deals=len(values), seed=seed, interval=interval(values))

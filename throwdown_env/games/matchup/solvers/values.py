"""This module gives the minimax values of pairings, offers and openings, for either reward.

Each reward has a search of its own, in `margin_search.py` and `win_search.py`. This module chooses between them,
remembers their larger results, and refuses teams that are too large.
"""

from functools import lru_cache

import numpy as np

from throwdown_env.core.solving import TooLargeError
from throwdown_env.games.matchup.game import Matchup
from throwdown_env.games.matchup.solvers.margin_search import margin_values
from throwdown_env.games.matchup.solvers.win_search import win_values
from throwdown_env.games.teams.table import FEWER_MEMBERS, from_other_side
from throwdown_env.support.progress import report

_MOST_MEMBERS = {"margin": 12, "win": 9}
# Games often share a table, and the three moves of a round need the same search. Smaller tables are not remembered,
# but searched as one batch.
_FEWEST_MEMBERS_REMEMBERED = {"margin": 7, "win": 6}


def require_solvable(n_members: int, reward: str, what: str) -> None:
    """Refuse teams that are too large to solve. The message calls the game or the table `what`."""
    limit = _MOST_MEMBERS[reward]
    if n_members <= limit:
        return
    advice = FEWER_MEMBERS
    if n_members <= _MOST_MEMBERS["margin"]:
        advice = f"With the reward margin it is {_MOST_MEMBERS['margin']}"
    raise TooLargeError(
        f"{what} is too large to solve exactly: it has {n_members} members in a team, and the limit for the reward "
        f"{reward} is {limit}",
        advice,
    )


def require_small_enough(game: Matchup) -> None:
    require_solvable(game.n_pieces, game.reward, game.short_name)


def payoffs_after(past_chances: np.ndarray, n_members: int, reward: str) -> np.ndarray:
    """Return a team's return still to come, (N, matches left + 1), for each number of wins in the matches left.

    `past_chances` (N, matches) are its chances in the pairings so far.
    """
    n_games, n_paired = past_chances.shape
    if reward == "margin":
        n_left = n_members - n_paired
        margins = 2.0 * np.arange(n_left + 1) - n_left
        return np.tile(margins, (n_games, 1))

    # Start from the result for each number of wins in all matches, and take the expectation over one match at a time.
    results = np.sign(2.0 * np.arange(n_members + 1) - n_members)
    payoffs = np.tile(results, (n_games, 1))
    for chances in past_chances.T:
        payoffs = payoffs[:, :-1] + chances[:, None] * np.diff(payoffs)
    return payoffs


def _search(chances: np.ndarray, n_active: int, payoffs: np.ndarray, reward: str) -> np.ndarray:
    if reward == "margin":
        return margin_values(chances, n_active)
    return win_values(chances, n_active, payoffs)


@lru_cache(maxsize=8192)
def _remembered_search(chances_bytes: bytes, n_active: int, payoffs_bytes: bytes, reward: str) -> np.ndarray:
    """Search one table. Its arrays come as bytes, which can be the key of a cache."""
    # `payoffs` reaches a kernel as it is, and a read-only array would have that compiled again. `chances` does not.
    payoffs = np.frombuffer(payoffs_bytes).copy()
    m = len(payoffs) - 1
    chances = np.frombuffer(chances_bytes).reshape(1, m, m)
    return _search(chances, n_active, payoffs[None], reward)[0]


def pairing_values(chances: np.ndarray, n_active: int, payoffs: np.ndarray, reward: str) -> np.ndarray:
    """Return the owner's return still to come after each way to pair its active member, with perfect play after it.

    Args:
        chances: (N, m, m), from the owner's side, of the m ≥ 2 members that are left in each team.
        n_active: 1 if the first row is the active member, or m to take each row in turn.
        payoffs: (N, m + 1), from `payoffs_after`. Only the reward `win` depends on their values.
        reward: `margin` or `win`.

    Returns:
        (N, n_active, m, m): by the active member, the opponent's member that it meets, and the one that becomes active.
        Where those two are the same, the entry means nothing.
    """
    n_tables, m, _ = chances.shape
    if m < _FEWEST_MEMBERS_REMEMBERED[reward]:
        return _search(chances, n_active, payoffs, reward)
    values = np.empty((n_tables, n_active, m, m))
    for table in range(n_tables):
        values[table] = _remembered_search(chances[table].tobytes(), n_active, payoffs[table].tobytes(), reward)
        report("solving tables", table / n_tables)
    return values


def offer_values(values_of_pairings: np.ndarray) -> np.ndarray:
    """Return each offer's value (..., m, m) for the owner, who takes the better of its two pairings.

    The diagonal is infinite, so that the opponent never offers one member twice.
    """
    m = values_of_pairings.shape[-1]
    better_pairing = np.maximum(values_of_pairings, values_of_pairings.swapaxes(-1, -2))
    return better_pairing + np.diag(np.full(m, np.inf))


def values_by_opening_and_offer(chances: np.ndarray, reward: str) -> np.ndarray:
    """Return the opener's return (N, n, n, n) after each opening and each offer, on tables from its side with n ≥ 2."""
    n_tables, n, _ = chances.shape
    no_pairings = np.empty((n_tables, 0))
    payoffs = payoffs_after(no_pairings, n, reward)
    return offer_values(pairing_values(chances, n, payoffs, reward))


def opening_values(chances: np.ndarray, reward: str) -> np.ndarray:
    """Return the opener's return (N, n) after each opening, on tables from its side."""
    if chances.shape[1] == 1:
        return 2 * chances[:, 0] - 1
    return values_by_opening_and_offer(chances, reward).min((2, 3))


def table_values(game: Matchup, tables: np.ndarray) -> np.ndarray:
    """Return the value (N,) of each table for the seat that moves first. Tables are from the side of `player_0`."""
    openers_chances = from_other_side(tables) if game.first_player == 1 else tables
    return opening_values(openers_chances, game.reward).max(1)

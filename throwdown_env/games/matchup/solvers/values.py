"""This module gives the minimax values of pairings, offers and openings, for either reward.

Each reward has a search of its own, in `margin_search.py` and `win_search.py`. This module chooses between them,
remembers their larger results, and refuses teams that are too large.
"""

import threading
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from throwdown_env.core.kernels.compiling import inlined, kernel, row
from throwdown_env.core.solving import TooLargeError
from throwdown_env.games.matchup.game import Matchup
from throwdown_env.games.matchup.solvers import margin_search, win_search
from throwdown_env.games.teams.table import FEWER_MEMBERS, from_other_side
from throwdown_env.support.progress import report

_MOST_MEMBERS = {"margin": 12, "win": 9}
_MOST_MEMBERS_OF_A_KEPT_ROOM = 9


class Search(NamedTuple):
    """This is one reward's search.

    Attributes:
        kernel: Inlined: `(room, chances, m, n_active, payoffs, values)` writes `pairing_values` for one table of m
            members. The arrays are flat.
        new_room: It makes that room, for tables of up to so many members.
        fewest_remembered: Games often share a table, and the three moves of a round need the same search. So the
            results for this many members, or more, are remembered. Smaller tables are quicker to search again.
    """

    kernel: Callable[[Any, np.ndarray, int, int, np.ndarray, np.ndarray], None]
    new_room: Callable[[int], tuple[Any, ...]]
    fewest_remembered: int


SEARCHES = {
    "margin": Search(margin_search.search, margin_search.new_room, fewest_remembered=7),
    "win": Search(win_search.search, win_search.new_room, fewest_remembered=6),
}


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


@inlined
def write_win_payoffs(past_chances: np.ndarray, n_paired: int, n_members: int, payoffs: np.ndarray) -> None:
    """Write a team's expected result for each number of wins in the matches left. It needs room for all matches."""
    # Start from the result for each number of wins in all matches, and take the expectation over one match at a time.
    for n_wins in range(n_members + 1):
        payoffs[n_wins] = np.sign(2 * n_wins - n_members)
    for match in range(n_paired):
        for n_wins in range(n_members - match):
            payoffs[n_wins] += past_chances[match] * (payoffs[n_wins + 1] - payoffs[n_wins])


@kernel
def _write_many_win_payoffs(past_chances: np.ndarray, payoffs: np.ndarray) -> None:
    for game in range(len(payoffs)):
        write_win_payoffs(row(past_chances, game), past_chances.shape[1], payoffs.shape[1] - 1, row(payoffs, game))


def win_payoffs(past_chances: np.ndarray, n_members: int) -> np.ndarray:
    """Return a team's expected result (N, matches left + 1), for each number of wins in the matches left.

    `past_chances` (N, matches) are its chances in the pairings so far.
    """
    n_games, n_paired = past_chances.shape
    payoffs = np.empty((n_games, n_members + 1))
    _write_many_win_payoffs(np.ascontiguousarray(past_chances, float), payoffs)
    return payoffs[:, : n_members - n_paired + 1]


@cache
def _searching_kernel(search: Callable[..., None]) -> Callable[..., None]:
    """Define a search's loop over N flat tables."""

    @kernel
    def search_many(room: Any, chances: np.ndarray, n_active: int, payoffs: np.ndarray, values: np.ndarray) -> None:
        m = payoffs.shape[1] - 1
        for table in range(len(chances)):
            search(room, row(chances, table), m, n_active, row(payoffs, table), row(values, table))

    return search_many


@lru_cache(maxsize=16)
def _kept_room(reward: str, m: int, thread: int) -> tuple[Any, ...]:
    return SEARCHES[reward].new_room(m)


def _room_for(reward: str, m: int) -> tuple[Any, ...]:
    """Return room for a search. Each thread keeps its small rooms, since making one takes as long as the search."""
    if m > _MOST_MEMBERS_OF_A_KEPT_ROOM:
        return SEARCHES[reward].new_room(m)
    return _kept_room(reward, m, threading.get_ident())


def _search(chances: np.ndarray, n_active: int, payoffs: np.ndarray, reward: str) -> np.ndarray:
    n_tables, m, _ = chances.shape
    search = SEARCHES[reward]
    values = np.empty((n_tables, n_active * m * m))
    # These are copies, since an array that is read-only or has gaps would have the kernel compiled again.
    flat_chances = np.array(chances, float, order="C").reshape(n_tables, m * m)
    _searching_kernel(search.kernel)(_room_for(reward, m), flat_chances, n_active, payoffs.copy(), values)
    return values.reshape(n_tables, n_active, m, m)


@lru_cache(maxsize=8192)
def remembered_search(chances_bytes: bytes, n_active: int, payoffs_bytes: bytes, reward: str) -> np.ndarray:
    """Return `pairing_values` for one table. Its arrays come as bytes, which can be the key of a cache."""
    payoffs = np.frombuffer(payoffs_bytes)
    m = len(payoffs) - 1
    chances = np.frombuffer(chances_bytes).reshape(1, m, m)
    return _search(chances, n_active, payoffs[None], reward)[0]


def pairing_values(chances: np.ndarray, n_active: int, payoffs: np.ndarray, reward: str) -> np.ndarray:
    """Return the owner's return still to come after each way to pair its active member, with perfect play after it.

    Args:
        chances: (N, m, m), from the owner's side, of the m ≥ 2 members that are left in each team.
        n_active: 1 if the first row is the active member, or m to take each row in turn.
        payoffs: (N, m + 1), from `win_payoffs`. For the reward `margin`, zeros.
        reward: `margin` or `win`.

    Returns:
        (N, n_active, m, m): by the active member, the opponent's member that it meets, and the one that becomes active.
        Where those two are the same, the entry means nothing.
    """
    n_tables, m, _ = chances.shape
    if m < SEARCHES[reward].fewest_remembered:
        return _search(chances, n_active, payoffs, reward)
    values = np.empty((n_tables, n_active, m, m))
    for table in range(n_tables):
        values[table] = remembered_search(chances[table].tobytes(), n_active, payoffs[table].tobytes(), reward)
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
    payoffs = np.zeros((n_tables, n + 1))
    if reward == "win":
        no_pairings = np.empty((n_tables, 0))
        payoffs = win_payoffs(no_pairings, n)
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

"""This module lists all positions of a game by breadth-first search, and merges those that an agent cannot tell apart.

The legal moves do not depend on the table. So the positions are listed once, without one, and `best_response.py` then
searches them on each table.
"""

from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache
from math import comb, factorial, prod
from typing import NamedTuple

import numpy as np

from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.kernels.loops import kernels_of
from throwdown_env.games.matchup.game import N_STATUSES, Matchup
from throwdown_env.games.matchup.solvers.oracle import exact_observations
from throwdown_env.games.reveals import PHASE
from throwdown_env.support.progress import report

ROWS_AT_ONCE = 8192
MOVES_IN_A_ROUND = 3  # two for the offer, and the pairing


class Detail(IntEnum):
    """This much tells positions apart. Each detail tells apart all that the ones before it do."""

    STATUSES = 0  # who is left, active and offered
    PAIRINGS = 1  # who has met whom
    MOVES = 2  # the order of all moves so far, so that nothing is merged


class Ply(NamedTuple):
    """A ply holds all positions after the same number of moves, its *depth*. They share their mover and their phase.

    Attributes:
        rows: Their state rows as int8, without the table.
        masks: Their legal moves.
        keys: Their `position_keys`, rising. With `Detail.MOVES` they are just numbered.
        children: For each legal move, in the order of `masks.nonzero()`: the position in the next ply that it leads to.
    """

    rows: np.ndarray
    masks: np.ndarray
    keys: np.ndarray
    children: np.ndarray

    @property
    def mover(self) -> int:
        return int(self.rows[0, MOVER])

    @property
    def phase(self) -> int:
        return int(self.rows[0, PHASE])


class Outcomes(NamedTuple):
    """Some moves lead to these state rows and masks, and pay these rewards. Each move has a row."""

    states: np.ndarray
    masks: np.ndarray
    rewards: np.ndarray  # (moves, seats)


def _count_starts_of_a_round(n: int, n_paired: int, detail: Detail) -> int:
    if detail == Detail.MOVES:
        # After the opening, each round has an offer of two members in order, and a choice of one of them.
        return n * prod(2 * n_left * (n_left - 1) for n_left in range(n, n - n_paired, -1))
    n_sets = comb(n, n_paired) ** 2
    n_active = n - n_paired
    if detail == Detail.PAIRINGS:
        return n_sets * n_active * factorial(n_paired)
    return n_sets * n_active


def count_positions(n: int, detail: Detail) -> int:
    """Count the positions that `plies_of` lists for teams of n members."""
    count = 1  # the opening
    for n_paired in range(n - 1):
        n_left = n - n_paired
        in_a_round = 1 + n_left + n_left * (n_left - 1)  # with none, one and two members offered
        count += _count_starts_of_a_round(n, n_paired, detail) * in_a_round
    return count


def position_keys(game: Matchup, observations: np.ndarray, detail: Detail) -> np.ndarray:
    """Return a number for each position, with a digit for each member. `Detail.MOVES` has no such keys.

    They are exact in float64 with up to 8 members, and `best_response.py` refuses larger teams.
    """
    n = game.n_pieces
    parts = game.layout.split(observations)
    own_digits = parts["own"] @ np.arange(N_STATUSES)
    opponents_digits = parts["opponent"] @ np.arange(N_STATUSES)
    if detail == Detail.PAIRINGS:
        partners = parts["pairings"] @ np.arange(n)
        own_digits += partners  # `PAIRED` is the highest status, so no status has these higher values.
    own_number = own_digits @ (N_STATUSES + n) ** np.arange(n)
    opponents_number = opponents_digits @ N_STATUSES ** np.arange(n)
    return own_number * N_STATUSES**n + opponents_number


def in_parts(n_rows: int, at_once: int = ROWS_AT_ONCE) -> Iterator[slice]:
    for start in range(0, n_rows, at_once):
        yield slice(start, start + at_once)


def on_table(game: Matchup, rows: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Return the whole state rows of positions on this table. Their points mean nothing."""
    states = np.empty((len(rows), game.state_width))
    states[:, : game.columns.table] = rows
    states[:, game.columns.table :] = table.ravel()
    return states


def play_all_moves(game: Matchup, rows: np.ndarray, masks: np.ndarray, table: np.ndarray) -> Outcomes:
    """Make each legal move of some positions on this table, in the order of `masks.nonzero()`."""
    parents, actions = np.divmod(np.flatnonzero(masks), game.n_actions)
    n_moves = len(parents)
    outcomes = Outcomes(on_table(game, rows[parents], table), masks[parents], np.zeros((n_moves, 2)))
    games = np.arange(n_moves)
    kernels_of(game).move_many(game.setup, outcomes.states, outcomes.masks, outcomes.rewards, games, actions)
    return outcomes


def _without_table(game: Matchup, states: np.ndarray) -> np.ndarray:
    """Return compact state rows. This spoils their points and their result, on which no move depends."""
    return states[:, : game.columns.table].astype(np.int8)


@lru_cache(maxsize=2)
def plies_of(n: int, first_player: int, detail: Detail) -> list[Ply]:
    """List the positions in which a seat is to move, for teams of n members."""
    game = Matchup(name="matchup", n_pieces=n, first_player=first_player)  # Either reward has the same positions.
    any_table = np.zeros((n, n))
    batch = BatchState(game, 1)
    batch.deal(batch.all_games)
    rows = _without_table(game, batch.states)
    masks = batch.masks
    keys = np.zeros(1)  # The first ply has one position, so any key will do.
    plies: list[Ply] = []
    while not rows[0, OVER]:
        parts_of_rows = []
        parts_of_masks = []
        parts_of_keys = []
        for part in in_parts(len(rows)):
            outcomes = play_all_moves(game, rows[part], masks[part], any_table)
            parts_of_rows.append(_without_table(game, outcomes.states))
            parts_of_masks.append(outcomes.masks)
            parts_of_keys.append(position_keys(game, exact_observations(game, outcomes.states), detail))
            report("listing the positions", len(plies) / (MOVES_IN_A_ROUND * n))

        # Moves that lead to the same key lead to one position, for which the first of them stands.
        keys_by_move = np.concatenate(parts_of_keys)
        if detail == Detail.MOVES:
            keys_by_move = np.arange(len(keys_by_move))
        next_keys, first_moves, children = np.unique(keys_by_move, return_index=True, return_inverse=True)
        plies.append(Ply(rows, masks, keys, children.astype(np.int32)))
        rows = np.concatenate(parts_of_rows)[first_moves]
        masks = np.concatenate(parts_of_masks)[first_moves]
        keys = next_keys
    return plies

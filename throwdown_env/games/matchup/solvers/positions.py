"""Every position of a game, step by step. They are the same for all tables, so they are listed once."""

from functools import lru_cache
from math import comb, factorial, prod
from typing import NamedTuple

import numpy as np

from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.game import OVER
from throwdown_env.games.matchup.game import Matchup
from throwdown_env.games.matchup.state import N_STATUSES
from throwdown_env.support.progress import report

# What tells positions apart: who is left and on the table; also the pairings so far; or also the order of the moves.
STATUSES, PAIRINGS, MOVES = range(3)
ROWS_AT_ONCE = 8192


class Step(NamedTuple):
    rows: np.ndarray  # int8 state rows, without their table
    masks: np.ndarray
    keys: np.ndarray  # rising
    children: np.ndarray  # for each legal move, in the order of `masks.nonzero()`: its position in the next step


def count_positions(n: int, detail: int) -> int:
    def at_start_of(paired: int) -> int:
        if detail == MOVES:
            return n * prod(2 * left * (left - 1) for left in range(n, n - paired, -1))
        return comb(n, paired) ** 2 * (n - paired) * (factorial(paired) if detail == PAIRINGS else 1)

    return 1 + sum(at_start_of(paired) * (1 + (n - paired) ** 2) for paired in range(n - 1))


def keys_of(game: Matchup, observations: np.ndarray, detail: int) -> np.ndarray:
    """A number with a digit for each member, which is small enough for float64 to hold exactly."""
    n, seen = game.n_pieces, game.layout.split(observations)
    own = seen["own"] @ np.arange(N_STATUSES) + (seen["pairings"] @ np.arange(n)) * (detail == PAIRINGS)
    other = seen["opponent"] @ np.arange(N_STATUSES)
    return own @ (N_STATUSES + n) ** np.arange(n) * N_STATUSES**n + other @ N_STATUSES ** np.arange(n)


def laid(game: Matchup, rows: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Whole state rows, on this table. Their points mean nothing."""
    states = np.empty((len(rows), game.state_width))
    states[:, : game.columns.table], states[:, game.columns.table :] = rows, table.ravel()
    return states


def moved(game: Matchup, rows: np.ndarray, masks: np.ndarray, table: np.ndarray) -> tuple[np.ndarray, ...]:
    """The states, masks and rewards after each legal move."""
    parents, actions = np.divmod(np.flatnonzero(masks), game.n_actions)
    states, after, rewards = laid(game, rows[parents], table), masks[parents], np.zeros((len(parents), 2))
    game.kernels.move_many(game.setup, states, after, rewards, np.arange(len(parents)), actions)
    return states, after, rewards


@lru_cache(maxsize=2)
def steps_of(n: int, first_player: int, detail: int) -> list[Step]:
    game = Matchup(n_pieces=n, first_player=first_player)
    (batch := BatchState(game, 1)).deal(batch.all_games)
    rows, masks, keys = batch.states[:, : game.columns.table].astype(np.int8), batch.masks, np.zeros(1)
    steps: list[Step] = []
    while not rows[0, OVER]:
        parts = []
        for at in range(0, len(rows), ROWS_AT_ONCE):
            states, after, _ = moved(game, rows[at : at + ROWS_AT_ONCE], masks[at : at + ROWS_AT_ONCE], np.zeros(n * n))
            parts.append(
                (
                    states[:, : rows.shape[1]].astype(np.int8),
                    after,
                    keys_of(game, game.exact_observations(states), detail),
                )
            )
            report("listing the positions", len(steps) / (3 * n))
        new_rows, new_masks, new_keys = map(np.concatenate, zip(*parts, strict=True))
        new_keys = np.arange(len(new_rows)) if detail == MOVES else new_keys
        new_keys, first, children = np.unique(new_keys, return_index=True, return_inverse=True)
        steps.append(Step(rows, masks, keys, children.astype(np.int32)))
        rows, masks, keys = new_rows[first], new_masks[first], new_keys
    return steps

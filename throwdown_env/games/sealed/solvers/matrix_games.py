"""This module solves zero-sum matrix games in batches: by a saddle point if there is one, or else the simplex method.

Most games of a search are 2 × 2, and those have a closed form of their own.

The row player maximises. Each solution by the simplex method is checked: the best responses to the two mixes must
bracket the value closely. One that fails is found again with twice the digits.
"""

from typing import NamedTuple

import numpy as np

from throwdown_env.core.kernels.compiling import inlined, kernel, row, scratch
from throwdown_env.errors import ThrowdownError
from throwdown_env.games.sealed.solvers.simplex import ROUNDING, larger, read_mixes, run_simplex, smaller, tableau_size

_MOST_GAP = 1e-10  # between the two best responses


class Equilibria(NamedTuple):
    """These are the values of N games, and an optimal mix for the row player in each."""

    values: np.ndarray  # (N,)
    row_mixes: np.ndarray  # (N, m)


@inlined
def _best_pure_row(payoffs: np.ndarray, m: int) -> tuple[int, float]:
    """Return the first row whose worst entry is largest, and that entry."""
    best_row = 0
    best = -np.inf
    for row_index in range(m):
        worst = payoffs[row_index * m]
        for column in range(1, m):
            worst = smaller(worst, payoffs[row_index * m + column])
        if worst > best + ROUNDING:
            best_row = row_index
            best = worst
    return best_row, best


@inlined
def _best_pure_column(payoffs: np.ndarray, m: int) -> tuple[int, float]:
    """Return the first column whose largest entry is smallest, and that entry."""
    best_column = 0
    best = np.inf
    for column in range(m):
        largest = payoffs[column]
        for row_index in range(1, m):
            largest = larger(largest, payoffs[row_index * m + column])
        if largest < best:
            best_column = column
            best = largest
    return best_column, best


@inlined
def _bounds(payoffs: np.ndarray, m: int, row_mix: np.ndarray, column_mix: np.ndarray) -> tuple[float, float]:
    """Return what the row mix gets against its best response, and what the best response gets from the column mix."""
    lower = np.inf
    upper = -np.inf
    for pure in range(m):
        against_pure_column = 0.0
        of_pure_row = 0.0
        for mixed in range(m):
            against_pure_column += row_mix[mixed] * payoffs[mixed * m + pure]
            of_pure_row += payoffs[pure * m + mixed] * column_mix[mixed]
        lower = smaller(lower, against_pure_column)
        upper = larger(upper, of_pure_row)
    return lower, upper


@kernel
def _solve_games(games: np.ndarray, values: np.ndarray, row_mixes: np.ndarray) -> int:
    """Write each flat game's value and row mix, over zeros. Return how many solutions fail their check."""
    m = row_mixes.shape[1]
    tableau = scratch(tableau_size(m), np.float64)
    labels = scratch(2 * m, np.int64)
    column_mix = scratch(m, np.float64)
    n_failed = 0
    for game in range(len(games)):
        payoffs = row(games, game)
        row_mix = row(row_mixes, game)
        best_row, lower = _best_pure_row(payoffs, m)
        best_column, upper = _best_pure_column(payoffs, m)
        has_saddle_point = upper - lower <= 2 * ROUNDING
        if has_saddle_point:
            row_mix[best_row] = 1
        else:
            is_solved = False
            for attempt in range(2):
                is_precise = attempt > 0
                run_simplex(payoffs, m, tableau, labels, best_column, is_precise)
                read_mixes(tableau, m, labels, row_mix, column_mix)
                lower, upper = _bounds(payoffs, m, row_mix, column_mix)
                is_solved = abs(upper - lower) <= _MOST_GAP
                if is_solved:
                    break
            if not is_solved:
                n_failed += 1
        values[game] = (lower + upper) / 2
    return n_failed


def equilibria(games: np.ndarray) -> Equilibria:
    """Solve square matrix games (N, m, m)."""
    n_games, m, _ = games.shape
    flat_games = np.ascontiguousarray(games, float).reshape(n_games, m * m)
    values = np.empty(n_games)
    row_mixes = np.zeros((n_games, m))
    n_failed = _solve_games(flat_games, values, row_mixes)
    if n_failed:
        raise ThrowdownError("the simplex method failed on a matrix game of this table. Round its chances a little")
    return Equilibria(values, row_mixes)


@kernel
def _solve_two_by_two(games: np.ndarray, values: np.ndarray) -> None:
    """Write the values of batches of games. A row of `games` holds all top left entries, then all top right, and so on.

    This is written for the processor: the inner loop has no branch, so that it is vectorised.
    """
    count = values.shape[1]
    for batch in range(len(games)):
        entries = row(games, batch)
        out = row(values, batch)
        for game in range(count):
            top_left = entries[game]
            top_right = entries[count + game]
            bottom_left = entries[2 * count + game]
            bottom_right = entries[3 * count + game]
            lower = larger(smaller(top_left, top_right), smaller(bottom_left, bottom_right))
            upper = smaller(larger(top_left, bottom_left), larger(top_right, bottom_right))
            # Without a saddle point both slopes have one sign, so their sum loses no digits.
            # With one, the sum may be 0. A kernel does not raise for that, and `mixed` is then not used.
            top_slope = top_left - top_right
            bottom_slope = bottom_right - bottom_left
            mixed = top_left + (bottom_left - top_left) * top_slope / (top_slope + bottom_slope)
            out[game] = mixed if lower < upper else lower


def two_by_two_values(games: np.ndarray) -> np.ndarray:
    """Return the values (N, ...) of 2 × 2 games (N, 2, 2, ...), from the closed form."""
    values = np.empty((len(games), *games.shape[3:]))
    flat_games = np.ascontiguousarray(games, float).reshape(len(games), -1)
    _solve_two_by_two(flat_games, values.reshape(len(games), -1))
    return values

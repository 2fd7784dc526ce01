"""These parts of a kernel solve one square zero-sum matrix game as a linear program, by the simplex method.

The row player maximises. With payoffs scaled into [1, 2], the column player's optimal mix is, up to its sum, the
y ≥ 0 with the largest sum for which no row pays more than 1. The dual solution of that linear program is the row
player's mix. `matrix_games.py` comes here only with games that have no saddle point.

The game is m × m and lies flat in `payoffs`. The condensed *tableau* is (m + 1) × (m + 1) and flat too, with the bounds
as its last column and the objective as its last row. The `labels` name the variable of each column and then of each
row. Variables below m are the column player's weights, and the others are the slacks of the rows.
"""

import numpy as np

from throwdown_env.core.kernels.compiling import after, inlined
from throwdown_env.core.kernels.loops import clear
from throwdown_env.games.sealed.solvers.double_double import Number, inverse_of, minus, times

ROUNDING = 1e-12  # A smaller difference between two entries counts as none.
_LEAST_PIVOT = 1e-12
_NONE = -1
# Dantzig's rule takes the column that improves the objective fastest. That is quick but may cycle on ties, so after a
# while Bland's rule takes over.
_DANTZIG_PIVOTS_PER_ROW = 4
_MOST_PIVOTS_PER_ROW = 200


@inlined
def larger(one: float, other: float) -> float:
    """Return the larger number. Unlike `max`, this has no check for NaN, so a loop with it can be vectorised."""
    return one if one > other else other


@inlined
def smaller(one: float, other: float) -> float:
    return one if one < other else other


@inlined
def tableau_size(m: int) -> int:
    """Return the room that a tableau needs: its entries, and then their rounding errors."""
    return 2 * (m + 1) * (m + 1)


@inlined
def _tableau_row(tableau: np.ndarray, m: int, row_index: int) -> np.ndarray:
    """Return the tableau from the start of a row on. The row's entry m is its bound. Row m is the objective."""
    return after(tableau, row_index * (m + 1))


@inlined
def _fill_tableau(payoffs: np.ndarray, m: int, tableau: np.ndarray, labels: np.ndarray) -> None:
    """Write the first tableau, in which all weights are 0 and the slacks are the basis."""
    low = payoffs[0]
    high = payoffs[0]
    for entry in range(m * m):
        low = smaller(low, payoffs[entry])
        high = larger(high, payoffs[entry])
    scale = 1 / (high - low)
    for row_index in range(m):
        entries = _tableau_row(tableau, m, row_index)
        for column in range(m):
            entries[column] = 1 + (payoffs[row_index * m + column] - low) * scale
        entries[m] = 1
    objective = _tableau_row(tableau, m, m)
    for column in range(m):
        objective[column] = -1
    objective[m] = 0
    for variable in range(2 * m):
        labels[variable] = variable


@inlined
def _entering_column(tableau: np.ndarray, m: int, labels: np.ndarray, follows_bland: bool) -> int:
    """Return a column that improves the objective: the fastest, or by Bland's rule that of the lowest label."""
    objective = _tableau_row(tableau, m, m)
    chosen = _NONE
    for column in range(m):
        if objective[column] >= -ROUNDING:
            continue
        if chosen == _NONE:
            chosen = column
        elif follows_bland:
            chosen = column if labels[column] < labels[chosen] else chosen
        elif objective[column] < objective[chosen]:
            chosen = column
    return chosen


@inlined
def _leaving_row(tableau: np.ndarray, m: int, labels: np.ndarray, column: int, follows_bland: bool) -> int:
    """Return the row to pivot on, by Harris's ratio test.

    Of the rows that bind at about the same step, that with the largest pivot wins, or by Bland's rule the lowest label.
    """
    longest_step = np.inf
    for row_index in range(m):
        entries = _tableau_row(tableau, m, row_index)
        if entries[column] > _LEAST_PIVOT:
            relaxed_bound = larger(entries[m], 0.0) + ROUNDING
            longest_step = smaller(longest_step, relaxed_bound / entries[column])
    chosen = _NONE
    best = -np.inf
    for row_index in range(m):
        entries = _tableau_row(tableau, m, row_index)
        if entries[column] > _LEAST_PIVOT and entries[m] <= longest_step * entries[column]:
            merit = -labels[m + row_index] if follows_bland else entries[column]
            if merit > best:
                chosen = row_index
                best = merit
    return chosen


@inlined
def _pivot(tableau: np.ndarray, m: int, leaving: int, entering: int) -> None:
    """Exchange the variable of the row `leaving` with that of the column `entering`, by Gauss-Jordan elimination."""
    pivot_row = _tableau_row(tableau, m, leaving)
    inverse = 1 / pivot_row[entering]
    pivot_row[m] = larger(pivot_row[m], 0.0)  # The ratio test lets a bound fall just below 0.
    for column in range(m + 1):
        pivot_row[column] *= inverse
    for row_index in range(m + 1):
        if row_index != leaving:
            entries = _tableau_row(tableau, m, row_index)
            factor = entries[entering]
            for column in range(m + 1):
                entries[column] -= factor * pivot_row[column]
            entries[entering] = -factor * inverse
    pivot_row[entering] = inverse


@inlined
def _precise_entry(tableau: np.ndarray, m: int, row_index: int, column: int) -> Number:
    entry = row_index * (m + 1) + column
    return tableau[entry], tableau[(m + 1) * (m + 1) + entry]


@inlined
def _set_precise_entry(tableau: np.ndarray, m: int, row_index: int, column: int, value: Number) -> None:
    entry = row_index * (m + 1) + column
    tableau[entry] = value[0]
    tableau[(m + 1) * (m + 1) + entry] = value[1]


@inlined
def _pivot_precisely(tableau: np.ndarray, m: int, leaving: int, entering: int) -> None:
    """Pivot with twice the digits. Near-ties give tiny pivots, which use up those of a float64."""
    zero = (0.0, 0.0)
    inverse = inverse_of(_precise_entry(tableau, m, leaving, entering))
    if _tableau_row(tableau, m, leaving)[m] < 0:  # The ratio test lets a bound fall just below 0.
        _set_precise_entry(tableau, m, leaving, m, zero)
    _set_precise_entry(tableau, m, leaving, entering, (1.0, 0.0))
    for column in range(m + 1):
        scaled = times(_precise_entry(tableau, m, leaving, column), inverse)
        _set_precise_entry(tableau, m, leaving, column, scaled)
    for row_index in range(m + 1):
        if row_index != leaving:
            factor = _precise_entry(tableau, m, row_index, entering)
            _set_precise_entry(tableau, m, row_index, entering, zero)
            for column in range(m + 1):
                change = times(factor, _precise_entry(tableau, m, leaving, column))
                changed = minus(_precise_entry(tableau, m, row_index, column), change)
                _set_precise_entry(tableau, m, row_index, column, changed)


@inlined
def run_simplex(
    payoffs: np.ndarray, m: int, tableau: np.ndarray, labels: np.ndarray, first_column: int, is_precise: bool
) -> None:
    """Solve a game whose entries are not all equal, with `first_column` as the first to enter the basis.

    `tableau` and the 2m `labels` are room to work in, from which `read_mixes` takes the result. That may be wrong if
    the pivots or the digits ran out, so the caller checks it.
    """
    _fill_tableau(payoffs, m, tableau, labels)
    if is_precise:
        clear(tableau, (m + 1) * (m + 1), tableau_size(m))  # the rounding errors
    entering = first_column
    for n_pivots in range(_MOST_PIVOTS_PER_ROW * m):
        follows_bland = n_pivots > _DANTZIG_PIVOTS_PER_ROW * m
        leaving = _leaving_row(tableau, m, labels, entering, follows_bland)
        if leaving == _NONE:
            return
        if is_precise:
            _pivot_precisely(tableau, m, leaving, entering)
        else:
            _pivot(tableau, m, leaving, entering)
        entering_label = labels[entering]
        labels[entering] = labels[m + leaving]
        labels[m + leaving] = entering_label
        entering = _entering_column(tableau, m, labels, follows_bland)
        if entering == _NONE:
            return


@inlined
def _normalise(weights: np.ndarray, m: int) -> None:
    """Scale weights to a sum of 1, and drop those that are only rounding."""
    total = 0.0
    for option in range(m):
        if weights[option] <= ROUNDING:
            weights[option] = 0
        total += weights[option]
    for option in range(m):
        weights[option] /= total


@inlined
def read_mixes(tableau: np.ndarray, m: int, labels: np.ndarray, row_mix: np.ndarray, column_mix: np.ndarray) -> None:
    """Write both mixes from the last tableau: the dual solution in its objective, and the primal in its bounds."""
    clear(row_mix, 0, m)
    objective = _tableau_row(tableau, m, m)
    for column in range(m):
        variable = labels[column]
        if variable >= m:
            row_mix[variable - m] = objective[column]
    clear(column_mix, 0, m)
    for row_index in range(m):
        variable = labels[m + row_index]
        if variable < m:
            column_mix[variable] = _tableau_row(tableau, m, row_index)[m]
    _normalise(row_mix, m)
    _normalise(column_mix, m)

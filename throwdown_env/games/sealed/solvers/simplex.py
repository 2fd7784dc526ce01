"""The simplex method for one square zero-sum matrix game, as parts of a kernel.

The row player maximises. With payoffs scaled into [1, 2], the column player's optimal mix is, up to its sum, the
y ≥ 0 with the largest sum for which no row pays more than 1. The dual solution of that linear program is the row
player's mix.
"""

import numpy as np

from throwdown_env.core.kernels.compiling import after, inlined
from throwdown_env.core.kernels.loops import clear
from throwdown_env.games.sealed.solvers.double_double import Number, inverse_of, minus, times

ROUNDING = 1e-12  # A smaller difference between two entries counts as none.
_LEAST_PIVOT = 1e-12
_NONE = -1
# By the number of rows. The steepest column is quick but may cycle on ties, so after a while Bland's rule takes over.
_STEEPEST_PIVOTS = 4
_MOST_PIVOTS = 200


@inlined
def larger(one: float, other: float) -> float:
    """`max` without its care for NaN, which keeps a loop from being vectorised."""
    return one if one > other else other


@inlined
def smaller(one: float, other: float) -> float:
    return one if one < other else other


@inlined
def tableau_size(m: int) -> int:
    """Return the room that a tableau needs: its entries, and then their rounding errors."""
    return 2 * (m + 1) * (m + 1)


@inlined
def _fill_tableau(payoffs: np.ndarray, m: int, tableau: np.ndarray, labels: np.ndarray) -> None:
    """Write the condensed tableau, (m + 1) × (m + 1), with the bounds as its last column and the objective as last row.

    `labels` names the variable of each column and then of each row. Variables below m are the column player's
    weights, and the others are the slacks of the rows.
    """
    low = payoffs[0]
    high = payoffs[0]
    for entry in range(m * m):
        low = smaller(low, payoffs[entry])
        high = larger(high, payoffs[entry])
    scale = 1 / (high - low)
    objective = after(tableau, m * (m + 1))
    for index in range(m):
        line = after(tableau, index * (m + 1))
        for column in range(m):
            line[column] = 1 + (payoffs[index * m + column] - low) * scale
        line[m] = 1
        objective[index] = -1
    objective[m] = 0
    for variable in range(2 * m):
        labels[variable] = variable


@inlined
def _entering_column(tableau: np.ndarray, m: int, labels: np.ndarray, follows_bland: bool) -> int:
    """Return a column that improves the objective: the steepest, or by Bland's rule that of the lowest label."""
    objective = after(tableau, m * (m + 1))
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
    """Harris's ratio test: of the rows that bind at about the same step, take that with the largest pivot."""
    longest_step = np.inf
    for index in range(m):
        line = after(tableau, index * (m + 1))
        if line[column] > _LEAST_PIVOT:
            longest_step = smaller(longest_step, (larger(line[m], 0.0) + ROUNDING) / line[column])
    chosen = _NONE
    best = -np.inf
    for index in range(m):
        line = after(tableau, index * (m + 1))
        if line[column] > _LEAST_PIVOT and line[m] <= longest_step * line[column]:
            merit = -labels[m + index] if follows_bland else line[column]
            if merit > best:
                chosen = index
                best = merit
    return chosen


@inlined
def _pivot(tableau: np.ndarray, m: int, leaving: int, entering: int) -> None:
    pivot_line = after(tableau, leaving * (m + 1))
    inverse = 1 / pivot_line[entering]
    pivot_line[m] = larger(pivot_line[m], 0.0)  # The ratio test lets a bound fall just below 0.
    for column in range(m + 1):
        pivot_line[column] *= inverse
    for index in range(m + 1):
        if index != leaving:
            line = after(tableau, index * (m + 1))
            factor = line[entering]
            for column in range(m + 1):
                line[column] -= factor * pivot_line[column]
            line[entering] = -factor * inverse
    pivot_line[entering] = inverse


@inlined
def _precise_entry(tableau: np.ndarray, m: int, index: int, column: int) -> Number:
    entry = index * (m + 1) + column
    return tableau[entry], tableau[(m + 1) * (m + 1) + entry]


@inlined
def _set_precise_entry(tableau: np.ndarray, m: int, index: int, column: int, value: Number) -> None:
    entry = index * (m + 1) + column
    tableau[entry] = value[0]
    tableau[(m + 1) * (m + 1) + entry] = value[1]


@inlined
def _pivot_precisely(tableau: np.ndarray, m: int, leaving: int, entering: int) -> None:
    """Pivot with twice the digits. Near-ties give tiny pivots, which use up those of a float64."""
    zero = (0.0, 0.0)
    inverse = inverse_of(_precise_entry(tableau, m, leaving, entering))
    if tableau[leaving * (m + 1) + m] < 0:
        _set_precise_entry(tableau, m, leaving, m, zero)
    _set_precise_entry(tableau, m, leaving, entering, (1.0, 0.0))
    for column in range(m + 1):
        _set_precise_entry(tableau, m, leaving, column, times(_precise_entry(tableau, m, leaving, column), inverse))
    for index in range(m + 1):
        if index != leaving:
            factor = _precise_entry(tableau, m, index, entering)
            _set_precise_entry(tableau, m, index, entering, zero)
            for column in range(m + 1):
                change = times(factor, _precise_entry(tableau, m, leaving, column))
                _set_precise_entry(tableau, m, index, column, minus(_precise_entry(tableau, m, index, column), change))


@inlined
def run_simplex(
    payoffs: np.ndarray, m: int, tableau: np.ndarray, labels: np.ndarray, first_column: int, is_precise: bool
) -> None:
    """Solve a game whose entries are not all equal, in room for a `tableau` and for 2m `labels`."""
    _fill_tableau(payoffs, m, tableau, labels)
    if is_precise:
        clear(tableau, (m + 1) * (m + 1), tableau_size(m))
    entering = first_column
    for n_pivots in range(_MOST_PIVOTS * m):
        follows_bland = n_pivots > _STEEPEST_PIVOTS * m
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
    total = 0.0
    for index in range(m):
        if weights[index] <= ROUNDING:
            weights[index] = 0
        total += weights[index]
    for index in range(m):
        weights[index] /= total


@inlined
def read_mixes(tableau: np.ndarray, m: int, labels: np.ndarray, row_mix: np.ndarray, column_mix: np.ndarray) -> None:
    clear(row_mix, 0, m)
    clear(column_mix, 0, m)
    for index in range(m):
        if labels[index] >= m:
            row_mix[labels[index] - m] = tableau[m * (m + 1) + index]
        if labels[m + index] < m:
            column_mix[labels[m + index]] = tableau[index * (m + 1) + m]
    _normalise(row_mix, m)
    _normalise(column_mix, m)

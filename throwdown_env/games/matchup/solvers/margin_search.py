"""This module finds minimax values for the reward `margin`, by dynamic programming over sets of members.

Margins add up, so what is still to come depends only on who is left, and not on who has met whom. That makes far fewer
positions than the search in `win_search.py` must visit.

*Level* k holds the owner's value of every position in which both teams have k members left, one of them active. The
opponent offers the two members that make the owner's better pairing worst. The one who is not met becomes active, so
the value after a pairing is minus an entry of level k − 1, whose owner is the opponent.

A level is a flat matrix. It has a row for each set of the owner's and each place of the active member in that set, and
a column for each set of the opponent's. Its rows are padded to whole sets of lanes.
"""

from functools import cache
from math import comb
from typing import NamedTuple

import numpy as np

from throwdown_env.core.kernels.compiling import after, inlined, row, scratch
from throwdown_env.core.kernels.lanes import (
    N_FLOAT64_LANES,
    aligned_zeros,
    larger,
    load,
    padded,
    smaller,
    spread,
    store,
    subtract,
)
from throwdown_env.games.teams.subsets import subset_index, subsets

_ACTIVE_AT_ONCE = 4


class Room(NamedTuple):
    """This is what a search reads besides its table, and the room that it works in.

    The sets are in the order of `subsets`. So those of a smaller team come first, and the same lists serve any team.
    """

    n_sets: np.ndarray  # by the members in a team, and those in a set
    members: np.ndarray  # by the size of a set, the set and a place in it
    rests: np.ndarray  # likewise: the set that is left without the member at that place
    margins: np.ndarray  # a row for each team: its members' margins (own, opponents)
    levels: np.ndarray  # a row for the last level, and one for the next
    by_rest: np.ndarray  # for a few of the opponent's sets: values by the active member and the set of its teammates


@cache
def _lists_of_sets(n: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the first three fields of a `Room`."""
    n_sets = np.array([[comb(team, k) for k in range(n + 1)] for team in range(n + 1)])
    members = np.zeros((n + 1, n_sets.max(), n), np.int32)
    rests = np.zeros_like(members)
    for k in range(2, n + 1):
        sets = subsets(n, k)
        members[k, : len(sets), :k] = sets
        for place in range(k):
            rests[k, : len(sets), place] = subset_index(np.delete(sets, place, axis=1))
    return n_sets, members, rests


def new_room(n: int) -> Room:
    """Make room to search tables of up to n members."""
    level_sizes = [comb(n, k) * k * padded(comb(n, k), N_FLOAT64_LANES) for k in range(1, n + 1)]
    most_sets = padded(comb(n, n // 2), N_FLOAT64_LANES)
    return Room(
        *_lists_of_sets(n),
        margins=np.zeros((2, n * n + _ACTIVE_AT_ONCE)),
        levels=aligned_zeros(2, max(level_sizes), dtype=np.float64),
        by_rest=aligned_zeros(N_FLOAT64_LANES, n + _ACTIVE_AT_ONCE, most_sets, dtype=np.float64),
    )


@inlined
def _row_length(room: Room, n_members: int, k: int) -> int:
    """Return the length of a level's rows, whose columns are the sets of k of so many members."""
    n_sets = row(room.n_sets, n_members)[k]
    return n_sets + -n_sets % N_FLOAT64_LANES


@inlined
def _search_offers(
    room: Room, k: int, margins: np.ndarray, opponent_set: int, below: np.ndarray, n_own: int, by_rest: np.ndarray
) -> None:
    """Write `by_rest`: the owner's values after the opponent's best offer from one set of k.

    `margins` are the owner's, by the opponent's member and then its own. The opponent is the owner in the level
    `below`. So a row of `below` is a set of the opponent's with its active member, and a column is a *rest*: a set of
    this level's owner, without the active member. The entries for a rest that has the active member in it are written
    too, but never read.

    This is written for the processor: it takes several rests and several active members at once, even past the last.
    """
    row_length = _row_length(room, n_own, k - 1)
    members = row(room.members[k], opponent_set)
    rests = row(room.rests[k], opponent_set)
    values = scratch(_ACTIVE_AT_ONCE * N_FLOAT64_LANES, np.float64)  # LLVM keeps these in registers.
    for start in range(0, row_length, N_FLOAT64_LANES):
        for first_active in range(0, n_own, _ACTIVE_AT_ONCE):
            for active in range(_ACTIVE_AT_ONCE):
                store(values, active * N_FLOAT64_LANES, spread(np.inf))
            for first in range(k - 1):
                first_margins = after(margins, members[first] * n_own + first_active)
                for second in range(first + 1, k):
                    second_margins = after(margins, members[second] * n_own + first_active)
                    # The member who is not met becomes active. Without the first, the second's place is one less.
                    after_first = load(below, (rests[first] * (k - 1) + second - 1) * row_length + start)
                    after_second = load(below, (rests[second] * (k - 1) + first) * row_length + start)
                    for active in range(_ACTIVE_AT_ONCE):
                        meeting_first = subtract(spread(first_margins[active]), after_first)
                        meeting_second = subtract(spread(second_margins[active]), after_second)
                        offer_values = larger(meeting_first, meeting_second)
                        lane = active * N_FLOAT64_LANES
                        store(values, lane, smaller(offer_values, load(values, lane)))
            for active in range(_ACTIVE_AT_ONCE):
                store(row(by_rest, first_active + active), start, load(values, active * N_FLOAT64_LANES))


@inlined
def _write_level(
    room: Room, k: int, margins: np.ndarray, n_own: int, n_opponents: int, below: np.ndarray, level: np.ndarray
) -> None:
    """Write level k from the one `below`, for an owner with `n_own` members."""
    n_opponent_sets = row(room.n_sets, n_opponents)[k]
    row_length = _row_length(room, n_opponents, k)
    by_rest = room.by_rest
    # For the processor, it writes a whole cache line of each row at a time.
    for first_set in range(0, n_opponent_sets, N_FLOAT64_LANES):
        n_columns = min(N_FLOAT64_LANES, n_opponent_sets - first_set)
        for column in range(n_columns):
            _search_offers(room, k, margins, first_set + column, below, n_own, by_rest[column])
        for own_set in range(row(room.n_sets, n_own)[k]):
            members = row(room.members[k], own_set)
            rests = row(room.rests[k], own_set)
            for place in range(k):
                values = after(level, (own_set * k + place) * row_length + first_set)
                found = after(row(by_rest[0], members[place]), rests[place])
                for column in range(N_FLOAT64_LANES):
                    values[column] = found[column * by_rest[0].size]


@inlined
def search(room: Room, chances: np.ndarray, m: int, n_active: int, payoffs: np.ndarray, values: np.ndarray) -> None:
    """Write the owner's return still to come after each pairing on one table. `values.Search` has the arguments."""
    # If only the first row can be active, it is paired before any level begins.
    first_row = 1 if n_active == 1 else 0
    n_rows = m - first_row
    rows_margins = row(room.margins, 0)  # by column and row
    columns_margins = row(room.margins, 1)  # by row and column
    # The owner changes from each level to the next. In the top one, level m − 1, it is the columns' team.
    below = row(room.levels, 1)
    for index in range(n_rows):
        for column in range(m):
            margin = 2 * chances[(first_row + index) * m + column] - 1
            rows_margins[column * n_rows + index] = margin
            columns_margins[index * m + column] = -margin
            if m % 2:  # In level 1, a pairing's margin is all that is left.
                below[index * _row_length(room, m, 1) + column] = margin
            else:
                below[column * _row_length(room, n_rows, 1) + index] = -margin
    for k in range(2, m):
        level = row(room.levels, k % 2)
        rows_own_it = (m - k) % 2 == 0
        margins = rows_margins if rows_own_it else columns_margins
        n_own = n_rows if rows_own_it else m
        _write_level(room, k, margins, n_own, n_rows + m - n_own, below, level)
        below = level

    # In the top level each set lacks the member that has just been paired, and the sets come in the reverse order of
    # that member: {0,1}, {0,2}, {1,2} lack 2, 1, 0.
    row_length = _row_length(room, n_rows, m - 1)
    for active in range(n_active):
        for met in range(m):
            for next_active in range(m):
                place = next_active - 1 if next_active > met else min(next_active, m - 2)
                position = ((m - 1 - met) * (m - 1) + place) * row_length + n_active - 1 - active
                values[(active * m + met) * m + next_active] = 2 * chances[active * m + met] - 1 - below[position]

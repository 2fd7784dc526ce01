"""This module finds minimax values for the reward `margin`, by dynamic programming over sets of members.

Margins add up, so what is still to come depends only on who is left, and not on who has met whom. That makes far fewer
positions than the search in `win_search.py` must visit.

*Level* k holds the owner's value of every position in which both teams have k members left, one of them active. The
opponent offers the two members that make the owner's better pairing worst. The one who is not met becomes active, so
the value after a pairing is minus an entry of level k − 1, whose owner is the opponent.

A level has the shape (tables, own sets × k, opponent's sets). Its middle index is that of the owner's set times k, plus
the active member's place in that set.
"""

from functools import cache
from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np

from throwdown_env.core.kernels.compiling import inlined, kernel, row

_ENTRIES_AT_ONCE = 2**17  # of a level, so that it stays in the processor's cache


class _Sets(NamedTuple):
    """These are all sets of k members of a team, in lexicographic order."""

    members: np.ndarray  # (sets, k), rising
    rests: np.ndarray  # (sets, k): the index of the set of k − 1 that is left without each member


@cache
def _sets(n_members: int, k: int) -> _Sets:
    sets = list(combinations(range(n_members), k))
    smaller_sets = combinations(range(n_members), k - 1)
    index_of = {members: index for index, members in enumerate(smaller_sets)}
    rests = []
    for members in sets:
        rests.append([index_of[members[:place] + members[place + 1 :]] for place in range(k)])
    return _Sets(np.array(sets), np.array(rests))


@inlined
def _search_offers(margins: np.ndarray, sets: _Sets, set_index: int, below: np.ndarray, values: np.ndarray) -> None:
    """Write the owner's value after the opponent's best offer from one set, for each set of the owner's other members.

    `margins` are the active member's, and `sets` the opponent's. The opponent is the owner in the level `below`. So a
    row of `below` is a set of the opponent's with its active member, and a column is a *rest*: a set of this level's
    owner, without the active member.

    This is written for the processor: the innermost loop has no branch and runs along a row, so that it is vectorised.
    """
    k = sets.members.shape[1]
    n_rests = below.shape[1]
    for rest in range(n_rests):
        values[rest] = np.inf
    for first in range(k):
        for second in range(first + 1, k):
            first_margin = margins[sets.members[set_index, first]]
            second_margin = margins[sets.members[set_index, second]]
            # The member who is not met becomes active. Without the first, the second's place is one less.
            after_first = row(below, sets.rests[set_index, first] * (k - 1) + second - 1)
            after_second = row(below, sets.rests[set_index, second] * (k - 1) + first)
            for rest in range(n_rests):
                meeting_first = first_margin - after_first[rest]
                meeting_second = second_margin - after_second[rest]
                offer_value = meeting_first if meeting_first > meeting_second else meeting_second
                values[rest] = offer_value if offer_value < values[rest] else values[rest]


@kernel
def _write_level(
    margins: np.ndarray,
    own_sets: _Sets,
    opponent_sets: _Sets,
    below: np.ndarray,
    by_rest: np.ndarray,
    level: np.ndarray,
) -> None:
    """Write a level from the one `below`.

    `by_rest` is scratch space for values by the active member and the set of its teammates. Its entries for a set that
    has the active member in it are written too, but never read.
    """
    k = own_sets.members.shape[1]
    for table in range(len(margins)):
        table_margins = margins[table]
        table_below = below[table]
        for opponent_set in range(len(opponent_sets.members)):
            for active in range(len(table_margins)):
                _search_offers(
                    row(table_margins, active), opponent_sets, opponent_set, table_below, row(by_rest, active)
                )
            for own_set in range(len(own_sets.members)):
                for place in range(k):
                    active = own_sets.members[own_set, place]
                    rest = own_sets.rests[own_set, place]
                    level[table, own_set * k + place, opponent_set] = by_rest[active, rest]


def _level(margins: np.ndarray, k: int) -> np.ndarray:
    """Return level k for the team whose members are the rows of `margins`. One team may have a member fewer."""
    # The owner changes from each level to the next: it is the rows' team in levels k, k − 2, …
    by_owner = (margins, -margins.swapaxes(1, 2))
    below = np.ascontiguousarray(by_owner[(k - 1) % 2])  # In level 1, a pairing's margin is all that is left.
    for size in range(2, k + 1):
        owners_margins = np.ascontiguousarray(by_owner[(k - size) % 2])
        n_tables, n_own, n_opponents = owners_margins.shape
        level = np.empty((n_tables, comb(n_own, size) * size, comb(n_opponents, size)))
        by_rest = np.empty((n_own, below.shape[2]))
        _write_level(owners_margins, _sets(n_own, size), _sets(n_opponents, size), below, by_rest, level)
        below = level
    return below


def margin_values(chances: np.ndarray, n_active: int) -> np.ndarray:
    """Return the owner's return still to come after each pairing, as `values.pairing_values` describes it.

    `n_active` is 1 if the first row is the active member, or m to take each row in turn.
    """
    n_tables, m, _ = chances.shape
    margins = 2 * chances - 1

    # After the pairing, the opponent is the owner. If only the first row can be active, it is paired by then.
    still_in_play = margins[:, 1:] if n_active == 1 else margins
    opponents_margins = -still_in_play.swapaxes(1, 2)
    entries_on_a_table = m * comb(m, m // 2) ** 2 // 2
    at_once = max(1, _ENTRIES_AT_ONCE // entries_on_a_table)
    parts = [_level(opponents_margins[start : start + at_once], m - 1) for start in range(0, n_tables, at_once)]

    # The axes are the table, the opponent's set, its active member's place, and the owner's set. Each set lacks the one
    # member that has just been paired, so the opponent has m sets and the owner `n_active`.
    level = np.concatenate(parts).reshape(n_tables, m, m - 1, n_active)

    # The sets of m − 1 come in the reverse order of the member that they lack: {0,1}, {0,2}, {1,2} lack 2, 1, 0.
    by_members_paired = level[:, ::-1, :, ::-1]
    opponents_values = by_members_paired.transpose(0, 3, 1, 2)  # by table, active, met, and the new active one's place
    met, next_active = np.indices((m, m))
    places = np.where(next_active > met, next_active - 1, next_active)
    places = np.minimum(places, m - 2)  # Where both are the same member, any place will do.
    return margins[:, :n_active, :, None] - opponents_values[:, :, met, places]

"""`reward=margin`, by dynamic programming: what is still to come does not depend on the pairings so far.

Level k holds the value of each position in which both sides have k members left, one of them active, for its owner.
It is indexed by the owner's set, the active member's place in that set, and the other side's set.
"""

from functools import cache
from itertools import combinations
from math import comb

import numpy as np

from throwdown_env.core.kernels.compiling import kernel, row

_ENTRIES_AT_ONCE = 2**17  # of a level, so that it stays in the processor's cache


@cache
def _sets(size: int, k: int) -> tuple[np.ndarray, np.ndarray]:
    """(sets, k) twice: each k-subset's members, and the index of the subset that is left without each."""
    sets, smaller = (
        list(combinations(range(size), k)),
        {each: i for i, each in enumerate(combinations(range(size), k - 1))},
    )
    return np.array(sets), np.array(
        [[smaller[each[:place] + each[place + 1 :]] for place in range(k)] for each in sets]
    )


@kernel
def _level(
    gains: np.ndarray,
    owner: tuple[np.ndarray, np.ndarray],
    other: tuple[np.ndarray, np.ndarray],
    below: np.ndarray,
    least: np.ndarray,
    out: np.ndarray,
) -> None:
    """The innermost loop runs over the owner's other members, where the level below is contiguous."""
    (own_sets, own_rests), (sets, rests), k = owner, other, other[0].shape[1]
    for table in range(len(gains)):
        after = below[table]
        for theirs in range(len(sets)):
            for active in range(gains.shape[1]):
                worst = row(least, active)
                for rest in range(least.shape[1]):
                    worst[rest] = np.inf
                for first in range(k):
                    for second in range(first + 1, k):
                        one, two = gains[table, active, sets[theirs, first]], gains[table, active, sets[theirs, second]]
                        if_first = row(after, rests[theirs, first] * (k - 1) + second - 1)
                        if_second = row(after, rests[theirs, second] * (k - 1) + first)
                        for rest in range(least.shape[1]):
                            a, b = one - if_first[rest], two - if_second[rest]
                            chosen = a if a > b else b
                            worst[rest] = chosen if chosen < worst[rest] else worst[rest]
            for own in range(len(own_sets)):
                for place in range(k):
                    out[table, own * k + place, theirs] = least[own_sets[own, place], own_rests[own, place]]


def _top_level(gains: np.ndarray, k: int) -> np.ndarray:
    """Level k, (N, sets × k, sets), for the side whose members are the rows of `gains`."""
    sides = gains, -gains.swapaxes(1, 2)
    values = np.ascontiguousarray(sides[(k - 1) % 2])
    for level in range(2, k + 1):
        own = np.ascontiguousarray(sides[(k - level) % 2])
        n_own, n_other = own.shape[1:]
        out = np.empty((len(gains), comb(n_own, level) * level, comb(n_other, level)))
        _level(own, _sets(n_own, level), _sets(n_other, level), values, np.empty((n_own, values.shape[2])), out)
        values = out
    return values


def pairing_values(chances: np.ndarray, n_active: int) -> np.ndarray:
    """The owner's return from here, if its member a meets x, and y becomes active.

    Args:
        chances: (N, m, m), from the owner's side, with m at least 2.
        n_active: 1 if the first row is the active member, or m for each in turn.

    Returns:
        (N, n_active, m, m), indexed by a, x and y. Where x is y, it holds nothing of use.
    """
    m, gains = chances.shape[1], 2 * chances - 1
    replies = -gains[:, int(n_active == 1) :].swapaxes(1, 2)
    at_once = max(1, _ENTRIES_AT_ONCE // (m * comb(m, m // 2) ** 2 // 2))
    after = np.concatenate([_top_level(replies[at : at + at_once], m - 1) for at in range(0, len(gains), at_once)])
    # The sets of m − 1 come in the reverse order of the member that they lack.
    after = after.reshape(len(gains), m, m - 1, n_active)[:, ::-1, :, ::-1].transpose(0, 3, 1, 2)
    met, staying = np.indices((m, m))
    return gains[:, :n_active, :, None] - after[:, :, met, np.minimum(staying - (staying > met), m - 2)]

"""These functions number the subsets of a given size in colexicographic order, so that a hand can index an array.

A subset is a rising array. Its number is C(first, 1) + C(second, 2) + ..., whatever set it was drawn from.
"""

from functools import lru_cache
from itertools import combinations
from math import comb

import numpy as np

from throwdown_env.games.pairing.game import MAX_DECK


@lru_cache
def _binomials(k: int) -> np.ndarray:
    # Entries too large to hold are never reached in a game that is small enough to solve.
    return np.array([min(comb(n, k), 2**62) for n in range(MAX_DECK + 1)], np.int64)


@lru_cache
def binomials(largest: int) -> np.ndarray:
    """Return a table whose entry `[k, n]` is C(n, k), for `k` up to `largest`."""
    return np.array([_binomials(k) for k in range(largest + 1)])


def index_of(subsets: np.ndarray) -> np.ndarray:
    """Return the number of each subset along the last axis."""
    index = np.zeros(subsets.shape[:-1], np.int64)
    for place in range(subsets.shape[-1]):
        index += _binomials(place + 1)[subsets[..., place]]
    return index


def index_of_unsorted(subsets: np.ndarray) -> np.ndarray:
    """Return the number of the subset in each row, whose items may lie in any order."""
    columns = list(np.ascontiguousarray(subsets.T))
    if not columns:
        return np.zeros(len(subsets), np.int64)
    # An insertion sort of whole columns at a time beats sorting many short rows.
    for end in range(1, len(columns)):
        for place in range(end, 0, -1):
            left = columns[place - 1]
            right = columns[place]
            columns[place - 1] = np.minimum(left, right)
            columns[place] = np.maximum(left, right)
    return index_of(np.array(columns).T)


@lru_cache(maxsize=64)
def all_subsets(n: int, size: int) -> np.ndarray:
    """Return the subsets of `range(n)` by number, as (C(n, size), size)."""
    subsets = np.array(list(combinations(range(n), size)), np.int64).reshape(comb(n, size), size)
    return subsets[np.argsort(index_of(subsets))]


def _renumbered(items: np.ndarray, removed: np.ndarray) -> np.ndarray:
    """Return each item's place among what is left without the `removed` ones. Both run along the last axis."""
    items = items.astype(np.int64)
    places = items.copy()
    for place in range(removed.shape[-1]):
        places -= removed[..., place, None] < items
    return places


def ways_to_reveal(n: int, hand_size: int, n_revealed: int) -> tuple[np.ndarray, np.ndarray]:
    """List each way to reveal `n_revealed` pieces from each hand of `hand_size` out of `n`.

    Returns:
        Two arrays (hands, ways): the number of the revealed subset, and the number of the rest of the hand, as a subset
        of the `n - n_revealed` pieces that are left.
    """
    hands = all_subsets(n, hand_size)
    revealed_numbers = []
    rest_numbers = []
    for places in all_subsets(hand_size, n_revealed):
        revealed = hands[:, places]
        rest = np.delete(hands, places, 1)
        revealed_numbers.append(index_of(revealed))
        rest_numbers.append(index_of(_renumbered(rest, revealed)))
    return np.stack(revealed_numbers, 1), np.stack(rest_numbers, 1)

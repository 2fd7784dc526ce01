"""Numbering the subsets of a given size, in colexicographic order. A subset is a rising array."""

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
    """`[k, n]` is C(n, k), for `k` up to `largest`."""
    return np.array([_binomials(k) for k in range(largest + 1)])


def index_of(subsets: np.ndarray) -> np.ndarray:
    """The number of each subset along the last axis."""
    index = np.zeros(subsets.shape[:-1], np.int64)
    for place in range(subsets.shape[-1]):
        index += _binomials(place + 1)[subsets[..., place]]
    return index


def index_of_unsorted(subsets: np.ndarray) -> np.ndarray:
    """As `index_of`, for rows in any order."""
    columns = list(np.ascontiguousarray(subsets.T))
    for end in range(1, len(columns)):  # Whole columns at a time, which beats sorting short rows.
        for place in range(end, 0, -1):
            pair = columns[place - 1], columns[place]
            columns[place - 1], columns[place] = np.minimum(*pair), np.maximum(*pair)
    return index_of(np.array(columns).T) if columns else np.zeros(len(subsets), np.int64)


@lru_cache(maxsize=64)
def all_subsets(n: int, size: int) -> np.ndarray:
    """(C(n, size), size): the subsets of `range(n)`, by number."""
    subsets = np.array(list(combinations(range(n), size)), np.int64).reshape(comb(n, size), size)
    return subsets[np.argsort(index_of(subsets))]


def renumbered(items: np.ndarray, gone: np.ndarray) -> np.ndarray:
    """Each item's place among what is left once `gone` is removed. Both run along the last axis."""
    items = items.astype(np.int64)
    places = items.copy()
    for place in range(gone.shape[-1]):
        places -= gone[..., place, None] < items
    return places


def ways_to_give(n: int, size: int, given: int) -> tuple[np.ndarray, np.ndarray]:
    """For each hand of `size` out of `n`, and each way to give up `given` of its pieces:

    the number of the set given up, and the number of the rest as a hand out of what is left.
    """
    hands = all_subsets(n, size)
    gifts, rests = [], []
    for places in all_subsets(size, given):
        gifts.append(index_of(hands[:, places]))
        rests.append(index_of(renumbered(np.delete(hands, places, 1), hands[:, places])))
    return np.stack(gifts, 1), np.stack(rests, 1)

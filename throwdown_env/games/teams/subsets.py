"""The solvers of both games keep a value for each set of members that are left. These functions number those sets."""

from functools import cache
from itertools import combinations
from math import comb

import numpy as np

from throwdown_env.games.teams.table import MAX_MEMBERS

_BINOMIALS = np.array([[comb(n, k) for k in range(MAX_MEMBERS + 1)] for n in range(MAX_MEMBERS)])


@cache
def subsets(n: int, k: int) -> np.ndarray:
    """Return all sets of k of n members, as rising rows (sets, k), in colexicographic order."""
    return np.array(sorted(combinations(range(n), k), key=lambda members: members[::-1]))


def subset_index(members: np.ndarray) -> np.ndarray:
    """Return the row in `subsets` of each rising set (..., k)."""
    k = members.shape[-1]
    return _BINOMIALS[members, np.arange(1, k + 1)].sum(-1)  # the combinatorial number system

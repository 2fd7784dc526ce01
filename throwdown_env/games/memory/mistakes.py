"""Memory's kinds of mistake."""

import numpy as np

from throwdown_env.core.solving import regrets
from throwdown_env.games.memory.game import Memory
from throwdown_env.games.memory.greedy import MATCH, SINGLE, UNSEEN
from throwdown_env.games.memory.solvers.oracle import MemoryOracle
from throwdown_env.games.memory.solvers.positions import IS_NEW, NO_CARD, UP, P, read_rows

KINDS = (
    "missed a known match",
    "left a known pair on the board",
    "should have passed",
    "should not have passed",
    "turned a new card where a known one was safer",
    "turned a known card where a new one was better",
)
_MISSED_MATCH, _LEFT_PAIR, _SHOULD_PASS, _SHOULD_NOT_PASS, _NEW_FOR_KNOWN, _KNOWN_FOR_NEW = range(len(KINDS))


def kinds(game: Memory, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(N, A): the index in `KINDS` of the mistake that each flip would be.

    What a flip's mistake is depends only on what it should have been, so all flips of a row get the same index.
    """
    positions, cells = read_rows(game, rows)
    is_best = regrets(values, MemoryOracle.tolerance) == 0
    match_is_best, new_is_best, single_is_best = (
        (is_best & (cells == kind)).any(1) for kind in (MATCH, UNSEEN, SINGLE)
    )
    is_first, is_new = positions[:, UP] == NO_CARD, positions[:, IS_NEW] != 0
    cases = {
        _MISSED_MATCH: match_is_best,
        _LEFT_PAIR: is_first & (positions[:, P] > 0) & ~single_is_best,
        _KNOWN_FOR_NEW: new_is_best & (is_first | is_new),
        _SHOULD_NOT_PASS: new_is_best,
        _NEW_FOR_KNOWN: is_new,
    }
    return np.repeat(np.select(list(cases.values()), list(cases), _SHOULD_PASS)[:, None], values.shape[1], 1)

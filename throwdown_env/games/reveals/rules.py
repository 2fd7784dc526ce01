"""The order of reveals and pairings, which two games share: its columns in a state row, and its moves.

One seat reveals the *active* piece. The other offers two, and the active piece's owner chooses which it meets. The
other one becomes the active piece, so the roles swap. What a meeting is worth is up to the game.
"""

from typing import Any

import numpy as np

from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.kernels.compiling import as_int64, inlined, small_kernel
from throwdown_env.games.reveals import (
    ACTIVE,
    FIRST_OFFERED_SLOT,
    FIRST_REVEAL,
    HANDS,
    N_REVEALED,
    OFFER,
    OPENING,
    PAIRING,
    PHASE,
    SECOND_REVEAL,
)


@inlined
def _allow(n: int, state: np.ndarray, mask: np.ndarray, reveals: bool, pairings: bool) -> None:
    revealed_at = HANDS + (2 + as_int64(state[MOVER])) * n
    for slot in range(n):
        mask[slot] = reveals & (state[revealed_at + slot] == 0)
    mask[n] = mask[n + 1] = pairings


@inlined
def begin(n: int, state: np.ndarray, mask: np.ndarray, opener: int) -> None:
    """Start a game of n pieces each. It leaves the hands as they are."""
    for column in range(HANDS):
        state[column] = 0
    for column in range(HANDS + 2 * n, HANDS + 5 * n):
        state[column] = 0
    state[MOVER] = opener
    _allow(n, state, mask, True, False)


@inlined
def _reveal(n: int, state: np.ndarray, seat: int, slot: int) -> int:
    """Spend a piece and return it."""
    place = HANDS + seat * n + slot
    state[N_REVEALED] += 1
    state[place + 2 * n] = state[N_REVEALED]
    return as_int64(state[place])


@inlined
def _reveal_last(n: int, state: np.ndarray, seat: int) -> int:
    last_slot = 0
    for slot in range(n):
        last_slot += slot * (state[HANDS + (2 + seat) * n + slot] == 0)
    return _reveal(n, state, seat, last_slot)


def move_kernel(meet: Any, finish: Any) -> Any:
    """A game's `move`, from two inlined kernels. Its `setup` must have `n_pieces`.

    Args:
        meet: `(setup, state, rewards, owner, challenger)`: the active piece, which is `owner`'s, meets the other's.
        finish: `(setup, state, rewards)`, after the last meeting.
    """

    def move(setup: Any, state: np.ndarray, mask: np.ndarray, rewards: np.ndarray, action: int) -> bool:
        if not mask[action]:  # Another thread has moved since the action was checked.
            return False
        n, seat, phase = setup.n_pieces, as_int64(state[MOVER]), state[PHASE]
        if phase == FIRST_REVEAL:
            state[OFFER] = _reveal(n, state, seat, action)
            state[FIRST_OFFERED_SLOT], state[PHASE] = action, SECOND_REVEAL
            mask[action] = 0
            return False
        if phase == SECOND_REVEAL:
            state[OFFER + 1] = _reveal(n, state, seat, action)
            state[MOVER], state[PHASE] = 1 - seat, PAIRING
            _allow(n, state, mask, False, True)
            return False
        if phase == OPENING:
            state[ACTIVE] = _reveal(n, state, seat, action)
            state[MOVER] = seat = 1 - seat
        else:
            chosen = action - n
            state[HANDS + 4 * n + (as_int64(state[N_REVEALED]) >> 1) - 1] = chosen
            meet(setup, state, rewards, seat, as_int64(state[OFFER + chosen]))
            state[ACTIVE] = state[OFFER + 1 - chosen]
        state[PHASE] = FIRST_REVEAL
        is_last = state[N_REVEALED] == 2 * n - 1
        if is_last:  # The last piece of all meets the active one without a decision.
            meet(setup, state, rewards, 1 - seat, _reveal_last(n, state, seat))
            state[OVER] = 1
            finish(setup, state, rewards)
        _allow(n, state, mask, not is_last, False)
        return is_last or phase == PAIRING

    return small_kernel(move)

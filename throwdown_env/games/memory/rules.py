"""The rules of Memory.

For one game: `state` is its row, `mask` the mover's legal actions, and `rewards` is added to, by seat.
"""

import numpy as np

from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.kernels.compiling import inlined, small_kernel
from throwdown_env.core.kernels.rng import below
from throwdown_env.games.memory.state import (
    FACE_SEED,
    FIRST_CELL,
    FLIPS,
    LAST_CELL,
    PAIRS_LEFT,
    POINTS,
    SAW_UNSEEN,
    STALL,
    Setup,
)


@small_kernel
def deal(setup: Setup, state: np.ndarray, mask: np.ndarray, streams: np.ndarray, game: int) -> None:
    for column in range(setup.taken_by + setup.n_cells):
        state[column] = 0
    for cell in range(setup.n_cells):  # Fisher-Yates, filling as it shuffles.
        other = setup.layout + below(streams, game, cell + 1)
        state[setup.layout + cell] = state[other]
        state[other] = cell // 2
        mask[cell] = 1
    starter = below(streams, game, setup.n_seats)
    state[MOVER] = starter if setup.first_player < 0 else setup.first_player
    state[FACE_SEED] = below(streams, game, 2**32)
    state[PAIRS_LEFT] = setup.n_cells // 2


@inlined
def _take_pair(setup: Setup, state: np.ndarray, rewards: np.ndarray, first: int, second: int) -> None:
    seat = state[MOVER]
    state[setup.taken_by + first] = state[setup.taken_by + second] = seat + 1
    state[POINTS + seat] += 1
    state[PAIRS_LEFT] -= 1
    state[STALL] = 0
    if setup.n_seats == 1:
        rewards[0] += 1
    elif setup.pays_margin:
        for other in range(setup.n_seats):
            rewards[other] += 1 if other == seat else -1 / (setup.n_seats - 1)


@inlined
def _miss(setup: Setup, state: np.ndarray, mask: np.ndarray, rewards: np.ndarray, first: int) -> None:
    mask[first] = mask[state[LAST_CELL]] = 1
    state[STALL] = (state[STALL] + 1) * (1 - state[SAW_UNSEEN])
    following = state[MOVER] + 1
    state[MOVER] = 0 if following == setup.n_seats else following
    if setup.n_seats == 1:
        rewards[0] -= 1


@inlined
def _finish(setup: Setup, state: np.ndarray, mask: np.ndarray, rewards: np.ndarray) -> None:
    state[OVER] = 1
    for cell in range(setup.n_cells):
        mask[cell] = 0
    n = setup.n_seats
    if n == 1 or setup.pays_margin:
        return
    most, winners = state[POINTS], 0
    for seat in range(n):
        most = max(most, state[POINTS + seat])
    for seat in range(n):
        winners += state[POINTS + seat] == most
    for seat in range(n):
        rewards[seat] += (n * (state[POINTS + seat] == most) / winners - 1) / (n - 1)


@small_kernel
def move(setup: Setup, state: np.ndarray, mask: np.ndarray, rewards: np.ndarray, cell: int) -> bool:
    """Flip one legal card. Returns false only if nothing was paid and the game goes on."""
    if not mask[cell]:  # Another thread has moved since the action was checked.
        return False
    now = state[FLIPS] + 1
    unseen = state[setup.shown_at + cell] == 0
    state[FLIPS] = state[setup.shown_at + cell] = state[setup.last_flip + state[MOVER]] = now
    state[LAST_CELL] = cell
    mask[cell] = 0
    if now & 1:
        state[FIRST_CELL], state[SAW_UNSEEN] = cell, unseen
        return False
    state[SAW_UNSEEN] |= unseen
    first = state[FIRST_CELL]
    matched = state[setup.layout + first] == state[setup.layout + cell]
    if matched:
        _take_pair(setup, state, rewards, first, cell)
    else:
        _miss(setup, state, mask, rewards, first)
    if state[PAIRS_LEFT] == 0 or state[STALL] == setup.stall_limit:
        _finish(setup, state, mask, rewards)
    return matched or setup.n_seats == 1 or state[OVER] == 1

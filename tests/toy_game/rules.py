"""The rules and the observation, for one state row."""

import numpy as np

from tests.toy_game.game import MOVES, NUMBERS, POINTS
from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.kernels.compiling import small_kernel
from throwdown_env.core.kernels.rng import fraction


@small_kernel
def deal(n: int, state: np.ndarray, mask: np.ndarray, streams: np.ndarray, game: int) -> None:
    for column in range(NUMBERS):
        state[column] = 0
    for action in range(n):
        state[NUMBERS + action], mask[action] = 2 * fraction(streams, game) - 1, 1


@small_kernel
def move(n: int, state: np.ndarray, mask: np.ndarray, rewards: np.ndarray, action: int) -> bool:
    seat, number = int(state[MOVER]), state[NUMBERS + action]
    state[POINTS + seat] += number
    rewards[seat] += number
    rewards[1 - seat] -= number
    state[NUMBERS + action] = mask[action] = 0
    state[MOVES] += 1
    state[MOVER], state[OVER] = 1 - seat, state[MOVES] == n
    return True


@small_kernel
def observe(n: int, state: np.ndarray, seat: int, out: np.ndarray) -> None:
    for action in range(n):
        out[action] = state[NUMBERS + action]
    out[n] = (state[POINTS + seat] - state[POINTS + 1 - seat]) / n

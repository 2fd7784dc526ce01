"""The rules and the observation, for one state row."""

from tests.toy_game.game import MOVES, NUMBERS, POINTS
from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.kernels.compiling import small_kernel
from throwdown_env.core.kernels.rng import fraction


@small_kernel
def deal(n, state, mask, streams, game):
    for column in range(NUMBERS):
        state[column] = 0
    for action in range(n):
        state[NUMBERS + action], mask[action] = 2 * fraction(streams, game) - 1, 1


@small_kernel
def move(n, state, mask, rewards, action):
    seat, number = int(state[MOVER]), state[NUMBERS + action]
    state[POINTS + seat] += number
    rewards[seat] += number
    rewards[1 - seat] -= number
    state[NUMBERS + action] = mask[action] = 0
    state[MOVES] += 1
    state[MOVER], state[OVER] = 1 - seat, state[MOVES] == n
    return True


@small_kernel
def observe(n, state, seat, out):
    for action in range(n):
        out[action] = state[NUMBERS + action]
    out[n] = (state[POINTS + seat] - state[POINTS + 1 - seat]) / n

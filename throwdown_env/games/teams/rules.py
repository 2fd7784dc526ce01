"""Parts of kernels that deal, read and pay from the table. A `setup` has `n_pieces`, `columns` and `fixed_table`."""

from typing import Any

import numpy as np

from throwdown_env.core.kernels.compiling import inlined
from throwdown_env.core.kernels.rng import below


@inlined
def deal_table(setup: Any, state: np.ndarray, streams: np.ndarray, game: int) -> None:
    """Lay the fixed table, or draw each entry from 0.1, 0.2, … 0.9."""
    is_drawn = len(setup.fixed_table) == 0
    for entry in range(setup.n_pieces * setup.n_pieces):
        chance = (1 + below(streams, game, 9)) / 10 if is_drawn else setup.fixed_table[entry]
        state[setup.columns.table + entry] = chance


@inlined
def observed_chance(setup: Any, state: np.ndarray, seat: int, own: int, other: int) -> float:
    """Return the chance of a seat's own member against one of the other's, as rounded in its observation."""
    n = setup.n_pieces
    table = setup.columns.table
    chance = 1 - state[table + other * n + own] if seat else state[table + own * n + other]
    return np.float64(np.float32(chance))


@inlined
def observe_chances(at: Any, state: np.ndarray, seat: int, out: np.ndarray) -> None:
    """Write the part `chances`, with the seat's own members as the rows."""
    n = at.n_pieces
    down = 1 if seat else n  # These are the strides of `player_0`'s rows and columns, as this seat sees them.
    across = n if seat else 1
    for member in range(n):
        for other in range(n):
            chance = state[at.table + member * n + other]
            out[at.chances + member * down + other * across] = 1 - chance if seat else chance


@inlined
def score_pairing(setup: Any, state: np.ndarray, points: int, member: int, other: int) -> float:
    """Add a pairing to the two columns from `points` on, and return its margin for `player_0`, who owns `member`."""
    chance = state[setup.columns.table + member * setup.n_pieces + other]
    state[points] += chance
    state[points + 1] += 1 - chance
    return 2 * chance - 1


@inlined
def pay(setup: Any, state: np.ndarray, rewards: np.ndarray, amount: float) -> None:
    """Pay `player_0` an amount, which `player_1` loses."""
    state[setup.columns.result] += amount
    rewards[0] += amount
    rewards[1] -= amount

"""These functions are inlined into both games' kernels. They deal the table, read it, and pay from it.

A state row keeps the table from the side of `player_0`: its members are the rows, and the entries are their chances.
"""

from typing import Protocol

import numpy as np

from throwdown_env.core.kernels.compiling import inlined
from throwdown_env.core.kernels.rng import below
from throwdown_env.games.teams.table import TableColumns


class TableSetup(Protocol):
    """These kernels need only this much of a game's `Setup`."""

    @property
    def n_pieces(self) -> int: ...

    @property
    def columns(self) -> TableColumns: ...

    @property
    def fixed_table(self) -> np.ndarray:
        """Return the table's entries in one row, which is empty if each game draws its own."""


class TableOffsets(Protocol):
    """These kernels need only this much of a game's `Offsets`."""

    @property
    def n_pieces(self) -> int: ...

    @property
    def table(self) -> int:
        """Return where the table starts in a state row."""

    @property
    def chances(self) -> int:
        """Return where it starts in an observation."""


@inlined
def table_entry(n: int, table_start: int, state: np.ndarray, row: int, column: int) -> float:
    """Return the chance of `player_0`'s member `row` against the member `column`."""
    return state[table_start + row * n + column]


@inlined
def deal_table(setup: TableSetup, state: np.ndarray, streams: np.ndarray, game: int) -> None:
    """Lay the fixed table, or draw each entry from 0.1, 0.2, … 0.9."""
    is_drawn = len(setup.fixed_table) == 0
    for entry in range(setup.n_pieces * setup.n_pieces):
        if is_drawn:
            tenths = 1 + below(streams, game, 9)
            chance = tenths / 10
        else:
            chance = setup.fixed_table[entry]
        state[setup.columns.table + entry] = chance


@inlined
def observed_chance(setup: TableSetup, state: np.ndarray, seat: int, member: int, opponent: int) -> float:
    """Return the chance of a seat's own member against one of the other's, as rounded in its observation.

    So an agent in a kernel chooses as the same agent does from observations.
    """
    n = setup.n_pieces
    table_start = setup.columns.table
    if seat == 0:
        chance = table_entry(n, table_start, state, member, opponent)
    else:
        chance = 1 - table_entry(n, table_start, state, opponent, member)
    return np.float64(np.float32(chance))


@inlined
def observe_chances(offsets: TableOffsets, state: np.ndarray, seat: int, out: np.ndarray) -> None:
    """Write the part `chances`, with the seat's own members as the rows."""
    n = offsets.n_pieces
    row_stride = 1 if seat else n  # `player_1` sees the table transposed.
    column_stride = n if seat else 1
    for row in range(n):
        for column in range(n):
            chance = table_entry(n, offsets.table, state, row, column)
            out[offsets.chances + row * row_stride + column * column_stride] = 1 - chance if seat else chance


@inlined
def score_pairing(setup: TableSetup, state: np.ndarray, points_start: int, row: int, column: int) -> float:
    """Add a pairing's chances to both seats' points in the state row, and return its margin for `player_0`."""
    chance = table_entry(setup.n_pieces, setup.columns.table, state, row, column)
    state[points_start] += chance
    state[points_start + 1] += 1 - chance
    return 2 * chance - 1


@inlined
def pay(setup: TableSetup, state: np.ndarray, rewards: np.ndarray, amount: float) -> None:
    """Pay `player_0` an amount, which `player_1` loses."""
    state[setup.columns.result] += amount
    rewards[0] += amount
    rewards[1] -= amount

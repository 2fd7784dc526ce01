"""This module deals and reads the table in JAX.

The table is kept from both sides, as (seats, n, n), since 1 − p in float32 would not be the engine's entry.
"""

from collections.abc import Mapping, Sequence
from typing import Protocol, TypeVar

import jax.numpy as jnp
import numpy as np

from throwdown_env.core.jax_tools import Array, random_bits
from throwdown_env.games.teams.table import TableGame

Position = TypeVar("Position", bound="_HasChances")


class _HasChances(Protocol):
    """A game's position is a named tuple with the field `chances`."""

    def _replace(self: Position, *, chances: Array) -> Position: ...


def _from_both_sides(table: "Array | list[Sequence[float]]") -> Array:
    """Stack both seats' tables, from a traced array or from a list of rows."""
    if isinstance(table, list):  # NumPy then computes the other side in float64, as the engine does.
        table = np.array(table)
    return jnp.stack([jnp.float32(table), jnp.float32(1 - table.T)])


def dealt_chances(game: TableGame, key: Array) -> Array:
    """Return the fixed table, or draw each entry from 0.1, 0.2, … 0.9."""
    if game.matrix:
        return _from_both_sides(list(game.matrix))
    n = game.n_pieces
    possible_chances = jnp.asarray([tenths / 10 for tenths in range(1, 10)])
    drawn = random_bits(key, n * n).reshape(n, n) % 9
    drawn_for_other_side = 8 - drawn.T
    return possible_chances[jnp.stack([drawn, drawn_for_other_side])]


def lay(game: TableGame, position: Position, given: Mapping[str, Array]) -> Position:
    """Return the position with the `matrix` that the options of `reset` give, as a traced array or as lists."""
    if given.get("matrix") is None:
        return position
    return position._replace(chances=_from_both_sides(given["matrix"]))


def points_of(chances: Array, pairings: Array) -> Array:
    """Return each seat's points. `pairings` is (n, n), with the members of `player_0` as the rows."""
    pairings_by_seat = jnp.stack([pairings, pairings.T])
    return (chances * pairings_by_seat).sum((1, 2))

"""The table in JAX. It is kept from both sides, as (seats, n, n): 1 − p in float32 would not be the engine's entry."""

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np

from throwdown_env.core.jax_tools import Array, random_bits
from throwdown_env.games.teams.table import TableGame


def _from_both_sides(table: Array) -> Array:
    table = np.array(table) if isinstance(table, list) else table
    return jnp.stack([jnp.float32(table), jnp.float32(1 - table.T)])


def dealt_chances(game: TableGame, key: Array) -> Array:
    if game.matrix:
        return _from_both_sides(list(game.matrix))
    n = game.n_pieces
    tenths = random_bits(key, n * n).reshape(n, n) % 9
    return jnp.asarray([each / 10 for each in range(1, 10)])[jnp.stack([tenths, 8 - tenths.T])]


def lay(game: TableGame, position: Any, given: Mapping[str, Any]) -> Any:
    """Return a position that has the field `chances`, with the matrix that the options of `reset` give."""
    if given.get("matrix") is None:
        return position
    return position._replace(chances=_from_both_sides(given["matrix"]))


def points_of(chances: Array, pairings: Array) -> Array:
    """Return each seat's points. `pairings` is (n, n), with the members of `player_0` as the rows."""
    return (chances * jnp.stack([pairings, pairings.T])).sum((1, 2))

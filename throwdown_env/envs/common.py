"""What the environments share."""

from collections.abc import Iterator
from itertools import chain, repeat

import numpy as np
from gymnasium import spaces

from throwdown_env.core.game import Game

_BLOCK_BYTES = 8192  # An array that is kept keeps its block alive.
_LEAST_ROWS = 8  # Fewer do not repay the block.


def flat_space(game: Game) -> spaces.Box:
    return spaces.Box(*game.observation_bounds, (game.layout.size,), np.float32)


def blank_arrays(size: int, dtype: type) -> Iterator[np.ndarray]:
    """Endless new arrays of zeros. Small ones are the rows of a block, at half the cost of allocating each."""
    kind = np.dtype(dtype)
    n_rows = _BLOCK_BYTES // (size * kind.itemsize)
    if n_rows < _LEAST_ROWS:
        return map(np.zeros, repeat(size), repeat(kind))
    return chain.from_iterable(map(np.zeros, repeat((n_rows, size)), repeat(kind)))

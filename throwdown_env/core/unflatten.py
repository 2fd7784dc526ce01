"""Flat observations as named parts."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from throwdown_env.core.registry import resolve_game
from throwdown_env.errors import InputError

# A user's policy calls `unflatten` at every move.
_resolve_once = lru_cache(maxsize=64)(resolve_game)


def unflatten(observations: Any, game: str) -> dict[str, Any]:
    """Split flat observations into their named parts.

    Args:
        observations: An array or a torch tensor of shape (D,) or (..., D), in any view of the game. The dict that
            `observe` returns works too.
        game: A GAME.

    Returns:
        The parts by name, each with the leading axes of `observations` and then its own shape. They are slices, not
        copies. The game's page in the manual lists them.

    Raises:
        InputError: The game is unknown, or none of its views has D entries.
    """
    if isinstance(observations, Mapping):
        observations = observations["observation"]
    if not hasattr(observations, "shape"):
        observations = np.asarray(observations)
    if not observations.shape:
        raise InputError(f"an observation is an array, not {observations!r}")
    return _resolve_once(game).view_of_size(observations.shape[-1]).layout.split(observations)

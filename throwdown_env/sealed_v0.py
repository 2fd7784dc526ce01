"""This module offers the sealed game as a PettingZoo environment, under PettingZoo's usual names.

`sealed_v0.env(**settings)` gives the same `GameEnv` as `td.make("sealed", **settings)`.
Its keywords are the game's settings, `render_mode` and `illegal_action`.
`raw_env` is the same class, since it needs no wrappers.
`sealed_v0.parallel_env(**settings)` is the same game in PettingZoo's parallel API.
"""

from typing import Any

from throwdown_env.envs.aec import env_class
from throwdown_env.envs.parallel import ParallelGameEnv
from throwdown_env.games.sealed import SPEC

env = env_class(SPEC)
raw_env = env


def parallel_env(game: str = SPEC.name, **settings: Any) -> ParallelGameEnv:
    """Make the sealed game as a PettingZoo parallel environment, in which a step is one choice of both seats.

    Args:
        game: A GAME, such as `"sealed-six"`.
        **settings: The game's settings, `render_mode` and `illegal_action`, as for `make`.

    Returns:
        The environment. Call `reset` first.

    Raises:
        ValueError: An argument is invalid.
    """
    return ParallelGameEnv(game, **settings)


__all__ = ["env", "parallel_env", "raw_env"]

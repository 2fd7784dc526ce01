"""This module offers Memory as a PettingZoo AEC environment, under PettingZoo's usual names.

`memory_v0.env(**settings)` gives the same `GameEnv` as `td.make("memory", **settings)`.
Its keywords are the game's settings, `render_mode` and `illegal_action`.
`raw_env` is the same class, since it needs no wrappers.
"""

from throwdown_env.envs.aec import env_class
from throwdown_env.games.memory import SPEC

env = env_class(SPEC)
raw_env = env

__all__ = ["env", "raw_env"]

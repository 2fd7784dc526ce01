"""This module offers the match-up game as a PettingZoo AEC environment, under PettingZoo's usual names.

`matchup_v0.env(**settings)` gives the same `GameEnv` as `td.make("matchup", **settings)`.
Its keywords are the game's settings, `render_mode` and `illegal_action`.
`raw_env` is the same class, since it needs no wrappers.
"""

from throwdown_env.envs.aec import env_class
from throwdown_env.games.matchup import SPEC

env = env_class(SPEC)
raw_env = env

__all__ = ["env", "raw_env"]

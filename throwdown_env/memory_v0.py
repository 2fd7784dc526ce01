"""Memory as a PettingZoo AEC environment: `memory_v0.env(**settings)`."""

from throwdown_env.envs.aec import env_class
from throwdown_env.games.memory import SPEC

env = raw_env = env_class(SPEC)

__all__ = ["env", "raw_env"]

"""Memory as a PettingZoo AEC environment: `memory_v0.env(**settings)`."""

from throwdown_env.envs.aec import MemoryEnv

env = raw_env = MemoryEnv

__all__ = ["env", "raw_env"]

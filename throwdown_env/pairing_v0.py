"""The pairing game as a PettingZoo AEC environment: `pairing_v0.env(**settings)`."""

from throwdown_env.envs.aec import PairingEnv

env = raw_env = PairingEnv

__all__ = ["env", "raw_env"]

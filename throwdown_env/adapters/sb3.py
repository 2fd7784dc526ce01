"""Stable-Baselines3 models as our policies. The environments need no adapter."""

from typing import Any

from throwdown_env.errors import InputTypeError, require_extra

require_extra("train", "The Stable-Baselines3 adapter", "stable_baselines3")

from throwdown_env.adapters.torch import TorchPolicy  # noqa: E402

__all__ = ["as_policy"]


def as_policy(model: Any, deterministic: bool = False) -> TorchPolicy:
    """A MaskablePPO, PPO, A2C or DQN model as a policy that keeps to the legal moves.

    It samples unless `deterministic`. A DQN always takes its best legal move.
    """
    network, name = getattr(model, "policy", None), type(model).__name__
    if hasattr(network, "q_net"):
        return TorchPolicy(model.policy.q_net, True, name, model.device)
    if not hasattr(network, "get_distribution") or hasattr(network, "lstm_actor"):
        raise InputTypeError(f"as_policy takes a MaskablePPO, PPO, A2C or DQN model, not a {name}")

    def logits(observations: Any) -> Any:
        return model.policy.get_distribution(observations).distribution.logits

    return TorchPolicy(logits, deterministic, name, model.device)

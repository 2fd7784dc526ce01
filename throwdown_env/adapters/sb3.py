"""Stable-Baselines3 models as our policies. The environments need no adapter."""

from typing import Any

import numpy as np

from throwdown_env.errors import InputError, InputTypeError, require_extra

require_extra("train", "The Stable-Baselines3 adapter", "stable_baselines3", "sb3_contrib")

import torch  # noqa: E402

from throwdown_env.adapters.torch import TorchPolicy, legal_probabilities  # noqa: E402
from throwdown_env.recurrent import MaskableRecurrentPolicy  # noqa: E402

__all__ = ["as_policy"]


def _fitting(observations: torch.Tensor, network: Any) -> torch.Tensor:
    if observations.shape[1:] != (shape := network.observation_space.shape):
        raise InputError(
            f"the model was made for another game or view: it takes observations of shape {shape}, "
            f"not {tuple(observations.shape[1:])}"
        )
    return observations


class RecurrentTorchPolicy:
    def __init__(self, network: MaskableRecurrentPolicy, deterministic: bool, name: str) -> None:
        self._network, self._deterministic, self.name = network, deterministic, name

    def initial_state(self, n_games: int) -> tuple[np.ndarray, ...]:
        return tuple(part.detach().cpu().numpy() for part in self._network.initial_state(n_games))

    @torch.no_grad()
    def step(self, observations: np.ndarray, masks: np.ndarray, state: Any) -> tuple[np.ndarray, Any]:
        self._network.set_training_mode(False)
        seen = _fitting(torch.tensor(observations, dtype=torch.float32, device=self._network.device), self._network)
        logits, _, after = self._network.step(seen, tuple(map(torch.tensor, state)), np.zeros(len(masks), bool))
        return legal_probabilities(logits, masks, self._deterministic), tuple(part.cpu().numpy() for part in after)


def as_policy(model: Any, deterministic: bool = False) -> TorchPolicy | RecurrentTorchPolicy:
    """A MaskablePPO, MaskableRecurrentPPO, PPO, A2C or DQN model as a policy that keeps to the legal moves.

    It samples unless `deterministic`. A DQN always takes its best legal move.
    """
    network, name = getattr(model, "policy", None), type(model).__name__
    if isinstance(network, MaskableRecurrentPolicy):
        return RecurrentTorchPolicy(network, deterministic, name)
    if hasattr(network, "q_net"):
        return TorchPolicy(lambda seen: model.policy.q_net(_fitting(seen, network)), True, name, model.device)
    if not hasattr(network, "get_distribution") or hasattr(network, "lstm_actor"):
        raise InputTypeError(
            f"as_policy takes a MaskablePPO, MaskableRecurrentPPO, PPO, A2C or DQN model, not a {name}"
        )

    def logits(observations: Any) -> Any:
        return model.policy.get_distribution(_fitting(observations, network)).distribution.logits

    return TorchPolicy(logits, deterministic, name, model.device)

"""Any PyTorch network as one of our policies."""

from collections.abc import Callable

import numpy as np

from throwdown_env.errors import InputError, require_extra

require_extra("torch", "The PyTorch adapter", "torch")

import torch  # noqa: E402

__all__ = ["as_policy"]

Network = Callable[[torch.Tensor], torch.Tensor]


def legal_probabilities(scores: torch.Tensor, masks: np.ndarray, deterministic: bool) -> np.ndarray:
    if scores.shape != masks.shape:
        raise InputError(f"the network returned shape {tuple(scores.shape)}, not one score an action {masks.shape}")
    scores = scores.cpu().double().masked_fill(torch.tensor(masks == 0), -torch.inf)
    if deterministic and not scores.isnan().any():  # NaN is passed on, to be reported.
        return np.eye(masks.shape[1])[scores.argmax(1).numpy()]
    return scores.softmax(1).numpy()


class TorchPolicy:
    def __init__(self, network: Network, deterministic: bool, name: str, device: torch.device | None = None) -> None:
        self._network, self._deterministic, self.name, self._device = network, deterministic, name, device

    @torch.no_grad()
    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        scores = self._network(torch.tensor(observations, dtype=torch.float32, device=self._device))
        return legal_probabilities(scores, masks, self._deterministic)


def as_policy(network: Network, deterministic: bool = False) -> TorchPolicy:
    """A network from observations (N, D) to logits or Q-values (N, A), as a policy over the legal moves."""
    weights = next(network.parameters(), None) if isinstance(network, torch.nn.Module) else None
    return TorchPolicy(network, deterministic, type(network).__name__, None if weights is None else weights.device)

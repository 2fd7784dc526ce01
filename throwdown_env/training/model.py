"""What PPO needs of the network that it trains."""

from typing import Protocol

import numpy as np

from throwdown_env.errors import InputError
from throwdown_env.support.tensor_file import Tensors

ADAM_BETAS, ADAM_EPSILON = (0.9, 0.999), 1e-5


class DivergedError(InputError):
    def __init__(self, message: str = "the network's outputs or weights became NaN or infinite") -> None:
        super().__init__(message)


class Model(Protocol):
    """An actor, a critic and their optimizer. All arrays are float32 and C-contiguous."""

    def forward(self, features: np.ndarray, learning: bool) -> tuple[np.ndarray, np.ndarray]:
        """Unmasked logits (N, C) and values (N,), lent until the next call. With `learning`, `descend` follows."""

    def descend(self, by_logits: np.ndarray, by_values: np.ndarray, learning_rate: float, max_norm: float) -> None:
        """One step of Adam, given the loss's gradients by the last outputs."""

    def actor_weights(self) -> Tensors:
        """A copy, named as in an agent file."""

    def tensors(self) -> Tensors:
        """The weights and the optimizer's state, named as in a checkpoint."""

    def restore(self, tensors: Tensors) -> None: ...

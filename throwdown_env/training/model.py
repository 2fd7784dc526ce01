"""What PPO needs of the network that it trains."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from throwdown_env.core.kernels.compiling import kernel, row
from throwdown_env.core.recipe import Recipe
from throwdown_env.errors import InputError
from throwdown_env.support.files import Tensors

ADAM_BETAS, ADAM_EPSILON = (0.9, 0.999), 1e-5
STATISTICS = ("entropy", "value_loss", "approx_kl")
_MASKED_LOGIT = np.float32(-1e4)  # Its exponential is 0, and it is finite, so their product is 0 too.


class DivergedError(InputError):
    def __init__(self, message: str = "the network's outputs or weights became NaN or infinite") -> None:
        super().__init__(message)


class Steps(NamedTuple):
    """A rollout or a minibatch, with a row for each step."""

    features: np.ndarray
    masks: np.ndarray  # of the choices
    choices: np.ndarray
    log_probabilities: np.ndarray  # of those choices, when they were made
    advantages: np.ndarray
    returns: np.ndarray
    magnet_logs: np.ndarray  # the magnet's log-probabilities of all choices; without a magnet, no columns


class Model(Protocol):
    """An actor, a critic and their optimizer. All arrays of floats are float32."""

    def forward(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Unmasked logits (N, C) and values (N,), lent until the next call."""

    def update(self, steps: Steps, recipe: Recipe, learning_rate: float, entropy_weight: float) -> Sequence[float]:
        """One step of Adam on `torch_model.ppo_loss`. Returns its `STATISTICS`."""

    def actor_weights(self) -> Tensors:
        """A copy, named as in an agent file."""

    def tensors(self) -> Tensors:
        """The weights and the optimizer's state, named as in a checkpoint."""

    def restore(self, tensors: Tensors) -> None: ...


@kernel
def _shift(logits: np.ndarray, masks: np.ndarray, shifted: np.ndarray) -> None:
    for index in range(len(logits)):
        own, mask, out, highest = row(logits, index), row(masks, index), row(shifted, index), np.float32(-np.inf)
        for choice in range(logits.shape[1]):
            out[choice] = own[choice] if mask[choice] else np.float32(-np.inf)
            highest = max(highest, out[choice])
        for choice in range(logits.shape[1]):
            out[choice] = _MASKED_LOGIT if out[choice] - highest < _MASKED_LOGIT else out[choice] - highest


@kernel
def _normalise(shifted: np.ndarray, weights: np.ndarray) -> None:
    for index in range(len(shifted)):
        logs, own, total = row(shifted, index), row(weights, index), np.float32(0)
        for choice in range(shifted.shape[1]):
            total += own[choice]
        scale, offset = np.float32(1) / total, np.log(total)
        for choice in range(shifted.shape[1]):
            own[choice] *= scale
            logs[choice] -= offset


def distribution(logits: np.ndarray, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The softmax over the choices where `masks` is true, and its logarithm: both float32 (N, C)."""
    _shift(logits, masks.view(np.int8), logs := np.empty_like(logits))
    _normalise(logs, probabilities := np.exp(logs))
    return probabilities, logs

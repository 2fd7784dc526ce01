"""A feed-forward learner trains a `Model`, which is an actor, a critic and their optimizer, on `Steps`.

There are two kinds. `mlp.Mlp` runs in NumPy, and trains plain ReLU layers on the CPU. `torch_model.TorchModel` trains
every other feed-forward network, and on every other device.
"""

from typing import NamedTuple, Protocol

import numpy as np

from throwdown_env.core.kernels.compiling import kernel, row
from throwdown_env.core.recipe import Recipe
from throwdown_env.support.files import Tensors

ADAM_BETAS = (0.9, 0.999)
ADAM_EPSILON = 1e-5
_MASKED_LOGIT = np.float32(-1e4)  # Its probability is 0. It is finite, so that p * log(p) is 0 and not NaN.


class Steps(NamedTuple):
    """This is a rollout or a minibatch, with a row for each step."""

    features: np.ndarray
    masks: np.ndarray  # of the choices
    choices: np.ndarray
    log_probabilities: np.ndarray  # of those choices, when they were made
    advantages: np.ndarray
    returns: np.ndarray
    magnet_log_probabilities: np.ndarray  # of all choices; without a magnet, it has no columns


class LossStatistics(NamedTuple):
    """These are means over a minibatch. A run's metrics have them under these names."""

    entropy: float
    value_loss: float
    approx_kl: float  # from the policy that made the choices to the present one


class Model(Protocol):
    """A model is an actor, a critic and their optimizer. All its arrays of floats are float32."""

    def forward(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the unmasked logits (N, C) and the values (N,). The next call may overwrite them."""

    def update(self, steps: Steps, recipe: Recipe, learning_rate: float, entropy_weight: float) -> LossStatistics:
        """Take one step of Adam on PPO's loss over this minibatch."""

    def actor_weights(self) -> Tensors:
        """Return a copy of the actor's weights, named as in an agent file. Of a user's network, return all."""

    def tensors(self) -> Tensors:
        """Return the weights and the optimizer's state, named as in a checkpoint."""

    def restore(self, tensors: Tensors) -> None:
        """Take the weights and the optimizer's state from a checkpoint."""


@kernel
def _shift(all_logits: np.ndarray, masks: np.ndarray, all_shifted: np.ndarray) -> None:
    """Write each logit less its row's highest legal one, but at least `_MASKED_LOGIT`, which masked choices get."""
    n_choices = all_logits.shape[1]
    for index in range(len(all_logits)):
        logits = row(all_logits, index)
        mask = row(masks, index)
        shifted = row(all_shifted, index)
        highest = np.float32(-np.inf)
        for choice in range(n_choices):
            shifted[choice] = logits[choice] if mask[choice] else np.float32(-np.inf)
            highest = max(highest, shifted[choice])
        for choice in range(n_choices):
            difference = shifted[choice] - highest
            # In this form a NaN stays one, so that a network that has diverged is noticed.
            shifted[choice] = _MASKED_LOGIT if difference < _MASKED_LOGIT else difference


@kernel
def _normalise(all_shifted: np.ndarray, all_exponentials: np.ndarray) -> None:
    """Turn shifted logits into log-probabilities, and their exponentials into probabilities, in place."""
    n_choices = all_shifted.shape[1]
    for index in range(len(all_shifted)):
        shifted = row(all_shifted, index)
        exponentials = row(all_exponentials, index)
        total = np.float32(0)
        for choice in range(n_choices):
            total += exponentials[choice]
        scale = np.float32(1) / total
        log_total = np.log(total)
        for choice in range(n_choices):
            exponentials[choice] *= scale
            shifted[choice] -= log_total


def distribution(logits: np.ndarray, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the softmax over the choices where `masks` is true, and its logarithm, both as (N, C) in float32."""
    log_probabilities = np.empty_like(logits)
    _shift(logits, masks.view(np.int8), log_probabilities)
    probabilities = np.exp(log_probabilities)
    _normalise(log_probabilities, probabilities)
    return probabilities, log_probabilities

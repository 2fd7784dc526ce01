"""PPO's loss, as its gradient at a network's outputs. So one loss serves networks in NumPy and in torch."""

from typing import NamedTuple

import numpy as np

from throwdown_env.core.kernels.compiling import kernel, row

STATISTICS = ("entropy", "value_loss", "approx_kl")
_MASKED_LOGIT = np.float32(-1e4)  # Its exponential is 0, and it is finite, so their product is 0 too.


class Targets(NamedTuple):
    """What the loss needs of a rollout, with a row for each step."""

    choices: np.ndarray
    log_probabilities: np.ndarray  # of those choices, when they were made
    advantages: np.ndarray
    returns: np.ndarray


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


@kernel
def _policy_gradient(
    probabilities: np.ndarray,
    logs: np.ndarray,
    choices: np.ndarray,
    slopes: np.ndarray,
    entropy_weight: float,
    out: np.ndarray,
) -> float:
    """`slopes` are the loss's derivatives by the chosen log-probabilities. Returns the sum of the entropies."""
    entropies, weight = 0.0, np.float32(entropy_weight)
    for index in range(len(logs)):
        own, own_logs, gradient, entropy = row(probabilities, index), row(logs, index), row(out, index), np.float32(0)
        for choice in range(logs.shape[1]):
            entropy -= own[choice] * own_logs[choice]
        for choice in range(logs.shape[1]):
            gradient[choice] = own[choice] * (weight * (own_logs[choice] + entropy) - slopes[index])
        gradient[choices[index]] += slopes[index]
        entropies += entropy
    return entropies


def gradients(
    logits: np.ndarray,
    values: np.ndarray,
    masks: np.ndarray,
    targets: Targets,
    clip_range: float,
    entropy_weight: float,
    value_weight: float,
) -> tuple[np.ndarray, np.ndarray, tuple[float, float, float]]:
    """The mean loss's gradients by a minibatch's logits (N, C) and values (N,), and its `STATISTICS`."""
    size, advantages = len(logits), targets.advantages
    if size > 1:
        advantages = advantages - advantages.sum() / size
        advantages /= np.sqrt(advantages @ advantages / (size - 1)) + 1e-8
    probabilities, logs = distribution(logits, masks)
    log_ratios = logs[np.arange(size), targets.choices] - targets.log_probabilities
    ratios = np.exp(log_ratios)
    is_unclipped = np.sign(advantages) * (ratios - 1) <= clip_range
    slopes = advantages * ratios * is_unclipped / -size
    by_logits, errors = np.empty_like(logits), values - targets.returns
    entropy = _policy_gradient(probabilities, logs, targets.choices, slopes, entropy_weight / size, by_logits)
    statistics = entropy / size, float(errors @ errors) / size, float((ratios - 1 - log_ratios).sum()) / size
    return by_logits, errors * (2 * value_weight / size), statistics

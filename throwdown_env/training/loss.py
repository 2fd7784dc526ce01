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
    magnet_logs: np.ndarray  # the magnet's log-probabilities of all choices; without a magnet, no columns


class Weights(NamedTuple):
    """Of the loss's terms."""

    entropy: float
    value: float
    magnet: float  # for the KL divergence of the policy from the magnet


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
    probabilities: np.ndarray, costs: np.ndarray, choices: np.ndarray, slopes: np.ndarray, out: np.ndarray
) -> None:
    """`slopes` are the loss's derivatives by the chosen log-probabilities, and `costs` those by all probabilities."""
    for index in range(len(costs)):
        own, cost, gradient, shift = row(probabilities, index), row(costs, index), row(out, index), slopes[index]
        for choice in range(costs.shape[1]):
            shift += own[choice] * cost[choice]
        for choice in range(costs.shape[1]):
            gradient[choice] = own[choice] * (cost[choice] - shift)
        gradient[choices[index]] += slopes[index]


def gradients(
    logits: np.ndarray,
    values: np.ndarray,
    masks: np.ndarray,
    targets: Targets,
    clip_range: float,
    weights: Weights,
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
    costs = logs * ((weights.entropy + weights.magnet) / size)
    if weights.magnet:
        costs -= targets.magnet_logs * (weights.magnet / size)
    _policy_gradient(probabilities, costs, targets.choices, slopes, by_logits)
    entropy = -float(np.vdot(probabilities, logs))
    statistics = entropy / size, float(errors @ errors) / size, float((ratios - 1 - log_ratios).sum()) / size
    return by_logits, errors * (2 * weights.value / size), statistics

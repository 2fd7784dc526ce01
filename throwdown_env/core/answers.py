"""The probabilities that a user's policy returns are checked here, and a wrong answer gets a message that says why."""

import numpy as np

from throwdown_env.core.kernels import sampling
from throwdown_env.errors import InputError

_MASKED_WEIGHT_TOLERANCE = 1e-6
_SUM_TOLERANCE = 5e-3  # Enough for half precision.


def checked_probabilities(answer: object, masks: np.ndarray, culprit: str) -> np.ndarray:
    """Return a policy's answer as a new float64 array, whose rows sum to 1 over the legal actions.

    Raises:
        InputError: The answer is no such distribution. The message blames `culprit`.
    """
    try:
        numbers = answer.detach().cpu().numpy() if hasattr(answer, "detach") else answer
        weights = np.array(numbers, float, order="C")
    except (TypeError, ValueError):
        raise InputError(f"{culprit} returned a {type(answer).__name__}, not an array of numbers") from None
    if weights.shape != masks.shape:
        raise InputError(f"{culprit} returned probabilities of shape {weights.shape}, not {masks.shape}")
    is_valid = sampling.normalise(weights, np.ascontiguousarray(masks), _MASKED_WEIGHT_TOLERANCE, _SUM_TOLERANCE)
    if not is_valid:
        raise InputError(f"{culprit} {_fault_of(weights, masks)}")
    return weights


def _fault_of(weights: np.ndarray, masks: np.ndarray) -> str:
    """Say why these weights are no distributions over the legal actions."""
    if not np.isfinite(weights).all():
        return "returned probabilities with NaN or infinity"
    if (weights < 0).any():
        return "returned a negative probability"

    on_masked_actions = np.argwhere((weights > _MASKED_WEIGHT_TOLERANCE) & (masks == 0))
    if len(on_masked_actions):
        row, action = on_masked_actions[0]
        return (
            f"gave probability {weights[row, action]:.3g} to the masked action {action}; "
            f"the legal actions are {np.flatnonzero(masks[row]).tolist()}"
        )

    totals = (weights * (masks != 0)).sum(1)
    worst_total = totals[abs(totals - 1).argmax()]
    return f"returned probabilities that sum to {worst_total:.4g}, not 1"

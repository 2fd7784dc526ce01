"""Kernels that check and draw actions. A `stream` is an array of one random stream."""

import numpy as np

from throwdown_env.compiled import kernel
from throwdown_env.games.chance import below, fraction

NONE = -1


@kernel
def first_illegal(masks: np.ndarray, actions: np.ndarray) -> int:
    """The first row whose action is out of range or masked, or `NONE`."""
    for row in range(len(masks)):
        action = np.uint64(actions[row])  # A negative one becomes huge.
        if action >= np.uint64(masks.shape[1]) or not masks[row, action]:
            return row
    return NONE


@kernel
def draw_legal(masks: np.ndarray, stream: np.ndarray, actions: np.ndarray) -> int:
    """Draw each row's action uniformly. Returns the first row that has none, or `NONE`."""
    for row in range(len(masks)):
        mask = masks[row]
        n_legal = 0
        for action in range(len(mask)):
            n_legal += mask[action] != 0
        if n_legal == 0:
            return row
        wanted = below(stream, 0, n_legal)
        passed = chosen = 0
        for action in range(len(mask)):
            passed += mask[action] != 0
            chosen += passed <= wanted
        actions[row] = chosen
    return NONE


@kernel
def draw_weighted(probabilities: np.ndarray, stream: np.ndarray, actions: np.ndarray) -> int:
    """Draw each row's action by its weights. Returns the first row that has none, or `NONE`."""
    for row in range(len(probabilities)):
        weights = probabilities[row]
        total = 0.0
        for weight in weights:
            total += weight
        if not total > 0:
            return row
        # Summed in the same order again, so that rounding cannot lead to an action without weight.
        wanted = fraction(stream, 0) * total
        passed, chosen = 0.0, 0
        for weight in weights:
            passed += weight
            chosen += passed <= wanted
        actions[row] = chosen
    return NONE

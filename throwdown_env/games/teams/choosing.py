"""A deterministic agent takes the first of the actions that it likes about equally."""

import numpy as np

TIE = 2e-6  # the tolerance for chances and sums of them, since an observation has only float32


def first_of_the_best(likings: np.ndarray, masks: np.ndarray, tolerance: float) -> np.ndarray:
    """Return probabilities that pick each row's first legal action within `tolerance` of its best."""
    likings = np.where(masks, likings, -np.inf)
    is_best = likings >= likings.max(1, keepdims=True) - tolerance
    actions = is_best.argmax(1)
    return np.eye(masks.shape[1])[actions]

"""Kernels that check and draw actions. A `stream` is an array of one random stream."""

import numpy as np

from throwdown_env.compiled import inlined, kernel, row
from throwdown_env.games.chance import below, fraction

NONE = -1
_ONES = np.uint64(0x0101010101010101)
_HIGH_BITS = np.uint64(0x8080808080808080)


@kernel
def first_illegal(masks: np.ndarray, actions: np.ndarray) -> int:
    """The first row whose action is out of range or masked, or `NONE`."""
    for index in range(len(masks)):
        action = np.uint64(actions[index])  # A negative one becomes huge.
        if action >= np.uint64(masks.shape[1]) or not masks[index, action]:
            return index
    return NONE


@inlined
def _running_counts(mask: np.ndarray, start: int, n_actions: int, n_readable: int) -> np.uint64:
    """Eight mask entries as one word, whose byte `i` counts the legal actions among the first `i + 1`."""
    word = np.uint64(0)
    if start + 8 <= n_readable:  # Compiles to one load. What lies past this row is cut off below.
        for byte in range(8):
            word |= np.uint64(np.uint8(mask[start + byte])) << np.uint64(8 * byte)
    else:
        for byte in range(n_readable - start):
            word |= np.uint64(np.uint8(mask[start + byte])) << np.uint64(8 * byte)
    return (word & (_ONES >> np.uint64(8 * max(0, start + 8 - n_actions)))) * _ONES


@inlined
def _top_byte(word: np.uint64) -> int:
    return np.int64(word >> np.uint64(56))  # type: ignore[return-value]


@inlined
def _bytes_below(word: np.uint64, limit: int) -> int:
    """How many bytes of `word` are less than `limit`. All are under 128."""
    reaches = ((word | _HIGH_BITS) - np.uint64(limit) * _ONES) & _HIGH_BITS
    return 8 - _top_byte((reaches >> np.uint64(7)) * _ONES)


@kernel
def draw_legal(masks: np.ndarray, stream: np.ndarray, actions: np.ndarray) -> int:
    """Draw each row's action uniformly. Returns the first row that has none, or `NONE`.

    It works on eight actions at a time and without branches, which would be mispredicted.
    """
    n_rows, n_actions = masks.shape
    for index in range(n_rows):
        mask, n_readable = row(masks, index), (n_rows - index) * n_actions
        first = _running_counts(mask, 0, n_actions, n_readable)
        n_legal, start = _top_byte(first), 8
        while start < n_actions:
            n_legal += _top_byte(_running_counts(mask, start, n_actions, n_readable))
            start += 8
        if n_legal == 0:
            return index
        wanted = below(stream, 0, n_legal) + 1
        chosen = _bytes_below(first, min(wanted, 9))
        wanted, start = wanted - _top_byte(first), 8
        while start < n_actions:
            counts = _running_counts(mask, start, n_actions, n_readable)
            chosen += _bytes_below(counts, max(0, min(wanted, 9)))
            wanted, start = wanted - _top_byte(counts), start + 8
        actions[index] = chosen
    return NONE


@kernel
def draw_weighted(probabilities: np.ndarray, stream: np.ndarray, actions: np.ndarray) -> int:
    """Draw each row's action by its weights. Returns the first row that has none, or `NONE`."""
    for index in range(len(probabilities)):
        weights = probabilities[index]
        total = 0.0
        for weight in weights:
            total += weight
        if not total > 0:
            return index
        # Summed in the same order again, so that rounding cannot lead to an action without weight.
        wanted = fraction(stream, 0) * total
        passed, chosen = 0.0, 0
        for weight in weights:
            passed += weight
            chosen += passed <= wanted
        actions[index] = chosen
    return NONE

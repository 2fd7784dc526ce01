"""Kernels that check and draw actions. A `stream` is an array of one random stream."""

from functools import lru_cache
from typing import Any

import numpy as np

from throwdown_env.core.kernels.compiling import flat, inlined, kernel, row, small_kernel
from throwdown_env.core.kernels.rng import fraction, next_bits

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


@kernel
def list_masked(masks: np.ndarray, actions: np.ndarray, ignored: np.ndarray, rows: np.ndarray) -> int:
    """Write into `rows` those not `ignored` whose action is masked. Returns how many; `NONE` if one is out of range."""
    count = 0
    for index in range(len(masks)):
        if np.uint64(actions[index]) >= np.uint64(masks.shape[1]):
            return NONE
        rows[count] = index
        count += (row(masks, index)[actions[index]] | ignored[index]) == 0
    return count


@inlined
def _running_counts(entries: np.ndarray, start: int, last_start: int, ones: np.uint64) -> np.uint64:
    """Eight mask entries as one word, whose byte `i` counts the legal actions among the first `i + 1`."""
    first = min(start, last_start)  # Never read past the end of the masks.
    word = np.uint64(0)
    for byte in range(8):  # Compiles to one load.
        word |= np.uint64(np.uint8(entries[first + byte])) << np.uint64(8 * byte)
    return (word >> np.uint64(8 * (start - first)) & ones) * _ONES


@inlined
def _top_byte(word: np.uint64) -> int:
    return np.int64(word >> np.uint64(56))  # type: ignore[return-value]


@inlined
def _bytes_reaching(word: np.uint64, limit: int) -> int:
    """How many bytes of `word` are at least `limit`. All are under 128."""
    reaching = ((word | _HIGH_BITS) - np.uint64(limit) * _ONES) & _HIGH_BITS
    return _top_byte((reaching >> np.uint64(7)) * _ONES)


@kernel
def _draw_legal(masks: np.ndarray, words: Any, stream: np.ndarray, actions: np.ndarray) -> int:
    entries, last_start, n_actions = flat(masks), masks.size - 8, masks.shape[1]
    for index in range(0, len(actions), 2):  # One draw serves two games.
        bits = next_bits(stream, 0)
        actions[index], actions[min(index + 1, len(actions) - 1)] = bits >> np.uint64(32), bits & np.uint64(2**32 - 1)
    for index in range(len(actions)):
        start, n_legal = index * n_actions, 0
        for word in range(len(words)):
            n_legal += _top_byte(_running_counts(entries, start + 8 * word, last_start, np.uint64(words[word])))
        if n_legal == 0:
            return index
        wanted, chosen = (actions[index] * n_legal >> 32) + 1, 8 * len(words)
        for word in range(len(words)):
            counts = _running_counts(entries, start + 8 * word, last_start, np.uint64(words[word]))
            chosen -= _bytes_reaching(counts, max(0, min(wanted, 9)))
            wanted -= _top_byte(counts)
        actions[index] = chosen
    return NONE


@lru_cache
def _words(n_actions: int) -> Any:
    """A one in each byte that holds an action. Few words go as a tuple, for which Numba unrolls the loops."""
    words = [int(_ONES) >> 8 * max(0, start + 8 - n_actions) for start in range(0, n_actions, 8)]
    return tuple(words) if len(words) <= 2 else np.array(words)


def draw_legal(masks: np.ndarray, stream: np.ndarray, actions: np.ndarray) -> int:
    """Draw each row's action uniformly. Returns the first row that has none, or `NONE`.

    It works on eight actions at a time and without branches, which would be mispredicted.
    """
    if not len(masks):
        return NONE
    if masks.size < 8:
        masks = np.concatenate([masks] * 4)
    return _draw_legal(masks, _words(masks.shape[1]), stream, actions)


@inlined
def _draw_by_weight(weights: np.ndarray, streams: np.ndarray, owner: int) -> int:
    total = 0.0
    for weight in weights:
        total += weight
    if not total > 0:
        return NONE
    # Summed in the same order again, so that rounding cannot lead to an action without weight.
    wanted = fraction(streams, owner) * total
    passed, chosen = 0.0, 0
    for weight in weights:
        passed += weight
        chosen += passed <= wanted
    return chosen


@kernel
def draw_weighted(probabilities: np.ndarray, streams: np.ndarray, owners: np.ndarray, actions: np.ndarray) -> int:
    """Draw each row's action by its weights, from its owner's stream. Returns the first row without one, or `NONE`."""
    for index in range(len(probabilities)):
        actions[index] = _draw_by_weight(probabilities[index], streams, owners[index])
        if actions[index] == NONE:
            return index
    return NONE


@inlined
def _restrict_row(weights: np.ndarray, mask: np.ndarray) -> None:
    kept, barred, n_legal = 0.0, 0.0, 0
    for action in range(len(mask)):
        kept += weights[action] * mask[action]
        barred += weights[action] * (1 - mask[action])
        n_legal += mask[action]
    if n_legal and (barred > 0 or not kept > 0):
        for action in range(len(mask)):
            weights[action] = mask[action] * (weights[action] / kept if kept > 0 else 1 / n_legal)


@kernel
def restrict(probabilities: np.ndarray, masks: np.ndarray) -> None:
    """Move weight on masked actions to the legal ones: in proportion, or evenly where those have none."""
    for index in range(len(masks)):
        _restrict_row(probabilities[index], masks[index])


@small_kernel
def draw_restricted(probabilities: np.ndarray, masks: np.ndarray, stream: np.ndarray) -> int:
    """`restrict` and `draw_weighted`, for a batch of one."""
    _restrict_row(probabilities[0], masks[0])
    return _draw_by_weight(probabilities[0], stream, 0)


@kernel
def normalise(weights: np.ndarray, masks: np.ndarray, most_masked: float, tolerance: float) -> bool:
    """Make each row sum to 1 over its legal actions. Stops with false, at a row that it leaves as it was, if a weight
    is negative, NaN, or masked and above `most_masked`, or if the sum is further from 1 than `tolerance`.
    """
    for index in range(len(masks)):
        own, mask, total, is_sound = row(weights, index), row(masks, index), 0.0, True
        for action in range(masks.shape[1]):
            is_sound &= (own[action] >= 0) & ((own[action] <= most_masked) | (mask[action] != 0))
            total += own[action] * (mask[action] != 0)
        if not (is_sound and abs(total - 1) <= tolerance):
            return False
        for action in range(masks.shape[1]):
            own[action] = own[action] * (mask[action] != 0) / total
    return True

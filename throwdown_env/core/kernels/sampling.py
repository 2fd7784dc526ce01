"""Kernels that check and draw actions. A `stream` is an array of one random stream."""

from functools import lru_cache
from typing import Any

import numpy as np

from throwdown_env.core.kernels.compiling import as_int64, flat, inlined, kernel, row, scratch, small_kernel
from throwdown_env.core.kernels.rng import fraction, next_bits
from throwdown_env.errors import InputError

NONE = -1
_ONES = np.uint64(0x0101010101010101)
_GATHER = np.uint64(0x0102040810204080)  # Times this, the low bits of eight bytes meet in the top byte.
# By such a pattern of eight actions: how many are legal, and which.
_LEGAL = [[bit for bit in range(8) if pattern >> bit & 1] for pattern in range(256)]
_N_LEGAL = np.array([len(each) for each in _LEGAL], np.uint8)
_NTH_LEGAL = np.array([(each + [0] * 8)[:8] for each in _LEGAL], np.uint8).ravel()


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
    """Write into `rows` those whose action is masked. Returns how many, or `NONE` if an action is out of range.

    The `ignored` rows do not count, and their action becomes `NONE`.
    """
    count, highest = 0, np.uint64(0)
    for index in range(len(masks)):
        highest = max(highest, np.uint64(actions[index]))
    if highest >= np.uint64(masks.shape[1]):
        return NONE
    for index in range(len(masks)):
        rows[np.uint64(count)] = index
        count += (row(masks, index)[actions[index]] | ignored[index]) == 0
        actions[index] |= -np.int64(ignored[index])
    return count


@inlined
def _pattern(entries: np.ndarray, start: int, ones: int) -> np.uint64:
    word = np.uint64(0)
    for byte in range(8):  # Compiles to one load.
        word |= np.uint64(np.uint8(entries[start + byte])) << np.uint64(8 * byte)
    return (word & np.uint64(ones)) * _GATHER >> np.uint64(56)


@inlined
def _legal_action(entries: np.ndarray, start: int, words: Any, bits: int) -> int:
    """The one that 32 random bits choose, or `NONE`."""
    n_legal = 0
    for word in range(len(words)):
        n_legal += _N_LEGAL[_pattern(entries, start + 8 * word, words[word])]
    rank, chosen = bits * n_legal >> 32, 0  # `chosen` holds the word, its pattern, and the rank in that.
    for word in range(len(words)):
        pattern = _pattern(entries, start + 8 * word, words[word])
        chosen = max(chosen, word << 11 | as_int64(pattern) << 3 | rank)  # A negative rank loses.
        rank -= _N_LEGAL[pattern]
    return (chosen >> 11 << 3 | _NTH_LEGAL[np.uint64(chosen & 2047)]) if n_legal else NONE


@kernel
def _draw_legal(masks: np.ndarray, words: Any, stream: np.ndarray, actions: np.ndarray) -> int:
    entries, n_actions, lowest = flat(masks), masks.shape[1], 0
    # Words are read whole, so the last rows are read from a copy with room behind it.
    n_safe, tail = max(0, len(actions) - (n_actions + 6) // n_actions), scratch(n_actions + 16, np.int8)
    for entry in range((len(actions) - n_safe) * n_actions):
        tail[entry] = entries[n_safe * n_actions + entry]
    bits = np.uint64(0)
    for index in range(len(actions)):
        if not index & 1:  # One draw serves two games.
            bits = next_bits(stream, 0)
        half = as_int64(bits >> np.uint64(0 if index & 1 or index + 1 == len(actions) else 32)) & 2**32 - 1
        source, place = (entries, index) if index < n_safe else (tail, index - n_safe)
        actions[index] = action = _legal_action(source, place * n_actions, words, half)
        lowest = min(lowest, action)
    return lowest


@lru_cache
def _words(n_actions: int) -> Any:
    """A one in each byte that holds an action. Few words go as a tuple, for which Numba unrolls the loops."""
    words = [int(_ONES) >> 8 * max(0, start + 8 - n_actions) for start in range(0, n_actions, 8)]
    return tuple(words) if len(words) <= 2 else np.array(words)


def draw_legal(masks: np.ndarray, stream: np.ndarray, actions: np.ndarray) -> int:
    """Draw each row's action uniformly. Returns the first row that has none, or `NONE`.

    It works on eight actions at a time and without branches, which would be mispredicted.
    """
    return int(actions.argmin()) if _draw_legal(masks, _words(masks.shape[1]), stream, actions) else NONE


@inlined
def by_weight(weights: np.ndarray, n_actions: int, drawn: float) -> int:
    """The action that a fraction chooses, or `NONE` if none has weight."""
    total = 0.0
    for action in range(n_actions):
        total += weights[action]
    if not total > 0:
        return NONE
    # Summed in the same order again, so that rounding cannot lead to an action without weight.
    passed, chosen = 0.0, 0
    for action in range(n_actions):
        passed += weights[action]
        chosen += passed <= drawn * total
    return chosen


@kernel
def draw_weighted(weights: np.ndarray, streams: np.ndarray, owners: np.ndarray, actions: np.ndarray) -> int:
    """Draw each row's action by its weights, from its owner's stream. Returns the first row without one, or `NONE`."""
    for index in range(len(weights)):
        actions[index] = by_weight(weights[index], weights.shape[1], fraction(streams, owners[index]))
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
    return by_weight(probabilities[0], masks.shape[1], fraction(stream, 0))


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


@kernel
def _softmax(logits: np.ndarray, masks: np.ndarray) -> None:
    """In place, over the legal actions."""
    for index in range(len(masks)):
        own, mask = row(logits, index), row(masks, index)
        highest, total = -np.inf, 0.0
        for action in range(masks.shape[1]):
            highest = max(highest, own[action]) if mask[action] else highest
        for action in range(masks.shape[1]):
            own[action] = np.exp(own[action] - highest) if mask[action] else 0.0
            total += own[action]
        for action in range(masks.shape[1]):
            own[action] /= total


def masked_softmax(logits: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """float64 (N, A), with no weight where `masks` is 0."""
    if masks.shape != logits.shape:
        raise InputError(f"the masks must have shape {logits.shape}, not {masks.shape}")
    _softmax(weights := np.array(logits, float, order="C"), np.ascontiguousarray(masks != 0).view(np.int8))
    return weights

"""These kernels check and draw actions. A `stream` is an array of one random stream."""

from functools import lru_cache

import numpy as np

from throwdown_env.core.kernels.compiling import as_int64, flat, inlined, kernel, row, scratch, small_kernel
from throwdown_env.core.kernels.rng import fraction, next_bits
from throwdown_env.errors import InputError

NONE = -1  # In place of an action, a row or a count, it says that there is none. Each function says when.


@kernel
def first_illegal(masks: np.ndarray, actions: np.ndarray) -> int:
    """Return the first row whose action is out of range or masked, or else `NONE`."""
    for index in range(len(masks)):
        action = np.uint64(actions[index])  # A negative one becomes huge.
        if action >= np.uint64(masks.shape[1]) or not masks[index, action]:
            return index
    return NONE


@kernel
def list_masked(masks: np.ndarray, actions: np.ndarray, ignored: np.ndarray, rows: np.ndarray) -> int:
    """Write into `rows` those whose action is masked. Return how many, or `NONE` if an action is out of range.

    The `ignored` rows do not count, and their action becomes `NONE`.
    """
    highest = np.uint64(0)
    for index in range(len(masks)):
        highest = max(highest, np.uint64(actions[index]))  # A negative one becomes huge.
    if highest >= np.uint64(masks.shape[1]):
        return NONE
    # This is written for the processor, without branches: every row is listed, and stays only if the count moves on.
    count = 0
    for index in range(len(masks)):
        rows[np.uint64(count)] = index
        is_fine = row(masks, index)[actions[index]] | ignored[index]
        count += is_fine == 0
        none_if_ignored = -np.int64(ignored[index])  # `NONE` has all bits set.
        actions[index] |= none_if_ignored
    return count


# Uniform draws are written for the processor: without branches, which would be mispredicted, and on eight actions at a
# time. A *word* is eight bytes of a mask, and its *pattern* has a bit for each of them. A *rank* counts legal actions.

_ONE_IN_EACH_BYTE = 0x0101010101010101
_GATHER = np.uint64(0x0102040810204080)  # Times this, the low bits of eight bytes meet in the top byte.
_RANK_BITS = 3
_NTH_LEGAL_BITS = 8 + _RANK_BITS  # An index into `_NTH_LEGAL` is a pattern and then a rank.
_NTH_LEGAL_MASK = 2**_NTH_LEGAL_BITS - 1
_LOW_HALF = 2**32 - 1

WordFilters = tuple[int, ...] | np.ndarray  # For each word of a row: a one in each byte that holds one of its actions.


def _pattern_tables() -> tuple[np.ndarray, np.ndarray]:
    """Return, by pattern, how many actions are legal; and by pattern and rank, which of the eight has that rank."""
    n_legal = np.zeros(256, np.uint8)
    nth_legal = np.zeros((256, 8), np.uint8)
    for pattern in range(256):
        legal = [bit for bit in range(8) if (pattern >> bit) & 1]
        n_legal[pattern] = len(legal)
        nth_legal[pattern, : len(legal)] = legal
    return n_legal, nth_legal.ravel()


_N_LEGAL, _NTH_LEGAL = _pattern_tables()


@inlined
def _pattern(entries: np.ndarray, start: int, word_filter: int) -> np.uint64:
    """Return the pattern of the word that begins at this entry."""
    word = np.uint64(0)
    for byte in range(8):  # This compiles to one load.
        word |= np.uint64(np.uint8(entries[start + byte])) << np.uint64(8 * byte)
    low_bits = word & np.uint64(word_filter)
    return (low_bits * _GATHER) >> np.uint64(56)


@inlined
def _legal_action(entries: np.ndarray, start: int, filters: WordFilters, bits: int) -> int:
    """Return the legal action that 32 random bits choose in the mask at `start`, or `NONE` if it has none."""
    n_legal = 0
    for word in range(len(filters)):
        n_legal += _N_LEGAL[_pattern(entries, start + 8 * word, filters[word])]
    rank = (bits * n_legal) >> 32
    # The action lies in the last word at which the rank is not yet negative. To find that with `max` alone, a word's
    # number, its pattern and the rank go into one key, which a negative rank makes negative.
    # A rank of 8 or more spills into the key's other parts. That is harmless, as it then loses to a later word's key.
    best_key = 0
    for word in range(len(filters)):
        pattern = _pattern(entries, start + 8 * word, filters[word])
        key = (word << _NTH_LEGAL_BITS) | (as_int64(pattern) << _RANK_BITS) | rank
        best_key = max(best_key, key)
        rank -= _N_LEGAL[pattern]
    chosen_word = best_key >> _NTH_LEGAL_BITS
    place_in_word = _NTH_LEGAL[np.uint64(best_key & _NTH_LEGAL_MASK)]
    action = (8 * chosen_word) | place_in_word
    return action if n_legal else NONE


@kernel
def _draw_uniformly(masks: np.ndarray, filters: WordFilters, stream: np.ndarray, actions: np.ndarray) -> int:
    """Draw each row's action. Return `NONE` if some row has no legal action, and else 0."""
    entries = flat(masks)
    n_rows = len(actions)
    n_actions = masks.shape[1]
    # A word may reach 7 bytes beyond its row. So the last rows are read from a copy with room behind it.
    n_rows_in_7_bytes = (n_actions + 6) // n_actions  # 7 / n_actions, rounded up
    n_safe_rows = max(0, n_rows - n_rows_in_7_bytes)
    tail = scratch(n_actions + 16, np.int8)  # Those rows have at most `n_actions + 6` bytes, and 7 more are read.
    for entry in range((n_rows - n_safe_rows) * n_actions):
        tail[entry] = entries[n_safe_rows * n_actions + entry]

    bits = np.uint64(0)
    lowest_action = 0
    for index in range(n_rows):
        # One draw serves two rows: first its high half, then its low half. A last row on its own takes the low half.
        is_second = index & 1
        if not is_second:
            bits = next_bits(stream, 0)
        shift = 0 if is_second or index + 1 == n_rows else 32
        half = as_int64(bits >> np.uint64(shift)) & _LOW_HALF
        if index < n_safe_rows:
            source = entries
            source_row = index
        else:
            source = tail
            source_row = index - n_safe_rows
        action = _legal_action(source, source_row * n_actions, filters, half)
        actions[index] = action
        lowest_action = min(lowest_action, action)
    return lowest_action


@lru_cache
def _word_filters(n_actions: int) -> WordFilters:
    filters = []
    for start in range(0, n_actions, 8):
        n_bytes_beyond_the_row = max(0, start + 8 - n_actions)
        filters.append(_ONE_IN_EACH_BYTE >> (8 * n_bytes_beyond_the_row))
    if len(filters) <= 2:  # Numba unrolls the loops over a tuple.
        return tuple(filters)
    return np.array(filters)


def draw_legal(masks: np.ndarray, stream: np.ndarray, actions: np.ndarray) -> int:
    """Draw each row's action uniformly from its legal ones. Return the first row that has none, or else `NONE`."""
    lowest_action = _draw_uniformly(masks, _word_filters(masks.shape[1]), stream, actions)
    if lowest_action == NONE:
        return int(actions.argmin())
    return NONE


@inlined
def by_weight(weights: np.ndarray, n_actions: int, drawn: float) -> int:
    """Return the action that a fraction chooses, or `NONE` if none has weight."""
    total = 0.0
    for action in range(n_actions):
        total += weights[action]
    if not total > 0:  # It may be NaN.
        return NONE
    # The weights are summed in the same order again, so that rounding cannot lead to an action without weight.
    # For the processor, the actions below the threshold are counted, which needs no branch.
    threshold = drawn * total
    running_total = 0.0
    n_below = 0
    for action in range(n_actions):
        running_total += weights[action]
        n_below += running_total <= threshold
    return n_below


@kernel
def draw_weighted(weights: np.ndarray, streams: np.ndarray, owners: np.ndarray, actions: np.ndarray) -> int:
    """Draw each row's action by its weights, from its owner's stream. Return the first row without one, or `NONE`."""
    for index in range(len(weights)):
        drawn = fraction(streams, owners[index])
        actions[index] = by_weight(weights[index], weights.shape[1], drawn)
        if actions[index] == NONE:
            return index
    return NONE


@inlined
def _restrict_row(weights: np.ndarray, mask: np.ndarray) -> None:
    legal_weight = 0.0
    masked_weight = 0.0
    n_legal = 0
    for action in range(len(mask)):
        legal_weight += weights[action] * mask[action]
        masked_weight += weights[action] * (1 - mask[action])
        n_legal += mask[action]
    has_legal_weight = legal_weight > 0
    if n_legal and (masked_weight > 0 or not has_legal_weight):
        for action in range(len(mask)):
            share = weights[action] / legal_weight if has_legal_weight else 1 / n_legal
            weights[action] = mask[action] * share


@kernel
def restrict(probabilities: np.ndarray, masks: np.ndarray) -> None:
    """Move weight on masked actions to the legal ones: in proportion, or evenly where those have none."""
    for index in range(len(masks)):
        _restrict_row(probabilities[index], masks[index])


@small_kernel
def draw_restricted(probabilities: np.ndarray, masks: np.ndarray, stream: np.ndarray) -> int:
    """Do `restrict` and `draw_weighted` for a batch of one, and return the action."""
    _restrict_row(probabilities[0], masks[0])
    return by_weight(probabilities[0], masks.shape[1], fraction(stream, 0))


@kernel
def normalise(weights: np.ndarray, masks: np.ndarray, most_masked: float, tolerance: float) -> bool:
    """Make each row sum to 1 over its legal actions, and tell whether all rows were sound.

    It stops at the first row that is not, and leaves that as it was. A row is unsound if a weight is negative, NaN, or
    masked and above `most_masked`, or if the sum is further from 1 than `tolerance`.
    """
    for index in range(len(masks)):
        row_weights = row(weights, index)
        mask = row(masks, index)
        total = 0.0
        is_sound = True
        for action in range(masks.shape[1]):  # This is written for the processor, without branches.
            weight = row_weights[action]
            is_legal = mask[action] != 0
            is_sound &= (weight >= 0) & ((weight <= most_masked) | is_legal)
            total += weight * is_legal
        if not (is_sound and abs(total - 1) <= tolerance):
            return False
        for action in range(masks.shape[1]):
            is_legal = mask[action] != 0
            row_weights[action] = row_weights[action] * is_legal / total
    return True


@inlined
def write_softmax(logits: np.ndarray, mask: np.ndarray, n_actions: int, probabilities: np.ndarray) -> None:
    """Write the softmax of one row of logits over its legal actions."""
    highest = -np.inf
    for action in range(n_actions):
        if mask[action]:
            highest = max(highest, logits[action])
    total = 0.0
    for action in range(n_actions):
        probabilities[action] = np.exp(logits[action] - highest) if mask[action] else 0.0
        total += probabilities[action]
    for action in range(n_actions):
        probabilities[action] /= total


@kernel
def _softmax(logits: np.ndarray, masks: np.ndarray) -> None:
    """Turn each row of logits into probabilities of its legal actions, in place."""
    for index in range(len(masks)):
        write_softmax(row(logits, index), row(masks, index), masks.shape[1], row(logits, index))


def masked_softmax(logits: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """Return the softmax of each row, as float64 (N, A), with no weight where `masks` is 0."""
    if masks.shape != logits.shape:
        raise InputError(f"the masks must have shape {logits.shape}, not {masks.shape}")
    probabilities = np.array(logits, float, order="C")
    is_legal = np.ascontiguousarray(masks != 0)
    _softmax(probabilities, is_legal.view(np.int8))
    return probabilities

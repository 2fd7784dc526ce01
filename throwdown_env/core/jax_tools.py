"""The games' rules in JAX share these tools. Only `adapters.jax` leads here, so nothing else needs JAX.

On a CPU, XLA is slow with short rows and fast with one number for each game. So a row of flags is kept as *words*:
uint32 with 32 flags each, the lowest bit first. In a small game that is one number.
"""

from collections.abc import Iterable, Mapping
from math import ceil, prod
from typing import TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from throwdown_env.core.game import Layout

Array: TypeAlias = jax.Array

_WORD_BITS = 32
_WORD_HALVES = np.array([0x0000FFFF, 0xFFFF0000], np.uint32)
_MOST_RANKED_BY_COUNTING = 64

# Threefry-2x32 with 20 rounds (Salmon et al., 2011), in five blocks of four.
_THREEFRY_PARITY = np.uint32(0x1BD11BDA)
_ROTATIONS_OF_ODD_BLOCKS = (13, 15, 26, 6)
_ROTATIONS_OF_EVEN_BLOCKS = (17, 29, 16, 24)


def one_hot(index: Array, size: int) -> Array:
    """Return `size` bools, of which the one at `index` is true. A negative index makes all of them false."""
    return jnp.asarray(index)[..., None] == jnp.arange(size)


def pick(values: Array, index: Array) -> Array:
    """Return `values[index]`, or 0 for a negative index. Under `vmap` this is far faster on a CPU than a gather."""
    if len(values) == 2:  # For more, such a chain is slower than the sum.
        unless_first = jnp.where(index == 1, values[1], jnp.zeros_like(values[0]))
        return jnp.where(index == 0, values[0], unless_first)
    other_axes = (1,) * (values.ndim - 1)
    is_chosen = one_hot(index, len(values)).reshape(-1, *other_axes)
    if values.dtype == bool:
        return (values & is_chosen).any(0)
    return jnp.where(is_chosen, values, 0).sum(0, dtype=values.dtype)


def _n_words(n_flags: int) -> int:
    return ceil(n_flags / _WORD_BITS)


def no_flags(size: int) -> Array:
    """Return the words of `size` flags that are all clear."""
    return jnp.zeros(_n_words(size), jnp.uint32)


def flag(index: Array, size: int) -> Array:
    """Return `one_hot(index, size)` as words."""
    index = jnp.asarray(index, jnp.int32)
    return _flag_in(index[..., None], jnp.arange(_n_words(size)))


def _flag_in(index: Array, word_number: Array) -> Array:
    """Return the word of this number, in a row that has only the flag at `index` set."""
    is_in_word = (index >> 5) == word_number  # The shift and the mask divide by 32.
    bit = index & 31
    return is_in_word.astype(jnp.uint32) << bit.astype(jnp.uint32)


def union(words: Array, axis: int = 0) -> Array:
    """Return the flags that are set in any of the words along this axis."""
    return jax.lax.reduce(words, np.uint32(0), jax.lax.bitwise_or, (axis,))


def _computed_once(words: Array) -> Array:
    """Return the same words, and keep XLA from computing them anew for each entry that is made from them.

    XLA keeps the result of a reduction. So each word is split into its halves, and joined again by one.
    """
    halves = words[..., None] & _WORD_HALVES
    return union(halves, words.ndim)


def flag_rows(indexes: Array, size: int) -> Array:
    """Return `one_hot(indexes, size).ravel()` as words."""
    n_rows = len(indexes)
    if n_rows == 0:
        return no_flags(0)
    places = jnp.where(indexes < 0, -1, jnp.arange(n_rows) * size + indexes)  # of each row's flag, among all flags
    n_words = _n_words(n_rows * size)
    word_numbers = np.arange(n_words)[:, None]
    # For each word, gather the places of the rows that reach into it.
    if n_words == 1 or (_WORD_BITS % size == 0 and n_rows * size % _WORD_BITS == 0):  # All words have as many rows.
        places_by_word = places.reshape(n_words, -1)
    else:
        # Rows may reach in from both sides. One too many is harmless, since `_flag_in` drops a place outside the word,
        # and so is a repeated one.
        first_rows = _WORD_BITS * word_numbers // size
        most_rows_in_a_word = (_WORD_BITS - 1) // size + 2
        rows_by_word = np.minimum(first_rows + np.arange(most_rows_in_a_word), n_rows - 1)
        places_by_word = places[rows_by_word]
    return union(_flag_in(places_by_word, word_numbers), 1)


def packed(flags: Array) -> Array:
    """Turn bools into words."""
    indexes = jnp.ravel(flags).astype(jnp.int32) - 1  # Each is a row of one flag: 0 sets it, and -1 does not.
    return flag_rows(indexes, 1)


def unpacked(words: Array, size: int) -> Array:
    """Turn words into their first `size` bools."""
    shifts = jnp.arange(min(size, _WORD_BITS), dtype=jnp.uint32)
    bits = (_computed_once(words)[:, None] >> shifts) & 1
    return bits.ravel()[:size] == 1


def count_flags(words: Array) -> Array:
    return jax.lax.population_count(words).sum(dtype=jnp.int32)


def joined(parts: Iterable[tuple[Array, int]]) -> Array:
    """Join rows of flags end to end. Each part is words and their number of flags.

    A part must have no more words than its flags need, and no bit set beyond them.
    """
    pieces = []  # of the result, each of some full words
    open_word = jnp.zeros(1, jnp.uint32)  # the last word so far, which has room left
    n_used_bits = 0  # of the open word
    for part, n_flags in parts:
        if n_flags == 0:
            continue
        words = jnp.atleast_1d(part).astype(jnp.uint32)
        # Each word moves up past the used bits, and what falls out of it is carried into the next.
        kept = words << n_used_bits
        carried = words >> (_WORD_BITS - n_used_bits) if n_used_bits else 0 * words
        first_word = open_word | kept[:1]
        later_words = kept[1:] | carried[:-1]
        n_full_words, n_used_bits = divmod(n_used_bits + n_flags, _WORD_BITS)
        if n_full_words == 0:
            open_word = first_word
            continue
        pieces += [first_word, later_words[: n_full_words - 1]]
        # If all of the moved words are full, only what fell out of the last is left. Otherwise that word has room.
        open_word = carried[-1:] if n_full_words == len(words) else later_words[-1:]
    if n_used_bits:
        pieces.append(open_word)
    return jnp.concatenate([_computed_once(piece) for piece in pieces if len(piece)])


def flattened(layout: Layout, parts: Mapping[str, Array]) -> Array:
    """Make the observation, from the words of at least those parts that the layout has."""
    words = joined((parts[name], prod(shape)) for name, shape in layout.shapes.items())
    return unpacked(words, layout.size).astype(jnp.float32)


def _threefry(key_words: tuple[Array, Array, Array], counter: int) -> Array:
    """Return the 32 bits that JAX's usual generator gives for this counter."""
    left = key_words[0]
    right = key_words[1] + counter
    for block in range(1, 6):
        rotations = _ROTATIONS_OF_ODD_BLOCKS if block % 2 else _ROTATIONS_OF_EVEN_BLOCKS
        for rotation in rotations:
            left = left + right
            rotated = (right << rotation) | (right >> (32 - rotation))
            right = rotated ^ left
        left = left + key_words[block % 3]
        right = right + key_words[(block + 1) % 3] + block
    return left ^ right


def _two_seeds(key: Array) -> list[Array]:
    """Return the numbers of `jax.random.bits(key, (2,))`.

    On a CPU, JAX computes its usual generator in a loop that XLA cannot fuse. So that one is written out here.
    """
    is_usual_generator = jax.config.jax_threefry_partitionable and "threefry2x32" in str(jax.random.key_impl(key))
    if not is_usual_generator:
        bits = jax.random.bits(key, (2,))
        return [bits[0], bits[1]]
    first, second = jax.random.key_data(key)
    key_words = (first, second, first ^ second ^ _THREEFRY_PARITY)
    return [_computed_once(_threefry(key_words, counter)) for counter in range(2)]


def random_bits(key: Array, count: int) -> Array:
    """Draw `count` random numbers, as uint32. They all differ, since each step of the hash can be undone.

    `auto_reset` deals at every step, where a call of JAX's generator for each number would cost more than the rules do.
    So the key only seeds a counter-based hash: two keyed rounds of MurmurHash3's finaliser.
    """
    mixed = jnp.arange(count, dtype=jnp.uint32) * np.uint32(0x9E3779B9)
    for seed in _two_seeds(key):
        mixed += seed
        mixed = (mixed ^ (mixed >> 16)) * np.uint32(0x85EBCA6B)
        mixed = (mixed ^ (mixed >> 13)) * np.uint32(0xC2B2AE35)
        mixed ^= mixed >> 16
    return _computed_once(mixed)


def ranks(values: Array) -> Array:
    """Return each value's place among those on its last axis, which must differ.

    The ranks of `random_bits` are a uniform permutation.
    """
    if values.shape[-1] > _MOST_RANKED_BY_COUNTING:
        return values.argsort(-1).argsort(-1).astype(jnp.int32)
    # A sort is slow on a CPU, and so is a sum of wider numbers.
    is_above = values[..., None] > values[..., None, :]
    return is_above.sum(-1, dtype=jnp.int8).astype(jnp.int32)


def uniform_over(mask: Array) -> Array:
    """Return equal probabilities for the legal actions, or zeros if there are none."""
    return mask / jnp.maximum(mask.sum(), 1)


def first_of_the_best(likings: Array, mask: Array, tolerance: float = 0) -> Array:
    """Return probabilities that choose the first legal action whose liking is within `tolerance` of the highest.

    With an empty mask they choose action 0.
    """
    legal_likings = jnp.where(mask, likings, -jnp.inf)
    is_among_best = legal_likings >= legal_likings.max() - tolerance
    return one_hot(is_among_best.argmax(), len(mask)).astype(jnp.float32)

"""What the games' rules in JAX share. Only `adapters.jax` leads here, so the core imports no JAX.

On a CPU, XLA is slow with short rows and fast with one number for each game. So a row of flags is kept as *words*:
uint32 with 32 flags each, the lowest bit first. In a small game that is one number.
"""

from collections.abc import Iterable, Mapping
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from throwdown_env.core.game import Layout

Array = Any


def one_hot(index: Array, size: int) -> Array:
    """All false for a negative index."""
    return jnp.asarray(index)[..., None] == jnp.arange(size)


def pick(values: Array, index: Array) -> Array:
    """`values[index]`, and 0 for a negative one. Under `vmap` this is far faster on a CPU than a gather."""
    if len(values) == 2:  # For more, such a chain is slower than the sum.
        return jnp.where(index == 0, values[0], jnp.where(index == 1, values[1], jnp.zeros_like(values[0])))
    chosen = one_hot(index, len(values)).reshape(-1, *[1] * (values.ndim - 1))
    return (values & chosen).any(0) if values.dtype == bool else jnp.where(chosen, values, 0).sum(0, dtype=values.dtype)


def no_flags(size: int) -> Array:
    return jnp.zeros(-(-size // 32), jnp.uint32)


def flag(index: Array, size: int) -> Array:
    """`one_hot` as words."""
    return _flag_in(jnp.asarray(index, jnp.int32)[..., None], jnp.arange(len(no_flags(size))))


def _flag_in(index: Array, word: Array) -> Array:
    return (index >> 5 == word).astype(jnp.uint32) << (index & 31).astype(jnp.uint32)


def union(words: Array, axis: int = 0) -> Array:
    return jax.lax.reduce(words, np.uint32(0), jax.lax.bitwise_or, (axis,))


def _computed_once(words: Array) -> Array:
    """XLA would compute them anew for each entry that is made from them. It keeps the result of a reduction."""
    return union(words[..., None] & np.array([0xFFFF, 0xFFFF0000], np.uint32), words.ndim)


def flag_rows(indexes: Array, size: int) -> Array:
    """`one_hot(indexes, size).ravel()` as words."""
    if not (count := len(indexes)):
        return no_flags(0)
    places, words = jnp.where(indexes < 0, -1, jnp.arange(count) * size + indexes), np.arange(-(-count * size // 32))
    if len(words) == 1 or count * size % 32 == 0 == 32 % size:
        places = places.reshape(len(words), -1)
    else:  # The rows that reach into each word.
        places = places[np.minimum(32 * words[:, None] // size + np.arange(31 // size + 2), count - 1)]
    return union(_flag_in(places, words[:, None]), 1)


def packed(flags: Array) -> Array:
    return flag_rows(jnp.ravel(flags).astype(jnp.int32) - 1, 1)


def unpacked(words: Array, size: int) -> Array:
    return (_computed_once(words)[:, None] >> jnp.arange(min(size, 32), dtype=jnp.uint32) & 1).ravel()[:size] == 1


def count_flags(words: Array) -> Array:
    return jax.lax.population_count(words).sum(dtype=jnp.int32)


def joined(parts: Iterable[tuple[Array, int]]) -> Array:
    """Words, each with their number of flags, one after the other. Flags beyond that number must be clear."""
    full, last, shift = [], jnp.zeros(1, jnp.uint32), 0
    for words, size in parts:
        if not size:
            continue
        words, n_full = jnp.atleast_1d(words).astype(jnp.uint32), (shift + size) // 32
        low, high = words << shift, words >> 32 - shift if shift else 0 * words
        pieces = [last | low[:1], low[1:] | high[:-1], high[-1:]]
        if n_full:
            full += [pieces[0], pieces[1][: n_full - 1]]
        last = pieces[0] if not n_full else pieces[2] if n_full == len(words) else pieces[1][-1:]
        shift = (shift + size) % 32
    return jnp.concatenate([_computed_once(each) for each in (*full, last[:shift]) if len(each)])


def flattened(layout: Layout, parts: Mapping[str, Array]) -> Array:
    """The observation, from the words of at least those parts that the layout has."""
    words = joined((parts[name], prod(shape)) for name, shape in layout.shapes.items())
    return unpacked(words, layout.size).astype(jnp.float32)


def _two_numbers(key: Array) -> Array:
    """`jax.random.bits(key, (2,))`. On a CPU, JAX computes its usual generator in a loop that XLA cannot fuse."""
    if not (jax.config.jax_threefry_partitionable and "threefry2x32" in str(jax.random.key_impl(key))):
        return jax.random.bits(key, (2,))
    low, high = jax.random.key_data(key)
    keys, numbers = (low, high, low ^ high ^ np.uint32(0x1BD11BDA)), []
    for counter in range(2):  # Threefry-2x32 with 20 rounds (Salmon et al., 2011)
        one, other = low, high + counter
        for block in range(1, 6):
            for turn in (13, 15, 26, 6) if block % 2 else (17, 29, 16, 24):
                one += other
                other = (other << turn | other >> 32 - turn) ^ one
            one, other = one + keys[block % 3], other + keys[(block + 1) % 3] + block
        numbers.append(one ^ other)
    return list(map(_computed_once, numbers))


def random_bits(key: Array, count: int) -> Array:
    """uint32 (count,). `auto_reset` deals at every step, where a call of JAX's generator for each would cost more than
    the rules do. So the key only seeds a counter-based hash: two keyed rounds of MurmurHash3's finaliser.
    """
    seeds, mixed = _two_numbers(key), jnp.arange(count, dtype=jnp.uint32) * np.uint32(0x9E3779B9)
    for seed in (seeds[0], seeds[1]):
        mixed += seed
        mixed = (mixed ^ mixed >> 16) * np.uint32(0x85EBCA6B)
        mixed = (mixed ^ mixed >> 13) * np.uint32(0xC2B2AE35)
        mixed ^= mixed >> 16
    return _computed_once(mixed)


def ranks(values: Array) -> Array:
    """Each one's place among those on its last axis, which must differ. Of `random_bits`, a uniform permutation."""
    if values.shape[-1] > 64:
        return values.argsort(-1).argsort(-1).astype(jnp.int32)
    # A sort is slow on a CPU, and so is a sum of wider numbers.
    return (values[..., None] > values[..., None, :]).sum(-1, dtype=jnp.int8).astype(jnp.int32)


def uniform_over(mask: Array) -> Array:
    return mask / jnp.maximum(mask.sum(), 1)


def first_of_the_best(likings: Array, mask: Array, tolerance: float = 0) -> Array:
    """As probabilities."""
    likings = jnp.where(mask, likings, -jnp.inf)
    return one_hot((likings >= likings.max() - tolerance).argmax(), len(mask)).astype(jnp.float32)

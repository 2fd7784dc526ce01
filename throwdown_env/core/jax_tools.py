"""What the games' rules in JAX share. Only `adapters.jax` leads here, so the core imports no JAX."""

from collections.abc import Mapping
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


def bits(numbers: Array, count: int) -> Array:
    """The lowest first. They are bools, since whole numbers would widen every part that `flattened` joins them to."""
    return (jnp.asarray(numbers, jnp.int32)[..., None] >> jnp.arange(count) & 1) == 1


def flattened(layout: Layout, parts: Mapping[str, Array]) -> Array:
    """Those of `parts` that the layout has, in its order."""
    return jnp.concatenate([jnp.ravel(parts[name]) for name in layout.shapes]).astype(jnp.float32)


def random_bits(key: Array, count: int) -> Array:
    """uint32 (count,). `auto_reset` deals at every step, where a call of JAX's generator for each would cost more than
    the rules do. So the key only seeds a counter-based hash: two keyed rounds of MurmurHash3's finaliser.
    """
    seeds, mixed = jax.random.bits(key, (2,)), jnp.arange(count, dtype=jnp.uint32) * np.uint32(0x9E3779B9)
    for seed in (seeds[0], seeds[1]):
        mixed += seed
        mixed = (mixed ^ mixed >> 16) * np.uint32(0x85EBCA6B)
        mixed = (mixed ^ mixed >> 13) * np.uint32(0xC2B2AE35)
        mixed ^= mixed >> 16
    return mixed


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

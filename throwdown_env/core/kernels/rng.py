"""The random streams are SplitMix64. A seed's deals depend on every line here: never change it."""

import numpy as np

from throwdown_env.core.kernels.compiling import inlined


@inlined
def next_bits(streams: np.ndarray, index: int) -> np.uint64:
    """Advance stream `index` and return 64 random bits."""
    bits = streams[index] + np.uint64(0x9E3779B97F4A7C15)
    streams[index] = bits
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def below(streams: np.ndarray, index: int, bound: int) -> int:
    """Draw a whole number from 0 to `bound - 1`, uniform to within `bound` parts in 2**32."""
    high = next_bits(streams, index) >> np.uint64(32)
    return np.int64((high * np.uint64(bound)) >> np.uint64(32))  # type: ignore[return-value]


@inlined
def fraction(streams: np.ndarray, index: int) -> float:
    """Draw a number in [0, 1)."""
    return np.int64(next_bits(streams, index) >> np.uint64(11)) * 2.0**-53

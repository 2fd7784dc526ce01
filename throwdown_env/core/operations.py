"""A network that is written against `Operations` runs both in NumPy, for play, and in torch, for training.

Indexing, arithmetic, `@`, `sum`, `mean`, `reshape` and `swapaxes` are the same in both libraries. `Operations` has the
rest. The network `equivariant` is written this way. The others play through code of their own.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol, TypeVar

import numpy as np

from throwdown_env.support.files import Tensors

if TYPE_CHECKING:
    import torch

Array = TypeVar("Array", np.ndarray, "torch.Tensor")


class Operations(Protocol[Array]):
    """These are the steps of a network that NumPy and torch spell differently. Each works along the last axis."""

    def linear(self, layer: str, inputs: Array) -> Array:
        """Apply the network's linear layer of this name."""

    def relu(self, values: Array) -> Array: ...

    def sin(self, values: Array) -> Array: ...

    def concatenate(self, parts: Sequence[Array]) -> Array: ...

    def dot_rows(self, rows: Array, vectors: Array) -> Array:
        """Return the dot products (N, R) of each game's rows (N, R, W) with its vector (N, W)."""


class NumpyOperations:
    """These `Operations` run in NumPy, on weights that have the names and shapes that torch gave them."""

    def __init__(self, weights: Tensors) -> None:
        self._weights = weights

    def linear(self, layer: str, inputs: np.ndarray) -> np.ndarray:
        # One product of two matrices is faster than a product for each game.
        flat_inputs = inputs.reshape(-1, inputs.shape[-1])
        outputs = np.dot(flat_inputs, self._weights[f"{layer}.weight"].T)
        outputs += self._weights[f"{layer}.bias"]
        return outputs.reshape(*inputs.shape[:-1], -1)

    def relu(self, values: np.ndarray) -> np.ndarray:
        return np.maximum(0, values)

    def sin(self, values: np.ndarray) -> np.ndarray:
        return np.sin(values)

    def concatenate(self, parts: Sequence[np.ndarray]) -> np.ndarray:
        return np.concatenate(parts, axis=-1)

    def dot_rows(self, rows: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        return (rows @ vectors[..., None])[..., 0]

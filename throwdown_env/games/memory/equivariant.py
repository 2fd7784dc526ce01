"""The `equivariant` network in NumPy. `equivariant_policy.py` explains it, and trains it with torch."""

from itertools import pairwise
from typing import Any

import numpy as np

from throwdown_env.core.networks.network import Shapes
from throwdown_env.core.networks.raw import RawNetwork
from throwdown_env.core.networks.recurrent import layer_shapes

N_FLAGS = 3  # of a cell: shown, taken, face up
N_WAVES = 64


class EquivariantNetwork(RawNetwork):
    network, format_version, is_layers = "equivariant", 3, False

    def torch_module(self, hidden: tuple[int, ...], critic: tuple[int, ...]) -> Any:
        from throwdown_env.games.memory.equivariant_policy import Equivariant

        return Equivariant(self.n_features, self.n_choices, hidden[0], hidden[1:], critic)

    @property
    def _actor(self) -> list[str]:
        return [f"actor.{2 * index}" for index in range(max(1, len(self.weights) // 2 - 3))]

    def shapes(self) -> Shapes:
        cells, width = self.n_choices, self.weights["cell.bias"].size
        hidden = [self.weights[f"{name}.bias"].size for name in self._actor[:-1]]
        shapes = layer_shapes("message", N_FLAGS, width) | layer_shapes("cell", N_FLAGS + width, width)
        shapes |= layer_shapes("waves", N_FLAGS, N_WAVES)
        n_rest = self.n_features - cells * (cells // 2 + 2)
        for name, sizes in zip(self._actor, pairwise([width + N_WAVES + n_rest, *hidden, width]), strict=True):
            shapes |= layer_shapes(name, *sizes)
        return shapes

    def _linear(self, name: str, inputs: np.ndarray) -> np.ndarray:
        outputs = inputs.reshape(-1, inputs.shape[-1]) @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]
        return outputs.reshape(*inputs.shape[:-1], -1)

    def logits(self, features: np.ndarray) -> np.ndarray:
        n = self.n_choices
        # In double precision the order of a sum does not show, so like cells get the same logit.
        faces, taken, face_up, rest = np.split(features.astype(float), np.cumsum([n * n // 2, n, n]), 1)
        faces = faces.reshape(-1, n, n // 2)
        flags = np.stack([faces.sum(2), taken, face_up], 2)
        messages = np.maximum(self._linear("message", flags), 0)
        received = faces @ (faces.swapaxes(1, 2) @ messages) - flags[..., :1] * messages
        cells = np.maximum(self._linear("cell", np.concatenate([flags, received], 2)), 0)
        query = np.concatenate([cells.sum(1), np.sin(self._linear("waves", flags.sum(1))), rest], 1)
        for name in self._actor[:-1]:
            query = np.maximum(self._linear(name, query), 0)
        return (cells @ self._linear(self._actor[-1], query)[..., None])[..., 0].astype(np.float32)

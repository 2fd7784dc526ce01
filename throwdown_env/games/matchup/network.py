"""A network on the raw observation, which treats rows alike and columns alike.

Each member has an embedding, at first from its status. In each layer, an entry of the table combines its chance with
the embeddings of its row and its column, and each member takes in the sum over its entries, and both teams' means.
The entries of paired members are left out. One function serves NumPy and, for training, torch.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from throwdown_env.core.layout import Layout
from throwdown_env.core.networks.network import Shapes
from throwdown_env.core.networks.raw import RawNetwork
from throwdown_env.core.networks.recurrent import layer_shapes
from throwdown_env.games.matchup.state import FIRST_OFFERED, N_STATUSES, PAIRED, SECOND_OFFERED

_SIDES = ("own", "opponent")
_CHANCE_SCALE = 4  # Drawn chances then have a variance of about 1.
_LEFT_OUT = 1e4


def layer_sizes(widths: tuple[int, ...]) -> dict[str, tuple[int, int]]:
    """The inputs and outputs of each linear map. All members' embeddings have the first width, an entry its layer's."""
    width = widths[0]
    sizes = {f"{side}_start": (N_STATUSES + 1, width) for side in _SIDES} | {
        f"{side}_logit": (width, 1) for side in _SIDES
    }
    for index, entry in enumerate(widths[1:]):
        sizes[f"chance_{index}"] = (1, entry)
        for side in _SIDES:
            sizes |= {f"{side}_entry_{index}": (width, entry), f"{side}_update_{index}": (width + entry, width)}
            sizes[f"{side}_teams_{index}"] = (2 * width, width)
    return sizes


def forward(
    layout: Layout, observations: Any, n_layers: int, weights: Any, relu: Callable[[Any], Any], join: Any
) -> Any:
    """The logits, and both teams' mean embeddings. `join` concatenates along the last axis."""

    def linear(name: str, inputs: Any) -> Any:
        flat = inputs.reshape(-1, inputs.shape[-1]) @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]
        return flat.reshape(*inputs.shape[:-1], -1)

    seen = layout.split(observations)
    chances = (seen["chances"] - 0.5) * _CHANCE_SCALE
    met, axes = chances * seen["pairings"], dict(zip(_SIDES, (2, 1), strict=True))
    members = {side: linear(f"{side}_start", join([seen[side], met.sum(axes[side])[..., None]])) for side in _SIDES}
    for index in range(n_layers):
        own, other = (
            linear(f"{side}_entry_{index}", members[side]) - _LEFT_OUT * seen[side][..., PAIRED, None]
            for side in _SIDES
        )
        slope, offset = weights[f"chance_{index}.weight"][:, 0], weights[f"chance_{index}.bias"]
        entries = relu(chances[..., None] * slope + (own + offset)[:, :, None] + other[:, None])
        teams = join([members[side].mean(1) for side in _SIDES])
        for side in _SIDES:
            update = linear(f"{side}_update_{index}", join([members[side], entries.sum(axes[side])]))
            members[side] = members[side] + relu(update + linear(f"{side}_teams_{index}", teams)[:, None])
    reveals, pairings = (linear(f"{side}_logit", members[side]) for side in _SIDES)
    offered = (pairings * seen["opponent"][..., FIRST_OFFERED : SECOND_OFFERED + 1]).sum(1)
    return join([reveals[..., 0], offered]), join([members[side].mean(1) for side in _SIDES])


class TableNetwork(RawNetwork):
    network, format_version, is_layers = "table", 3, False

    def torch_module(self, hidden: tuple[int, ...], critic: tuple[int, ...]) -> Any:
        from throwdown_env.games.matchup.torch_network import TableModule

        return TableModule(self.game.layout, hidden, critic)

    @property
    def _widths(self) -> tuple[int, ...]:
        n_layers = sum(name.startswith("chance_") for name in self.weights) // 2
        return tuple(
            self.weights[f"{name}.bias"].size for name in ("own_start", *(f"chance_{i}" for i in range(n_layers)))
        )

    def shapes(self) -> Shapes:
        layers = (layer_shapes(name, *sizes) for name, sizes in layer_sizes(self._widths).items())
        return {name: shape for layer in layers for name, shape in layer.items()}

    def logits(self, features: np.ndarray) -> np.ndarray:
        relu, join = lambda values: np.maximum(values, 0), lambda parts: np.concatenate(parts, -1)
        return forward(self.game.layout, features, len(self._widths) - 1, self.weights, relu, join)[0]


NETWORKS = {TableNetwork.network: TableNetwork}

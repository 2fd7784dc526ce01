"""How the match-up game is trained: a network that treats rows alike and columns alike, and its recipes.

Each member has an embedding. At first it comes from its status and its row of the table, pooled by sorting and by the
other team's statuses. In each layer, an entry of the table combines its chance with the embeddings of its row and its
column, and each member takes in the sum over its entries, and both teams' means. The entries of paired members are left
out. One function serves NumPy and, for training, torch.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from throwdown_env.core.game import Layout
from throwdown_env.core.network import RawNetwork, Shapes
from throwdown_env.core.recipe import OTHER_NETWORKS, Recipe
from throwdown_env.core.recurrent_network import layer_shapes
from throwdown_env.errors import known_name
from throwdown_env.games.matchup.game import FIRST_OFFERED, IS_ACTIVE, N_STATUSES, PAIRED, SECOND_OFFERED, Matchup

_SIDES = ("own", "opponent")
_CHANCE_SCALE = 4  # Drawn chances then have a variance of about 1.
_LEFT_OUT = 1e4
_TABLE = Recipe(
    "matchup",
    steps=2_000_000,
    network="table",
    hidden=(32, 16, 16, 16),
    critic=(64,),
    n_games=512,
    rollout_steps=13,
    batch_size=512,
    learning_rate=(3e-3, 1e-4),
    entropy=(0.1, 0.01),
    gae_lambda=0.5,
)
_SELF_PLAY = replace(
    _TABLE,
    name="matchup-self-play",
    steps=20_000_000,
    batch_size=832,
    entropy=(0.12, 0.015),
    random_start_share=0.3,
    averaged_share=0.05,
)


class Operations(NamedTuple):
    """Each along the last axis."""

    linear: Callable[[str, Any], Any]  # by the name of its weights
    relu: Callable[[Any], Any]
    join: Callable[[list[Any]], Any]
    sort: Callable[[Any], Any]


def layer_sizes(n_members: int, widths: tuple[int, ...]) -> dict[str, tuple[int, int]]:
    """Each linear map's inputs and outputs. Members have the first width, and entries that of their layer."""
    width = widths[0]
    sizes: dict[str, tuple[int, int]] = {}
    for side in _SIDES:
        sizes |= {
            f"{side}_start": (2 * N_STATUSES + n_members + 1, width),
            f"{side}_head": (width, width),
            f"{side}_logit": (width, 1),
        }
    for index, entry in enumerate(widths[1:]):
        sizes[f"chance_{index}"] = (1, entry)
        for side in _SIDES:
            sizes |= {f"{side}_entry_{index}": (width, entry), f"{side}_update_{index}": (width + entry, width)}
            sizes[f"{side}_teams_{index}"] = (2 * width, width)
    return sizes


def _pooled(chances: Any, pairings: Any, own: Any, other: Any, ops: Operations) -> Any:
    """What each row's member starts from."""
    ordered = ops.sort(chances + _LEFT_OUT * (other[..., PAIRED] + other[..., IS_ACTIVE])[:, None])
    row = ops.join([ordered * (ordered < _LEFT_OUT / 2), chances @ other]) * (1 - own[..., PAIRED, None])
    return ops.join([own, row, (chances * pairings).sum(2)[..., None]])


def forward(layout: Layout, observations: Any, n_layers: int, ops: Operations) -> tuple[Any, Any]:
    """The logits, and both teams' mean embeddings."""
    seen, (linear, relu, join, _) = layout.split(observations), ops
    chances, pairings, own, other = (
        (seen["chances"] - 0.5) * _CHANCE_SCALE,
        seen["pairings"],
        seen["own"],
        seen["opponent"],
    )
    members = {
        "own": linear("own_start", _pooled(chances, pairings, own, other, ops)),
        "opponent": linear(
            "opponent_start", _pooled(-chances.swapaxes(1, 2), pairings.swapaxes(1, 2), other, own, ops)
        ),
    }
    for index in range(n_layers):
        rows, columns = (
            linear(f"{side}_entry_{index}", members[side]) - _LEFT_OUT * seen[side][..., PAIRED, None]
            for side in _SIDES
        )
        entries = relu(linear(f"chance_{index}", chances[..., None]) + rows[:, :, None] + columns[:, None])
        teams = join([members[side].mean(1) for side in _SIDES])
        for side, axis in zip(_SIDES, (2, 1), strict=True):
            update = linear(f"{side}_update_{index}", join([members[side], entries.sum(axis)]))
            members[side] = members[side] + relu(update + linear(f"{side}_teams_{index}", teams)[:, None])
    reveals, offers = (linear(f"{side}_logit", relu(linear(f"{side}_head", members[side]))) for side in _SIDES)
    offered = (offers * other[..., FIRST_OFFERED : SECOND_OFFERED + 1]).sum(1)
    return join([reveals[..., 0], offered]), join([members[side].mean(1) for side in _SIDES])


class TableNetwork(RawNetwork):
    network, format_version, is_layers = "table", 3, False

    @property
    def _widths(self) -> tuple[int, ...]:
        n_layers = sum(name.startswith("chance_") for name in self.weights) // 2
        return tuple(
            self.weights[f"{name}.bias"].size for name in ("own_start", *(f"chance_{i}" for i in range(n_layers)))
        )

    def shapes(self) -> Shapes:
        layers = (layer_shapes(name, *sizes) for name, sizes in layer_sizes(self.n_choices - 2, self._widths).items())
        return {name: shape for layer in layers for name, shape in layer.items()}

    def _linear(self, name: str, inputs: np.ndarray) -> np.ndarray:
        flat = np.dot(inputs.reshape(-1, inputs.shape[-1]), self.weights[f"{name}.weight"].T)
        flat += self.weights[f"{name}.bias"]
        return flat.reshape(*inputs.shape[:-1], -1)

    def logits(self, features: np.ndarray) -> np.ndarray:
        ops = Operations(self._linear, partial(np.maximum, 0), partial(np.concatenate, axis=-1), np.sort)
        return forward(self.game.layout, features, len(self._widths) - 1, ops)[0]


NETWORKS = {TableNetwork.network: TableNetwork}


def recipe_for(game: Matchup, self_play: bool, network: str | None) -> Recipe:
    known_name(network or _TABLE.network, [_TABLE.network], "match-up network", OTHER_NETWORKS)
    return _SELF_PLAY if self_play else _TABLE

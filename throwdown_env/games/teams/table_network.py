"""The network `table` treats all rows of a table alike, and all columns alike. Both games on a table have it.

It plays here, in a kernel. `torch_network.py` explains it and trains it, and a test holds the two together. In NumPy,
the calls of one move would cost fifty times their arithmetic.

Its choices are the members: the seat's own, and then the opponent's. A game's encoder maps each action to one.
"""

from typing import NamedTuple

import numpy as np

from throwdown_env.core.compiled_network import FeedForwardNetwork, Tables
from throwdown_env.core.game import Game
from throwdown_env.core.kernels.compiling import after, flat, inlined, row, small_kernel
from throwdown_env.core.kernels.lanes import (
    N_LANES,
    add,
    aligned_zeros,
    load,
    multiply_add,
    padded,
    rectified,
    spread,
    store,
)
from throwdown_env.core.kernels.layers import apply_to_row, apply_to_rows, rectify, stacked_layers
from throwdown_env.core.network import Shapes, layer_shapes
from throwdown_env.games.teams.table_features import OPPONENT, OWN, FeatureLayout, member_row
from throwdown_env.support.files import Tensors

SIDES = ("own", "opponent")  # The seat's own members are the table's rows, and the opponent's its columns.
LEFT_OUT = 1e4  # Subtracted from an entry, this makes the ReLU zero it.


def layer_sizes(n_member_features: int, widths: tuple[int, ...]) -> dict[str, tuple[int, int]]:
    """Return each linear layer's numbers of inputs and outputs, by name, in the order in which torch makes them.

    The first of `widths` is that of a member's embedding. Each further one is that of the table's entries in a layer.
    """
    member_width, *entry_widths = widths
    sizes: dict[str, tuple[int, int]] = {}
    for side in SIDES:
        sizes[f"{side}_start"] = (n_member_features, member_width)
        sizes[f"{side}_head"] = (member_width, member_width)
        sizes[f"{side}_logit"] = (member_width, 1)
    for layer, entry_width in enumerate(entry_widths):
        sizes[f"chance_{layer}"] = (1, entry_width)
        for side in SIDES:
            sizes[f"{side}_entry_{layer}"] = (member_width, entry_width)
            sizes[f"{side}_update_{layer}"] = (member_width + entry_width, member_width)
            sizes[f"{side}_teams_{layer}"] = (2 * member_width, member_width)
    return sizes


class _Layers(NamedTuple):
    """This holds the weights as `stacked_layers` lays them out, and room to work in."""

    layout: FeatureLayout
    member_width: int
    n_layers: int
    # These have a linear layer for each side.
    start: np.ndarray
    head: np.ndarray
    logit: np.ndarray
    # This has one for each layer of the network, and the next three one for each layer and side.
    chance: np.ndarray
    entry: np.ndarray
    update: np.ndarray
    teams: np.ndarray
    # These are room with a row for each side and member.
    members: np.ndarray  # the member's embedding, and then what it has received from its entries
    sent: np.ndarray
    outputs: np.ndarray
    # These are room with one row.
    team_means: np.ndarray
    from_teams: np.ndarray
    sources: np.ndarray
    logits: np.ndarray


@inlined
def _pass_through_entries(layers: _Layers, layer: int, features: np.ndarray) -> None:
    """Have each member receive the sum over its entries of the table, from what the members have `sent`."""
    n = layers.layout.n_members
    is_paired = after(features, layers.layout.is_paired)
    zeros = spread(np.float32(0))
    left_out = spread(np.float32(-LEFT_OUT))
    chance_layer = layers.chance[layer]
    for start in range(0, chance_layer.shape[1], N_LANES):
        received = layers.member_width + start
        chance_biases = load(row(chance_layer, 0), start)
        chance_weights = load(row(chance_layer, 1), start)
        for column in range(n):
            store(row(layers.members[OPPONENT], column), received, zeros)
        for member in range(n):
            if is_paired[member]:
                store(row(layers.members[OWN], member), received, zeros)
                continue
            from_row = add(chance_biases, load(row(layers.sent[OWN], member), start))
            row_total = zeros
            for column in range(n):
                from_column = load(row(layers.sent[OPPONENT], column), start)
                from_column = multiply_add(spread(is_paired[n + column]), left_out, from_column)
                chance = spread(features[member * n + column])
                entry = rectified(multiply_add(chance, chance_weights, add(from_row, from_column)))
                row_total = add(row_total, entry)
                opponent = row(layers.members[OPPONENT], column)
                store(opponent, received, add(load(opponent, received), entry))
            store(row(layers.members[OWN], member), received, row_total)


@inlined
def _write_team_means(layers: _Layers) -> None:
    """Write both teams' mean embeddings. The opponent's overwrite the lanes that lie past the end of the own ones."""
    n = layers.layout.n_members
    share = spread(np.float32(1 / n))
    for side in range(2):
        for start in range(0, layers.member_width, N_LANES):
            mean = spread(np.float32(0))
            for member in range(n):
                mean = multiply_add(share, load(row(layers.members[side], member), start), mean)
            store(flat(layers.team_means), side * layers.member_width + start, mean)


@inlined
def _update_embeddings(layers: _Layers, layer: int, side: int) -> None:
    """Add to each embedding of one side what follows from itself, from what it has received, and from the means."""
    members = layers.members[side]
    outputs = layers.outputs[side]
    from_teams = flat(layers.from_teams)
    apply_to_row(layers.teams[2 * layer + side], flat(layers.team_means), from_teams, flat(layers.sources))
    apply_to_rows(layers.update[2 * layer + side], members, outputs)
    for member in range(len(members)):
        embedding = row(members, member)
        for start in range(0, layers.member_width, N_LANES):
            change = rectified(add(load(row(outputs, member), start), load(from_teams, start)))
            store(embedding, start, add(load(embedding, start), change))


@inlined
def _forward(layers: _Layers, features: np.ndarray) -> np.ndarray:
    """Return a logit for each member."""
    layout = layers.layout
    n = layout.n_members
    for side in range(2):
        inputs = layers.outputs[side]  # The features are copied into a matrix.
        for member in range(n):
            for entry in range(layout.row_size):
                row(inputs, member)[entry] = member_row(layout, features, side, member)[entry]
        apply_to_rows(layers.start[side], inputs, layers.members[side])

    for layer in range(layers.n_layers):
        for side in range(2):
            apply_to_rows(layers.entry[2 * layer + side], layers.members[side], layers.sent[side])
        _pass_through_entries(layers, layer, features)
        _write_team_means(layers)
        for side in range(2):
            _update_embeddings(layers, layer, side)

    logits = flat(layers.logits)
    for side in range(2):
        hidden = layers.outputs[side]
        apply_to_rows(layers.head[side], layers.members[side], hidden)
        rectify(flat(hidden), hidden.size)
        apply_to_rows(layers.logit[side], hidden, layers.sent[side])
        for member in range(n):
            logits[side * n + member] = row(layers.sent[side], member)[0]
    return logits


@small_kernel
def _write_logits(packed: tuple[Tables], features: np.ndarray, logits: np.ndarray) -> None:
    for index in range(len(features)):
        found = _forward(packed[0].layers, row(features, index))
        for member in range(logits.shape[1]):
            row(logits, index)[member] = found[member]


class TableNetwork(FeedForwardNetwork):
    """This network plays with the weights that `TableModule` has learned. Each game has a subclass with an encoder."""

    name_in_files = "table"
    format_version = 3
    reads_all = True
    has_plain_layers = False
    forward = staticmethod(_forward)

    def __init__(self, game: Game, weights: Tensors, feature_layout: FeatureLayout) -> None:
        super().__init__(game, weights)
        self.feature_layout = feature_layout
        self.n_features = feature_layout.size
        self.n_choices = 2 * feature_layout.n_members

    @property
    def _widths(self) -> tuple[int, ...]:
        """The `widths` of `layer_sizes`."""
        n_chance_arrays = sum(name.startswith("chance_") for name in self.weights)
        n_layers = n_chance_arrays // 2  # Each layer has a weight and a bias for the chances.
        entry_widths = [self.weights[f"chance_{layer}.bias"].size for layer in range(n_layers)]
        return (self.weights["own_start.bias"].size, *entry_widths)

    def shapes(self) -> Shapes:
        shapes: Shapes = {}
        for name, (n_inputs, n_outputs) in layer_sizes(self.feature_layout.row_size, self._widths).items():
            shapes |= layer_shapes(name, n_inputs, n_outputs)
        return shapes

    def logits(self, features: np.ndarray) -> np.ndarray:
        logits = np.empty((len(features), self.n_choices), np.float32)
        _write_logits(self._packed_tables(), np.ascontiguousarray(features), logits)
        return logits

    def _stacked(self, names: list[str]) -> np.ndarray:
        weights = [self.weights[f"{name}.weight"].T for name in names]
        biases = [self.weights[f"{name}.bias"] for name in names]
        return stacked_layers(weights, biases)

    def _new_layers(self) -> _Layers:
        layout = self.feature_layout
        n = layout.n_members
        member_width, *entry_widths = self._widths
        layers = range(len(entry_widths))
        by_side = {kind: self._stacked([f"{side}_{kind}" for side in SIDES]) for kind in ("start", "head", "logit")}
        by_layer_and_side = {}
        for kind in ("entry", "update", "teams"):
            by_layer_and_side[kind] = self._stacked([f"{side}_{kind}_{layer}" for layer in layers for side in SIDES])
        member_room = padded(member_width)
        entry_room = padded(max(entry_widths, default=1))
        return _Layers(
            layout=layout,
            member_width=member_width,
            n_layers=len(entry_widths),
            **by_side,
            chance=self._stacked([f"chance_{layer}" for layer in layers]),
            **by_layer_and_side,
            members=aligned_zeros(2, n, member_room + entry_room),
            sent=aligned_zeros(2, n, entry_room),
            outputs=aligned_zeros(2, n, max(member_room, padded(layout.row_size))),
            team_means=aligned_zeros(2 * member_room),
            from_teams=aligned_zeros(member_room),
            sources=np.empty(2 * member_width, np.uint32),
            logits=np.empty(2 * n, np.float32),
        )

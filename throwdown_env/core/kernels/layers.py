"""These kernels run a network's linear layers, and turn its logits into probabilities.

A *layer* here is one matrix: its biases are the first row, and each input has a further row. Its outputs are padded to
whole sets of lanes, so whatever takes them needs room for that many.

A network gives a logit for each *choice*, which is a group of actions. A row of `choices` holds each action's choice,
or the number of choices for an action that is not to be taken.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from throwdown_env.core.kernels.compiling import after, flat, inlined, kernel, row, scratch
from throwdown_env.core.kernels.lanes import (
    N_LANES,
    aligned_zeros,
    load,
    multiply_add,
    padded,
    rectified,
    spread,
    store,
)

# Several sums are kept under way at once, since each addition must wait for the one before it.
_SETS_OF_LANES_AT_ONCE = 4
_ROWS_AT_ONCE = 5


class PlainLayers(NamedTuple):
    """This holds plain ReLU layers for a kernel, with room to work in."""

    layers: tuple[np.ndarray, ...]
    activations: np.ndarray  # room: a row for each layer's outputs
    sources: np.ndarray  # room for `apply_to_row`


def stacked_layers(weights: Sequence[np.ndarray], biases: Sequence[np.ndarray]) -> np.ndarray:
    """Lay out layers for the kernels, all with one shape, from their weights (inputs, outputs) and their biases."""
    most_inputs = max(map(len, weights), default=0)
    most_outputs = max(map(len, biases), default=0)
    layers = aligned_zeros(len(weights), 1 + most_inputs, padded(most_outputs))
    for layer, matrix, vector in zip(layers, weights, biases, strict=True):
        n_inputs, n_outputs = matrix.shape
        layer[0, :n_outputs] = vector
        layer[1 : 1 + n_inputs, :n_outputs] = matrix
    return layers


def as_layer(weights: np.ndarray, biases: np.ndarray) -> np.ndarray:
    return stacked_layers([weights], [biases])[0]


def plain_layers(layers: Sequence[np.ndarray]) -> PlainLayers:
    """Give these layers room to run in."""
    most_inputs = max(len(layer) for layer in layers)
    most_outputs = max(layer.shape[1] for layer in layers)
    return PlainLayers(tuple(layers), aligned_zeros(len(layers), most_outputs), np.empty(most_inputs, np.uint32))


@inlined
def _apply_to_sources(
    layer: np.ndarray, inputs: np.ndarray, sources: np.ndarray, n_sources: int, start: int, outputs: np.ndarray
) -> int:
    """Write the next few sets of outputs, from `start` on. Return where the next ones start."""
    if layer.shape[1] - start < _SETS_OF_LANES_AT_ONCE * N_LANES:
        total = load(row(layer, 0), start)
        for index in range(n_sources):
            source = sources[index]
            total = multiply_add(spread(inputs[source]), load(row(layer, 1 + source), start), total)
        store(outputs, start, total)
        return start + N_LANES

    totals = scratch(_SETS_OF_LANES_AT_ONCE * N_LANES, np.float32)  # LLVM keeps these in registers.
    for lane in range(0, _SETS_OF_LANES_AT_ONCE * N_LANES, N_LANES):
        store(totals, lane, load(row(layer, 0), start + lane))
    for index in range(n_sources):
        source = sources[index]
        value = spread(inputs[source])
        weights = after(row(layer, 1 + source), start)
        for lane in range(0, _SETS_OF_LANES_AT_ONCE * N_LANES, N_LANES):
            store(totals, lane, multiply_add(value, load(weights, lane), load(totals, lane)))
    for lane in range(0, _SETS_OF_LANES_AT_ONCE * N_LANES, N_LANES):
        store(outputs, start + lane, load(totals, lane))
    return start + _SETS_OF_LANES_AT_ONCE * N_LANES


@inlined
def apply_to_row(layer: np.ndarray, inputs: np.ndarray, outputs: np.ndarray, sources: np.ndarray) -> None:
    """Write a layer's outputs for one row of inputs. `sources` is room for a uint32 for each input.

    Most features are zeros, and so are many outputs of a ReLU. Those are skipped.
    """
    n_sources = 0
    for source in range(len(layer) - 1):  # For the processor: every input is listed, and stays if the count moves on.
        sources[n_sources] = source
        n_sources += inputs[source] != 0
    start = 0
    while start < layer.shape[1]:
        start = _apply_to_sources(layer, inputs, sources, n_sources, start, outputs)


@inlined
def apply_to_rows(layer: np.ndarray, inputs: np.ndarray, outputs: np.ndarray) -> None:
    """Write a layer's outputs for each row of the matrix `inputs`. Both matrices may have further columns."""
    last_row = len(inputs) - 1  # It stands in for the rows that would lie past it.
    totals = scratch(_ROWS_AT_ONCE * N_LANES, np.float32)  # LLVM keeps these in registers.
    for first_row in range(0, len(inputs), _ROWS_AT_ONCE):
        for start in range(0, layer.shape[1], N_LANES):
            for offset in range(_ROWS_AT_ONCE):
                store(totals, offset * N_LANES, load(row(layer, 0), start))
            for source in range(len(layer) - 1):
                weights = load(row(layer, 1 + source), start)
                for offset in range(_ROWS_AT_ONCE):
                    value = spread(row(inputs, min(first_row + offset, last_row))[source])
                    store(totals, offset * N_LANES, multiply_add(value, weights, load(totals, offset * N_LANES)))
            for offset in range(_ROWS_AT_ONCE):
                store(row(outputs, min(first_row + offset, last_row)), start, load(totals, offset * N_LANES))


@inlined
def rectify(values: np.ndarray, count: int) -> None:
    """Apply the ReLU to the first `count` values, in place. They must be whole sets of lanes."""
    for start in range(0, count, N_LANES):
        store(values, start, rectified(load(values, start)))


@inlined
def run_plain_layers(plain: PlainLayers, features: np.ndarray) -> np.ndarray:
    """Return the logits for one row of features. They lie in the layers' room."""
    values = features
    for index in range(len(plain.layers)):
        layer = plain.layers[index]
        outputs = row(plain.activations, index)
        apply_to_row(layer, values, outputs, flat(plain.sources))
        if index < len(plain.layers) - 1:
            rectify(outputs, layer.shape[1])
        values = outputs
    return values


@kernel
def add_and_rectify(values: np.ndarray, bias: np.ndarray) -> None:
    """Add the bias to each row of `values` and apply the ReLU, in place."""
    for index in range(len(values)):
        for column in range(len(bias)):
            values[index, column] = max(values[index, column] + bias[column], np.float32(0))


@kernel
def add_action_counts(choices: np.ndarray, counts: np.ndarray) -> None:
    """Add the number of each choice's actions to `counts` (N, choices)."""
    n_choices = counts.shape[1]
    for index in range(len(choices)):
        for choice in choices[index]:
            if choice < n_choices:
                counts[index, choice] += 1


@inlined
def share_among_actions(
    logits: np.ndarray, choices: np.ndarray, n_actions: int, shares: np.ndarray, probabilities: np.ndarray
) -> None:
    """Take the softmax over the choices that have actions, and share each choice's probability among its actions.

    `shares` is room for a float64 for each choice.
    """
    n_choices = len(shares)

    # At first, `shares` counts each choice's actions.
    for choice in range(n_choices):
        shares[choice] = 0
    highest_logit = -np.inf
    for action in range(n_actions):
        choice = choices[action]
        if choice < n_choices:
            shares[choice] += 1
            highest_logit = max(highest_logit, logits[choice])

    total_weight = 0.0
    for choice in range(n_choices):
        count = shares[choice]
        if count:
            weight = np.exp(np.float64(logits[choice]) - highest_logit)
            shares[choice] = weight / count
            total_weight += weight

    for action in range(n_actions):
        choice = choices[action]
        probabilities[action] = shares[choice] / total_weight if choice < n_choices else 0


@kernel
def write_probabilities(logits: np.ndarray, choices: np.ndarray, shares: np.ndarray, probabilities: np.ndarray) -> None:
    """Write each action's probability in N games, from the logits of the choices. `shares` is room to work in."""
    for index in range(len(choices)):
        share_among_actions(logits[index], row(choices, index), choices.shape[1], shares, row(probabilities, index))

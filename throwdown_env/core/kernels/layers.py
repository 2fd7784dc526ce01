"""These kernels run a feed-forward network's ReLU layers, and turn its logits into probabilities.

The layers give a logit for each *choice*, which is a group of actions. A row of `choices` holds each action's choice,
or the number of choices for an action that is not to be taken.
"""

from typing import NamedTuple

import numpy as np

from throwdown_env.core.kernels.compiling import inlined, kernel, row, small_kernel


class Layers(NamedTuple):
    """This holds a network's layers for a kernel, with room to work in."""

    weights: tuple[np.ndarray, ...]  # each (inputs, outputs)
    biases: tuple[np.ndarray, ...]
    activations: np.ndarray  # room: a row for each layer's outputs
    shares: np.ndarray  # room: an entry for each choice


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
def _share_among_actions(
    logits: np.ndarray, choices: np.ndarray, shares: np.ndarray, probabilities: np.ndarray
) -> None:
    """Take the softmax over the choices that have actions, and share each choice's probability among its actions."""
    n_choices = len(shares)

    # At first, `shares` counts each choice's actions.
    shares[:] = 0
    highest_logit = -np.inf
    for choice in choices:
        if choice < n_choices:
            shares[choice] += 1
            highest_logit = max(highest_logit, logits[choice])

    total_weight = 0.0
    for choice in range(n_choices):
        n_actions = shares[choice]
        if n_actions:
            weight = np.exp(np.float64(logits[choice]) - highest_logit)
            shares[choice] = weight / n_actions
            total_weight += weight

    for action, choice in enumerate(choices):
        probabilities[action] = shares[choice] / total_weight if choice < n_choices else 0


@kernel
def write_probabilities(logits: np.ndarray, choices: np.ndarray, shares: np.ndarray, probabilities: np.ndarray) -> None:
    """Write each action's probability in N games, from the logits of the choices. `shares` is room to work in."""
    for index in range(len(choices)):
        _share_among_actions(logits[index], choices[index], shares, probabilities[index])


@inlined
def run_layers(layers: Layers, features: np.ndarray, choices: np.ndarray, probabilities: np.ndarray) -> None:
    """Write the row of probabilities for a batch of one game, where NumPy's calls would outweigh the arithmetic."""
    n_layers = len(layers.weights)
    inputs = row(features, 0)
    for layer in range(n_layers):
        n_inputs, n_outputs = layers.weights[layer].shape
        outputs = row(layers.activations, layer)
        for unit in range(n_outputs):
            outputs[unit] = layers.biases[layer][unit]
        for source in range(n_inputs):
            value = inputs[source]
            weights = row(layers.weights[layer], source)
            # Only a feature counts when it is negative. After the first layer, skipping such a value is the ReLU.
            if value > 0 or (layer == 0 and value != 0):
                for unit in range(n_outputs):
                    outputs[unit] += value * weights[unit]
        inputs = outputs
    logits = layers.activations[n_layers - 1]
    _share_among_actions(logits, choices[0], layers.shares, probabilities)


@small_kernel
def run_packed_layers(
    packed: tuple[Layers], features: np.ndarray, choices: np.ndarray, probabilities: np.ndarray
) -> None:
    """Write the probabilities (1, actions) for a batch of one game. This is `run_layers` for a caller in Python."""
    run_layers(packed[0], features, choices, row(probabilities, 0))

"""An actor and a critic of ReLU layers, trained in NumPy. At their size, torch's overhead exceeds the arithmetic.

The gradient here is that of `torch_model.ppo_loss`, derived by hand. A test holds it to torch's.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from throwdown_env.core.kernels.compiling import kernel, row
from throwdown_env.core.network import add_and_rectify
from throwdown_env.core.recipe import Recipe
from throwdown_env.support.files import Tensors
from throwdown_env.training.learner import ADAM_BETAS, ADAM_EPSILON, Steps, distribution

_TINY = np.float32(1e-30)  # A dead unit's moments decay towards denormal numbers, which are slow.


@kernel
def _back_through_relu(gradients: np.ndarray, outputs: np.ndarray) -> None:
    for index in range(len(outputs)):
        gradient, output = row(gradients, index), row(outputs, index)
        for unit in range(outputs.shape[1]):
            gradient[unit] *= np.float32(output[unit] > 0)


@kernel
def _adam(state: np.ndarray, scale: float, learning_rate: float, step: int) -> None:
    weights, gradients, means, squares = row(state, 0), row(state, 1), row(state, 2), row(state, 3)
    first, second, clipping = np.float32(1 - ADAM_BETAS[0]), np.float32(1 - ADAM_BETAS[1]), np.float32(scale)
    rate, unbias = np.float32(learning_rate / (1 - ADAM_BETAS[0] ** step)), np.float32(1 / (1 - ADAM_BETAS[1] ** step))
    for index in range(state.shape[1]):
        gradient = gradients[index] * clipping
        mean = means[index] + first * (gradient - means[index])
        square = squares[index] + second * (gradient * gradient - squares[index])
        weights[index] -= rate * mean / (np.sqrt(square * unbias) + np.float32(ADAM_EPSILON))
        means[index], squares[index] = mean * np.float32(abs(mean) > _TINY), square * np.float32(square > _TINY)


@kernel
def _policy_gradient(
    probabilities: np.ndarray, costs: np.ndarray, choices: np.ndarray, slopes: np.ndarray, out: np.ndarray
) -> None:
    """`slopes` are the loss's derivatives by the chosen log-probabilities, and `costs` those by all probabilities."""
    for index in range(len(costs)):
        own, cost, gradient, shift = row(probabilities, index), row(costs, index), row(out, index), slopes[index]
        for choice in range(costs.shape[1]):
            shift += own[choice] * cost[choice]
        for choice in range(costs.shape[1]):
            gradient[choice] = own[choice] * (cost[choice] - shift)
        gradient[choices[index]] += slopes[index]


def _loss_gradients(
    logits: np.ndarray, values: np.ndarray, steps: Steps, recipe: Recipe, entropy_weight: float
) -> tuple[np.ndarray, np.ndarray, Sequence[float]]:
    """By the logits and by the values, and the loss's `STATISTICS`."""
    size, advantages = len(logits), steps.advantages
    probabilities, logs = distribution(logits, steps.masks)
    log_ratios = logs[np.arange(size), steps.choices] - steps.log_probabilities
    ratios = np.exp(log_ratios)
    is_unclipped = np.sign(advantages) * (ratios - 1) <= recipe.clip_range
    slopes = advantages * ratios * is_unclipped / -size
    by_logits, errors = np.empty_like(logits), values - steps.returns
    costs = logs * ((entropy_weight + recipe.magnet_weight) / size)
    if recipe.magnet_weight:
        costs -= steps.magnet_logs * (recipe.magnet_weight / size)
    _policy_gradient(probabilities, costs, steps.choices, slopes, by_logits)
    entropy = -float(np.vdot(probabilities, logs))
    statistics = entropy / size, float(errors @ errors) / size, float((ratios - 1 - log_ratios).sum()) / size
    return by_logits, errors * (2 * recipe.value_weight / size), statistics


def _orthogonal(shape: tuple[int, ...], generator: np.random.Generator) -> np.ndarray:
    basis, triangle = np.linalg.qr(generator.normal(size=(max(shape), min(shape))))
    basis *= np.sign(np.diag(triangle))
    return basis if basis.shape == shape else basis.T


class _Layer:
    """Its parameters are views of one array, whose rows are the weights, their gradients and Adam's two moments."""

    def __init__(self, name: str, state: np.ndarray, n_inputs: int, n_outputs: int) -> None:
        self.name = name
        self.matrices, self.biases = state[:, :-n_outputs].reshape(4, n_inputs, n_outputs), state[:, -n_outputs:]
        self._buffers = np.empty((2, 0, n_outputs), np.float32)

    def buffers(self, n_rows: int) -> np.ndarray:
        """For its outputs and their gradients. New arrays of this size would each cost page faults."""
        if self._buffers.shape[1] < n_rows:
            self._buffers = np.empty((2, n_rows, self._buffers.shape[2]), np.float32)
        return self._buffers[:, :n_rows]


class Mlp:
    """A `Model`. The actor reads the first `actor[0]` features, and the critic all.

    Args:
        actor: The widths of its layers, from the inputs to the logits.
        critic: The same, down to 1.
        seed: For the first weights.
    """

    def __init__(self, actor: Sequence[int], critic: Sequence[int], seed: int) -> None:
        # Named and ordered as in SB3's policy, which checkpoints follow.
        hidden = {
            f"mlp_extractor.{name}.{2 * index}": sizes
            for name, widths in (("policy_net", actor), ("value_net", critic))
            for index, sizes in enumerate(pairwise(widths[:-1]))
        }
        shapes = hidden | {"action_net": tuple(actor[-2:]), "value_net": tuple(critic[-2:])}
        ends = np.cumsum([(n_inputs + 1) * n_outputs for n_inputs, n_outputs in shapes.values()])
        self._state, self._steps = np.zeros((4, ends[-1]), np.float32), np.zeros((), np.float32)
        parts = zip(shapes, np.split(self._state, ends[:-1], 1), strict=True)
        self._layers = layers = [_Layer(name, part, *shapes[name]) for name, part in parts]
        generator, n_hidden = np.random.default_rng([seed, 1]), len(actor) - 2
        for layer, gain in zip(layers, [np.sqrt(2)] * len(hidden) + [0.01, 1], strict=True):
            layer.matrices[0] = gain * _orthogonal(layer.matrices.shape[1:], generator)
        self._actor, self._critic = [*layers[:n_hidden], layers[-2]], [*layers[n_hidden:-2], layers[-1]]
        self._n_public = actor[0]

    @staticmethod
    def _activations(layers: list[_Layer], inputs: np.ndarray) -> list[np.ndarray]:
        activations = [inputs]
        for layer in layers:
            activations.append(
                outputs := np.matmul(activations[-1], layer.matrices[0], out=layer.buffers(len(inputs))[0])
            )
            if layer is layers[-1]:
                outputs += layer.biases[0]
            else:
                add_and_rectify(outputs, layer.biases[0])
        return activations

    def forward(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        actor = self._activations(self._actor, features[:, : self._n_public])
        self._last = actor, critic = actor, self._activations(self._critic, features)
        return actor[-1], critic[-1][:, 0]

    @staticmethod
    def _backward(layers: list[_Layer], activations: list[np.ndarray], gradient: np.ndarray) -> None:
        ones = np.ones(len(gradient), np.float32)
        for index, layer in reversed(list(enumerate(layers))):
            np.matmul(activations[index].T, gradient, out=layer.matrices[1])
            np.matmul(ones, gradient, out=layer.biases[1])
            if index:  # `matmul` would be slow for the critic's single column.
                gradient = np.dot(gradient, layer.matrices[0].T, out=layers[index - 1].buffers(len(ones))[1])
                _back_through_relu(gradient, activations[index])

    def update(self, steps: Steps, recipe: Recipe, learning_rate: float, entropy_weight: float) -> Sequence[float]:
        by_logits, by_values, statistics = _loss_gradients(*self.forward(steps.features), steps, recipe, entropy_weight)
        self._backward(self._critic, self._last[1], by_values[:, None])
        self._backward(self._actor, self._last[0], by_logits)
        self._steps += 1
        norm = float(np.sqrt(self._state[1] @ self._state[1]))
        _adam(self._state, min(1.0, recipe.max_grad_norm / (norm + 1e-6)), learning_rate, int(self._steps))
        return statistics

    def actor_weights(self) -> Tensors:
        return {
            f"layers.{index}.{name}": arrays[0].copy()
            for index, layer in enumerate(self._actor)
            for name, arrays in (("weights", layer.matrices), ("bias", layer.biases))
        }

    def tensors(self) -> Tensors:
        tensors: Tensors = {}
        for index, layer in enumerate(self._layers):
            for place, (name, arrays) in enumerate([("weight", layer.matrices), ("bias", layer.biases)], 2 * index):
                moments = {"exp_avg": arrays[2].T, "exp_avg_sq": arrays[3].T, "step": self._steps}
                tensors |= {f"optimizer.{place}.{key}": array for key, array in moments.items()}
                tensors[f"weights.{layer.name}.{name}"] = arrays[0].T
        return tensors

    def restore(self, tensors: Tensors) -> None:
        for name, array in self.tensors().items():
            array[...] = tensors.get(name, 0) if name.startswith("optimizer.") else tensors[name]

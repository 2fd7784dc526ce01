"""This module trains an actor and a critic of ReLU layers in NumPy, with PPO's gradient derived by hand.

By default, `train` runs it for the pairing game, the sealed game and Memory with recall, as it does for `mlp`. At the
size of those networks, torch's overhead exceeds the arithmetic. That is also why they are not written once for both
libraries: `torch_model.TorchMlp` is the same model for other devices, and a test holds the two together.

The *gradient by x*, named `by_x`, is the derivative of the loss with respect to x.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from throwdown_env.core.kernels.compiling import kernel, row
from throwdown_env.core.kernels.layers import add_and_rectify
from throwdown_env.core.recipe import Recipe
from throwdown_env.support.files import Tensors
from throwdown_env.training.model import ADAM_BETAS, ADAM_EPSILON, LossStatistics, Steps, distribution

# All parameters lie in one array, with a column for each, so that Adam is a single loop. These are its rows.
_VALUE = 0
_GRADIENT = 1
_FIRST_MOMENT = 2
_SECOND_MOMENT = 3
_N_ROWS = 4

_TINY = np.float32(1e-30)  # A dead unit's moments decay towards denormal numbers, which are slow.
# The first weights are orthogonal matrices times these, as in SB3.
_HIDDEN_GAIN = np.sqrt(2)
_LOGITS_GAIN = 0.01
_VALUE_GAIN = 1


class _LossGradients(NamedTuple):
    by_logits: np.ndarray
    by_values: np.ndarray
    statistics: LossStatistics


def _loss_gradients(
    logits: np.ndarray, values: np.ndarray, steps: Steps, recipe: Recipe, entropy_weight: float
) -> _LossGradients:
    """Differentiate PPO's loss by the logits and by the values.

    This runs whenever plain ReLU layers are trained on the CPU. `torch_model.ppo_loss` states the loss itself.
    """
    n_steps = len(logits)
    probabilities, log_probabilities = distribution(logits, steps.masks)

    # The clipped surrogate has a slope until the ratio has moved by `clip_range` the way that the advantage asks.
    log_ratios = log_probabilities[np.arange(n_steps), steps.choices] - steps.log_probabilities
    ratios = np.exp(log_ratios)
    is_unclipped = np.sign(steps.advantages) * (ratios - 1) <= recipe.clip_range
    by_chosen_logs = steps.advantages * ratios * is_unclipped / -n_steps

    # These are the entropy bonus and the pull to the magnet, less a constant that the softmax cancels.
    by_probabilities = log_probabilities * ((entropy_weight + recipe.magnet_weight) / n_steps)
    if recipe.magnet_weight:
        by_probabilities -= steps.magnet_log_probabilities * (recipe.magnet_weight / n_steps)
    by_logits = np.empty_like(logits)
    _back_through_softmax(probabilities, by_probabilities, steps.choices, by_chosen_logs, by_logits)

    errors = values - steps.returns
    by_values = errors * (2 * recipe.value_weight / n_steps)

    statistics = LossStatistics(
        entropy=-float(np.vdot(probabilities, log_probabilities)) / n_steps,
        value_loss=float(errors @ errors) / n_steps,
        approx_kl=float((ratios - 1 - log_ratios).sum()) / n_steps,
    )
    return _LossGradients(by_logits, by_values, statistics)


@kernel
def _back_through_softmax(
    probabilities: np.ndarray,
    by_probabilities: np.ndarray,
    choices: np.ndarray,
    by_chosen_logs: np.ndarray,
    by_logits: np.ndarray,
) -> None:
    """Write the gradient by the logits, from those by all probabilities and by the chosen log-probabilities."""
    n_steps, n_choices = probabilities.shape
    for step in range(n_steps):
        probability = row(probabilities, step)
        by_probability = row(by_probabilities, step)
        by_logit = row(by_logits, step)
        # Raising one logit lowers all probabilities in proportion, and this is the slope of that part.
        common_slope = by_chosen_logs[step]
        for choice in range(n_choices):
            common_slope += probability[choice] * by_probability[choice]
        for choice in range(n_choices):
            by_logit[choice] = probability[choice] * (by_probability[choice] - common_slope)
        by_logit[choices[step]] += by_chosen_logs[step]


@kernel
def _back_through_relu(gradients: np.ndarray, outputs: np.ndarray) -> None:
    """Set the gradient to 0 wherever the ReLU's output was 0."""
    for step in range(len(outputs)):
        gradient = row(gradients, step)
        output = row(outputs, step)
        for unit in range(outputs.shape[1]):
            # Written for the processor: without a branch, the loop is vectorised.
            gradient[unit] *= np.float32(output[unit] > 0)


@kernel
def _adam_step(parameters: np.ndarray, gradient_scale: float, learning_rate: float, step_number: int) -> None:
    """Take one step of Adam with the gradients times `gradient_scale`. Steps are numbered from 1."""
    values = row(parameters, _VALUE)
    gradients = row(parameters, _GRADIENT)
    first_moments = row(parameters, _FIRST_MOMENT)
    second_moments = row(parameters, _SECOND_MOMENT)

    first_beta, second_beta = ADAM_BETAS
    first_rate = np.float32(1 - first_beta)
    second_rate = np.float32(1 - second_beta)
    scale = np.float32(gradient_scale)
    # The moments start at 0, and these two correct for that.
    step_size = np.float32(learning_rate / (1 - first_beta**step_number))
    second_correction = np.float32(1 / (1 - second_beta**step_number))

    for index in range(parameters.shape[1]):
        gradient = gradients[index] * scale
        first = first_moments[index] + first_rate * (gradient - first_moments[index])
        second = second_moments[index] + second_rate * (gradient * gradient - second_moments[index])
        values[index] -= step_size * first / (np.sqrt(second * second_correction) + np.float32(ADAM_EPSILON))
        # Written for the processor: a tiny moment becomes 0 without a branch, so that the loop is vectorised.
        first_moments[index] = first * np.float32(abs(first) > _TINY)
        second_moments[index] = second * np.float32(second > _TINY)


def _orthogonal(shape: tuple[int, ...], generator: np.random.Generator) -> np.ndarray:
    """Draw a matrix whose rows or columns, whichever are fewer, are orthonormal."""
    tall_matrix = generator.normal(size=(max(shape), min(shape)))
    basis, triangle = np.linalg.qr(tall_matrix)
    basis *= np.sign(np.diag(triangle))  # This makes the draw uniform.
    return basis if basis.shape == shape else basis.T


class _LayerPlan(NamedTuple):
    name: str  # in a checkpoint
    n_inputs: int
    n_outputs: int
    gain: float

    @property
    def n_parameters(self) -> int:
        return (self.n_inputs + 1) * self.n_outputs


def _plan_layers(actor: Sequence[int], critic: Sequence[int]) -> list[_LayerPlan]:
    """List the layers with the names and in the order of SB3's policy, which checkpoints follow.

    That order is the actor's hidden layers, the critic's, the actor's last layer, and the critic's.
    """
    plans = []
    for net, widths in (("policy_net", actor), ("value_net", critic)):
        for index, (n_inputs, n_outputs) in enumerate(pairwise(widths[:-1])):
            name = f"mlp_extractor.{net}.{2 * index}"  # Torch numbers the ReLUs too.
            plans.append(_LayerPlan(name, n_inputs, n_outputs, _HIDDEN_GAIN))
    plans.append(_LayerPlan("action_net", actor[-2], actor[-1], _LOGITS_GAIN))
    plans.append(_LayerPlan("value_net", critic[-2], critic[-1], _VALUE_GAIN))
    return plans


class _Layer:
    """A linear layer's parameters are views of some columns of the model's array, with all its rows."""

    def __init__(self, plan: _LayerPlan, parameters: np.ndarray) -> None:
        self.name = plan.name
        self.weights = parameters[:, : -plan.n_outputs].reshape(_N_ROWS, plan.n_inputs, plan.n_outputs)
        self.biases = parameters[:, -plan.n_outputs :]
        # New arrays of this size would each cost page faults, so these two are used again and again.
        self._outputs = np.empty((0, plan.n_outputs), np.float32)
        self._output_gradients = np.empty_like(self._outputs)

    def room_for_outputs(self, n_steps: int) -> np.ndarray:
        if len(self._outputs) < n_steps:
            self._outputs = np.empty((n_steps, self._outputs.shape[1]), np.float32)
            self._output_gradients = np.empty_like(self._outputs)
        return self._outputs[:n_steps]

    def room_for_output_gradients(self, n_steps: int) -> np.ndarray:
        """Return room for the gradient by the outputs. The forward pass has made it large enough."""
        return self._output_gradients[:n_steps]


def _forward_pass(layers: list[_Layer], inputs: np.ndarray) -> list[np.ndarray]:
    """Return the activations: the inputs, and then each layer's outputs."""
    activations = [inputs]
    for layer in layers:
        outputs = layer.room_for_outputs(len(inputs))
        np.matmul(activations[-1], layer.weights[_VALUE], out=outputs)
        if layer is layers[-1]:
            outputs += layer.biases[_VALUE]
        else:
            add_and_rectify(outputs, layer.biases[_VALUE])
        activations.append(outputs)
    return activations


def _backward_pass(layers: list[_Layer], activations: list[np.ndarray], by_outputs: np.ndarray) -> None:
    """Write the gradient of every layer's parameters, from the gradient by the last layer's outputs."""
    n_steps = len(by_outputs)
    ones = np.ones(n_steps, np.float32)
    for index in reversed(range(len(layers))):
        layer = layers[index]
        inputs = activations[index]
        np.matmul(inputs.T, by_outputs, out=layer.weights[_GRADIENT])
        np.matmul(ones, by_outputs, out=layer.biases[_GRADIENT])
        if index > 0:
            by_inputs = layers[index - 1].room_for_output_gradients(n_steps)
            # `matmul` would be slow for the critic's single column.
            np.dot(by_outputs, layer.weights[_VALUE].T, out=by_inputs)
            _back_through_relu(by_inputs, inputs)
            by_outputs = by_inputs


class Mlp:
    """This `Model` runs in NumPy. The actor reads the first `actor[0]` features, and the critic all.

    Args:
        actor: The widths of its layers, from the inputs to the logits.
        critic: The same, down to 1.
        seed: For the first weights.
    """

    def __init__(self, actor: Sequence[int], critic: Sequence[int], seed: int) -> None:
        plans = _plan_layers(actor, critic)
        n_parameters = sum(plan.n_parameters for plan in plans)
        self._parameters = np.zeros((_N_ROWS, n_parameters), np.float32)
        self._n_updates = np.zeros((), np.float32)  # It is an array so that `restore` can write to it.
        self._n_actor_features = actor[0]

        generator = np.random.default_rng([seed, 1])
        self._layers: list[_Layer] = []
        start = 0
        for plan in plans:
            stop = start + plan.n_parameters
            layer = _Layer(plan, self._parameters[:, start:stop])
            layer.weights[_VALUE] = plan.gain * _orthogonal((plan.n_inputs, plan.n_outputs), generator)
            self._layers.append(layer)
            start = stop

        *hidden_layers, logits_layer, value_layer = self._layers
        n_actor_hidden = len(actor) - 2
        self._actor = [*hidden_layers[:n_actor_hidden], logits_layer]
        self._critic = [*hidden_layers[n_actor_hidden:], value_layer]

    def forward(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        logits = _forward_pass(self._actor, features[:, : self._n_actor_features])[-1]
        values = _forward_pass(self._critic, features)[-1]
        return logits, values[:, 0]

    def update(self, steps: Steps, recipe: Recipe, learning_rate: float, entropy_weight: float) -> LossStatistics:
        actor_activations = _forward_pass(self._actor, steps.features[:, : self._n_actor_features])
        critic_activations = _forward_pass(self._critic, steps.features)
        logits = actor_activations[-1]
        values = critic_activations[-1][:, 0]

        loss = _loss_gradients(logits, values, steps, recipe, entropy_weight)
        _backward_pass(self._critic, critic_activations, loss.by_values[:, None])
        _backward_pass(self._actor, actor_activations, loss.by_logits)

        gradients = self._parameters[_GRADIENT]
        norm = float(np.sqrt(gradients @ gradients))
        clipping_scale = min(1.0, recipe.max_grad_norm / (norm + 1e-6))
        self._n_updates += 1
        _adam_step(self._parameters, clipping_scale, learning_rate, int(self._n_updates))
        return loss.statistics

    def actor_weights(self) -> Tensors:
        weights: Tensors = {}
        for index, layer in enumerate(self._actor):
            weights[f"layers.{index}.weights"] = layer.weights[_VALUE].copy()
            weights[f"layers.{index}.bias"] = layer.biases[_VALUE].copy()
        return weights

    def tensors(self) -> Tensors:
        """Return views of the parameters, as torch holds them: transposed, and numbered in the optimizer's state."""
        named_rows = []
        for layer in self._layers:
            named_rows.append((f"{layer.name}.weight", layer.weights))
            named_rows.append((f"{layer.name}.bias", layer.biases))
        tensors: Tensors = {}
        for number, (name, rows) in enumerate(named_rows):
            tensors[f"optimizer.{number}.exp_avg"] = rows[_FIRST_MOMENT].T
            tensors[f"optimizer.{number}.exp_avg_sq"] = rows[_SECOND_MOMENT].T
            tensors[f"optimizer.{number}.step"] = self._n_updates
            tensors[f"weights.{name}"] = rows[_VALUE].T
        return tensors

    def restore(self, tensors: Tensors) -> None:
        for name, view in self.tensors().items():
            if name.startswith("optimizer."):
                view[...] = tensors.get(name, 0)  # Torch's optimizer has no state before its first step.
            else:
                view[...] = tensors[name]

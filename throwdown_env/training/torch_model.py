"""This module trains a feed-forward torch module with PPO's loss, on any device, and checkpoints any torch module."""

from collections.abc import Sequence
from typing import NamedTuple, TypedDict

import numpy as np
import torch
from torch import nn

from throwdown_env.agents.own_network import NetworkCode
from throwdown_env.core.game import Game
from throwdown_env.core.policy import masked_logits
from throwdown_env.core.recipe import Recipe
from throwdown_env.errors import InputError
from throwdown_env.support.files import Tensors
from throwdown_env.training.model import ADAM_BETAS, ADAM_EPSILON, LossStatistics, Steps
from throwdown_env.training.torch_layers import relu_layers


class TorchSteps(NamedTuple):
    """These are `Steps` as tensors on the model's device."""

    features: torch.Tensor
    masks: torch.Tensor
    choices: torch.Tensor
    log_probabilities: torch.Tensor
    advantages: torch.Tensor
    returns: torch.Tensor
    magnet_log_probabilities: torch.Tensor


def ppo_loss(
    logits: torch.Tensor, values: torch.Tensor, steps: TorchSteps, recipe: Recipe, entropy_weight: float
) -> tuple[torch.Tensor, torch.Tensor]:
    """Compute PPO's loss: equations 7 and 9 of Schulman et al. (2017), with the magnet of Sokota et al. (2023).

    This runs for the networks `table` and `equivariant`, for a user's own feed-forward network, and for plain ReLU
    layers on a device other than "cpu". On "cpu", those take its gradient from `mlp.py`, which works in NumPy.
    Recurrent networks train on sb3-contrib's loss.

    Returns:
        The loss, and a tensor of the `LossStatistics`.
    """
    log_probabilities = masked_logits(logits.float(), steps.masks).log_softmax(1)
    probabilities = log_probabilities.exp()

    chosen_log_probabilities = log_probabilities.gather(1, steps.choices[:, None])[:, 0]
    log_ratios = chosen_log_probabilities - steps.log_probabilities
    ratios = log_ratios.exp()
    clipped_ratios = ratios.clamp(1 - recipe.clip_range, 1 + recipe.clip_range)
    surrogate = torch.minimum(ratios * steps.advantages, clipped_ratios * steps.advantages).mean()

    value_loss = (values - steps.returns).square().mean()
    entropy = -(probabilities * log_probabilities).sum(1).mean()
    loss = -surrogate + recipe.value_weight * value_loss - entropy_weight * entropy
    if recipe.magnet_weight:
        kl_to_magnet = (probabilities * (log_probabilities - steps.magnet_log_probabilities)).sum(1).mean()
        loss += recipe.magnet_weight * kl_to_magnet

    with torch.no_grad():
        approx_kl = (ratios - 1 - log_ratios).mean()
        statistics = torch.stack([entropy, value_loss, approx_kl])  # One tensor is one copy from the device.
    return loss, statistics


def require_device(device: str) -> None:
    """Refuse a device on which torch cannot make a tensor."""
    try:
        torch.zeros(1, device=device).cpu()
    except Exception as error:  # Torch raises many kinds, and some backends an AssertionError.
        first_line = str(error).strip().partition("\n")[0]
        first_sentence = first_line.partition(". ")[0]
        raise InputError(f"the device {device} is not available: {first_sentence}") from None


class AdamArguments(TypedDict):
    """These are the arguments of torch's Adam, but for the learning rate."""

    betas: tuple[float, float]
    eps: float
    fused: bool


def adam_arguments(device: str) -> AdamArguments:
    """Return the arguments with which torch's Adam makes the updates that `Mlp` makes."""
    has_fused_adam = torch.device(device).type in ("cpu", "cuda")
    return AdamArguments(betas=ADAM_BETAS, eps=ADAM_EPSILON, fused=has_fused_adam)


class TorchModel:
    """This `Model` trains a torch module that maps features to logits and values."""

    def __init__(self, module: nn.Module, device: str) -> None:
        self._module = module.to(device)
        self._device = device
        self._parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
        self._optimizer = torch.optim.Adam(self._parameters, **adam_arguments(device))

    def _logits_and_values(self, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return self._module(features)

    @torch.no_grad()
    def forward(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self._module.training:
            self._module.eval()
        logits, values = self._logits_and_values(torch.as_tensor(features, device=self._device))
        return _as_float32_array(logits), _as_float32_array(values)

    def update(self, steps: Steps, recipe: Recipe, learning_rate: float, entropy_weight: float) -> LossStatistics:
        if not self._module.training:
            self._module.train()
        minibatch = TorchSteps._make(torch.as_tensor(array, device=self._device) for array in steps)
        logits, values = self._logits_and_values(minibatch.features)
        loss, statistics = ppo_loss(logits, values, minibatch, recipe, entropy_weight)

        self._optimizer.zero_grad()
        loss.backward()
        is_fused = self._optimizer.defaults["fused"]  # Such a device can also clip all gradients at once.
        nn.utils.clip_grad_norm_(self._parameters, recipe.max_grad_norm, foreach=is_fused)
        self._optimizer.param_groups[0]["lr"] = learning_rate
        self._optimizer.step()
        return LossStatistics._make(statistics.tolist())

    def actor_weights(self) -> Tensors:
        return weights_of(self._module, with_critic=False)

    def tensors(self) -> Tensors:
        return tensors_of(self._module, self._optimizer)

    def restore(self, tensors: Tensors) -> None:
        restore(self._module, self._optimizer, tensors)


def _as_float32_array(tensor: torch.Tensor) -> np.ndarray:
    return tensor.float().cpu().contiguous().numpy()


class OwnModel(TorchModel):
    """This model trains a user's network. Which weights are the critic's is not known, so its agent has them all."""

    def __init__(self, code: NetworkCode, game: Game, device: str) -> None:
        self._code = code
        self._n_actions = game.n_actions
        super().__init__(code.build(game), device)

    def _logits_and_values(self, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return self._code.forward(self._module, features, self._n_actions)

    def actor_weights(self) -> Tensors:
        return weights_of(self._module, with_critic=True)


class TorchMlp(TorchModel):
    """This model is `Mlp` on another device. Their checkpoints are the same, so a run can move between them."""

    def __init__(self, actor: Sequence[int], critic: Sequence[int], device: str) -> None:
        self._n_actor_features = actor[0]
        self._actor_hidden = relu_layers(actor[:-1])
        self._critic_hidden = relu_layers(critic[:-1])
        self._logits_layer = nn.Linear(actor[-2], actor[-1])
        self._value_layer = nn.Linear(critic[-2], critic[-1])
        # These are the names and the order of SB3's policy, which checkpoints follow.
        extractor = nn.ModuleDict({"policy_net": self._actor_hidden, "value_net": self._critic_hidden})
        module = nn.ModuleDict(
            {"mlp_extractor": extractor, "action_net": self._logits_layer, "value_net": self._value_layer}
        )
        super().__init__(module, device)

    def _logits_and_values(self, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        logits = self._logits_layer(self._actor_hidden(features[:, : self._n_actor_features]))
        values = self._value_layer(self._critic_hidden(features))
        return logits, values[:, 0]

    def actor_weights(self) -> Tensors:
        hidden_layers = [layer for layer in self._actor_hidden if isinstance(layer, nn.Linear)]
        weights: Tensors = {}
        for index, layer in enumerate([*hidden_layers, self._logits_layer]):
            weights[f"layers.{index}.weights"] = layer.weight.detach().cpu().numpy().T.copy()
            weights[f"layers.{index}.bias"] = layer.bias.detach().cpu().numpy().copy()
        return weights


def weights_of(module: nn.Module, with_critic: bool) -> Tensors:
    """Return a copy of a module's weights. The critic's are those of its part `critic`."""
    weights: Tensors = {}
    for name, tensor in module.state_dict().items():
        if with_critic or not name.startswith("critic."):
            weights[name] = tensor.cpu().numpy().copy()
    return weights


def tensors_of(module: nn.Module, optimizer: torch.optim.Optimizer) -> Tensors:
    """Return a module's weights and its optimizer's state, named as in a checkpoint."""
    tensors: Tensors = {}
    for name, tensor in module.state_dict().items():
        tensors[f"weights.{name}"] = tensor.cpu().numpy()
    for number, moments in optimizer.state_dict()["state"].items():
        for name, tensor in moments.items():
            tensors[f"optimizer.{number}.{name}"] = tensor.cpu().numpy()
    return tensors


def restore(module: nn.Module, optimizer: torch.optim.Optimizer, tensors: Tensors) -> None:
    """Load what `tensors_of` returned into a module and its optimizer."""
    weights = {}
    optimizer_state = optimizer.state_dict()
    for key, array in tensors.items():
        group, _, name = key.partition(".")
        if group == "weights":
            weights[name] = torch.tensor(array)
        elif group == "optimizer":
            number, _, moment = name.partition(".")
            moments = optimizer_state["state"].setdefault(int(number), {})
            moments[moment] = torch.tensor(array).contiguous()  # Fused Adam needs that.
    module.load_state_dict(weights)
    optimizer.load_state_dict(optimizer_state)

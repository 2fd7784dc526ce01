"""PPO's loss, and training a torch module with it on any device."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import nn

from throwdown_env.agents.own_network import NetworkCode
from throwdown_env.core.game import Game
from throwdown_env.core.policy import masked_logits
from throwdown_env.core.recipe import Recipe
from throwdown_env.errors import InputError
from throwdown_env.support.files import Tensors
from throwdown_env.training.learner import ADAM_BETAS, ADAM_EPSILON, Steps


def ppo_loss(
    logits: torch.Tensor, values: torch.Tensor, steps: Any, recipe: Recipe, entropy_weight: float
) -> tuple[torch.Tensor, torch.Tensor]:
    """Equations 7 and 9 of Schulman et al. (2017), and the pull to the magnet of Sokota et al. (2023).

    Returns:
        The loss on these `Steps`, which hold tensors, and its `STATISTICS`.
    """
    logs = masked_logits(logits.float(), steps.masks).log_softmax(1)
    probabilities = logs.exp()
    log_ratios = logs.gather(1, steps.choices[:, None])[:, 0] - steps.log_probabilities
    ratios = log_ratios.exp()
    clipped = ratios.clamp(1 - recipe.clip_range, 1 + recipe.clip_range)
    surrogate = torch.minimum(ratios * steps.advantages, clipped * steps.advantages).mean()
    value_loss = (values - steps.returns).square().mean()
    entropy = -(probabilities * logs).sum(1).mean()
    loss = -surrogate + recipe.value_weight * value_loss - entropy_weight * entropy
    if recipe.magnet_weight:
        loss += recipe.magnet_weight * (probabilities * (logs - steps.magnet_logs)).sum(1).mean()
    with torch.no_grad():
        return loss, torch.stack([entropy, value_loss, (ratios - 1 - log_ratios).mean()])


def require_device(device: Any) -> None:
    try:
        torch.zeros(1, device=device).cpu()
    except Exception as error:  # Torch raises many kinds, and some backends an AssertionError.
        cause = str(error).strip().partition("\n")[0].partition(". ")[0]
        raise InputError(f"the device {device} is not available: {cause}") from None


def adam_arguments(device: str) -> dict[str, Any]:
    return {"betas": ADAM_BETAS, "eps": ADAM_EPSILON, "fused": torch.device(device).type in ("cpu", "cuda")}


class TorchModel:
    """A `Model` of a module that maps features to logits and values."""

    def __init__(self, module: nn.Module, device: str) -> None:
        self._module, self._device = module.to(device), device
        self._parameters = [each for each in module.parameters() if each.requires_grad]
        self._optimizer = torch.optim.Adam(self._parameters, **adam_arguments(device))

    def _call(self, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return self._module(features)

    @torch.no_grad()
    def forward(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self._module.training:
            self._module.eval()
        outputs = self._call(torch.as_tensor(features, device=self._device))
        logits, values = (each.float().cpu().contiguous().numpy() for each in outputs)
        return logits, values

    def update(self, steps: Steps, recipe: Recipe, learning_rate: float, entropy_weight: float) -> Sequence[float]:
        if not self._module.training:
            self._module.train()
        tensors = SimpleNamespace(
            **{name: torch.as_tensor(each, device=self._device) for name, each in steps._asdict().items()}
        )
        loss, statistics = ppo_loss(*self._call(tensors.features), tensors, recipe, entropy_weight)
        self._optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self._parameters, recipe.max_grad_norm, foreach=self._optimizer.defaults["fused"])
        self._optimizer.param_groups[0]["lr"] = learning_rate
        self._optimizer.step()
        return statistics.tolist()

    def actor_weights(self) -> Tensors:
        return weights_of(self._module, without="critic.")

    def tensors(self) -> Tensors:
        return tensors_of(self._module, self._optimizer)

    def restore(self, tensors: Tensors) -> None:
        restore(self._module, self._optimizer, tensors)


class OwnModel(TorchModel):
    """A user's network. Which of its weights are the critic's is not known, so its agent has them all."""

    def __init__(self, code: NetworkCode, game: Game, device: str) -> None:
        self._code, self._n_actions = code, game.n_actions
        super().__init__(code.build(game), device)

    def _call(self, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return self._code.forward(self._module, features, self._n_actions)

    def actor_weights(self) -> Tensors:
        return weights_of(self._module)


def _hidden_layers(widths: Sequence[int]) -> nn.Sequential:
    linear = (nn.Linear(widths[index], widths[index + 1]) for index in range(len(widths) - 2))
    return nn.Sequential(*(each for layer in linear for each in (layer, nn.ReLU())))


class TorchMlp(TorchModel):
    """`Mlp` on another device. Their checkpoints are the same, so a run can move between them."""

    def __init__(self, actor: Sequence[int], critic: Sequence[int], device: str) -> None:
        self._n_public = actor[0]
        self._hidden = nn.ModuleDict({"policy_net": _hidden_layers(actor), "value_net": _hidden_layers(critic)})
        self._heads = {"action_net": nn.Linear(actor[-2], actor[-1]), "value_net": nn.Linear(critic[-2], critic[-1])}
        super().__init__(nn.ModuleDict({"mlp_extractor": self._hidden, **self._heads}), device)

    def _call(self, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        logits = self._heads["action_net"](self._hidden["policy_net"](features[:, : self._n_public]))
        return logits, self._heads["value_net"](self._hidden["value_net"](features))[:, 0]

    def actor_weights(self) -> Tensors:
        layers: list[Any] = [*list(self._hidden["policy_net"].children())[::2], self._heads["action_net"]]
        return {
            f"layers.{index}.{name}": tensor.detach().cpu().numpy().T.copy()
            for index, layer in enumerate(layers)
            for name, tensor in (("weights", layer.weight), ("bias", layer.bias))
        }


def weights_of(module: torch.nn.Module, without: str | tuple[str, ...] = ()) -> Tensors:
    """A copy, but for those whose names start with `without`."""
    weights = module.state_dict()
    return {name: value.cpu().numpy().copy() for name, value in weights.items() if not name.startswith(without)}


def tensors_of(module: torch.nn.Module, optimizer: torch.optim.Optimizer) -> Tensors:
    tensors = {f"weights.{name}": value for name, value in module.state_dict().items()}
    for index, moments in optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer.{index}.{name}": value for name, value in moments.items()}
    return {name: value.cpu().numpy() for name, value in tensors.items()}


def restore(module: torch.nn.Module, optimizer: torch.optim.Optimizer, tensors: Tensors) -> None:
    weights, saved = {}, optimizer.state_dict()
    for key, array in tensors.items():
        group, _, name = key.partition(".")
        if group == "weights":
            weights[name] = torch.tensor(array)
        elif group == "optimizer":
            index, _, name = name.partition(".")
            saved["state"].setdefault(int(index), {})[name] = torch.tensor(array).contiguous()  # for fused Adam
    module.load_state_dict(weights)
    optimizer.load_state_dict(saved)

"""Training a torch module, on any device."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from throwdown_env.agents.own_network import NetworkCode
from throwdown_env.core.game import Game
from throwdown_env.errors import InputError
from throwdown_env.support.tensor_file import Tensors
from throwdown_env.training import torch_state
from throwdown_env.training.model import ADAM_BETAS, ADAM_EPSILON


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

    def forward(self, features: np.ndarray, learning: bool) -> tuple[np.ndarray, np.ndarray]:
        if self._module.training != learning:
            self._module.train(learning)
        with torch.set_grad_enabled(learning):
            self._outputs = self._call(torch.as_tensor(features, device=self._device))
        logits, values = (each.detach().float().cpu().contiguous().numpy() for each in self._outputs)
        return logits, values

    def descend(self, by_logits: np.ndarray, by_values: np.ndarray, learning_rate: float, max_norm: float) -> None:
        pairs = [pair for pair in zip(self._outputs, (by_logits, by_values), strict=True) if pair[0].requires_grad]
        self._optimizer.zero_grad()
        torch.autograd.backward([out for out, _ in pairs], [torch.from_numpy(by).to(out) for out, by in pairs])
        nn.utils.clip_grad_norm_(self._parameters, max_norm, foreach=self._optimizer.defaults["fused"])
        self._optimizer.param_groups[0]["lr"] = learning_rate
        self._optimizer.step()

    def actor_weights(self) -> Tensors:
        return torch_state.weights_of(self._module, without="critic.")

    def tensors(self) -> Tensors:
        return torch_state.tensors_of(self._module, self._optimizer)

    def restore(self, tensors: Tensors) -> None:
        torch_state.restore(self._module, self._optimizer, tensors)


class OwnModel(TorchModel):
    """A user's network. Which of its weights are the critic's is not known, so its agent has them all."""

    def __init__(self, code: NetworkCode, game: Game, device: str) -> None:
        self._code, self._n_actions = code, game.n_actions
        super().__init__(code.build(game), device)

    def _call(self, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return self._code.forward(self._module, features, self._n_actions)

    def actor_weights(self) -> Tensors:
        return torch_state.weights_of(self._module)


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

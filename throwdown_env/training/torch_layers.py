"""The games build their torch modules for `train` from these parts."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import nn


def relu_layers(widths: Sequence[int]) -> nn.Sequential:
    """Make a linear layer from each width to the next, with a ReLU after every one."""
    layers = nn.Sequential()
    for n_inputs, n_outputs in pairwise(widths):
        layers.append(nn.Linear(n_inputs, n_outputs))
        layers.append(nn.ReLU())
    return layers


def make_head(n_inputs: int, hidden_widths: Sequence[int], n_outputs: int) -> nn.Sequential:
    """Make an actor's or a critic's head: ReLU layers of these widths, and then a linear layer."""
    widths = [n_inputs, *hidden_widths]
    head = relu_layers(widths)
    head.append(nn.Linear(widths[-1], n_outputs))
    return head


class TorchOperations:
    """This class implements `core.operations.Operations` in torch, on the layers of a module."""

    def __init__(self, module: nn.Module) -> None:
        self._module = module

    def linear(self, layer: str, inputs: torch.Tensor) -> torch.Tensor:
        return self._module.get_submodule(layer)(inputs)

    def relu(self, values: torch.Tensor) -> torch.Tensor:
        return values.relu()

    def sin(self, values: torch.Tensor) -> torch.Tensor:
        return values.sin()

    def concatenate(self, parts: Sequence[torch.Tensor]) -> torch.Tensor:
        return torch.cat(list(parts), dim=-1)

    def dot_rows(self, rows: torch.Tensor, vectors: torch.Tensor) -> torch.Tensor:
        return (rows * vectors[:, None]).sum(2)

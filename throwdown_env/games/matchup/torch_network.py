"""The weights of `network.py` as a torch module, with a critic."""

from functools import partial
from itertools import pairwise

import torch
from torch import nn

from throwdown_env.core.game import Layout
from throwdown_env.games.matchup.training import Operations, forward, layer_sizes


class TableModule(nn.Module):
    def __init__(self, layout: Layout, hidden: tuple[int, ...], critic: tuple[int, ...]) -> None:
        super().__init__()
        self._layout, self._n_layers = layout, len(hidden) - 1
        for name, sizes in layer_sizes(layout.shapes["own"][0], hidden).items():
            self.add_module(name, layer := nn.Linear(*sizes))
            if name.endswith("logit"):
                nn.init.zeros_(layer.weight)
        layers = (each for sizes in pairwise([2 * hidden[0], *critic]) for each in (nn.Linear(*sizes), nn.ReLU()))
        self.critic = nn.Sequential(*layers, nn.Linear(critic[-1], 1))

    def _linear(self, name: str, inputs: torch.Tensor) -> torch.Tensor:
        layer = self.get_submodule(name)
        if inputs.shape[-1] == 1:  # A matrix product is slow for this.
            return torch.addcmul(layer.get_parameter("bias"), inputs, layer.get_parameter("weight")[:, 0])
        return layer(inputs)

    def forward(self, observations: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        ops = Operations(self._linear, torch.relu, partial(torch.cat, dim=-1), lambda values: values.sort().values)
        logits, teams = forward(self._layout, observations, self._n_layers, ops)
        return logits, self.critic(teams)[:, 0]

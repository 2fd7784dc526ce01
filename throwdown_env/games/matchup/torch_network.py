"""The weights of `network.py` as a torch module, with a critic."""

from functools import partial
from itertools import pairwise

import torch
from torch import nn

from throwdown_env.core.layout import Layout
from throwdown_env.games.matchup.network import forward, layer_sizes


class TableModule(nn.Module):
    def __init__(self, layout: Layout, hidden: tuple[int, ...], critic: tuple[int, ...]) -> None:
        super().__init__()
        self._layout, self._n_layers = layout, len(hidden) - 1
        for name, sizes in layer_sizes(hidden).items():
            self.add_module(name, layer := nn.Linear(*sizes))
            if name.endswith("logit"):
                nn.init.zeros_(layer.weight)
        layers = (each for sizes in pairwise([2 * hidden[0], *critic]) for each in (nn.Linear(*sizes), nn.ReLU()))
        self.critic = nn.Sequential(*layers, nn.Linear(critic[-1], 1))
        self._weights = dict(self.named_parameters())

    def forward(self, observations: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        join = partial(torch.cat, dim=-1)
        logits, teams = forward(self._layout, observations, self._n_layers, self._weights, torch.relu, join)
        return logits, self.critic(teams)[:, 0]

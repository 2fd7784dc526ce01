"""This torch module trains the network of `table_network.py`."""

import torch
from torch import nn

from throwdown_env.core.game import Layout
from throwdown_env.games.teams.table_network import TableNetwork, layer_sizes
from throwdown_env.training.torch_layers import TorchOperations, make_head


class TableModule(nn.Module):
    """This module holds the weights of the network `table`, and adds a critic on both teams' mean embeddings.

    Args:
        network: The class that plays with these weights.
        layout: Where each part of the game's observation lies.
        hidden: The width of a member's embedding, and then that of the table's entries in each layer.
        critic: The widths of the critic's hidden layers.
    """

    def __init__(
        self, network: type[TableNetwork], layout: Layout, hidden: tuple[int, ...], critic: tuple[int, ...]
    ) -> None:
        super().__init__()
        self._network = network
        self._layout = layout
        self._n_layers = len(hidden) - 1
        n_members = layout.shapes["own"][0]
        sizes = layer_sizes(network.count_member_features(n_members), hidden)
        for name, (n_inputs, n_outputs) in sizes.items():
            layer = nn.Linear(n_inputs, n_outputs)
            if name.endswith("logit"):  # At first, all members of a team get the same logit.
                nn.init.zeros_(layer.weight)
            self.add_module(name, layer)
        member_width = hidden[0]
        self.critic = make_head(2 * member_width, critic, 1)

    def forward(self, observations: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the unmasked logits (N, A) and the values (N,)."""
        logits, team_means = self._network.forward(TorchOperations(self), self._layout, observations, self._n_layers)
        values = self.critic(team_means)[:, 0]
        return logits, values

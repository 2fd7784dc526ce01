"""This torch module trains the network `table`, on the features of `table_features.py`.

Each member has an embedding, which at first comes from its row of features. In each layer, an entry of the table
combines its chance with the embeddings of its row and its column. Each member then takes in the sum over its entries,
and both teams' means. The entries of paired members are left out. In the end, each member gets a logit.
"""

import torch
from torch import Tensor, nn

from throwdown_env.games.teams.table_features import FeatureLayout
from throwdown_env.games.teams.table_network import LEFT_OUT, SIDES, layer_sizes
from throwdown_env.training.torch_layers import make_head

BySide = dict[str, Tensor]


def _team_means(embeddings: BySide) -> Tensor:
    return torch.cat([embeddings[side].mean(1) for side in SIDES], -1)


class TableModule(nn.Module):
    """This module holds the weights of the network `table`, and adds a critic on both teams' mean embeddings.

    Args:
        layout: Where the game's features lie.
        hidden: The width of a member's embedding, and then that of the table's entries in each layer.
        critic: The widths of the critic's hidden layers.
    """

    def __init__(self, layout: FeatureLayout, hidden: tuple[int, ...], critic: tuple[int, ...]) -> None:
        super().__init__()
        self._layout = layout
        self._n_layers = len(hidden) - 1
        for name, (n_inputs, n_outputs) in layer_sizes(layout.row_size, hidden).items():
            layer = nn.Linear(n_inputs, n_outputs)
            if name.endswith("logit"):  # At first, all members of a team get the same logit.
                nn.init.zeros_(layer.weight)
            self.add_module(name, layer)
        member_width = hidden[0]
        self.critic = make_head(2 * member_width, critic, 1)

    def _linear(self, name: str, inputs: Tensor) -> Tensor:
        return self.get_submodule(name)(inputs)

    def _next_embeddings(self, layer: int, chances: Tensor, is_paired: BySide, embeddings: BySide) -> BySide:
        """Run one layer: from the members to the table's entries, and back to the members."""
        sent = {}
        for side in SIDES:  # What a paired member sends makes the ReLU zero its whole row or column.
            sent[side] = self._linear(f"{side}_entry_{layer}", embeddings[side]) - LEFT_OUT * is_paired[side][..., None]
        # This is the linear layer for the chances. As a matrix product, its single input would be slow.
        chance_weights = self.get_parameter(f"chance_{layer}.weight")[:, 0]
        from_chances = torch.addcmul(self.get_parameter(f"chance_{layer}.bias"), chances[..., None], chance_weights)
        entries = (from_chances + sent["own"][:, :, None] + sent["opponent"][:, None]).relu()  # (N, rows, columns, W)

        team_means = _team_means(embeddings)
        updated = {}
        for side, other_sides_axis in (("own", 2), ("opponent", 1)):
            received = entries.sum(other_sides_axis)
            from_entries = self._linear(f"{side}_update_{layer}", torch.cat([embeddings[side], received], -1))
            from_teams = self._linear(f"{side}_teams_{layer}", team_means)
            updated[side] = embeddings[side] + (from_entries + from_teams[:, None]).relu()
        return updated

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return a logit for each member (N, 2n), and the values (N,)."""
        layout = self._layout
        n = layout.n_members
        chances = features[:, : layout.is_paired].unflatten(1, (n, n))
        flags = features[:, layout.is_paired : layout.members].unflatten(1, (2, n))
        rows = features[:, layout.members :].unflatten(1, (2, n, layout.row_size))
        is_paired = {side: flags[:, index] for index, side in enumerate(SIDES)}
        embeddings = {}
        for index, side in enumerate(SIDES):
            embeddings[side] = self._linear(f"{side}_start", rows[:, index].contiguous())
        for layer in range(self._n_layers):
            embeddings = self._next_embeddings(layer, chances, is_paired, embeddings)

        logits = []
        for side in SIDES:
            hidden = self._linear(f"{side}_head", embeddings[side]).relu()
            logits.append(self._linear(f"{side}_logit", hidden)[..., 0])
        values = self.critic(_team_means(embeddings))[:, 0]
        return torch.cat(logits, 1), values

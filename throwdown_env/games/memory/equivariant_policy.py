"""These torch modules train the network of `equivariant_network.py`: one for `train`, and one for `MaskablePPO`."""

from collections.abc import Sequence
from typing import Any

import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import nn

from throwdown_env.errors import InputError
from throwdown_env.games.memory.equivariant_network import N_FLAGS, N_WAVES, count_cell_entries, forward
from throwdown_env.training.torch_layers import TorchOperations, make_head


class Equivariant(nn.Module):
    """This module holds the weights of the network `equivariant`, and adds a critic on its summary of the board.

    Args:
        n_inputs: The length of an observation.
        n_cells: The number of cells.
        cell_size: The width of a cell's message and of its embedding.
        actor: The widths of the actor's hidden layers.
        critic: The widths of the critic's hidden layers.
    """

    def __init__(
        self, n_inputs: int, n_cells: int, cell_size: int, actor: Sequence[int], critic: Sequence[int]
    ) -> None:
        super().__init__()
        self._n_cells = n_cells
        self._n_actor_layers = len(actor) + 1
        n_pooled = cell_size + N_WAVES
        n_other_entries = n_inputs - count_cell_entries(n_cells)
        self.message = nn.Linear(N_FLAGS, cell_size)
        self.cell = nn.Linear(N_FLAGS + cell_size, cell_size)
        self.waves = nn.Linear(N_FLAGS, N_WAVES)
        self.actor = make_head(n_pooled + n_other_entries, actor, cell_size)
        self.critic = make_head(n_pooled + n_other_entries, critic, 1)

        nn.init.uniform_(self.waves.weight, -torch.pi, torch.pi)
        nn.init.uniform_(self.waves.bias, -torch.pi, torch.pi)
        with torch.no_grad():
            # The first policy is nearly uniform.
            self.actor[-1].get_parameter("weight").mul_(0.01)
            self.actor[-1].get_parameter("bias").zero_()
            # An input that training never sets, as under a shorter stall rule, then has no effect.
            self.actor[0].get_parameter("weight")[:, n_pooled:] = 0

    def forward(self, observations: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the unmasked logits (N, cells) and the values (N,)."""
        logits, summary = forward(TorchOperations(self), observations.float(), self._n_cells, self._n_actor_layers)
        values = self.critic(summary)[:, 0]
        return logits, values


class _Extractor(Equivariant):
    """This takes the place of SB3's `MlpExtractor`. Its latent vectors are already the logits and the value."""

    def forward(self, observations: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        logits, values = super().forward(observations)
        return logits, values[:, None]

    def forward_actor(self, observations: torch.Tensor) -> torch.Tensor:
        logits, _ = self(observations)
        return logits

    def forward_critic(self, observations: torch.Tensor) -> torch.Tensor:
        _, values = self(observations)
        return values


def _board_sizes(observation_space: spaces.Space, action_space: spaces.Space) -> tuple[int, int]:
    """Return the length of an observation and the number of cells. Refuse spaces that are not those of Memory."""
    shape = observation_space.shape or ()
    if isinstance(action_space, spaces.Discrete) and len(shape) == 1:
        n_inputs = shape[0]
        n_cells = int(action_space.n)
        # After the cells' parts come the points, with more entries than there are pairs.
        if n_cells % 2 == 0 and n_inputs > count_cell_entries(n_cells) + n_cells // 2:
            return n_inputs, n_cells
    raise InputError(
        'EquivariantPolicy plays only Memory, from its flat observation in any view but last_flip; try "MlpPolicy"'
    )


class EquivariantPolicy(MaskableActorCriticPolicy):
    """This policy for `MaskablePPO` is the `equivariant` network. It plays Memory on any board.

    Args:
        *args: The spaces and the learning rate's schedule, which the algorithm passes.
        cell_size: The width of a cell's message and of its embedding.
        **kwargs: Those of sb3-contrib's policy. `net_arch` holds the widths after the sum over the board.
            `activation_fn` and `ortho_init` have no effect, as the network fixes both.

    Raises:
        InputError: The environment is not Memory with its flat observation.
    """

    __module__ = "throwdown_env.adapters.sb3"  # Saved models name it so.

    def __init__(self, *args: Any, cell_size: int = 8, **kwargs: Any) -> None:
        self.cell_size = cell_size
        super().__init__(*args, **kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        n_inputs, n_cells = _board_sizes(self.observation_space, self.action_space)
        if isinstance(self.net_arch, dict):
            actor = self.net_arch.get("pi", [])
            critic = self.net_arch.get("vf", [])
        else:
            actor = self.net_arch
            critic = self.net_arch
        self.mlp_extractor = _Extractor(n_inputs, n_cells, self.cell_size, actor, critic)  # type: ignore[assignment]
        self.action_net = nn.Identity()
        self.value_net = nn.Identity()  # type: ignore[assignment]
        optimizer_arguments = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **optimizer_arguments)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"cell_size": self.cell_size}

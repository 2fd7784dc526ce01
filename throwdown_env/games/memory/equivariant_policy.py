"""A network on Memory's raw observation, which treats all cells alike and all faces alike.

Each cell sends a learned message to the others that show its face. From its own flags and what it receives, it gets an
embedding. The sum of those and the rest of the observation give the value, and a query that scores each cell.
The flags' own sums also pass through learned sine waves, since ReLU layers are slow to tell a count from the next.
"""

from collections.abc import Sequence
from typing import Any

import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import nn

from throwdown_env.errors import InputError
from throwdown_env.games.memory.networks import N_FLAGS, N_WAVES


def _layers(n_inputs: int, hidden: Sequence[int], n_outputs: int) -> nn.Sequential:
    widths, layers = [n_inputs, *hidden], nn.Sequential()
    for index, width in enumerate(hidden):
        layers.extend([nn.Linear(widths[index], width), nn.ReLU()])
    return layers.append(nn.Linear(widths[-1], n_outputs))


class Equivariant(nn.Module):
    def __init__(self, n_inputs: int, n_cells: int, width: int, actor: Sequence[int], critic: Sequence[int]) -> None:
        super().__init__()
        self._parts = [n_cells * n_cells // 2, n_cells, n_cells, n_inputs - n_cells * (n_cells // 2 + 2)]
        self.message, self.cell = nn.Linear(N_FLAGS, width), nn.Linear(N_FLAGS + width, width)
        self.waves, n_pooled = nn.Linear(N_FLAGS, N_WAVES), width + N_WAVES
        self.actor = _layers(n_pooled + self._parts[-1], actor, width)
        self.critic = _layers(n_pooled + self._parts[-1], critic, 1)
        for each in self.waves.parameters():
            nn.init.uniform_(each, -torch.pi, torch.pi)
        with torch.no_grad():
            first, *_, weight, bias = self.actor.parameters()
            weight.mul_(0.01)
            bias.zero_()
            # An input that training never sets, as under a shorter stall rule, then has no effect.
            first[:, n_pooled:] = 0

    def forward(self, observations: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        faces, taken, face_up, rest = observations.float().split(self._parts, 1)
        faces = faces.unflatten(1, (taken.shape[1], -1))
        flags = torch.stack([faces.sum(2), taken, face_up], 2)
        messages = self.message(flags).relu()
        received = faces @ (faces.mT @ messages) - flags[..., :1] * messages
        cells = self.cell(torch.cat([flags, received], 2)).relu()
        board = torch.cat([cells.sum(1), self.waves(flags.sum(1)).sin(), rest], 1)
        return (cells * self.actor(board)[:, None]).sum(2), self.critic(board)[:, 0]


class _Extractor(Equivariant):
    """As SB3's `MlpExtractor`, with the logits and the value as its latent vectors."""

    def forward(self, observations: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        logits, values = super().forward(observations)
        return logits, values[:, None]

    def forward_actor(self, observations: torch.Tensor) -> torch.Tensor:
        return self(observations)[0]

    def forward_critic(self, observations: torch.Tensor) -> torch.Tensor:
        return self(observations)[1]


class EquivariantPolicy(MaskableActorCriticPolicy):
    """The `equivariant` network as a policy for `MaskablePPO`, in Memory on any board.

    Args:
        *args: The spaces and the learning rate's schedule, which the algorithm passes.
        cell_size: The width of a cell's message and of its embedding.
        **kwargs: Those of sb3-contrib's policy. `net_arch` holds the widths after the sum over the board.

    Raises:
        InputError: The environment is not Memory with its flat observation.
    """

    __module__ = "throwdown_env.adapters.sb3"  # Saved models name it so.

    def __init__(self, *args: Any, cell_size: int = 8, **kwargs: Any) -> None:
        self.cell_size = cell_size
        super().__init__(*args, **kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        cells, shape = int(getattr(self.action_space, "n", 1)), self.observation_space.shape or ()
        is_board = isinstance(self.action_space, spaces.Discrete) and cells % 2 == 0 and len(shape) == 1
        if not is_board or shape[0] <= cells * (cells // 2 + 2) + cells // 2:
            raise InputError(
                "EquivariantPolicy plays only Memory, from its flat observation in any view but last_flip; "
                'try "MlpPolicy"'
            )
        widths = self.net_arch if isinstance(self.net_arch, dict) else dict.fromkeys(("pi", "vf"), self.net_arch)
        self.mlp_extractor: Any = _Extractor(
            shape[0], cells, self.cell_size, widths.get("pi", []), widths.get("vf", [])
        )
        self.action_net = self.value_net = nn.Identity()  # type: ignore[assignment]
        arguments = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **arguments)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"cell_size": self.cell_size}

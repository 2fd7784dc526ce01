"""A recurrent network for Memory's board. `board.py` plays the same network with NumPy.

Each cell has a state, which a learned gate moves towards what the cell shows now. The gate starts half open, so an
untrained network halves all that it holds at each step: to hold on to a card is something that it has to learn.
"""

from typing import Any

import torch
from gymnasium import spaces
from torch import nn

from throwdown_env.errors import InputError
from throwdown_env.games.memory.board import GATE_GAIN, N_CELL_FEATURES, N_FLAGS, summary_size
from throwdown_env.recurrent.policy import MaskableRecurrentPolicy
from throwdown_env.recurrent.sequences import State


class BoardPolicy(MaskableRecurrentPolicy):
    __module__ = "throwdown_env.recurrent.board"  # Saved models name it so.

    def build(self, cell_size: int = 16, hidden_size: int = 64) -> None:  # type: ignore[override]
        self.n_cells, self.n_pairs = cells, pairs = self.n_logits, self.n_logits // 2
        shape = self.observation_space.shape or ()
        is_board = isinstance(self.action_space, spaces.Discrete) and cells % 2 == 0 and len(shape) == 1
        if not is_board or shape[0] <= cells * (pairs + 2) + pairs:
            raise InputError('BoardPolicy plays only Memory, from its flat observation; try "MlpLstmPolicy"')
        self._parts = [cells * pairs, cells, cells, shape[0] - cells * (pairs + 2)]
        n_summary = summary_size(cells, shape[0])
        self.gate = nn.Linear(N_FLAGS, 1)
        self.cell = nn.Linear(N_CELL_FEATURES, cell_size)
        self.actor = nn.Sequential(nn.Linear(n_summary, hidden_size), nn.ReLU(), nn.Linear(hidden_size, cell_size))
        self.critic = nn.Sequential(
            nn.Linear(n_summary, hidden_size),
            nn.ReLU(),
            nn.Linear(hidden_size, hidden_size),
            nn.ReLU(),
            nn.Linear(hidden_size, 1),
        )
        self.init_weights(self.gate, gain=0)
        self.init_weights(self.actor[-1], gain=0.01)

    def initial_state(self, n_envs: int) -> State:
        return (torch.zeros(n_envs, self.n_cells, self.n_pairs),)

    def unroll(self, observations: Any, state: State, starts: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, State]:
        faces, taken, face_up, rest = observations.float().split(self._parts, -1)
        faces = faces.unflatten(-1, (self.n_cells, self.n_pairs))
        flags = torch.stack([faces.sum(-1), taken, face_up], -1)
        gates = torch.sigmoid(GATE_GAIN * self.gate(flags))
        (held,), steps = state, []
        for kept, written in zip((1 - gates) * ~starts[..., None, None], gates * faces, strict=True):
            held = torch.addcmul(written, kept, held)
            steps.append(held)
        cells = self._pooled(torch.stack(steps), flags)
        summary = torch.cat([self._totals(cells, taken), rest], -1)
        logits = (torch.relu(self.cell(cells)) * self.actor(summary)[..., None, :]).sum(-1)
        return logits, self.critic(summary)[..., 0], (held,)

    @staticmethod
    def _pooled(held: torch.Tensor, flags: torch.Tensor) -> torch.Tensor:
        """Each cell's flags, its state's strength, and the other cells weighed by how like its own their states are."""
        strength = (held * held).sum(-1, keepdim=True)
        others = torch.stack([1 - flags[..., 1], flags[..., 2]], -1)
        alike = held @ (held.mT @ others) - strength * others
        return torch.cat([flags, strength, alike], -1)

    def _totals(self, cells: torch.Tensor, taken: torch.Tensor) -> torch.Tensor:
        totals = (cells * (1 - taken[..., None])).sum(-2)
        # Good play turns on exact counts, so two of them are spread over the whole numbers that they lie between.
        counts = torch.stack([totals[..., N_FLAGS], taken.sum(-1) / 2], -1)
        spread = torch.relu(1 - (counts[..., None] - torch.arange(self.n_pairs + 1, device=counts.device)).abs())
        return torch.cat([totals.clamp(max=1), totals / self.n_pairs, spread.flatten(-2)], -1)

"""A recurrent network for Memory's board. `board.py` plays the same network with NumPy.

The hidden state has a vector for each cell, which a learned gate moves towards the one-hot card that the cell shows.
The gate starts half open, so an untrained network halves its hidden state at each step: it must learn to keep a card.
"""

from typing import Any

import torch
from gymnasium import spaces
from torch import nn

from throwdown_env.errors import InputError
from throwdown_env.games.memory.game import faces_at_cells
from throwdown_env.games.memory.networks import GATE_GAIN, N_CELL_FEATURES, N_FLAGS, summary_size
from throwdown_env.recurrent.policy import MaskableRecurrentPolicy
from throwdown_env.recurrent.sequences import State


class BoardPolicy(MaskableRecurrentPolicy):
    """`"BoardPolicy"`, for Memory. Storing cards and matching them are built in, and all cells share their weights."""

    __module__ = "throwdown_env.recurrent.board"  # Saved models name it so.

    def build(self, cell_size: int = 16, hidden_size: int = 64) -> None:  # type: ignore[override]
        """Make the layers. The arguments are the keys of `policy_kwargs`.

        Args:
            cell_size: The width of each cell's embedding.
            hidden_size: The width of the actor's and the critic's hidden layers.

        Raises:
            InputError: The environment is not Memory with its flat observation.
        """
        self.n_cells = cells = self.n_logits
        self.n_pairs = pairs = cells // 2
        shape = self.observation_space.shape or ()
        is_board = isinstance(self.action_space, spaces.Discrete) and cells % 2 == 0 and len(shape) == 1
        self._reads_last_flip = shape == (3 * cells + pairs,)
        if not is_board or not (self._reads_last_flip or shape[0] > cells * (pairs + 2) + pairs):
            raise InputError('BoardPolicy plays only Memory, from its flat observation; try "MlpLstmPolicy"')
        n_face_entries = cells + pairs if self._reads_last_flip else cells * pairs
        n_other_entries = shape[0] - n_face_entries - 2 * cells
        self._parts = [n_face_entries, cells, cells, n_other_entries]
        n_summary = summary_size(cells, n_other_entries)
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
        """The hidden state before any card is shown.

        Args:
            n_envs: The number of environments, N.

        Returns:
            One tensor of zeros, (N, cells, pairs).
        """
        return (torch.zeros(n_envs, self.n_cells, self.n_pairs),)

    def unroll(self, observations: Any, state: State, starts: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, State]:
        """Run the network over T steps of N environments.

        Args:
            observations: (T, N, D).
            state: The hidden state before the first step.
            starts: bool (T, N): true where a game starts.

        Returns:
            The unmasked logits (T, N, cells), the values (T, N), and the hidden state after the last step.
        """
        faces, taken, face_up, rest = observations.float().split(self._parts, -1)
        if self._reads_last_flip:
            turned, face = faces.split([self.n_cells, self.n_pairs], -1)
            faces = faces_at_cells(turned, face)
        else:
            faces = faces.unflatten(-1, (self.n_cells, self.n_pairs))
        flags = torch.stack([faces.sum(-1), taken, face_up], -1)
        gates = torch.sigmoid(GATE_GAIN * self.gate(flags))
        (hidden,), steps = state, []
        for kept, written in zip((1 - gates) * ~starts[..., None, None], gates * faces, strict=True):
            hidden = torch.addcmul(written, kept, hidden)
            steps.append(hidden)
        cells = self._pooled(torch.stack(steps), flags)
        summary = torch.cat([self._totals(cells, taken), rest], -1)
        logits = (torch.relu(self.cell(cells)) * self.actor(summary)[..., None, :]).sum(-1)
        return logits, self.critic(summary)[..., 0], (hidden,)

    @staticmethod
    def _pooled(hidden: torch.Tensor, flags: torch.Tensor) -> torch.Tensor:
        """Each cell's features: its flags, its vector's squared norm, and two counts of the other cells that match it.

        A match is the dot product of two cells' vectors. One count is over the cells not taken, one over those face up.
        """
        norms = (hidden * hidden).sum(-1, keepdim=True)
        others = torch.stack([1 - flags[..., 1], flags[..., 2]], -1)
        matches = hidden @ (hidden.mT @ others) - norms * others
        return torch.cat([flags, norms, matches], -1)

    def _totals(self, cells: torch.Tensor, taken: torch.Tensor) -> torch.Tensor:
        totals = (cells * (1 - taken[..., None])).sum(-2)
        # Good play depends on exact counts, so the known cards and the taken pairs also get a two-hot encoding.
        counts = torch.stack([totals[..., N_FLAGS], taken.sum(-1) / 2], -1)
        two_hot = torch.relu(1 - (counts[..., None] - torch.arange(self.n_pairs + 1, device=counts.device)).abs())
        return torch.cat([totals.clamp(max=1), totals / self.n_pairs, two_hot.flatten(-2)], -1)

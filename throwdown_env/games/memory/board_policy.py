"""This recurrent policy trains the network `board` for Memory. `board_network.py` plays it without torch.

The hidden state has a vector for each cell, which a learned gate moves towards the one-hot card that the cell shows.
The gate starts half open, so an untrained network halves its hidden state at each step: it must learn to keep a card.
Each cell's features say how its vector matches the others. Their totals give the value, and a query that scores each
cell's embedding.
"""

import torch
from gymnasium import spaces
from torch import nn

from throwdown_env.errors import InputError
from throwdown_env.games.memory.board_network import (
    FACE_UP,
    GATE_GAIN,
    N_CELL_FEATURES,
    N_FLAGS,
    NORM,
    TAKEN,
    summary_size,
)
from throwdown_env.games.memory.game import faces_at_cells
from throwdown_env.recurrent.policy import MaskableRecurrentPolicy
from throwdown_env.recurrent.sequences import HiddenTensors
from throwdown_env.training.torch_layers import make_head


class BoardPolicy(MaskableRecurrentPolicy):
    """`"BoardPolicy"` plays Memory. Storing cards and matching them are built in, and all cells share their weights."""

    __module__ = "throwdown_env.recurrent.board"  # Saved models name it so.

    def build(self, cell_size: int = 16, hidden_size: int = 64) -> None:  # type: ignore[override]
        """Make the layers. The arguments are the keys of `policy_kwargs`.

        Args:
            cell_size: The width of each cell's embedding.
            hidden_size: The width of the actor's and the critic's hidden layers.

        Raises:
            InputError: The environment is not Memory with its flat observation.
        """
        self.n_cells = self.n_logits
        self.n_pairs = self.n_cells // 2
        n_inputs = self._checked_observation_size()
        if self._reads_last_flip:
            n_face_entries = self.n_cells + self.n_pairs
        else:
            n_face_entries = self.n_cells * self.n_pairs
        n_other_entries = n_inputs - n_face_entries - 2 * self.n_cells
        self._part_sizes = [n_face_entries, self.n_cells, self.n_cells, n_other_entries]

        n_summary = summary_size(self.n_cells, n_other_entries)
        self.gate = nn.Linear(N_FLAGS, 1)
        self.cell = nn.Linear(N_CELL_FEATURES, cell_size)
        self.actor = make_head(n_summary, [hidden_size], cell_size)
        self.critic = make_head(n_summary, [hidden_size, hidden_size], 1)
        self.init_weights(self.gate, gain=0)
        self.init_weights(self.actor[-1], gain=0.01)

    def _checked_observation_size(self) -> int:
        """Return the length of an observation, and note which view it has. Refuse spaces that are not Memory's."""
        shape = self.observation_space.shape or ()
        is_board = isinstance(self.action_space, spaces.Discrete) and self.n_cells % 2 == 0
        if is_board and len(shape) == 1:
            n_inputs = shape[0]
            self._reads_last_flip = n_inputs == 3 * self.n_cells + self.n_pairs
            # In the other views the points follow the cells' parts, with more entries than there are pairs.
            n_cell_entries = self.n_cells * (self.n_pairs + 2)
            if self._reads_last_flip or n_inputs > n_cell_entries + self.n_pairs:
                return n_inputs
        raise InputError('BoardPolicy plays only Memory, from its flat observation; try "MlpLstmPolicy"')

    def initial_state(self, n_envs: int) -> HiddenTensors:
        """Return the hidden state before any card is shown.

        Args:
            n_envs: The number of environments, N.

        Returns:
            One tensor of zeros, (N, cells, pairs).
        """
        return (torch.zeros(n_envs, self.n_cells, self.n_pairs),)

    def unroll(
        self, observations: torch.Tensor, state: HiddenTensors, starts: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor, HiddenTensors]:
        """Run the network over T steps of N environments.

        Args:
            observations: (T, N, D).
            state: The hidden state before the first step.
            starts: bool (T, N): true where a game starts.

        Returns:
            The unmasked logits (T, N, cells), the values (T, N), and the hidden state after the last step.
        """
        face_entries, taken, face_up, rest = observations.float().split(self._part_sizes, -1)
        faces = self._faces(face_entries)
        in_view = faces.sum(-1)
        flags = torch.stack([in_view, taken, face_up], -1)

        gates = torch.sigmoid(GATE_GAIN * self.gate(flags))
        goes_on = ~starts[..., None, None]
        kept_shares = (1 - gates) * goes_on
        written_cards = gates * faces
        hidden = state[0]
        hidden_by_step = []
        for kept_share, written in zip(kept_shares, written_cards, strict=True):
            hidden = torch.addcmul(written, kept_share, hidden)
            hidden_by_step.append(hidden)

        cell_features = self._cell_features(torch.stack(hidden_by_step), flags)
        summary = torch.cat([self._totals(cell_features, taken), rest], -1)
        embeddings = torch.relu(self.cell(cell_features))
        query = self.actor(summary)
        logits = (embeddings * query[..., None, :]).sum(-1)
        values = self.critic(summary)[..., 0]
        return logits, values, (hidden,)

    def _faces(self, face_entries: torch.Tensor) -> torch.Tensor:
        """Return the one-hot card that each cell shows, as (T, N, cells, pairs)."""
        if self._reads_last_flip:
            turned, face = face_entries.split([self.n_cells, self.n_pairs], -1)
            return faces_at_cells(turned, face)
        return face_entries.unflatten(-1, (self.n_cells, self.n_pairs))

    @staticmethod
    def _cell_features(hidden: torch.Tensor, flags: torch.Tensor) -> torch.Tensor:
        """Return each cell's flags, its vector's squared norm, and two counts of the other cells that match it.

        A match is the dot product of two cells' vectors. One count is over the cells not taken, one over those face up.
        """
        norms = (hidden * hidden).sum(-1, keepdim=True)
        is_counted = torch.stack([1 - flags[..., TAKEN], flags[..., FACE_UP]], -1)  # (T, N, cells, 2)
        vector_sums = hidden.mT @ is_counted
        matches = hidden @ vector_sums - norms * is_counted  # A cell's match with itself is taken out.
        return torch.cat([flags, norms, matches], -1)

    def _totals(self, cell_features: torch.Tensor, taken: torch.Tensor) -> torch.Tensor:
        """Return the features' totals over the cells not taken, clipped and as shares, and then two counts."""
        totals = (cell_features * (1 - taken[..., None])).sum(-2)
        # Good play depends on exact counts, so the known cards and the taken pairs also get a two-hot encoding.
        n_known = totals[..., NORM]
        n_taken_pairs = taken.sum(-1) / 2
        counts = torch.stack([n_known, n_taken_pairs], -1)
        whole_numbers = torch.arange(self.n_pairs + 1, device=counts.device)
        distances = (counts[..., None] - whole_numbers).abs()
        two_hot = torch.relu(1 - distances)
        return torch.cat([totals.clamp(max=1), totals / self.n_pairs, two_hot.flatten(-2)], -1)

"""The `board` network in NumPy. `board_policy.py` explains it, and trains it with torch."""

from math import prod
from typing import Any

import numpy as np
from scipy.special import expit

from throwdown_env.core.networks.network import Shapes
from throwdown_env.core.networks.recurrent import RecurrentNetwork, layer_shapes
from throwdown_env.core.policy import HiddenState
from throwdown_env.support.ram import refuse_unless_fits

N_FLAGS = 3  # of a cell: shown, taken, face up
N_CELL_FEATURES = N_FLAGS + 3
GATE_GAIN = 4  # A gate must come very near 0 or 1, and Adam moves each weight at much the same pace.


def summary_size(n_cells: int, observation_size: int) -> int:
    n_pairs = n_cells // 2
    return 2 * N_CELL_FEATURES + 2 * (n_pairs + 1) + observation_size - n_cells * (n_pairs + 2)


class BoardNetwork(RecurrentNetwork):
    network, sb3_policy = "board", "BoardPolicy"

    @staticmethod
    def policy_kwargs(recurrent_size: int, head_size: int) -> dict[str, Any]:
        return {"cell_size": recurrent_size, "hidden_size": head_size}

    def shapes(self) -> Shapes:
        width, n_summary = self._width("cell"), summary_size(self.game.n_actions, self.game.layout.size)
        shapes = layer_shapes("gate", N_FLAGS, 1) | layer_shapes("cell", N_CELL_FEATURES, width)
        return shapes | self._actor_shapes(n_summary, width)

    def initial_state(self, n_games: int) -> HiddenState:
        shape = (n_games, *self.game.layout.shapes["faces"])
        refuse_unless_fits(8 * prod(shape), f"the hidden states of {n_games:,} seats")
        return (np.zeros(shape, np.float32),)

    def logits(self, observations: np.ndarray, state: HiddenState) -> tuple[np.ndarray, HiddenState]:
        layout = self.game.layout
        faces, taken, face_up = (layout.part(observations, name) for name in ("faces", "taken", "face_up"))
        n_pairs = faces.shape[-1]
        flags = np.stack([np.einsum("ncf->nc", faces), taken, face_up], -1)
        gates = expit(GATE_GAIN * self._apply("gate", flags))
        hidden = gates * faces + (1 - gates) * state[0]
        norms = np.einsum("ncf,ncf->nc", hidden, hidden)[..., None]
        others = np.stack([1 - taken, face_up], -1)
        matches = hidden @ (hidden.swapaxes(1, 2) @ others) - norms * others
        cells = np.concatenate([flags, norms, matches], -1)
        totals = np.einsum("nck,nc->nk", cells, 1 - taken)
        bins = np.arange(n_pairs + 1, dtype=np.float32)
        counts = (totals[:, N_FLAGS], taken.sum(1) / 2)
        two_hot = [np.maximum(1 - abs(count[:, None] - bins), 0) for count in counts]
        rest = observations[:, layout.starts["points"] :]
        summary = np.concatenate([np.minimum(totals, 1), totals / n_pairs, *two_hot, rest], 1)
        return np.einsum("nch,nh->nc", np.maximum(self._apply("cell", cells), 0), self._actor(summary)), (hidden,)

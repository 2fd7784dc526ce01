"""The networks of Memory. The encoder of `cells` is built by hand, on `greedy`'s own kinds of cell."""

from typing import Any

import numpy as np

from throwdown_env.core.kernels.compiling import kernel, row, scratch
from throwdown_env.core.kernels.packing import pack_numbers
from throwdown_env.core.networks.feed_forward import MAX_LEAD, FeedForwardNetwork, hot_index
from throwdown_env.core.networks.recurrent import AttentionNetwork, LstmNetwork
from throwdown_env.games.memory.board import BoardNetwork
from throwdown_env.games.memory.equivariant import EquivariantNetwork
from throwdown_env.games.memory.game import Memory
from throwdown_env.games.memory.greedy import IN_KNOWN_PAIR, MATCH, N_KINDS, SINGLE, UNAVAILABLE, UNSEEN, classify
from throwdown_env.games.memory.state import FOR_EVER
from throwdown_env.support.tensor_file import Tensors

_N_LEADS = 2 * MAX_LEAD + 1


@kernel
def _encode(packed: Any, with_lead: bool, observations: np.ndarray, kinds: np.ndarray, features: np.ndarray) -> None:
    at = packed[0]
    n_pairs, cell_of_pair = at.n_cells // 2, scratch(at.n_cells // 2, np.int32)
    for index in range(len(kinds)):
        observation, out, kind = row(observations, index), row(features, index), row(kinds, index)
        classify(at, FOR_EVER, observation, cell_of_pair, kind)
        is_up = taken = 0
        for cell in range(at.n_cells):
            is_up |= observation[at.face_up + cell]
            taken += observation[at.taken + cell]
            out[kind[cell]] += 1
        unseen, singles, paired = int(out[UNSEEN]), int(out[SINGLE]), int(out[IN_KNOWN_PAIR])
        unseen_faces = max(0, unseen - singles - is_up + int(out[MATCH])) // 2
        out[UNSEEN], out[SINGLE], out[IN_KNOWN_PAIR] = unseen / n_pairs, singles / n_pairs, min(paired, 1)
        out[UNAVAILABLE] = is_up
        # Counts as one-hot rows too: good play depends on exact numbers, not on rough shares.
        start = N_KINDS + 1
        for count in (unseen_faces, singles, paired // 2, taken // 2):
            out[start + min(count, n_pairs)] = 1
            start += n_pairs + 1
        if with_lead:
            best_other = 0
            for other in range(1, at.n_seats):
                best_other = max(best_other, hot_index(observation, at.points + other * (n_pairs + 1), n_pairs + 1))
            lead = hot_index(observation, at.points, n_pairs + 1) - best_other
            out[start + MAX_LEAD + max(-MAX_LEAD, min(MAX_LEAD, lead))] = 1


class CellNetwork(FeedForwardNetwork):
    """Memory with all cells treated alike: pooled over equal faces into kinds, then counted."""

    network = "cells"

    def __init__(self, game: Memory, weights: Tensors) -> None:
        super().__init__(game, weights)
        self._offsets = game.without_history.offsets
        self._with_lead = game.reward == "win" and game.n_seats > 1
        self.n_features = N_KINDS + 1 + 4 * (game.n_pairs + 1) + self._with_lead * _N_LEADS
        self.n_choices = N_KINDS

    def encode(self, observations: np.ndarray, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        kinds = np.empty((len(observations), self._offsets.n_cells), np.uint8)
        features = np.zeros((len(observations), self.n_features), np.float32)
        _encode(pack_numbers(self._offsets), self._with_lead, observations, kinds, features)
        return features, kinds


NETWORKS = {
    each.network: each for each in (CellNetwork, EquivariantNetwork, BoardNetwork, LstmNetwork, AttentionNetwork)
}

"""Memory's `greedy` and `forgetful`."""

from typing import Any

import numpy as np

from throwdown_env.core.kernels.compiling import inlined, kernel, row, scratch
from throwdown_env.core.kernels.packing import pack_numbers
from throwdown_env.core.layout import ABSENT
from throwdown_env.core.policy import BuiltinPolicy
from throwdown_env.games.memory.game import Memory
from throwdown_env.games.memory.state import AGE_BITS, FOR_EVER, Offsets

# What is known of a cell. Cells of one kind are interchangeable for a player with perfect recall.
UNSEEN, SINGLE, IN_KNOWN_PAIR, MATCH, UNAVAILABLE = range(5)
N_KINDS = 4  # that can be turned


@inlined
def _age(at: Offsets, observation: np.ndarray, cell: int) -> int:
    age = 0
    if at.age != ABSENT:
        for bit in range(AGE_BITS):
            age += np.int64(observation[at.age + cell * AGE_BITS + bit]) << bit  # type: ignore[assignment]
    return age


@inlined
def classify(at: Offsets, span: int, observation: np.ndarray, cell_of_pair: np.ndarray, kind: np.ndarray) -> None:
    """Write each cell's kind. `cell_of_pair` is room to work in."""
    n_pairs = at.n_cells // 2
    for pair in range(n_pairs):
        cell_of_pair[pair] = ABSENT
    for cell in range(at.n_cells):
        kind[cell] = UNAVAILABLE
        if observation[at.taken + cell]:
            continue
        face = 0  # the pair number plus 1
        for pair in range(n_pairs):
            face += (pair + 1) * observation[at.faces + cell * n_pairs + pair]
        face, is_up = min(face, n_pairs), observation[at.face_up + cell]
        if not face or _age(at, observation, cell) >= span:
            kind[cell] = UNAVAILABLE if is_up else UNSEEN
            continue
        partner = cell_of_pair[face - 1]
        if partner == ABSENT:
            cell_of_pair[face - 1] = cell
            kind[cell] = UNAVAILABLE if is_up else SINGLE
        elif is_up:
            kind[partner] = MATCH
        elif observation[at.face_up + partner]:
            kind[cell] = MATCH
        else:
            kind[cell] = kind[partner] = IN_KNOWN_PAIR


@kernel
def _classify_many(packed: Any, span: int, observations: np.ndarray, kinds: np.ndarray) -> None:
    cell_of_pair = scratch(packed[0].n_cells // 2, np.int32)
    for index in range(len(observations)):
        classify(packed[0], span, row(observations, index), cell_of_pair, row(kinds, index))


def cell_kinds(at: Offsets, observations: np.ndarray, span: int = FOR_EVER) -> np.ndarray:
    """(N, cells): each cell's kind. A card last shown `span` flips ago or more counts as unseen."""
    kinds = np.empty((len(observations), at.n_cells), np.uint8)
    _classify_many(pack_numbers(at), span, np.ascontiguousarray(observations), kinds)
    return kinds


@kernel
def _play_greedily(packed: Any, span: int, observations: np.ndarray, masks: np.ndarray, out: np.ndarray) -> None:
    at = packed[0]
    cell_of_pair, kind = scratch(at.n_cells // 2, np.int32), scratch(at.n_cells, np.int32)
    for index in range(len(masks)):
        observation, probabilities = row(observations, index), row(out, index)
        classify(at, span, observation, cell_of_pair, kind)
        card_is_up = False
        for cell in range(at.n_cells):
            card_is_up |= observation[at.face_up + cell] != 0
            kind[cell] = kind[cell] if masks[index, cell] else UNAVAILABLE
        wanted = MATCH if card_is_up else IN_KNOWN_PAIR
        oldest = -1
        for cell in range(at.n_cells):
            if kind[cell] == wanted:
                oldest = max(oldest, _age(at, observation, cell))
        count = 0
        for cell in range(at.n_cells):
            chosen = kind[cell] == wanted and _age(at, observation, cell) == oldest
            probabilities[cell] = chosen = kind[cell] == UNSEEN if oldest < 0 else chosen
            count += chosen
        share = 1 / max(count, 1)
        for cell in range(at.n_cells):
            probabilities[cell] *= share


class Greedy(BuiltinPolicy):
    """Takes a known pair, else explores. With a `span` it forgets, and plays from the history view."""

    def __init__(self, game: Memory, name: str, span: int = FOR_EVER) -> None:
        self.span = self.style = span
        self._offsets = game.in_view({"recall": True, "history": span != FOR_EVER}).offsets

    @property
    def view(self) -> dict[str, bool]:
        return {"recall": True} if self.span == FOR_EVER else {"recall": True, "history": True}

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        probabilities = np.empty(masks.shape)
        _play_greedily(pack_numbers(self._offsets), self.span, observations, masks, probabilities)
        return probabilities

"""The `optimal` agent."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from throwdown_env.core.game import Game
from throwdown_env.core.kernels.compiling import inlined, kernel, row, scratch
from throwdown_env.core.kernels.packing import pack
from throwdown_env.core.policy import OptimalPolicy
from throwdown_env.games.memory.game import Memory
from throwdown_env.games.memory.greedy import IN_KNOWN_PAIR, MATCH, SINGLE, UNSEEN
from throwdown_env.games.memory.solvers.oracle import make_table, value_kinds
from throwdown_env.games.memory.solvers.positions import NO_CARD, SINGLE_UP, checked, read_observation
from throwdown_env.support.copying import OwnsArrays

_TIE = 1e-13  # A later kind below is turned only for more than rounding could gain.
_FIRST_FLIPS = IN_KNOWN_PAIR, UNSEEN, SINGLE
_SECOND_FLIPS = MATCH, UNSEEN, SINGLE, IN_KNOWN_PAIR


@inlined
def _best(values: tuple[float, ...], kinds: tuple[int, ...]) -> int:
    enough = max(values) - _TIE
    for kind in kinds:
        if values[kind] >= enough:
            break
    return kind


@kernel
def _play(packed: Any, observations: np.ndarray, out: np.ndarray) -> None:
    at, table = packed[0]
    cell_of_pair, kind = scratch(at.n_cells // 2, np.int32), scratch(at.n_cells, np.int32)
    for index in range(len(observations)):
        u, k, p, own, stall, up = read_observation(at, table.stall_limit, row(observations, index), cell_of_pair, kind)
        wanted = _best(value_kinds(table, (u, k, p, own, stall, NO_CARD, 0)), _FIRST_FLIPS)
        if up != NO_CARD:
            # Near the stall limit it matters whether the card that is up was known. Its own first flip tells.
            is_new = int(wanted != (SINGLE if up == SINGLE_UP else IN_KNOWN_PAIR))
            wanted = _best(value_kinds(table, (u, k, p, own, stall, up, is_new)), _SECOND_FLIPS)
        count = 0
        for cell in range(at.n_cells):
            count += kind[cell] == wanted
        share = 1 / max(count, 1)
        for cell in range(at.n_cells):
            out[index, cell] = share * (kind[cell] == wanted)


class OptimalMemory(OwnsArrays, OptimalPolicy):
    transient = ("_packed",)

    def __init__(self, game: Memory) -> None:
        super().__init__(game)
        self.game = game.in_view({"recall": True})
        self._table = make_table(game)
        self._usual_shapes = {((view.layout.size,), (game.n_cells,)) for view in game.views.values() if view.recall}

    @cached_property
    def _packed(self) -> Any:
        return pack((self.game.without_history.offsets, self._table))

    @property
    def view(self) -> dict[str, bool]:
        return {"recall": True}

    def adapted_to(self, game: Game) -> "OptimalMemory":
        """Perfect play depends on the stall limit, which no observation shows."""
        if isinstance(game, Memory) and game.stall_limit != self.game.stall_limit:
            return OptimalMemory(replace(self.game, stall_limit=game.stall_limit))
        return self

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        if not (
            type(observations) is type(masks) is np.ndarray
            and observations.dtype.char == "B"
            and (observations.shape[1:], masks.shape[1:]) in self._usual_shapes
            and len(observations) == len(masks)
        ):
            observations, masks = checked(self.game, self.view, observations, masks)
        _play(self._packed, np.ascontiguousarray(observations), probabilities := np.empty(masks.shape))
        return probabilities

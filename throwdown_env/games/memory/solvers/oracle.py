"""Perfect play is offered in two forms: an oracle that values every legal flip, and the agent `optimal`.

Both follow from the induction's values at the start of a turn, through the search of one turn in `flip_values.py`.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from throwdown_env.core.game import Game
from throwdown_env.core.kernels.packing import pack
from throwdown_env.core.policy import Lookup, OptimalPolicy
from throwdown_env.core.solving import RowOracle, regrets
from throwdown_env.games.memory.game import Memory
from throwdown_env.games.memory.kinds import MATCH, SINGLE, UNAVAILABLE, UNSEEN
from throwdown_env.games.memory.solvers.flip_values import make_turn_values, write_values_by_kind
from throwdown_env.games.memory.solvers.optimal_flips import (
    LookupTables,
    choose_from_state,
    make_tables,
    write_probabilities,
)
from throwdown_env.games.memory.solvers.positions import NO_CARD, checked_inputs, columns_of, read_states
from throwdown_env.support.copying import OwnsArrays

_MISTAKES = (
    "missed a known match",
    "left a known pair on the board",
    "should have passed",
    "should not have passed",
    "turned a new card where a known one was safer",
    "turned a known card where a new one was better",
)
_MISSED_MATCH, _LEFT_PAIR, _SHOULD_PASS, _SHOULD_NOT_PASS, _NEW_FOR_KNOWN, _KNOWN_FOR_NEW = range(len(_MISTAKES))


class MemoryOracle(RowOracle):
    """This oracle gives each cell the value of its kind."""

    tolerance = 1e-9
    mistake_kinds = _MISTAKES

    def __init__(self, game: Memory) -> None:
        self._game = game
        self._turn_values = make_turn_values(game)
        if game.n_players == 1:
            self.unit = "{} turn{}"
        elif game.reward == "margin":
            self.unit = "{} pair{} of margin"
        else:
            self.unit = "{} of expected return"

    def by_kind(self, positions: np.ndarray) -> np.ndarray:
        """Return the value (N, kinds) of turning a cell of each kind, or minus infinity if there is none."""
        values = np.full((len(positions), UNAVAILABLE + 1), -np.inf)
        write_values_by_kind(self._turn_values, positions, values)
        return values

    def values(self, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        positions, kinds = read_states(self._game, rows)
        by_cell = np.take_along_axis(self.by_kind(positions), kinds, 1)
        return np.where(masks, by_cell, np.nan)

    def mistakes(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Name each mistake by what the flip should have been, so that all flips of a row get the same one."""
        positions, kinds = read_states(self._game, rows)
        columns = columns_of(positions)
        is_first_flip = columns.card_up == NO_CARD
        is_new_card_up = columns.is_new != 0
        is_best = regrets(values, self.tolerance) == 0
        match_is_best = (is_best & (kinds == MATCH)).any(1)
        unseen_is_best = (is_best & (kinds == UNSEEN)).any(1)
        single_is_best = (is_best & (kinds == SINGLE)).any(1)
        conditions = {  # The first that holds counts.
            _MISSED_MATCH: match_is_best,
            _LEFT_PAIR: is_first_flip & (columns.known_pairs > 0) & ~single_is_best,
            _KNOWN_FOR_NEW: unseen_is_best & (is_first_flip | is_new_card_up),
            _SHOULD_NOT_PASS: unseen_is_best,
            _NEW_FOR_KNOWN: is_new_card_up,
        }
        by_row = np.select(list(conditions.values()), list(conditions), default=_SHOULD_PASS)
        return np.repeat(by_row[:, None], values.shape[1], 1)


class OptimalMemory(OwnsArrays, OptimalPolicy):
    """The agent `optimal` turns any cell of the best kind. It needs the view with recall, and no hidden state."""

    transient = ("_packed",)

    def __init__(self, game: Memory) -> None:
        super().__init__(game)
        self.game = game.in_view({"recall": True})
        self._turn_values = make_turn_values(game)
        sizes = [view.layout.size for view in game.views.values() if view.recall]
        self._usual_shapes = {((size,), (game.n_cells,)) for size in sizes}  # of an observation and its mask

    @cached_property
    def _packed(self) -> tuple[LookupTables]:
        return pack(make_tables(self.game.without_history.offsets, self._turn_values))

    @property
    def view(self) -> dict[str, bool]:
        return {"recall": True}

    def lookup(self, game: Game, n_games: int) -> Lookup | None:
        if not isinstance(game, Memory) or not game.is_essentially(self.game):
            return None
        if game.stall_limit != self.game.stall_limit:
            return None
        return Lookup(choose_from_state, self._packed)

    def adapted_to(self, game: Game) -> "OptimalMemory":
        """Return the policy for this game's stall limit, on which perfect play depends, and which no view shows."""
        if isinstance(game, Memory) and game.stall_limit != self.game.stall_limit:
            return OptimalMemory(replace(self.game, stall_limit=game.stall_limit))
        return self

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        # Arrays such as the engine hands over skip the slower checks and conversions.
        are_usual_arrays = (
            type(observations) is np.ndarray
            and type(masks) is np.ndarray
            and observations.dtype.char == "B"  # uint8
            and (observations.shape[1:], masks.shape[1:]) in self._usual_shapes
            and len(observations) == len(masks)
        )
        if not are_usual_arrays:
            observations, masks = checked_inputs(self.game, self.view, observations, masks)
        probabilities = np.empty(masks.shape)
        write_probabilities(self._packed, np.ascontiguousarray(observations), probabilities)
        return probabilities

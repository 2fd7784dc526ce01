"""Memory as an OpenSpiel state."""

from typing import Any

import numpy as np
import pyspiel

from throwdown_env.adapters.openspiel_state import GameState, Outcomes
from throwdown_env.core.game import MOVER
from throwdown_env.errors import InputError
from throwdown_env.games.memory.game import (
    FIRST_CELL,
    FLIPS,
    LAST_CELL,
    MAX_PLAYERS,
    PAIRS_LEFT,
    STALL,
    Memory,
    faces_at_cells,
)


class MemoryState(GameState):
    """Chance decides a card when it is first turned, which gives the same game with nothing hidden in the state."""

    seat_range, has_information_tensor = (1, MAX_PLAYERS), False  # The past has no useful bound.

    @staticmethod
    def bounds(game: Memory) -> tuple[int, int, int]:
        length = min(2**31 - 1, 2 * (game.n_cells + game.n_pairs) * game.stall_limit)
        return max(game.n_pairs, game.n_seats), game.n_pairs, length

    def __init__(self, spiel_game: Any, name: str) -> None:
        super().__init__(spiel_game, name)
        game = self._game
        self._needs_starter = game.first_player is None and game.n_seats > 1
        self._turning: int | None = None
        self._unseen = np.full(game.n_pairs, 2)
        self._is_entered = False

    def _awaits_chance(self) -> bool:
        return self._needs_starter or self._turning is not None

    def chance_outcomes(self) -> Outcomes:
        counts = [1] * self._game.n_seats if self._needs_starter else self._unseen.tolist()
        total = sum(counts)
        return [(outcome, count / total) for outcome, count in enumerate(counts) if count]

    def _apply_outcome(self, outcome: int) -> None:
        if self._turning is None:
            self._row[MOVER], self._needs_starter = outcome, False
            return
        cell, self._turning = self._turning, None
        self._row[self._game.columns.layout + cell] = outcome
        self._unseen[outcome] -= 1
        super()._apply_move(cell)

    def _apply_move(self, action: int) -> None:
        if self._row[self._game.columns.shown_at + action]:
            super()._apply_move(action)
        else:
            self._turning = action

    def information(self, seat: int) -> str:
        if self._is_entered:
            raise InputError("a Memory observation holds no past, so this policy must play from the observation")
        return f"player_{seat}: {self.history_str()}"

    def _action_to_string(self, player: int, action: int) -> str:
        return f"outcome {action}" if player == pyspiel.PlayerId.CHANCE else f"turn cell {action}"

    def enter(self, observation: np.ndarray) -> None:
        """Lay the board that an observation shows, with seat 0 to move. The state has no history."""
        game = self._game
        at = game.columns
        row = self._row
        parts = game.layout.split(observation)
        n_pairs_taken = parts["taken"].sum() // 2
        row[MOVER] = 0
        row[PAIRS_LEFT] = game.n_pairs - n_pairs_taken
        row[FLIPS] = 2 + parts["face_up"].max()
        row[FIRST_CELL] = parts["face_up"].argmax()
        row[at.taken_by :] = parts["taken"]
        if game.last_flip:
            faces = faces_at_cells(parts["turned"], parts["face"])
            row[game.points_columns] = n_pairs_taken
            row[LAST_CELL] = parts["turned"].argmax()
            if not parts["turned"].any():
                row[FLIPS] = 0
        else:
            faces = parts["faces"]
            row[game.points_columns] = parts["points"].argmax(1)
        row[at.layout : at.shown_at] = faces.argmax(1)
        row[at.shown_at : at.taken_by] = faces.max(1)
        if game.recall:
            row[STALL] = _number(parts["stall"])
        if game.history:
            row[FLIPS] += 256
            row[at.shown_at : at.taken_by] *= row[FLIPS] - _number(parts["age"])
        self._mask[:] = 1 - parts["taken"] - parts["face_up"]
        self._unseen = (2 - faces.sum(0)).astype(int)
        self._needs_starter = False
        self._is_entered = True


def _number(bits: np.ndarray) -> np.ndarray:
    return (bits @ 2.0 ** np.arange(bits.shape[-1])).astype(np.uint32)

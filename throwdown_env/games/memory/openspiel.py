"""This module makes Memory an OpenSpiel state, with chance nodes for the seat that starts and for each unseen card."""

import numpy as np
import pyspiel

from throwdown_env.adapters.openspiel_state import Bounds, GameState, Outcomes
from throwdown_env.core.game import MOVER
from throwdown_env.errors import InputError
from throwdown_env.games.memory.game import (
    FIRST_CELL,
    FLIPS,
    LAST_CELL,
    MAX_AGE,
    MAX_PLAYERS,
    PAIRS_LEFT,
    STALL,
    Memory,
    faces_at_cells,
)
from throwdown_env.games.memory.state import fields_of

_LARGEST_INT32 = 2**31 - 1


class MemoryState(GameState):
    """Chance decides a card when it is first turned, which gives the same game with nothing hidden in the state."""

    seat_range = (1, MAX_PLAYERS)
    has_information_tensor = False  # The past has no useful bound.

    @staticmethod
    def bounds(game: Memory) -> Bounds:
        most_outcomes = max(game.n_pairs, game.n_seats)
        # A turn that is no pass shows an unseen card or takes a pair. Only so many passes can follow each.
        most_turns = (game.n_cells + game.n_pairs) * game.stall_limit
        most_steps = min(_LARGEST_INT32, 2 * most_turns)
        return Bounds(most_outcomes=most_outcomes, most_points=game.n_pairs, most_steps=most_steps)

    def __init__(self, spiel_game: pyspiel.Game, name: str) -> None:
        super().__init__(spiel_game, name)
        game = self._game
        self._needs_starter = game.first_player is None and game.n_seats > 1
        self._undecided_cell: int | None = None  # the unseen card that is being turned
        self._unseen_copies = np.full(game.n_pairs, 2)  # by pair number
        self._is_from_observation = False

    def _awaits_chance(self) -> bool:
        return self._needs_starter or self._undecided_cell is not None

    def chance_outcomes(self) -> Outcomes:
        """Return the seats that may start, or else the faces that an unseen card may have, with their chances."""
        counts = [1] * self._game.n_seats if self._needs_starter else self._unseen_copies.tolist()
        total = sum(counts)
        return [(outcome, count / total) for outcome, count in enumerate(counts) if count]

    def _apply_outcome(self, outcome: int) -> None:
        cell = self._undecided_cell
        if cell is None:
            self._row[MOVER] = outcome
            self._needs_starter = False
            return
        self._undecided_cell = None
        self._row[self._game.columns.pair_numbers + cell] = outcome
        self._unseen_copies[outcome] -= 1
        super()._apply_move(cell)

    def _apply_move(self, action: int) -> None:
        """Flip a known card at once. An unseen one waits until chance has decided its face."""
        was_shown = self._row[self._game.columns.shown_at + action] != 0
        if was_shown:
            super()._apply_move(action)
        else:
            self._undecided_cell = action

    def information(self, seat: int) -> str:
        if self._is_from_observation:
            raise InputError("a Memory observation holds no past, so this policy must play from the observation")
        return f"player_{seat}: {self.history_str()}"

    def _action_to_string(self, player: int, action: int) -> str:
        if player == pyspiel.PlayerId.CHANCE:
            return f"outcome {action}"
        return f"turn cell {action}"

    def enter(self, observation: np.ndarray) -> None:
        """Lay the board that an observation shows, with seat 0 to move. The state has no history.

        No view tells whether a card that is up was unseen before, and here it counts as known.
        """
        game = self._game
        row = self._row
        fields = fields_of(game, row)
        parts = game.layout.split(observation)
        n_pairs_taken = parts["taken"].sum() // 2
        row[MOVER] = 0
        row[PAIRS_LEFT] = game.n_pairs - n_pairs_taken
        row[FLIPS] = 3 if parts["face_up"].any() else 2  # The count is odd while a card is up.
        row[FIRST_CELL] = parts["face_up"].argmax()
        fields.taken_by[:] = parts["taken"]
        if game.last_flip:
            faces = faces_at_cells(parts["turned"], parts["face"])
            fields.points[:] = n_pairs_taken
            row[LAST_CELL] = parts["turned"].argmax()
            if not parts["turned"].any():
                row[FLIPS] = 0
        else:
            faces = parts["faces"]
            fields.points[:] = parts["points"].argmax(1)
        fields.faces[:] = faces.argmax(1)
        fields.shown_at[:] = faces.max(1)  # The cards in view were shown at time 1, and the others never.
        if game.recall:
            row[STALL] = _from_binary(parts["stall"])
        if game.history:
            row[FLIPS] += MAX_AGE + 1  # This leaves time for every age, and is even.
            fields.shown_at[:] *= row[FLIPS] - _from_binary(parts["age"])
        self._mask[:] = 1 - parts["taken"] - parts["face_up"]
        self._unseen_copies = _copies_to_deal(faces, parts["taken"])
        self._needs_starter = False
        self._is_from_observation = True


def _copies_to_deal(faces: np.ndarray, taken: np.ndarray) -> np.ndarray:
    """Return how many cards of each pair lie on the board out of view, given the parts `faces` and `taken`."""
    copies = (2 - faces.sum(0)).astype(int)
    is_taken_pair = faces[taken != 0].any(0)
    copies[is_taken_pair] = 0
    # Without recall a taken pair may be out of view. Then any pair of which no card is in view stands for it.
    n_taken_out_of_view = int(taken.sum()) // 2 - int(is_taken_pair.sum())
    pairs_out_of_view = np.flatnonzero(copies == 2)
    copies[pairs_out_of_view[:n_taken_out_of_view]] = 0
    return copies


def _from_binary(bits: np.ndarray) -> np.ndarray:
    """Return the numbers whose bits lie along the last axis, with the lowest first."""
    place_values = 2.0 ** np.arange(bits.shape[-1])
    return (bits @ place_values).astype(np.uint32)

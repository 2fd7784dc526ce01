"""What one seat is told in one game, and what becomes of its replies."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from throwdown_env.core.game import MOVER, OVER, Game
from throwdown_env.core.kernels.loops import kernels_of
from throwdown_env.core.registry import spec_of
from throwdown_env.errors import InputError
from throwdown_env.text.replies import find_move

MAX_RETRIES = 100
AGAIN, AT_RANDOM = -1, -2  # in place of an action
_MOST_MOVES_LISTED = 64


def require_text(game: Game) -> None:
    spec_of(game).require("text", "scene")


class Dialogue:
    """It follows the game on a state row of its own. Only the game's `Text` reads that, for this seat.

    Attributes:
        invalid_replies: How many replies named no legal move.
        random_moves: How many moves were made at random, after the last try.
    """

    def __init__(self, game: Game, seat: int, state: np.ndarray, mask: np.ndarray, retries: int) -> None:
        self.game, self.seat, self._retries = game, seat, retries
        self._state, self._mask, self._paid = state[None].copy(), mask[None].copy(), np.zeros((1, game.n_seats))
        self._rules = [*spec_of(game).text().rules(game, seat), self._how_to_answer(), ""]
        self._news: list[str] = []
        self._shown: Any = None
        self._refusal, self._tries_used = "", 0
        self.invalid_replies = self.random_moves = 0

    @property
    def _form(self) -> str:
        example = spec_of(self.game).text().example(self.game)
        return f"End each reply with exactly one move, on a line of its own, in this form: <answer>[{example}]</answer>"

    def _how_to_answer(self) -> str:
        consequence = "a random move is made for you"
        if self._retries:
            consequence = f"you are told why and may try again, and at last {consequence}"
        return f"If a reply names no legal move, {consequence}. You may think first. {self._form}"

    @property
    def is_over(self) -> bool:
        return bool(self._state[0, OVER])

    @property
    def is_to_move(self) -> bool:
        return not self.is_over and self._state[0, MOVER] == self.seat

    @property
    def paid(self) -> float:
        return float(self._paid[0, self.seat])

    def _scene(self) -> Any:
        if self._shown is None:
            self._shown = spec_of(self.game).scene(self.game, self._state[0], self.seat, in_person=True).cleared()
        return self._shown

    def name_of(self, action: int) -> str:
        return self._scene().move_name(action)

    def names_of(self, actions: Iterable[int]) -> list[str]:
        return list(map(self._scene().move_name, actions))

    def legal_moves(self) -> list[str]:
        if not self.is_to_move:
            return []
        return list(dict.fromkeys(self.names_of(np.flatnonzero(self._mask).tolist())))

    def hear(self, action: int) -> None:
        """Any seat's move."""
        game, before, self._shown = self.game, self._state[0].copy(), None
        kernels_of(game).move_many(
            game.setup, self._state, self._mask, self._paid, np.zeros(1, np.int64), np.array([action])
        )
        self._news += spec_of(game).text().news(game, before, action, self._state[0], self.seat)

    def message(self) -> str:
        """All that has happened since the seat's last reply, and what it is to do. It is ASCII."""
        prose, moves = spec_of(self.game).text(), self.legal_moves()
        legal = [f"Legal moves: {' '.join(f'[{move}]' for move in moves)}"] * (0 < len(moves) <= _MOST_MOVES_LISTED)
        if self._refusal:
            return "\n".join([f"That is no legal move: {self._refusal}. Try again.", self._form, *legal])
        lines = [*self._rules, *self._news]
        if self.is_over:
            lines.append(f"The game is over. Your return is {round(self.paid, 4) + 0:g}.")
        elif moves:
            lines += [*prose.situation(self.game, self._state[0], self.seat), *legal]
        return "\n".join(lines).strip()

    def mark_as_told(self) -> None:
        self._rules, self._news, self._refusal = [], [], ""

    def read(self, reply: str) -> int:
        """The reply's action, `AGAIN` or `AT_RANDOM`."""
        self.mark_as_told()
        prose = spec_of(self.game).text()
        try:
            action = self._scene().read_move(find_move(reply, prose.MOVE, prose.spelled))
        except InputError as error:
            self.invalid_replies += 1
            reason = str(error).encode("ascii", "backslashreplace").decode()
            if self._tries_used < self._retries:
                self._refusal, self._tries_used = reason, self._tries_used + 1
                return AGAIN
            self.random_moves += 1
            self._news = [self._form, f"That was no legal move: {reason}. A random move is made for you."]
            action = AT_RANDOM
        self._tries_used = 0
        return action

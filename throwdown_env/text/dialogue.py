"""A dialogue writes what one seat is told in one game, and reads that seat's replies."""

from collections.abc import Iterable

import numpy as np

from throwdown_env.core.game import MOVER, OVER, Game
from throwdown_env.core.kernels.loops import kernels_of
from throwdown_env.core.registry import spec_of
from throwdown_env.core.scene import Scene
from throwdown_env.errors import InputError
from throwdown_env.text.replies import find_move

MAX_RETRIES = 100
# What a reply without a legal move gives in place of an action.
AGAIN = -1
AT_RANDOM = -2
_MOST_MOVES_LISTED = 64

Message = dict[str, str]  # with a `role` and a `content`


def require_text(game: Game) -> None:
    """Refuse a game that cannot be played as text."""
    spec_of(game).require("text", "scene")


class Dialogue:
    """A dialogue follows the game on a state row of its own, which also holds what the seat may not know.

    Whatever it says of that row comes from the game's `Text` and `Scene`, which show only this seat's side.

    Attributes:
        invalid_replies: How many replies named no legal move.
        random_moves: How many moves were made at random, after the last try.
    """

    def __init__(self, game: Game, seat: int, state: np.ndarray, mask: np.ndarray, retries: int) -> None:
        self.game = game
        self.seat = seat
        self.invalid_replies = 0
        self.random_moves = 0
        self._retries = retries
        self._tries_used = 0

        # A batch of one game, as the kernels take it.
        self._states = state[None].copy()
        self._masks = mask[None].copy()
        self._returns = np.zeros((1, game.n_seats))
        self._cached_scene: Scene | None = None

        # What the seat has not been told yet.
        self._rules = [*spec_of(game).text().rules(game, seat), self._how_to_answer(), ""]
        self._news: list[str] = []
        self._refusal = ""

    def _form_of_an_answer(self) -> str:
        example = spec_of(self.game).text().example(self.game)
        return f"End each reply with exactly one move, on a line of its own, in this form: <answer>[{example}]</answer>"

    def _how_to_answer(self) -> str:
        consequence = "a random move is made for you"
        if self._retries:
            consequence = f"you are told why and may try again, and at last {consequence}"
        return f"If a reply names no legal move, {consequence}. You may think first. {self._form_of_an_answer()}"

    @property
    def is_over(self) -> bool:
        return bool(self._states[0, OVER])

    @property
    def is_to_move(self) -> bool:
        return not self.is_over and self._states[0, MOVER] == self.seat

    @property
    def paid(self) -> float:
        """The sum of the seat's rewards so far."""
        return float(self._returns[0, self.seat])

    def _scene(self) -> Scene:
        if self._cached_scene is None:
            # The scene names and reads moves. It is the one that a human gets, once what shows briefly is gone.
            scene = spec_of(self.game).scene(self.game, self._states[0], self.seat, in_person=True)
            self._cached_scene = scene.cleared()
        return self._cached_scene

    def name_of(self, action: int) -> str:
        """Return the move that an action stands for in this position."""
        return self._scene().move_name(action)

    def names_of(self, actions: Iterable[int]) -> list[str]:
        """Return the moves that these actions stand for in this position."""
        scene = self._scene()
        return [scene.move_name(action) for action in actions]

    def legal_moves(self) -> list[str]:
        """Return the seat's legal moves, each once: several actions may have one name."""
        if not self.is_to_move:
            return []
        names = self.names_of(np.flatnonzero(self._masks).tolist())
        return list(dict.fromkeys(names))

    def hear(self, action: int) -> None:
        """Play any seat's move, and note what this seat sees of it."""
        game = self.game
        before = self._states[0].copy()
        self._cached_scene = None
        only_game = np.zeros(1, np.int64)
        kernels_of(game).move_many(game.setup, self._states, self._masks, self._returns, only_game, np.array([action]))
        self._news += spec_of(game).text().news(game, before, action, self._states[0], self.seat)

    def message(self) -> str:
        """Say in ASCII all that has happened since the seat's last reply, and what it is to do."""
        moves = self.legal_moves()
        if self._refusal:
            lines = [f"That is no legal move: {self._refusal}. Try again.", self._form_of_an_answer()]
        else:
            lines = [*self._rules, *self._news]
            if self.is_over:
                shown_return = round(self.paid, 4) + 0  # Adding 0 turns -0.0 into 0.0.
                lines.append(f"The game is over. Your return is {shown_return:g}.")
            elif moves:
                lines += spec_of(self.game).text().situation(self.game, self._states[0], self.seat)
        if 0 < len(moves) <= _MOST_MOVES_LISTED:
            lines.append("Legal moves: " + " ".join(f"[{move}]" for move in moves))
        return "\n".join(lines).strip()

    def mark_as_told(self) -> None:
        """Leave out of the next message what the last one said."""
        self._rules = []
        self._news = []
        self._refusal = ""

    def read(self, reply: str) -> int:
        """Return the action that a reply names, or else `AGAIN`, or after the last try `AT_RANDOM`."""
        self.mark_as_told()
        text = spec_of(self.game).text()
        try:
            move = find_move(reply, text.MOVE, text.spelled)
            action = self._scene().read_move(move)
        except InputError as error:
            return self._refuse(str(error))
        self._tries_used = 0
        return action

    def _refuse(self, reason: str) -> int:
        """Count a reply without a legal move, and have the next message say why."""
        self.invalid_replies += 1
        reason = reason.encode("ascii", "backslashreplace").decode()
        if self._tries_used < self._retries:
            self._tries_used += 1
            self._refusal = reason
            return AGAIN
        self._tries_used = 0
        self.random_moves += 1
        # The reminder goes first, so that the news of the random move follows straight on its announcement.
        self._news = [self._form_of_an_answer(), f"That was no legal move: {reason}. A random move is made for you."]
        return AT_RANDOM

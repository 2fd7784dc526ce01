"""The oracle gives a user the exact action values of any states."""

from typing import Any

import numpy as np

from throwdown_env.core.engine.states import States, rows_of
from throwdown_env.core.game import Game
from throwdown_env.core.registry import resolve_game, solver_of


class Oracle:
    """An oracle tells what every move of one game is worth under perfect play. Get it from `make_oracle`.

    Attributes:
        tolerance: Two values that lie closer than this are equal, as far as the solver can tell.
    """

    def __init__(self, game: Game) -> None:
        self._game = game
        self._row_oracle = solver_of(game).oracle()
        self.tolerance: float = self._row_oracle.tolerance

    def __repr__(self) -> str:
        return f"<oracle for {self._game.name}>"

    def __reduce__(self) -> tuple[type["Oracle"], tuple[Game]]:
        """Pickle only the game. The solver's arrays can be large, and the slow ones are in the solver cache."""
        return Oracle, (self._game,)

    def action_values(self, states: States) -> np.ndarray:
        """Return what the mover will still gain after each action, if all seats play perfectly from there.

        The values use all that the mover has been shown, whatever its view, and never an unseen card. With hidden hands
        or sealed choices they are those against `optimal`.

        Args:
            states: N states of this game, in any view.

        Returns:
            float64 (N, A), in the game's own reward. NaN where an action is masked, and so all through a finished game.

        Raises:
            InputError: They are not states, or are of another game.
        """
        rows, masks = rows_of(states, self._game)
        return self._row_oracle.values(rows, masks)


def make_oracle(game: str | Game, **settings: Any) -> Oracle:
    """Solve a game, for the value of every move in every position.

    Args:
        game: A GAME that `solve` takes.
        **settings: They win over those in GAME.

    Returns:
        An oracle, whose `action_values` takes any states of this game.

    Raises:
        InputError: The game is unknown, has more than two seats, or is too large to solve exactly.
    """
    return Oracle(resolve_game(game, **settings))

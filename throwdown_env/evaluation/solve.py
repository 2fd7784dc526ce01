"""The value of a game under perfect play."""

from throwdown_env.core.game import Game
from throwdown_env.core.registry import resolve_game
from throwdown_env.core.solving import Solution


def solve(game: str | Game) -> Solution:
    """Solve a game. Without recall, Memory has the value that a player who remembers everything gets.

    Args:
        game: A GAME.

    Returns:
        The first mover's expected return under perfect play.

    Raises:
        InputError: The game is unknown, or too large to solve exactly.
    """
    resolved = resolve_game(game)
    return resolved.part("solve")(resolved)

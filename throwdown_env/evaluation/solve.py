"""`solve` finds the value of a game under perfect play."""

from throwdown_env.core.engine.seeds import seed_or_drawn
from throwdown_env.core.game import Game
from throwdown_env.core.registry import resolve_game, solver_of
from throwdown_env.core.settings import whole_number
from throwdown_env.core.solving import Solution

_MAX_DEALS = 100_000_000


def solve(game: str | Game, *, games: int | None = None, seed: int | None = 0) -> Solution:
    """Find a game's value under perfect play.

    Without recall, Memory has the value that a player who remembers everything gets.

    Args:
        game: A GAME.
        games: With randomly drawn payoff tables, how many are solved. By default 10,000, or fewer for large teams.
        seed: Fixes those tables. None draws one.

    Returns:
        The solution, whose `value` is the first mover's expected return.

    Raises:
        InputError: The game is unknown or too large to solve exactly, or an argument cannot be used.
    """
    game = resolve_game(game)
    n_deals = None if games is None else whole_number("games", games, 2, _MAX_DEALS)
    seed = seed_or_drawn(seed)
    return solver_of(game).solve(n_deals, seed)

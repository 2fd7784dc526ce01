"""The value of a game under perfect play."""

from dataclasses import dataclass

from throwdown_env.games.base import Game
from throwdown_env.games.memory.game import Memory
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.presets import resolve_game
from throwdown_env.solvers.memory_table import solve_memory
from throwdown_env.solvers.minimax import Minimax, hands_are_known


@dataclass(frozen=True)
class Solution:
    game: str
    value: float  # the expected return of the seat that moves first
    method: str
    # With hidden hands the value is the middle of the two best replies' bounds, which lie `gap` apart.
    gap: float = 0.0
    turns: float | None = None  # in a solo game, the fewest expected


def solve(game: str | Game) -> Solution:
    """Solve GAME. Without recall, Memory has the value that a player who remembers everything gets."""
    resolved = resolve_game(game)
    if isinstance(resolved, Memory):
        value = solve_memory(resolved).value
        turns = resolved.n_cells - value if resolved.n_players == 1 else None
        return Solution(resolved.name, value, "backward induction", turns=turns)
    assert isinstance(resolved, Pairing)
    if hands_are_known(resolved) or resolved.n_pieces == 1:
        return Solution(resolved.name, Minimax(resolved).value(), "minimax")
    from throwdown_env.solvers.equilibrium import find_equilibrium  # Only this solver needs Numba, which loads slowly.

    found = find_equilibrium(resolved)
    return Solution(resolved.name, (found.low + found.high) / 2, "discounted CFR", max(0.0, found.high - found.low))

"""These limits keep the recursion, and the asking that comes before it, to sizes that end in reasonable time."""

from math import comb
from typing import TYPE_CHECKING

from throwdown_env.core.solving import TooLargeError, require_within
from throwdown_env.games.memory.game import Memory
from throwdown_env.games.memory.solvers.induction import require_solvable

if TYPE_CHECKING:
    from throwdown_env.core.player import Player

_MOST_CARDS = 100
_MOST_POSITIONS = 40_000_000  # 8 × 8 with its default stall limit
_MOST_POSITIONS_TO_ASK = 3_000_000  # 6 × 6
_MOST_ENTRIES_TO_ASK = 2_100_000_000  # positions times an observation's length, which grows with the board squared


def count_positions(game: Memory) -> int:
    """Count the positions at the start of a turn, with each stall count."""
    # Each pair is unseen, half seen, known, or one of the two seats'.
    return comb(game.n_pairs + 4, 4) * game.stall_limit


def require_small_enough(game: Memory) -> None:
    """Refuse a game that is too large for the recursion."""
    require_solvable(game)
    advice = "`throwdown evaluate` works at any size"
    if game.n_cells > _MOST_CARDS:
        raise TooLargeError(
            f"{game.name} is too large for a best response: it has {game.n_cells} cards, "
            f"and the limit is {_MOST_CARDS}",
            advice,
        )
    advice = f"A lower stall_limit makes fewer. {advice}"
    require_within(count_positions(game), _MOST_POSITIONS, game, "for a best response", advice)


def require_small_enough_to_ask(game: Memory, player: "Player") -> None:
    """Refuse a game that is too large to ask this agent about every position with every stall count."""
    limit = min(_MOST_POSITIONS_TO_ASK, _MOST_ENTRIES_TO_ASK // player.observed.layout.size)
    advice = "A lower stall_limit makes fewer. With --estimate, or estimate=True, you get a lower bound"
    require_within(count_positions(game), limit, game, f"to ask {player.name} about all of it", advice)

"""The exact best reply to a pairing agent, by whichever search suits the game."""

from throwdown_env.games.pairing.game import Pairing
from throwdown_env.solvers import hidden_reply
from throwdown_env.solvers.engine_reply import EngineSearch
from throwdown_env.solvers.limits import require_within
from throwdown_env.solvers.minimax import hands_are_known
from throwdown_env.solvers.target import Target

MAX_POSITIONS = 2_000_000_000
MAX_POSITIONS_AT_ONCE = 50_000_000


def _suits_public_tree(game: Pairing, target: Target) -> bool:
    is_sorted = not game.shuffle or target.ignores_slots
    return not hands_are_known(game) and game.n_pieces > 1 and is_sorted and not target.has_memory


def count_positions(game: Pairing, target: Target) -> int:
    """How many positions the search for one seat may visit."""
    on_engine = max(EngineSearch(game, target, seat).count_positions()[0] for seat in range(2))
    if _suits_public_tree(game, target):
        return min(on_engine, hidden_reply.count_positions(game, target))
    return on_engine


def best_reply(game: Pairing, target: Target) -> tuple[float, float]:
    """The best reply's return when it moves first, and when it moves second."""
    task = "for an exact best reply to this agent"
    require_within(count_positions(game, target), MAX_POSITIONS, game, task)
    search = hidden_reply.HiddenSearch if _suits_public_tree(game, target) else EngineSearch
    searches = [search(game, target, 1 - seat) for seat in range(2)]
    for each in searches:
        if isinstance(each, EngineSearch):
            require_within(each.count_positions()[1], MAX_POSITIONS_AT_ONCE, game, f"{task}, in one deal")
    return searches[0].value(), searches[1].value()

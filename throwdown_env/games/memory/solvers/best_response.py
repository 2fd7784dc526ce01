"""The exact best response to an agent: which method finds it, and up to what size."""

from decimal import Decimal
from math import comb

from throwdown_env.core.player import Player
from throwdown_env.core.solving import TooLargeError
from throwdown_env.games.memory.game import Memory
from throwdown_env.games.memory.solvers.induction import best_response_to_greedy, require_solvable, solve
from throwdown_env.games.memory.solvers.oracle import OptimalMemory
from throwdown_env.games.memory.solvers.probing import ignores_stall, is_greedy, require_table, tabulate
from throwdown_env.games.memory.solvers.recursion import AgentTable, RecurrentResponder, Responder, respond

# Positions are counted at the start of a turn, with each stall count.
_MOST_CARDS = 100
_MOST_POSITIONS = 40_000_000  # 8 × 8 with its default stall limit
_MOST_POSITIONS_TO_ASK = 3_000_000  # 6 × 6
_MOST_ENTRIES_TO_ASK = 2_100_000_000  # of their observations, which grow with the square of the board
_ROUNDING = 1e-9


def _n_positions(game: Memory) -> int:
    """Each pair is unseen, half seen, known, or one of the two seats'."""
    return comb(game.n_pairs + 4, 4) * game.stall_limit


def _too_large(game: Memory, task: str, limit: str, advice: str) -> TooLargeError:
    size = f"about {Decimal(_n_positions(game)):.1e} positions"
    return TooLargeError(f"{game.name} is too large {task}: {size}, and the limit is {limit}", advice)


def require_small_enough(game: Memory) -> None:
    require_solvable(game)
    if game.n_cells > _MOST_CARDS or _n_positions(game) > _MOST_POSITIONS:
        advice = "A lower stall_limit makes fewer. " * (game.n_cells <= _MOST_CARDS)
        limit = f"{Decimal(_MOST_POSITIONS):.1e}, on at most {_MOST_CARDS} cards"
        raise _too_large(game, "for a best response", limit, f"{advice}`throwdown evaluate` works at any size")


def _table_of(game: Memory, player: Player) -> AgentTable:
    require_small_enough(game)
    require_table(game, player)
    limit = min(_MOST_POSITIONS_TO_ASK, _MOST_ENTRIES_TO_ASK // player.observed.layout.size)
    if not ignores_stall(player) and _n_positions(game) > limit:
        advice = "A lower stall_limit makes fewer. With --estimate, or estimate=True, you get a lower bound"
        raise _too_large(game, f"to ask {player.name} about all of it", f"{Decimal(limit):.1e}", advice)
    return tabulate(game, player)


def best_response(game: Memory, player: Player) -> tuple[float, float]:
    """Its return when it moves first, and when it moves second."""
    require_solvable(game)
    if isinstance(player.policy, OptimalMemory) and player.policy.reward == game.reward:
        value = solve(game).value
        return value, -value
    return best_response_to_greedy(game) if is_greedy(player) else respond(game, _table_of(game, player)).returns


def best_response_policy(game: Memory, player: Player) -> Responder | RecurrentResponder:
    """It has no hidden state, unless that would cost it something."""
    table = _table_of(game, player)
    best, stateless = respond(game, table), respond(game, table, is_stateless=True)
    if sum(stateless.returns) >= sum(best.returns) - _ROUNDING:
        return Responder(game, stateless)
    return RecurrentResponder(game, best)


def quick_optimum(game: Memory, *players: Player) -> float | None:
    return sum(best_response(game, players[0])) / 2 if all(map(is_greedy, players)) else None


def effort(game: Memory, player: Player | None) -> float:
    require_solvable(game)
    if player is None:
        return game.n_pairs**2 * (game.n_pairs * game.stall_limit if game.reward == "win" else 1) / 10
    require_small_enough(game)
    require_table(game, player)
    return _n_positions(game) / 50 if ignores_stall(player) else 20 * _n_positions(game)

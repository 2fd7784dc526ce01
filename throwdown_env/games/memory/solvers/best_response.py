"""The exact best responses to `optimal` and to `greedy`."""

import shlex

from throwdown_env.agents.player import Player
from throwdown_env.errors import InputError
from throwdown_env.games.memory.game import Memory
from throwdown_env.games.memory.greedy import FOR_EVER, Greedy
from throwdown_env.games.memory.solvers.induction import best_response_to_greedy, require_solvable, solve
from throwdown_env.games.memory.solvers.optimal import OptimalMemory


def _is_greedy(player: Player) -> bool:
    return isinstance(player.policy, Greedy) and player.policy.span == FOR_EVER


def best_response(game: Memory, player: Player) -> tuple[float, float]:
    """Its return when it moves first, and when it moves second."""
    require_solvable(game)
    if isinstance(player.policy, OptimalMemory) and player.policy.reward == game.reward:
        value = solve(game).value
        return value, -value
    if _is_greedy(player):
        return best_response_to_greedy(game)
    estimate = shlex.join(["throwdown", "evaluate", game.name, player.name, "optimal"])
    raise InputError(
        f"no exact figure exists for {player.name}: in Memory the best response is known only to greedy and to this "
        f"game's optimal. For a lower bound on its exploitability, run: {estimate}"
    )


def quick_optimum(game: Memory, player: Player) -> float | None:
    return sum(best_response(game, player)) / 2 if _is_greedy(player) else None

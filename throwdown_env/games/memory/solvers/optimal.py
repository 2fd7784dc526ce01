"""The `optimal` agent, and the exact best responses to it and to `greedy`."""

import shlex

import numpy as np

from throwdown_env.agents.player import Player
from throwdown_env.core.policy import OptimalPolicy
from throwdown_env.errors import InputError
from throwdown_env.games.memory.game import Memory
from throwdown_env.games.memory.greedy import FOR_EVER, IN_KNOWN_PAIR, MATCH, SINGLE, UNSEEN, Greedy, cell_kinds
from throwdown_env.games.memory.solvers.induction import best_response_to, require_solvable, solve_memory


class OptimalMemory(OptimalPolicy):
    def __init__(self, game: Memory) -> None:
        super().__init__(game)
        self._game = game.in_view({"recall": True})
        self.table = solve_memory(game)
        strategy = self.table.strategy
        self._starts = np.cumsum([0, *map(len, strategy.first_known)])
        self._turns_known = np.stack([np.concatenate(strategy.first_known), np.concatenate(strategy.second_known)])

    @property
    def view(self) -> dict[str, bool]:
        return {"recall": True}

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        layout = self._game.layout
        kinds = cell_kinds(self._game.offsets, observations)
        unseen, singles, paired, matches = ((kinds == kind).sum(1) for kind in (UNSEEN, SINGLE, IN_KNOWN_PAIR, MATCH))
        is_up = layout.part(observations, "face_up").max(1)
        points = layout.part(observations, "points").argmax(2)
        position = self._starts[unseen] + np.maximum(unseen - singles - is_up, 0) // 2
        turns_known = self._turns_known[is_up, position, self.table.scoring.column(points[:, 0] - points[:, -1])]
        wanted = np.where(turns_known & (singles > 0), SINGLE, UNSEEN)
        wanted[(paired > 0) & (is_up == 0)] = IN_KNOWN_PAIR
        wanted[matches > 0] = MATCH
        chosen = kinds == wanted[:, None]
        return chosen / chosen.sum(1, keepdims=True)


def _is_greedy(player: Player) -> bool:
    return isinstance(player.policy, Greedy) and player.policy.span == FOR_EVER


def best_response(game: Memory, player: Player) -> tuple[float, float]:
    """Its return when it moves first, and when it moves second."""
    require_solvable(game)
    if isinstance(player.policy, OptimalMemory) and player.policy.reward == game.reward:
        return best_response_to(game, player.policy.table.strategy)
    if _is_greedy(player):
        return best_response_to(game, None)
    estimate = shlex.join(["throwdown", "evaluate", game.name, player.name, "optimal"])
    raise InputError(
        f"no exact figure exists for {player.name}: in Memory the best response is known only to greedy and to this "
        f"game's optimal. For a lower bound on its exploitability, run: {estimate}"
    )


def quick_optimum(game: Memory, player: Player) -> float | None:
    return sum(best_response(game, player)) / 2 if _is_greedy(player) else None

"""Memory's exact answers. Each solver loads on first use, since some need Numba and others do not."""

from typing import TYPE_CHECKING, Any

from throwdown_env.core.policy import OptimalPolicy
from throwdown_env.core.solving import Estimator, RowOracle, Solution, Solver
from throwdown_env.games.memory.game import Memory

if TYPE_CHECKING:
    from throwdown_env.core.player import Player


class MemorySolver(Solver[Memory]):
    responds_to_any_agent = False

    def solve(self, n_deals: int | None = None, seed: int = 0) -> Solution:
        from throwdown_env.games.memory.solvers.induction import solve

        return solve(self.game)

    def optimal(self) -> OptimalPolicy:
        from throwdown_env.games.memory.solvers.oracle import OptimalMemory

        return OptimalMemory(self.game)

    def oracle(self) -> RowOracle:
        from throwdown_env.games.memory.solvers.oracle import MemoryOracle

        return MemoryOracle(self.game)

    def best_response(self, player: "Player") -> tuple[float, float]:
        from throwdown_env.games.memory.solvers.best_response import best_response

        return best_response(self.game, player)

    def best_response_policy(self, player: "Player") -> Any:
        from throwdown_env.games.memory.solvers.best_response import best_response_policy

        return best_response_policy(self.game, player)

    def effort(self, player: "Player | None") -> float:
        from throwdown_env.games.memory.solvers.best_response import effort

        return effort(self.game, player)

    def quick_optimum(self, *players: "Player") -> float | None:
        from throwdown_env.games.memory.solvers.best_response import quick_optimum

        return quick_optimum(self.game, *players)

    def assumption(self, player: "Player") -> str | None:
        from throwdown_env.games.memory.solvers.probing import assumption

        return assumption(self.game, player)

    def estimator(self, player: "Player") -> Estimator[Memory]:
        from throwdown_env.games.memory.solvers import best_response

        return best_response

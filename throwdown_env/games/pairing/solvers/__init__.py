"""The pairing game's exact answers. Each solver loads on first use, since some need Numba and others do not."""

from typing import TYPE_CHECKING, Any

from throwdown_env.core.policy import OptimalPolicy
from throwdown_env.core.solving import Estimator, RowOracle, Solution, Solver
from throwdown_env.games.pairing.game import Pairing

if TYPE_CHECKING:
    from throwdown_env.core.player import Player


class PairingSolver(Solver[Pairing]):
    def solve(self, n_deals: int | None = None, seed: int = 0) -> Solution:
        from throwdown_env.games.pairing.solvers.minimax import Minimax, hands_are_known

        if hands_are_known(game := self.game) or game.n_pieces == 1:
            return Solution(game.name, Minimax(game).value(), "minimax")
        from throwdown_env.games.pairing.solvers.equilibrium import find_equilibrium

        found = find_equilibrium(game)
        return Solution(game.name, (found.low + found.high) / 2, "discounted CFR", max(0.0, found.high - found.low))

    def optimal(self) -> OptimalPolicy:
        from throwdown_env.games.pairing.solvers.oracle import optimal_policy

        return optimal_policy(self.game)

    def oracle(self) -> RowOracle:
        from throwdown_env.games.pairing.solvers.oracle import make_oracle

        return make_oracle(self.game)

    def best_response(self, player: "Player") -> tuple[float, float]:
        from throwdown_env.games.pairing.solvers.best_response import best_response

        return best_response(self.game, player)

    def best_response_policy(self, player: "Player") -> Any:
        from throwdown_env.games.pairing.solvers.best_response import best_response_policy

        return best_response_policy(self.game, player)

    def effort(self, player: "Player | None") -> float:
        from throwdown_env.games.pairing.solvers.best_response import effort

        return effort(self.game, player)

    def quick_optimum(self, *players: "Player") -> float | None:
        from throwdown_env.games.pairing.solvers.best_response import quick_optimum

        return quick_optimum(self.game, *players)

    def estimator(self, player: "Player") -> Estimator[Pairing] | None:
        from throwdown_env.games.pairing.solvers import best_response, estimate

        return None if best_response.is_within_reach(self.game, player) else estimate

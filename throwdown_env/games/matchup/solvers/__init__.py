"""The match-up game's exact answers. Each solver loads on first use, since some need Numba and others do not."""

from typing import TYPE_CHECKING, Any

import numpy as np

from throwdown_env.core.policy import OptimalPolicy
from throwdown_env.core.solving import RowOracle, Solution, Solver
from throwdown_env.games.matchup.game import Matchup

if TYPE_CHECKING:
    from throwdown_env.core.player import Player


class MatchupSolver(Solver[Matchup]):
    def solve(self, n_deals: int | None = None, seed: int = 0) -> Solution:
        from throwdown_env.games.matchup.solvers.values import solve

        return solve(self.game, n_deals, seed)

    def optimal(self) -> OptimalPolicy:
        from throwdown_env.games.matchup.solvers.oracle import OptimalMatchup

        return OptimalMatchup(self.game)

    def oracle(self) -> RowOracle:
        from throwdown_env.games.matchup.solvers.oracle import MatchupOracle

        return MatchupOracle(self.game)

    def best_response(self, player: "Player") -> tuple[float, float]:
        from throwdown_env.games.matchup.solvers.best_response import best_response

        return best_response(self.game, player)

    def best_response_policy(self, player: "Player") -> Any:
        from throwdown_env.games.matchup.solvers.responders import MixtureResponder, Responder

        if player.members:
            return MixtureResponder(self.game, player)
        return Responder(self.game, player)

    def effort(self, player: "Player | None") -> float:
        from throwdown_env.games.matchup.solvers.best_response import effort

        return effort(self.game, player)

    def quick_optimum(self, *players: "Player") -> float | None:
        from throwdown_env.games.matchup.solvers.best_response import quick_optimum

        return quick_optimum(self.game, *players)

    def sampled_best_responses(self, player: "Player", n_deals: int | None, seed: int) -> np.ndarray | None:
        from throwdown_env.games.matchup.solvers.best_response import best_responses

        return None if self.game.matrix else best_responses(self.game, player, n_deals, seed)

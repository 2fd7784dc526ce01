"""This module holds the sealed game's `Solver`, which decides which search answers what, and on how many tables."""

import numpy as np

from throwdown_env.core.player import Player
from throwdown_env.core.solving import Solution, Solver
from throwdown_env.games.sealed.game import Sealed
from throwdown_env.games.sealed.solvers.behaviour import count_observations
from throwdown_env.games.sealed.solvers.best_response import Search, needs_history, require_response
from throwdown_env.games.sealed.solvers.oracle import OptimalSealed, SealedOracle, require_small_enough
from throwdown_env.games.sealed.solvers.responders import MixtureResponder, Responder
from throwdown_env.games.sealed.solvers.values import (
    MOST_MEMBERS_SOLVED,
    count_meetings,
    equilibrium_values,
    require_at_most,
    require_solvable,
)
from throwdown_env.games.teams.sampling import (
    drawn_tables,
    only_table,
    solution_from,
    usual_count,
    usual_count_of_responses,
)
from throwdown_env.games.teams.table import from_other_side

_MOST_MEMBERS_ON_DRAWN_TABLES = 10  # This is lower than for one table, since a sample has many.
_METHOD = "backward induction over matrix games"
_MEETINGS_SOLVED = 400_000_000  # over a sample of tables, by default
_MEETINGS_IN_A_NETWORK_CALL = 100  # Solving this many is taken to cost as much as one call of a small network.
_TABLES_PRICED = 2000  # by the oracle, for one measurement on drawn tables
_OBSERVATIONS_IN_PASSING = 200_000  # what `evaluate` will search without being asked to


class SealedSolver(Solver[Sealed]):
    """This solver is exact on a fixed table. With drawn tables, it is exact on each table of a seeded sample.

    `Solver` in `core/solving.py` describes the public methods. A *deal* there is a table here.
    """

    def solve(self, n_deals: int | None = None, seed: int = 0) -> Solution:
        game = self.game
        if game.matrix:
            require_solvable(game.n_pieces, game.short_name)
            tables = only_table(game)[None]
        else:
            advice = f"On one given matrix it is {MOST_MEMBERS_SOLVED}"
            require_at_most(_MOST_MEMBERS_ON_DRAWN_TABLES, game.n_pieces, game.short_name, "to solve exactly", advice)
            usual_n_tables = usual_count(_MEETINGS_SOLVED / count_meetings(game.n_pieces))
            tables = drawn_tables(game, n_deals or usual_n_tables, seed)
        return solution_from(game, equilibrium_values(tables), _METHOD, seed)

    def optimal(self) -> OptimalSealed:
        return OptimalSealed(self.game)

    def oracle(self) -> SealedOracle:
        return SealedOracle(self.game)

    def _returns(self, player: Player, tables: np.ndarray) -> np.ndarray:
        """Return what the best response wins (2, T) on each table, as `player_0` and as `player_1`."""
        if isinstance(player.policy, OptimalSealed):  # Against it, the best response wins just the game's value.
            values = equilibrium_values(tables)
            return np.stack([values, -values])
        # As `player_0`, the responder faces an agent whose table is turned round. It wins what the agent loses.
        from_the_agents_side = np.concatenate([from_other_side(tables), tables])
        agents_values = Search(self.game, player).values(from_the_agents_side)
        return -agents_values.reshape(2, -1)

    def best_response(self, player: Player) -> tuple[float, float]:
        table = only_table(self.game)
        first, second = self._returns(player, table[None]).ravel().tolist()
        return first, second

    def sampled_best_responses(self, player: Player, n_deals: int | None, seed: int) -> np.ndarray | None:
        if self.game.matrix:
            return None
        usual_n_tables = usual_count_of_responses(self._count_questions(player))
        tables = drawn_tables(self.game, n_deals or usual_n_tables, seed)
        return self._returns(player, tables)

    def best_response_policy(self, player: Player) -> Responder | MixtureResponder:
        if needs_history(self.game, player):
            return MixtureResponder(self.game, player)
        return Responder(self.game, player)

    def _count_questions(self, player: Player) -> int:
        """Count the observations that a response from one seat asks about on one table, or refuse the agent."""
        require_response(self.game, player)
        n_policies = len(player.members_or_self)
        return count_observations(self.game.n_pieces) * n_policies

    def effort(self, player: Player | None) -> float:
        if player is not None:
            return self.game.n_seats * self._count_questions(player)
        require_small_enough(self.game, "for the oracle")
        n_tables = 1 if self.game.matrix else _TABLES_PRICED
        return 2 * n_tables * count_meetings(self.game.n_pieces) / _MEETINGS_IN_A_NETWORK_CALL

    def quick_optimum(self, *players: Player) -> float | None:
        if len(players) != 1:
            return None
        (player,) = players
        if player.runs_user_code or player.is_stateful:
            return None
        if self.game.matrix is None or count_observations(self.game.n_pieces) > _OBSERVATIONS_IN_PASSING:
            return None
        return sum(self.best_response(player)) / 2

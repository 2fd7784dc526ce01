"""This module holds the match-up game's `Solver`, which decides which search answers what, and on how many tables."""

import numpy as np

from throwdown_env.core.player import Player
from throwdown_env.core.solving import Solution, Solver, TooLargeError
from throwdown_env.games.matchup.game import Matchup
from throwdown_env.games.matchup.solvers.best_response import Search, count_positions_against, detail_for
from throwdown_env.games.matchup.solvers.oracle import MatchupOracle, OptimalMatchup
from throwdown_env.games.matchup.solvers.positions import Detail
from throwdown_env.games.matchup.solvers.responders import MixtureResponder, Responder
from throwdown_env.games.matchup.solvers.values import require_small_enough, table_values
from throwdown_env.games.teams.sampling import (
    MOST_TABLES,
    drawn_tables,
    only_table,
    solution_from,
    usual_count,
    usual_count_of_responses,
)
from throwdown_env.support.progress import listening, report

_METHODS = {"margin": "dynamic programming", "win": "alpha-beta search"}
_CHEAP_TABLES_AT_ONCE = 256
_ORACLES_EFFORT_ON_CHEAP_TABLES = 200_000  # in calls of a small network
_POSITIONS_IN_PASSING = 200_000  # what `evaluate` will search without being asked to


class MatchupSolver(Solver[Matchup]):
    """This solver is exact on a fixed table. With drawn tables, it is exact on each table of a seeded sample.

    `Solver` in `core/solving.py` describes the public methods. A *deal* there is a table here.
    """

    def solve(self, n_deals: int | None = None, seed: int = 0) -> Solution:
        game = self.game
        require_small_enough(game)
        if game.matrix:
            table = only_table(game)
            values = table_values(game, table[None])
        else:
            values = self._sampled_values(n_deals, seed)
        return solution_from(game, values, _METHODS[game.reward], seed)

    def optimal(self) -> OptimalMatchup:
        return OptimalMatchup(self.game)

    def oracle(self) -> MatchupOracle:
        return MatchupOracle(self.game)

    def best_response(self, player: Player) -> tuple[float, float]:
        table = only_table(self.game)
        if self._plays_perfectly(player):
            value = table_values(self.game, table[None]).item()
            return value, -value
        return self._returns_on(table, Search(self.game, player))

    def sampled_best_responses(self, player: Player, n_deals: int | None, seed: int) -> np.ndarray | None:
        game = self.game
        if game.matrix:
            return None
        if self._plays_perfectly(player):
            require_small_enough(game)
            values = self._sampled_values(n_deals, seed)
            return np.stack([values, -values])

        usual_n_tables = usual_count_of_responses(count_positions_against(game, player))
        tables = drawn_tables(game, n_deals or usual_n_tables, seed)
        search = Search(game, player)  # One serves all tables, since a long search repeats fewer of its questions.
        returns = []
        for index, table in enumerate(tables):
            report("finding the best response on each table", index / len(tables))
            with listening(None):
                returns.append(self._returns_on(table, search))
        return np.array(returns).T

    def best_response_policy(self, player: Player) -> Responder | MixtureResponder:
        if player.members:
            return MixtureResponder(self.game, player)
        return Responder(self.game, player)

    def effort(self, player: Player | None) -> float:
        require_small_enough(self.game)
        if player is None:
            return _ORACLES_EFFORT_ON_CHEAP_TABLES * self._cost_of_a_table()
        n_policies = len(player.members_or_self)
        return self.game.n_seats * count_positions_against(self.game, player) * n_policies

    def quick_optimum(self, *players: Player) -> float | None:
        if len(players) != 1 or not self.game.matrix:
            return None
        (player,) = players
        if detail_for(self.game, player) != Detail.STATUSES:
            return None
        try:
            n_positions = count_positions_against(self.game, player)
        except TooLargeError:
            return None
        if n_positions > _POSITIONS_IN_PASSING:
            return None
        return sum(self.best_response(player)) / 2

    def _plays_perfectly(self, player: Player) -> bool:
        """Tell whether the agent is `optimal` for this reward, so that its best response wins just the game's value."""
        return isinstance(player.policy, OptimalMatchup) and player.policy.reward == self.game.reward

    def _returns_on(self, table: np.ndarray, search: Search) -> tuple[float, float]:
        """Return what the best response wins when it moves first, and when it moves second."""
        opener = self.game.first_player
        return search.value(table, opener), search.value(table, 1 - opener)

    def _cost_of_a_table(self) -> float:
        """Return the time to solve a table, as a multiple of that for a cheap one: about a tenth of a millisecond."""
        n = self.game.n_pieces
        if self.game.reward == "margin":
            return 4.5 ** (n - 7)
        return 12.0 ** (n - 5)

    def _sampled_values(self, n_deals: int | None, seed: int) -> np.ndarray:
        """Return the first mover's value on each table of a sample."""
        cost = self._cost_of_a_table()
        tables = drawn_tables(self.game, n_deals or usual_count(MOST_TABLES / cost), seed)
        at_once = max(1, int(_CHEAP_TABLES_AT_ONCE / max(cost, 1)))
        values = []
        for start in range(0, len(tables), at_once):
            with listening(None):
                values.append(table_values(self.game, tables[start : start + at_once]))
            report("solving tables", start / len(tables))
        return np.concatenate(values)

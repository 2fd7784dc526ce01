"""Memory's `Solver` decides which algorithm answers which question.

`solve` needs only `induction.py`, which is plain NumPy. So the modules with kernels are imported where they are used.
"""

from typing import TYPE_CHECKING

from throwdown_env.core.policy import OptimalPolicy, Policy, RecurrentPolicy
from throwdown_env.core.solving import Estimator, RowOracle, Solution, Solver
from throwdown_env.games.memory.game import Memory
from throwdown_env.games.memory.solvers.induction import best_response_to_greedy, game_value, require_solvable
from throwdown_env.games.memory.solvers.limits import count_positions

if TYPE_CHECKING:
    from throwdown_env.core.player import Player

_ROUNDING = 1e-9
# These turn sizes into `effort`, whose unit is one call of a small network.
_VALUES_IN_A_CALL = 10  # of the oracle
_POSITIONS_IN_A_CALL = 50  # of the recursion
_CALLS_FOR_A_POSITION = 20  # if the agent is asked at every stall count


class MemorySolver(Solver[Memory]):
    """This solver takes one seat or two.

    A best response needs two, which the callers check. It is exact only for an agent that treats like cells alike.
    """

    responds_to_any_agent = False

    def solve(self, n_deals: int | None = None, seed: int = 0) -> Solution:
        game = self.game
        require_solvable(game)
        value = game_value(game)
        turns = game.mean_turns(game.n_pairs, value)
        note = None if game.recall else "This is the value for players who remember every card."
        return Solution(game.name, value, "backward induction", turns=turns, note=note)

    def optimal(self) -> OptimalPolicy:
        from throwdown_env.games.memory.solvers.oracle import OptimalMemory

        return OptimalMemory(self.game)

    def oracle(self) -> RowOracle:
        from throwdown_env.games.memory.solvers.oracle import MemoryOracle

        return MemoryOracle(self.game)

    def best_response(self, player: "Player") -> tuple[float, float]:
        """Return what the best response wins. Against `optimal` and `greedy` that needs no table, and so any board."""
        from throwdown_env.games.memory.solvers import oracle, probing, recursion

        game = self.game
        require_solvable(game)
        if isinstance(player.policy, oracle.OptimalMemory) and player.policy.reward == game.reward:
            value = game_value(game)
            return value, -value
        if probing.is_greedy(player):
            return best_response_to_greedy(game)
        table = probing.tabulate(game, player)
        return recursion.respond(game, table).returns

    def best_response_policy(self, player: "Player") -> Policy | RecurrentPolicy:
        """Return the best response as a policy. It has no hidden state, unless that would cost it something.

        The policy always comes from the recursion, so its limits hold even against `optimal` and `greedy`.
        """
        from throwdown_env.games.memory.solvers import probing, recursion

        table = probing.tabulate(self.game, player)
        best = recursion.respond(self.game, table)
        stateless = recursion.respond(self.game, table, is_stateless=True)
        if sum(stateless.returns) >= sum(best.returns) - _ROUNDING:
            return recursion.Responder(self.game, stateless)
        return recursion.RecurrentResponder(self.game, best)

    def effort(self, player: "Player | None") -> float:
        """Estimate what the best response to this agent costs, or with `None` what the oracle does."""
        from throwdown_env.games.memory.solvers import probing

        game = self.game
        require_solvable(game)
        if player is None:
            n_values = game.n_pairs**2
            if game.reward == "win":  # The values gain an axis of leads. With the stall limit, this errs high.
                n_values *= game.n_pairs * game.stall_limit
            return n_values / _VALUES_IN_A_CALL
        probing.require_table(game, player)
        if probing.ignores_stall(player):
            return count_positions(game) / _POSITIONS_IN_A_CALL
        return _CALLS_FOR_A_POSITION * count_positions(game)

    def quick_optimum(self, *players: "Player") -> float | None:
        """Return the most that can be won from a mix of these opponents. Only if all are `greedy` is that quick."""
        from throwdown_env.games.memory.solvers import probing

        if not all(probing.is_greedy(player) for player in players):
            return None
        return sum(self.best_response(players[0])) / 2

    def assumption(self, player: "Player") -> str | None:
        from throwdown_env.games.memory.solvers import probing

        if probing.treats_like_cells_alike(player):
            return None
        return "it treats like cells alike everywhere, as it did in all sampled layouts and games"

    def estimator(self, player: "Player") -> Estimator[Memory]:
        from throwdown_env.games.memory.solvers import fitting

        return fitting

"""The pairing game's `Solver` decides which algorithm answers what, and which answers are cached.

Its methods import their algorithms on first use. So `solve` loads no Numba where hands are known, and none of the
searches where they are hidden. Only an estimate loads the training code.
"""

from typing import TYPE_CHECKING

from throwdown_env.core.policy import Mixture, OptimalPolicy, UniformPolicy
from throwdown_env.core.solving import Estimator, RowOracle, Solution, Solver, TooLargeError, cached
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.solvers import minimax
from throwdown_env.games.pairing.solvers.minimax import POSITIONS_IN_PASSING, Minimax, hands_are_known

if TYPE_CHECKING:
    from throwdown_env.core.player import Player
    from throwdown_env.games.pairing.solvers.best_response import BestResponse
    from throwdown_env.games.pairing.solvers.responder import Responder

# How much of each kind of work costs as much as one call of a small network.
_SEARCHED_POSITIONS_IN_A_CALL = 30  # Most positions share their observation with others.
_MINIMAX_POSITIONS_IN_A_CALL = 100
_ENDINGS_IN_A_CALL = 10


class PairingSolver(Solver[Pairing]):
    """This solver uses minimax where both hands are known, and CFR where they are hidden.

    One hidden piece each leaves nothing to decide, so that game needs no equilibrium.
    """

    def solve(self, n_deals: int | None = None, seed: int = 0) -> Solution:
        game = self.game
        if hands_are_known(game) or game.n_pieces == 1:
            return Solution(game.name, Minimax(game).value(), "minimax")

        from throwdown_env.games.pairing.solvers.equilibrium import find_equilibrium

        equilibrium = find_equilibrium(game)
        value = (equilibrium.low + equilibrium.high) / 2
        gap = max(0.0, equilibrium.high - equilibrium.low)
        return Solution(game.name, value, "discounted CFR", gap)

    def optimal(self) -> OptimalPolicy:
        from throwdown_env.games.pairing.solvers.optimal import OnlyMove, OptimalHidden, OptimalOpen

        if hands_are_known(self.game):
            return OptimalOpen(self.game)
        if self.game.n_pieces == 1:
            return OnlyMove(self.game)
        return OptimalHidden(self.game)

    def oracle(self) -> RowOracle:
        from throwdown_env.games.pairing.solvers.oracle import HiddenOracle, OnePieceOracle, OpenOracle

        if hands_are_known(self.game):
            return OpenOracle(self.game)
        if self.game.n_pieces == 1:
            return OnePieceOracle(self.game)
        return HiddenOracle(self.game)

    def _response_to(self, player: "Player") -> "BestResponse":
        from throwdown_env.games.pairing.solvers.best_response import BestResponse

        return BestResponse(self.game, player)

    def best_response(self, player: "Player") -> tuple[float, float]:
        """Return what it wins when it moves first, and second. Against handcrafted agents, that is cached."""
        response = self._response_to(player)
        styles = _handcrafted_styles(player)
        if styles is None:
            returns = response.returns()
        else:
            agent: object = styles[0]
            if player.members:
                agent = sorted(zip(map(str, styles), player.weights, strict=True))
            question = self.game.settings() | {"history": False, "agent": agent}
            returns = cached("best-reply", question, lambda: {"returns": response.returns()})["returns"]
        first, second = returns.tolist()
        return first, second

    def best_response_policy(self, player: "Player") -> "Responder":
        return self._response_to(player).policy()

    def effort(self, player: "Player | None") -> float:
        """Estimate what `best_response` costs, or with `None` the oracle, in calls of a small network."""
        if player is not None:
            response = self._response_to(player)
            response.require_small_enough()
            return response.count_positions() / _SEARCHED_POSITIONS_IN_A_CALL
        if hands_are_known(self.game):
            return minimax.count_positions(self.game) / _MINIMAX_POSITIONS_IN_A_CALL

        from throwdown_env.games.pairing.solvers.public_tree import count_endings

        return count_endings(self.game) / _ENDINGS_IN_A_CALL

    def quick_optimum(self, *players: "Player") -> float | None:
        """Return the best response's mean over both seats, against an even mixture of the players.

        Return `None` unless the game is small, and all players are handcrafted, so that the answer is cached.
        """
        from throwdown_env.agents.agent import unchecked_player

        distinct_styles: set[int | str] = set()
        for player in players:
            styles = _handcrafted_styles(player)
            if styles is None:
                return None
            distinct_styles.update(styles)

        opponent = players[0]
        if len(players) > 1:
            opponent = unchecked_player(Mixture(players, [1.0] * len(players)), self.game)
        most_positions = POSITIONS_IN_PASSING * len(distinct_styles)  # as many as against each of them alone
        if self._response_to(opponent).count_positions() > most_positions:
            return None
        try:
            return sum(self.best_response(opponent)) / 2
        except TooLargeError:
            return None

    def estimator(self, player: "Player") -> Estimator[Pairing] | None:
        """Return the estimator, or `None` if an exact search fits."""
        if self._response_to(player).is_small_enough():
            return None

        from throwdown_env.games.pairing.solvers import estimate

        return estimate


def _handcrafted_styles(player: "Player") -> list[int | str] | None:
    """Return what names each member in the cache, or `None` unless all are handcrafted."""
    from throwdown_env.games.pairing.agents import BatchedPicker

    styles: list[int | str] = []
    for member in player.members_or_self:
        if isinstance(member.policy, BatchedPicker):
            styles.append(member.policy.style)
        elif isinstance(member.policy, UniformPolicy):
            styles.append("random")
        else:
            return None
    return styles

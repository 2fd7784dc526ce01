"""An exact best response comes from one of three searches. This module chooses it, and refuses too large a game.

Where more than one search fits, they find the same value, and differ only in their speed.
"""

import numpy as np

from throwdown_env.core.player import Player
from throwdown_env.core.solving import TooLargeError, require_within
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.solvers import hidden_search, minimax
from throwdown_env.games.pairing.solvers.engine_search import EngineSearch
from throwdown_env.games.pairing.solvers.exploited import ExploitedAgent
from throwdown_env.games.pairing.solvers.hidden_search import HiddenSearch
from throwdown_env.games.pairing.solvers.minimax import POSITIONS_IN_PASSING, hands_are_known
from throwdown_env.games.pairing.solvers.mixture_search import MixtureSearch
from throwdown_env.games.pairing.solvers.optimal import OptimalOpen
from throwdown_env.games.pairing.solvers.plan_builder import PlanBuilder
from throwdown_env.games.pairing.solvers.responder import Responder
from throwdown_env.games.pairing.solvers.transpositions import can_merge
from throwdown_env.support.progress import listening

MAX_POSITIONS = 2_000_000_000  # for each member of a mixture
MAX_POSITIONS_AT_ONCE = 50_000_000
_AGENT_SEATS = (1, 0)  # The responder moves first in the first search, and second in the other.


class BestResponse:
    """This is the best response to one player, from both seats. Only `returns` and `policy` search for it."""

    def __init__(self, game: Pairing, player: Player) -> None:
        self._game = game
        self._name = player.name
        self._agent = ExploitedAgent(player)

    def returns(self) -> np.ndarray:
        """Return what it wins when it moves first, and when it moves second."""
        returns, _ = self._search(plan=None)
        return returns

    def policy(self) -> Responder:
        """Return a policy for either seat, which wins what `returns` says."""
        plan = PlanBuilder(self._game)
        _, perfect = self._search(plan)
        return Responder(self._game, f"best response to {self._name}", plan.finished(), perfect)

    def count_positions(self) -> int:
        """Return how many positions the search for one seat may visit."""
        on_engine = max(self._engine_search(seat).size().in_all for seat in _AGENT_SEATS)
        if self._suits_public_tree():
            # `HiddenSearch` too follows only moves that the agent makes, but only the engine's count allows for that.
            return min(on_engine, hidden_search.count_positions(self._game, self._agent))
        return on_engine

    def require_small_enough(self) -> None:
        """Raise `TooLargeError` if the search would take too long, or hold too many positions at once."""
        purpose = "for an exact best response to this agent"
        advice = "With --estimate, or estimate=True, you get a lower bound"
        require_within(self.count_positions(), MAX_POSITIONS * len(self._agent.members), self._game, purpose, advice)
        if self._suits_public_tree():
            return
        for seat in _AGENT_SEATS:
            at_once = self._engine_search(seat).size().at_once
            require_within(at_once, MAX_POSITIONS_AT_ONCE, self._game, f"{purpose}, in one deal", advice)

    def is_small_enough(self) -> bool:
        try:
            self.require_small_enough()
        except TooLargeError:
            return False
        return True

    def _suits_public_tree(self) -> bool:
        """Tell whether `HiddenSearch` fits. It takes the agent's hand as sorted, and carries no hidden state."""
        game = self._game
        if hands_are_known(game) or game.n_pieces == 1 or self._agent.is_stateful:
            return False
        return not game.shuffle or self._agent.ignores_slots

    def _engine_search(self, agent_seat: int, plan: PlanBuilder | None = None) -> EngineSearch:
        """Return the faster of the two searches on the engine that fit this agent."""
        if self._agent.is_mixture and can_merge(self._game, self._agent, agent_seat):
            return MixtureSearch(self._game, self._agent, agent_seat, plan)
        return EngineSearch(self._game, self._agent, agent_seat, plan)

    def _search(self, plan: PlanBuilder | None) -> tuple[np.ndarray, OptimalOpen | None]:
        """Return the returns from both seats, and the perfect play that takes over where the plan ends, if any."""
        self.require_small_enough()
        if self._suits_public_tree():
            perfect = None
            returns = [HiddenSearch(self._game, self._agent, seat, plan).value() for seat in _AGENT_SEATS]
        else:
            searches = [self._engine_search(seat, plan) for seat in _AGENT_SEATS]
            for search in searches:
                search.require_ram()
            # Only the reward `win` has sure wins to look up, but a plan needs perfect play with either reward.
            needs_perfect_play = self._game.reward == "win" or plan is not None
            perfect = _quick_perfect_play(self._game) if needs_perfect_play else None
            table = perfect.table if perfect else None
            returns = [search.value(table) for search in searches]
        self._agent.finish()
        return np.array(returns), perfect


def _quick_perfect_play(game: Pairing) -> OptimalOpen | None:
    """Return the agent `optimal`, if minimax finds it in seconds."""
    if not hands_are_known(game) or minimax.count_positions(game) > POSITIONS_IN_PASSING:
        return None
    with listening(None):  # It is a small part of the search, whose progress is shown.
        return OptimalOpen(game)

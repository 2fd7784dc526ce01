"""This module chooses and takes a learner's measure, for `train`, the recorder and the SB3 callback alike.

Every figure comes from a count of games that follows from the game's size, never from the clock.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from types import SimpleNamespace
from typing import NamedTuple

from throwdown_env.agents.agent import make_player, unchecked_player
from throwdown_env.agents.agent_like import AgentLike
from throwdown_env.core.game import Game
from throwdown_env.core.policy import UniformPolicy
from throwdown_env.core.registry import solver_of
from throwdown_env.core.solving import RowOracle
from throwdown_env.errors import InputError
from throwdown_env.evaluation.evaluate import evaluate
from throwdown_env.evaluation.exploit import exploit
from throwdown_env.evaluation.matches import count_deals
from throwdown_env.evaluation.regret import play_for_regret
from throwdown_env.support.statistics import Interval, interval

EXPLOITABILITY = "exploitability"
REGRET = "regret"
MEAN_RETURN = "mean_return"
METRICS = (EXPLOITABILITY, REGRET, MEAN_RETURN)  # The strictest comes first.
_FEWEST_GAMES = 10


class Allowance(NamedTuple):
    """An allowance says what one figure may cost. A game's size is its moves times the length of an observation."""

    most_games: int
    most_size: float  # of all its games together


FOR_A_POINT = Allowance(most_games=2000, most_size=2e8)  # on a learning curve
FOR_THE_TABLE = Allowance(most_games=10_000, most_size=1.5e10)  # at the end of a run


def count_games(game: Game, allowance: Allowance) -> int:
    """Return about as many games as the allowance pays for, or 0 if the game is too large to measure."""
    moves_of_poor_play = game.n_actions**2  # roughly, in Memory. The other games are shorter.
    size = moves_of_poor_play * game.layout.size
    if FOR_THE_TABLE.most_size / size < _FEWEST_GAMES:  # The largest allowance decides that for all.
        return 0
    affordable = min(allowance.most_games, allowance.most_size / size)
    rounded = int(float(f"{affordable:.1g}"))  # to one significant digit
    return max(_FEWEST_GAMES, rounded)


class Figure(NamedTuple):
    """A figure is one measurement of an agent.

    Attributes:
        metric: One of `METRICS`.
        mean: The agent's figure by that metric, for one game.
        ci95: Its 95% interval over deals, or `None` if it comes from one search.
        games: How many games measured it, or `None` if it comes from one search.
        stalled: How many of those a stall rule ended.
        mean_return: With a regret, the return in the same games.
    """

    metric: str
    mean: float
    ci95: Interval | None
    games: int | None
    stalled: int = 0
    mean_return: "Figure | None" = None

    def columns(self) -> dict[str, float]:
        """Return it as the columns of `metrics.csv`, which has none for the interval of an exploitability."""
        if self.ci95 is None or self.metric == EXPLOITABILITY:
            return {self.metric: self.mean}
        low, high = self.ci95
        prefix = "regret_" if self.metric == REGRET else ""
        return {self.metric: self.mean, f"{prefix}ci95_low": low, f"{prefix}ci95_high": high}


class Measures:
    """This class measures agents in one game, always with one seed, so that they meet the same deals.

    Args:
        game: The game, with the view that agents get.
        games: How many games measure a regret or a return.
        seed: Fixes their deals.
        exploit_games: The `games` of `exploit`, which count only with drawn tables.
    """

    def __init__(self, game: Game, games: int, seed: int, exploit_games: int | None = None) -> None:
        self._game = game
        self._games = games
        self._seed = seed
        self._exploit_games = exploit_games

    @cached_property
    def _oracle(self) -> RowOracle:
        return solver_of(self._game).oracle()

    def has_regret(self) -> bool:
        """Tell whether the game can be solved, so that every move has a price. It finds out by solving it."""
        try:
            return self._oracle is not None
        except InputError:
            return False

    def strictest_metric(self) -> str:
        """Choose the strictest metric that every policy has in this game."""
        with suppress(InputError):
            solver = solver_of(self._game)
            if self._game.n_seats == 2 and solver.responds_to_any_agent:
                # The search has shortcuts for `random` itself, and none for a user's policy.
                stand_in = SimpleNamespace(probabilities=UniformPolicy().probabilities)
                solver.effort(unchecked_player(stand_in, self._game))  # It raises if the search is too large.
                return EXPLOITABILITY
        return REGRET if self.has_regret() else MEAN_RETURN

    def exploitability(self, agent: AgentLike) -> Figure:
        """Measure what the best response wins from the agent."""
        found = exploit(self._game, agent, games=self._exploit_games, seed=self._seed)
        return Figure(EXPLOITABILITY, found.exploitability, found.ci95, found.games)

    def regret(self, agent: AgentLike) -> Figure:
        """Measure the regret against `optimal`, or alone in a game of one seat."""
        game = self._game
        player = make_player(agent, game)
        opponent = make_player("optimal", game) if game.n_seats > 1 else None
        n_deals = count_deals(game, self._games)
        tally = play_for_regret(game, self._oracle, player, opponent, n_deals, self._seed)
        mean_return = Figure(
            MEAN_RETURN, float(tally.returns.mean()), interval(tally.returns), tally.games, tally.stalled
        )
        return Figure(REGRET, float(tally.regrets.mean()), tally.ci95, tally.games, tally.stalled, mean_return)

    def mean_return(self, agent: AgentLike, opponents: Sequence[AgentLike], games: int | None = None) -> Figure:
        """Measure the return over all these opponents. `games` is for each match, in place of the usual number."""
        if not games:
            games = self._games
        found = evaluate(self._game, agent, list(opponents), games=games, seed=self._seed, optimum=False)
        return Figure(MEAN_RETURN, found.mean_return, found.ci95, found.games, found.stalled)

    def distance(
        self, agent: AgentLike, metrics: Sequence[str], most_effort: Mapping[str, float] = {}
    ) -> Figure | None:
        """Measure the distance from perfect play, by the first of these metrics that the agent has.

        Args:
            agent: An AGENT.
            metrics: `EXPLOITABILITY`, `REGRET` or both.
            most_effort: By metric, the `Solver.effort` that it may cost, in calls of a small network. By default there
                is no limit.

        Returns:
            The figure, or `None` if it would cost too much. No later metric is tried then.

        Raises:
            InputError: The agent has none of them, or it fails. The message is that of the last.
        """
        for metric in metrics[:-1]:
            with suppress(InputError):
                return self._distance(agent, metric, most_effort.get(metric))
        return self._distance(agent, metrics[-1], most_effort.get(metrics[-1]))

    def _distance(self, agent: AgentLike, metric: str, most_effort: float | None) -> Figure | None:
        """Measure one metric, or return `None` if that would cost more than `most_effort`."""
        if metric == REGRET:
            # The effort for no player is that of the oracle.
            is_affordable = most_effort is None or solver_of(self._game).effort(None) <= most_effort
            return self.regret(agent) if is_affordable else None
        if most_effort is None:
            return self.exploitability(agent)

        solver = solver_of(self._game)
        player = make_player(agent, self._game)
        if solver.effort(player) > most_effort:
            return None
        # The effort is that of one search. With drawn tables `exploit` would make many, whereas this call raises.
        returns_by_seat = solver.best_response(player)
        return Figure(EXPLOITABILITY, sum(returns_by_seat) / 2, ci95=None, games=None)

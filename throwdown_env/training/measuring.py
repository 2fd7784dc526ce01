"""This module decides which measurements a run of `train` takes, and what they may cost.

The clock decides no figure. With `--seconds` it only leaves out, whole, a measurement that would make the run late.
"""

import math
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from numba.core import event

from throwdown_env.agents.agent import make_agent, make_player
from throwdown_env.agents.agent_like import AgentLike
from throwdown_env.core.player import Player
from throwdown_env.core.registry import solver_of, spec_of
from throwdown_env.errors import InputError
from throwdown_env.evaluation.evaluate import Evaluation, PlayedMatch, summarize
from throwdown_env.evaluation.exploit import known_optimum
from throwdown_env.evaluation.matches import Players, Tally, count_deals, games_to_play, play_match
from throwdown_env.evaluation.measures import (
    EXPLOITABILITY,
    FOR_A_POINT,
    FOR_THE_TABLE,
    REGRET,
    Allowance,
    Figure,
    Measures,
    count_games,
)
from throwdown_env.support.process import generators_kept
from throwdown_env.support.progress import listening, report
from throwdown_env.support.signals import interruptible
from throwdown_env.training.config import Config
from throwdown_env.training.run_folder import RETURN_COLUMNS

T = TypeVar("T")

# A solver is costly, so what it may spend on a distance from perfect play grows with the training since it last ran.
# The unit is that of `Solver.effort`: calls of a small network.
_FREE_EFFORT = 500_000
_EFFORT_FOR_A_STEP = 0.4


class _OutOfTime(Exception):
    """This ends a measurement that has used up its time."""


class Meter:
    """A meter takes the measurements of one run: each `point`, and at the end `table`, `baselines` and `optimum`.

    Attributes:
        seconds_left: What measuring may still take, or infinity. The run sets it. Compiling kernels takes none of it.
        skipped: What was left out of the final table and the plot, in words.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        self._game = config.game
        self._opponents = {name: make_agent(config.agent(name), config.game) for name in config.evaluation_opponents}
        games_for_a_point = count_games(config.game, FOR_A_POINT)
        self._is_small_enough = games_for_a_point > 0  # to be measured by playing
        self._measures = Measures(config.game, games_for_a_point, config.seed)
        # Against perfect play, the regret measures the same loss as the return does, with far less noise.
        is_alone_or_against_optimal = set(self._opponents) <= {"optimal"}
        self._is_against_perfect_play = (
            is_alone_or_against_optimal and self._is_small_enough and self._measures.has_regret()
        )
        self.seconds_left = math.inf
        self.skipped: list[str] = []

    def _in_time(self, work: Callable[[], T], share_of_time: float = 0.5) -> T:
        """Do the work in at most this share of the time left.

        Raises:
            _OutOfTime: It took longer, and was ended where it next reported its progress.
        """
        compiling = event.TimingListener()
        start = time.monotonic()
        allowed = self.seconds_left * share_of_time

        def seconds_spent() -> float:
            seconds_compiling = compiling.duration if compiling.done else 0  # It has no duration before one has ended.
            return time.monotonic() - start - seconds_compiling

        def stop_if_late(doing: str, share: float) -> None:
            if seconds_spent() > allowed:
                raise _OutOfTime

        try:
            with (
                event.install_listener("numba:compiler_lock", compiling),
                listening(stop_if_late),
                interruptible(),
                generators_kept(),  # Training and a user's opponent share the global random generators.
            ):
                return work()
        finally:
            # An overrun is not charged, so that one slow measurement leaves time for the others.
            self.seconds_left -= min(seconds_spent(), allowed)

    def _players(self, names: Iterable[str]) -> list[Player]:
        """Make a new player for each name. An evaluation opponent is not loaded again."""
        agents = [self._opponents.get(name, name) for name in names]
        return [make_player(agent, self._game) for agent in agents]

    def _count_games(self, allowance: Allowance, opponents: list[Player]) -> int:
        """Return how many games to play against these opponents, or 0 if the game is too large to measure."""
        affordable = count_games(self._game, allowance)
        return games_to_play(asked=None, usual=affordable, players=opponents)

    def _mean_return(self, agent: AgentLike, allowance: Allowance) -> Figure | None:
        """Measure the return against all evaluation opponents, which share the games."""
        games = self._count_games(allowance, self._players(self._opponents))
        if games == 0:
            return None
        n_matches = max(1, len(self._opponents))
        games_in_a_match = max(1, games // n_matches)
        return self._measures.mean_return(agent, list(self._opponents.values()), games_in_a_match)

    def _distance(self, agent: AgentLike, steps: int) -> Figure | None:
        """Measure the distance from perfect play, unless it costs more than these learner `steps` justify.

        In self-play it is the exploitability, if the agent has an exact one. Otherwise it is the regret.
        """
        if self._game.n_seats != 2:
            return None
        affordable = _FREE_EFFORT + _EFFORT_FOR_A_STEP * steps
        most_effort = {}  # by metric, in the order in which they are tried
        if self._config.self_play:
            most_effort[EXPLOITABILITY] = affordable
        if self._is_small_enough:
            # A solver can be stopped only now and then, so a costly one would make a timed run late.
            is_timed = not math.isinf(self.seconds_left)
            most_effort[REGRET] = _FREE_EFFORT if is_timed else affordable
        if not most_effort:
            return None
        try:
            return self._measures.distance(agent, list(most_effort), most_effort)
        except InputError:  # The game is too large to solve, or the agent has no exact figure.
            return None

    def point(self, agent: AgentLike, steps: int) -> dict[str, float]:
        """Measure a row of the metrics. The more learner `steps`, the more its distance may cost."""
        mean_return = None
        distance = None
        if self._is_against_perfect_play:
            with suppress(_OutOfTime):
                distance = self._in_time(partial(self._measures.regret, agent))
                mean_return = distance.mean_return  # of the same games
        else:
            with suppress(_OutOfTime):
                mean_return = self._in_time(partial(self._mean_return, agent, FOR_A_POINT))
            with suppress(_OutOfTime):
                distance = self._in_time(partial(self._distance, agent, steps))

        columns = dict.fromkeys(RETURN_COLUMNS, math.nan)
        columns["games"] = 0
        if mean_return:
            columns |= mean_return.columns()
            columns["games"] = mean_return.games or 0
        if distance:
            columns |= distance.columns()
        return columns

    def _final_figure(
        self, description: str, share_done: float, work: Callable[[], T], share_of_time: float = 0.5
    ) -> T | None:
        """Measure one of the figures that follow training, or note that there was no time for it."""
        report(f"saved; measuring {description}", share_done)
        try:
            return self._in_time(work, share_of_time)
        except _OutOfTime:
            self.skipped.append(description)
            return None

    def table(self, agent: AgentLike) -> Evaluation | None:
        """Measure the final table, as `evaluate` does. Return `None` if no match was played."""
        game = self._game
        seed = self._config.seed + 1  # So its deals are not those of the curve's points.
        player = make_player(agent, game)
        opponents = self._players(self._config.final_opponents)
        games = self._count_games(FOR_THE_TABLE, opponents)
        if games == 0:
            self.skipped.append("the return, since games of this size are too long")
            return None

        # The matches come first, since they matter more than the optimums if time runs out.
        n_deals = count_deals(game, games)
        seated: Players = opponents if game.n_seats > 1 else [None]
        tallies: dict[int, Tally] = {}
        for index, opponent in enumerate(seated):
            play = partial(play_match, game, player, opponent, n_deals, seed, index)
            tally = self._final_figure(f"the return{_against(opponent)}", index / len(seated), play)
            if tally is not None:
                tallies[index] = tally

        matches = []
        for index, tally in tallies.items():
            opponent = seated[index]
            find = partial(known_optimum, game, opponent)
            optimum = self._final_figure(f"the optimum{_against(opponent)}", index / len(seated), find)
            matches.append(PlayedMatch(opponent, tally, optimum))
        return summarize(game, player, matches, seed) if matches else None

    def baselines(self) -> dict[str, float]:
        """Measure the handcrafted agents' returns against the evaluation opponents."""
        if not self._is_small_enough:
            return {}
        names = spec_of(self._game).usual_agents
        returns = {}
        for index, name in enumerate(names):
            measure = partial(self._mean_return, name, FOR_THE_TABLE)
            figure = self._final_figure(f"the curve's baseline {name}", index / len(names), measure)
            if figure:
                returns[name] = figure.mean
        return returns

    def optimum(self, table: Evaluation | None) -> dict[str, float]:
        """Find the most that one policy can win from the evaluation opponents. Return it under its label, if known."""
        if table is None:
            return {}
        if len(self._opponents) <= 1:
            label = "optimum"
            optimums = {match.opponent: match.optimum for match in table.by_opponent}
            names_in_the_table = [agent.name for agent in self._opponents.values()]
            only_name = next(iter(names_in_the_table), None)  # A solo game has no opponent.
            value = optimums.get(only_name)
        elif spec_of(self._game).has("solver") and self._game.n_seats == 2:
            label = "best response to the mix"
            find = partial(solver_of(self._game).quick_optimum, *self._players(self._opponents))
            value = self._final_figure(f"the {label}", 0, find, share_of_time=1)  # Nothing is measured after it.
        else:
            return {}
        return {} if value is None else {label: value}


def _against(opponent: Player | None) -> str:
    return f" against {opponent.name}" if opponent else ""

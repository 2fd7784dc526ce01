"""Measuring within a time limit: fewer games where they are slow, and no figure where even the fewest take too long."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from numba.core import event

from throwdown_env.agents.agent import make_player
from throwdown_env.agents.player import Player
from throwdown_env.core.game import Game
from throwdown_env.core.solving import Oracle, TooLargeError
from throwdown_env.evaluation.evaluate import Evaluation, summarize
from throwdown_env.evaluation.exploit import known_optimum
from throwdown_env.evaluation.matches import count_deals, play_match
from throwdown_env.evaluation.regret import RegretTally, play_for_regret
from throwdown_env.support.process import generators_kept
from throwdown_env.support.progress import listening, report

T = TypeVar("T")

_FEWEST_DEALS = 2  # for an interval
_TRIAL = 16  # The fewest deals understate the pace, so this part of a match is tried next.
_SHARE_PLANNED = 0.7  # of the time left, since a match that runs over is lost


class OutOfTime(Exception):
    pass


def oracle_for_curve(game: Game, opponents: Sequence[str]) -> Oracle | None:
    """Alone or against `optimal`, regret measures the same loss as the return does, with far less noise."""
    if set(opponents) - {"optimal"} or not {"oracle", "mistakes"} <= set(game.spec.parts):
        return None
    try:
        return game.part("oracle")(game)
    except TooLargeError:
        return None


class Meter:
    """Plays matches and finds optimums within the time that it is given. Compiling a kernel takes none of it.

    Attributes:
        seconds: The time that is left. The caller adds to it.
        skipped: What there was no time for, in words.
    """

    def __init__(self, game: Game, seed: int, seconds: float, shows_progress: bool = False) -> None:
        self._game, self._seed, self.seconds, self._shows_progress = game, seed, seconds, shows_progress
        self.skipped: list[str] = []
        self._deals_a_second: dict[tuple[str, int], float] = {}

    def within(self, seconds: float, work: Callable[..., T], *arguments: Any) -> T:
        """Long work reports its progress often, and is ended there."""
        compiling, start = event.TimingListener(), time.monotonic()

        def spent() -> float:
            return time.monotonic() - start - (compiling.duration if compiling.done else 0)

        def check(task: str, share: float) -> None:
            if spent() > seconds:
                raise OutOfTime

        # Training and a user's opponent share the global generators, and the count of games depends on the clock.
        try:
            with event.install_listener("numba:compiler_lock", compiling), listening(check), generators_kept():
                return work(*arguments)
        finally:
            self.seconds -= min(spent(), seconds)  # One very slow move must not cost the other matches their time.

    def _match(self, play: Callable[[int], T], key: tuple[str, int], wanted: int, seconds: float) -> T | None:
        """Ever larger matches. One that is cut short counts for nothing, as its finished games are the short ones."""
        tally, done, keep = None, 0, self.seconds - seconds
        while done < wanted and (left := self.seconds - keep) > 0:
            n_deals = int(min(wanted, max(_FEWEST_DEALS, _SHARE_PLANNED * left * self._deals_a_second.get(key, 0))))
            if n_deals < min(wanted, 1.5 * done):
                break
            if 0 < done < wanted // _TRIAL < n_deals < wanted:
                n_deals = wanted // _TRIAL
            try:
                tally = self.within(left, play, n_deals)
            except OutOfTime:
                self._deals_a_second.pop(key, None)
                break
            done, self._deals_a_second[key] = n_deals, n_deals / max(left + keep - self.seconds, 1e-4)
        return tally

    def _begin(self, figure: str, other: Player | None, share: float) -> str:
        figure += f" against {other.name}" if other else ""
        if self._shows_progress:
            report(f"saved; measuring {figure}", share)
        return figure

    def _optimum(self, other: Player | None, share: float) -> float | None:
        figure = self._begin("the optimum", other, share)
        try:
            return self.within(self.seconds, known_optimum, self._game, other)
        except OutOfTime:
            self.skipped.append(figure)
            return None

    def optimum_against_mix(self, opponents: Sequence[Any]) -> float | None:
        """Each game draws one of them, and the agent is not told which."""
        game = self._game
        if game.n_seats != 2 or "quick_optimum" not in game.spec.parts:
            return None
        self._begin("the best response to the mix", None, 0)
        players = [make_player(each, game) for each in opponents]
        with suppress(OutOfTime):
            return self.within(self.seconds, game.part("quick_optimum"), game, *players)
        return None

    def regret(self, oracle: Oracle, agent: Any, opponent: Any, games: int, share: float) -> RegretTally | None:
        """One match of `throwdown_env.analyze`, in this `share` of the time left. None if there was no time for it."""
        game, player = self._game, make_player(agent, self._game)
        other = None if opponent is None else make_player(opponent, game)
        play = partial(play_for_regret, game, oracle, player, other, seed=self._seed)
        return self._match(play, (player.name, 0), count_deals(game, games), share * self.seconds)

    def evaluate(
        self, agent: Any, opponents: Sequence[Any], games: int, share: float = 1, optimum_seconds: float = 0
    ) -> Evaluation | None:
        """As `throwdown_env.evaluate`, and with the same result if the time is enough.

        Args:
            agent: An AGENT.
            opponents: One AGENT for each match; none in a solo game.
            games: The most games in a match.
            share: How much of the time left the matches may take.
            optimum_seconds: More time, for the exact optimums. With 0 they are not sought.

        Returns:
            The matches that there was time for, or None if there are none.
        """
        game, keep = self._game, (1 - share) * self.seconds
        player = make_player(agent, game)
        others: list[Player | None] = [make_player(each, game) for each in opponents] or [None]
        played = []
        for index, other in enumerate(others):
            seconds = (self.seconds - keep) / math.sqrt(len(others) - index)  # Most matches leave most of theirs.
            figure = self._begin("the return", other, index / len(others))
            play = partial(play_match, game, player, other, seed=self._seed, match=index)
            if tally := self._match(play, (player.name, index), count_deals(game, games), seconds):
                played.append((other, tally))
            else:
                self.skipped.append(figure)
        if optimum_seconds:
            self.seconds = optimum_seconds
        matches = [
            (other, tally, self._optimum(other, index / len(played)) if optimum_seconds else None)
            for index, (other, tally) in enumerate(played)
        ]
        return summarize(game, player, matches, self._seed) if matches else None

"""How far a learner is from perfect play, measured as often as a share of the learning time pays for."""

from collections.abc import Callable

from throwdown_env.agents.agent import Agent, make_player
from throwdown_env.agents.player import Player
from throwdown_env.core.game import Game
from throwdown_env.core.solving import Oracle
from throwdown_env.errors import InputError
from throwdown_env.evaluation.matches import count_deals
from throwdown_env.evaluation.regret import play_for_regret
from throwdown_env.training.curve import EXPLOITABILITY, REGRET
from throwdown_env.training.measuring import Meter, OutOfTime

_SECONDS, _SHARE = 1, 0.1  # It may take this long, and this share of the time spent learning.
_GAMES_FOR_REGRET = 2000
_MARGIN = 1.2  # on the last measurement's time, since one that is cut short is lost


class DistanceMeter:
    """In self-play, the exact exploitability. Else, or where there is none, the regret against `optimal`."""

    def __init__(self, game: Game, seed: int, self_play: bool) -> None:
        self._game, self._seed, self._meter = game, seed, Meter(game, seed, _SECONDS)
        self._earned = self._cost = 0.0
        self._oracle: Oracle | None = None
        ways = [
            ((EXPLOITABILITY,), self._exploitability, self_play and "best_response" in game.spec.parts),
            (REGRET, self._regret, {"oracle", "mistakes", "optimal"} <= set(game.spec.parts)),
        ]
        self._ways: list[tuple[tuple[str, ...], Callable[[Player], list[float]]]] = [
            (columns, way) for columns, way, is_offered in ways if is_offered and game.n_seats == 2
        ]

    def _exploitability(self, player: Player) -> list[float]:
        return [sum(self._game.part("best_response")(self._game, player)) / 2]

    def _regret(self, player: Player) -> list[float]:
        game = self._game
        self._oracle = oracle = self._oracle or game.part("oracle")(game)
        n_deals = count_deals(game, _GAMES_FOR_REGRET)
        tally = play_for_regret(game, oracle, player, make_player("optimal", game), n_deals, seed=self._seed)
        return [float(tally.regrets.mean()), *tally.ci95]

    def earn(self, seconds_learning: float) -> None:
        self._earned += _SHARE * seconds_learning
        self._meter.seconds += _SHARE * seconds_learning

    def measure(self, policy: Agent, progress: float) -> dict[str, float]:
        """Columns of the metrics: none if there is no time now, or no such figure."""
        meter = self._meter
        # The last measurement matters most, so the others leave it what the rest of the run will not earn.
        still_to_earn = self._earned * (1 - progress) / max(progress, 1e-9)
        kept = max(0, _MARGIN * self._cost - still_to_earn) if progress < 1 else 0
        while self._ways:
            (columns, way), before = self._ways[0], meter.seconds
            figures = []
            if before - kept > self._cost * (_MARGIN if progress < 1 else 1):
                try:
                    figures = meter.within(before - kept, way, make_player(policy, self._game))
                    self._cost = before - meter.seconds
                except OutOfTime:
                    self._cost = 1.5 * (before - kept)
                except InputError:
                    self._ways, self._cost = self._ways[1:], 0
                    continue
            return dict(zip(columns, figures, strict=False))
        return {}

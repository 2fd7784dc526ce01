"""Measuring a learner. Every figure comes from a count of games that follows from the game's size.

The clock decides no figure. With `--seconds` it only leaves out, whole, a measurement that would make the run late.
"""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar

from numba.core import event

from throwdown_env.agents.agent import make_agent, make_player
from throwdown_env.core.game import Game
from throwdown_env.core.player import Player
from throwdown_env.core.registry import solver_of, spec_of
from throwdown_env.core.solving import Oracle, TooLargeError
from throwdown_env.errors import InputError
from throwdown_env.evaluation.evaluate import Evaluation, summarize
from throwdown_env.evaluation.exploit import known_optimum
from throwdown_env.evaluation.matches import count_deals, play_match, usual_games
from throwdown_env.evaluation.regret import play_for_regret
from throwdown_env.support.process import generators_kept
from throwdown_env.support.progress import listening, report
from throwdown_env.support.signals import interruptible
from throwdown_env.support.statistics import interval
from throwdown_env.training.config import Config
from throwdown_env.training.run_folder import EXPLOITABILITY, REGRET, RETURN

T = TypeVar("T")

# The most games, and the most of `games × size` as `count_games` reckons it.
FOR_A_POINT, FOR_THE_TABLE = (2000, 2e8), (10_000, 1.5e10)
_FEWEST_GAMES = 10
# The distance from perfect play may cost this much `Solver.effort`, and this much more for each learner step.
_FREE_EFFORT, _EFFORT_FOR_A_STEP = 500_000, 0.4


def count_games(game: Game, limits: tuple[int, float]) -> int:
    """A round number, or 0 if the game is too large. Poor play takes up to about `n_actions ** 2` moves."""
    size = game.n_actions**2 * game.layout.size
    if FOR_THE_TABLE[1] / size < _FEWEST_GAMES:
        return 0
    return max(_FEWEST_GAMES, int(float(f"{min(limits[0], limits[1] / size):.1g}")))


class _OutOfTime(Exception):
    pass


class Meter:
    """The measurements of one run.

    Attributes:
        seconds_left: What measuring may still take. Compiling a kernel takes none of it.
        skipped: What was left out of the final table and the plot, in words.
    """

    def __init__(self, config: Config) -> None:
        self._config, self._game = config, config.game
        self._opponents = {name: make_agent(config.agent(name), config.game) for name in config.evaluation_opponents}
        self._solver = solver_of(config.game) if spec_of(config.game).has("solver") else None
        self._is_against_perfect_play = False
        if self._solver and set(self._opponents) <= {"optimal"} and count_games(config.game, FOR_A_POINT):
            with suppress(TooLargeError):  # Then regret measures the same loss as the return, with far less noise.
                self._is_against_perfect_play = bool(self._oracle)
        self.seconds_left = math.inf
        self.skipped: list[str] = []

    @cached_property
    def _oracle(self) -> Oracle:
        return solver_of(self._game).oracle()

    def _in_time(self, work: Callable[..., T], *arguments: Any) -> T | None:
        """Work may take half of the time left, and is ended where it next reports its progress."""
        compiling, start, allowed = event.TimingListener(), time.monotonic(), self.seconds_left / 2

        def spent() -> float:
            return time.monotonic() - start - (compiling.duration if compiling.done else 0)

        def check(task: str, share: float) -> None:
            if spent() > allowed:
                raise _OutOfTime

        try:  # Training and a user's opponent share the global random generators.
            with (
                event.install_listener("numba:compiler_lock", compiling),
                listening(check),
                interruptible(),
                generators_kept(),
            ):
                return work(*arguments)
        except _OutOfTime:
            return None
        finally:
            self.seconds_left -= min(spent(), allowed)

    def _players(self, names: Any) -> list[Player | None]:
        return [make_player(self._opponents.get(name, name), self._game) for name in names] or [None]

    def _count_deals(self, limits: tuple[int, float], players: list[Player | None], n_matches: int = 1) -> int:
        games = usual_games(None, count_games(self._game, limits), players)
        return games and count_deals(self._game, max(1, games // n_matches))

    def _returns(self, agent: Any, limits: tuple[int, float]) -> Evaluation | None:
        """Against all evaluation opponents, which share the games."""
        game, seed, others = self._game, self._config.seed, self._players(self._opponents)
        player, n_deals = make_player(agent, game), self._count_deals(limits, others, len(others))
        if not n_deals:
            return None
        tallies = [play_match(game, player, other, n_deals, seed, index) for index, other in enumerate(others)]
        return summarize(game, player, [(*match, None) for match in zip(others, tallies, strict=True)], seed)

    def _return_columns(self, policy: Any) -> dict[str, float]:
        result = self._returns(policy, FOR_A_POINT)
        return (
            dict(zip((*RETURN, "games"), (result.mean_return, *result.ci95, result.games), strict=True))
            if result
            else {}
        )

    def _regret_columns(self, policy: Any) -> dict[str, float]:
        (other,) = others = self._players(["optimal"] * (self._game.n_seats > 1))
        if not (n_deals := self._count_deals(FOR_A_POINT, others)):
            return {}
        player = make_player(policy, self._game)
        tally = play_for_regret(self._game, self._oracle, player, other, n_deals, self._config.seed)
        columns = dict(zip(REGRET, (float(tally.regrets.mean()), *tally.ci95), strict=True))
        if self._is_against_perfect_play:
            columns |= zip(
                (*RETURN, "games"), (float(tally.returns.mean()), *interval(tally.returns), tally.games), strict=True
            )
        return columns

    def _distance_columns(self, policy: Any, steps: int) -> dict[str, float]:
        """In self-play, the exact exploitability. Else, or where there is none, the regret against `optimal`."""
        if not self._solver or self._game.n_seats != 2:
            return {}
        affordable = _FREE_EFFORT + _EFFORT_FOR_A_STEP * steps
        if self._config.self_play:
            with suppress(InputError):
                if self._solver.effort(player := make_player(policy, self._game)) > affordable:
                    return {}
                return {EXPLOITABILITY: sum(self._solver.best_response(player)) / 2}
        with suppress(InputError):
            # A solver can be stopped only now and then, so a costly one would make a timed run late.
            if self._solver.effort(None) <= (affordable if math.isinf(self.seconds_left) else _FREE_EFFORT):
                return self._regret_columns(policy)
        return {}

    def point(self, policy: Any, steps: int) -> dict[str, float]:
        """A row of the metrics. These learner `steps` pay for the distance from perfect play."""
        columns = dict.fromkeys(RETURN, math.nan) | {"games": 0}
        if self._is_against_perfect_play:
            return columns | (self._in_time(self._regret_columns, policy) or {})
        columns |= self._in_time(self._return_columns, policy) or {}
        return columns | (self._in_time(self._distance_columns, policy, steps) or {})

    def _optimum(self, other: Player | None) -> tuple[float | None]:
        return (known_optimum(self._game, other),)

    def _final(self, figure: str, share: float, work: Callable[..., T], *arguments: Any) -> T | None:
        report(f"saved; measuring {figure}", share)
        if (result := self._in_time(work, *arguments)) is None:
            self.skipped.append(figure)
        return result

    def table(self, policy: Any) -> Evaluation | None:
        """As `evaluate` gives it with the next seed, or None if no match was played."""
        game, seed, others = self._game, self._config.seed + 1, self._players(self._config.final_opponents)
        player, n_deals = make_player(policy, game), self._count_deals(FOR_THE_TABLE, others)
        if not n_deals:
            self.skipped.append("the return, since games of this size are too long")
            return None
        played, matches = [], []
        for index, other in enumerate(others):
            against, share = f" against {other.name}" if other else "", index / len(others)
            if tally := self._final(
                f"the return{against}", share, play_match, game, player, other, n_deals, seed, index
            ):
                played.append((other, tally, against, share))
        for other, tally, against, share in played:
            (optimum,) = self._final(f"the optimum{against}", share, self._optimum, other) or (None,)
            matches.append((other, tally, optimum))
        return summarize(game, player, matches, seed) if matches else None

    def baselines(self) -> dict[str, float]:
        """The handcrafted agents' returns against the evaluation opponents."""
        names = spec_of(self._game).agents if count_games(self._game, FOR_THE_TABLE) else {}
        results = {
            name: self._final(f"the curve's baseline {name}", index / len(names), self._returns, name, FOR_THE_TABLE)
            for index, name in enumerate(names)
        }
        return {name: result.mean_return for name, result in results.items() if result}

    def optimum(self, table: Evaluation | None) -> dict[str, float]:
        """The most that one policy can win from the evaluation opponents, by its label."""
        if len(self._opponents) <= 1:
            known = {match.opponent: match.optimum for match in table.by_opponent} if table else {}
            label, value = "optimum", known.get(next(iter(self._opponents), None))
        elif self._solver and table and self._game.n_seats == 2:
            label, solver, players = "best response to the mix", self._solver, self._players(self._opponents)
            self.seconds_left *= 2  # It comes last, so it may take all that is left.
            (value,) = self._final(f"the {label}", 0, lambda: (solver.quick_optimum(*filter(None, players)),)) or (
                None,
            )
        else:
            return {}
        return {} if value is None else {label: value}
